//! Keeping an author's credentials out of the definition that others see and fork.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

const BLANK: &str = "****";

/// The endings of names that announce a credential, in lower case and without punctuation.
const NAMES: [&str; 12] = [
    "apikey",
    "accesskey",
    "privatekey",
    "secretkey",
    "secret",
    "token",
    "password",
    "passphrase",
    "authorization",
    "credential",
    "credentials",
    "cookie",
];

/// Their values are paths and types, whatever their keys are called.
const STRUCTURAL: [&str; 3] = ["mapping", "outputMapping", "targetTypes"];

/// A password in a URL, a credential in its query, or a bearer token in any text.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(://[^\s/:@]*:)[^\s/@{]+(@)|([?&][\w-]*(?:key|token|secret|password|signature)=)[^\s&#{]+|(\bBearer )[\w.~+/=-]{12,}";
    Regex::new(pattern).expect("a valid pattern")
});

pub fn redact(value: &mut Value) {
    walk(value, false);
}

fn walk(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret && !is_template(text) => *text = BLANK.into(),
        Value::Number(_) if is_secret => *value = BLANK.into(),
        Value::String(text) if text.contains([':', '=']) || text.contains("earer ") => {
            *text = EMBEDDED
                .replace_all(text, "${1}${3}${4}****${2}")
                .into_owned();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, is_secret)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if !STRUCTURAL.contains(&name.as_str()) {
                    walk(field, is_secret || announces_secret(name));
                }
            }
        }
        _ => {}
    }
}

fn announces_secret(name: &str) -> bool {
    let name = name.replace(['-', '_', ' '], "").to_lowercase();
    NAMES.iter().any(|ending| name.ends_with(ending))
}

fn is_template(text: &str) -> bool {
    let text = text.strip_prefix("Bearer ").unwrap_or(text);
    let name = text
        .strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"));
    name.is_some_and(|name| !name.contains(['{', '}']))
}
