//! Keeping an author's credentials out of the workflow that others see and fork.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value};

use crate::platform::tools::mask::is_secret;

const BLANK: &str = "****";

/// On the definition, a node or an edge, their values are paths and types, whatever their keys.
const STRUCTURAL: [&str; 3] = ["mapping", "outputMapping", "targetTypes"];
const FRAME: [&str; 3] = ["nodes", "edges", "config"];

/// Where a schema gives a value for its field.
const SAMPLES: [&str; 5] = ["default", "const", "enum", "example", "examples"];

/// How the keys of this node and of well-known services begin, and every JSON Web Token.
const PREFIXES: [&str; 17] = [
    "ak_",
    "sk-",
    "sk_",
    "rk_",
    "gsk_",
    "xai-",
    "hf_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "ya29.",
    "eyJ",
];
const SHORTEST_KEY: usize = 20;

/// Each group is what leads up to a credential: a URL's login, a name in a query or in text, the
/// scheme of an `Authorization` header, the address of a webhook, or the head of a PEM key.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix)
        (://[^\s/:@]*:) [^\s/@{]+ (@)
        | ([?&][\w-]*(?:key|token|secret|password|auth|sig|signature)=) [^\s&\#{]+
        | ((?:api[_-]?key|token|secret|password)["']?\s*[:=]\s*["']?) [^\s"'&,{]{6,}
        | (\bBearer\s|\bAuthorization:\sBasic\s) [\w.~+/=-]{12,}
        | (hooks\.slack\.com/services/|discord\.com/api/webhooks/) [\w/-]+
        | (PRIVATE\sKEY-----\s) [\w\s+/=]{32,}"#;
    Regex::new(pattern).expect("a valid pattern")
});

pub fn definition(value: &mut Value) {
    walk(value, Place::Frame);
}

/// Keeps the types of fields that hold credentials, but not their samples.
pub fn schema(value: &mut Value) {
    walk(value, Place::Schema { of_secret: false });
}

pub fn text(text: &mut String) {
    if text.contains([':', '=']) || text.contains("earer ") || text.contains("KEY--") {
        let blanked = EMBEDDED.replace_all(text, "${1}${3}${4}${5}${6}${7}****${2}");
        *text = blanked.into_owned();
    }
    let is_break = |c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c);
    let blank_key = |piece| {
        let word = str::trim_end_matches(piece, is_break);
        let is_key = word.len() >= SHORTEST_KEY && PREFIXES.iter().any(|it| word.starts_with(it));
        [if is_key { BLANK } else { word }, &piece[word.len()..]]
    };
    *text = text.split_inclusive(is_break).flat_map(blank_key).collect();
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Frame,
    Data,
    Secret,
    Schema { of_secret: bool },
}

impl Place {
    /// Of the field `name`, or none if it can hold no credential.
    fn within(self, name: &str) -> Option<Self> {
        Some(match self {
            Self::Schema { of_secret: true } if SAMPLES.contains(&name) => Self::Secret,
            Self::Schema { of_secret: false } if SAMPLES.contains(&name) => Self::Data,
            Self::Schema { of_secret } => Self::Schema {
                of_secret: of_secret || is_secret(name),
            },
            Self::Frame if STRUCTURAL.contains(&name) => return None,
            Self::Frame if FRAME.contains(&name) => Self::Frame,
            _ if self == Self::Secret || is_secret(name) => Self::Secret,
            _ => Self::Data,
        })
    }
}

fn walk(value: &mut Value, place: Place) {
    match value {
        Value::String(it) if place == Place::Secret && !is_template(it) => *it = BLANK.into(),
        Value::Number(_) if place == Place::Secret => *value = BLANK.into(),
        Value::String(it) => text(it),
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, place)),
        Value::Object(fields) => {
            let is_pair = names_a_secret(fields);
            for (name, field) in fields {
                match place.within(name) {
                    _ if is_pair && name == "value" => walk(field, Place::Secret),
                    Some(place) => walk(field, place),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

/// As a header does when it is written `{"name": "X-Api-Key", "value": …}`.
fn names_a_secret(pair: &Map<String, Value>) -> bool {
    let name = pair.get("name").or(pair.get("key"));
    name.and_then(Value::as_str).is_some_and(is_secret)
}

fn is_template(text: &str) -> bool {
    let text = text.strip_prefix("Bearer ").unwrap_or(text);
    let name = text
        .strip_prefix("{{")
        .and_then(|rest| rest.strip_suffix("}}"));
    name.is_some_and(|name| !name.contains(['{', '}']))
}
