//! Secrets that users write into settings: a header, a URL's password, an `env` value. The whole
//! settings are sealed, and replies show a copy in which those are masked.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::template::{fixed_parts, has_slot};
use crate::config::Secret;
use crate::platform::Platform;
use crate::platform::api::{Error, Result};

pub const MASK: &str = "****";

/// A header, parameter, field or option holds a secret if its name ends in one of these.
const ENDINGS: [&str; 17] = [
    "appid",
    "auth",
    "authentication",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "key",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
    "sig",
    "signature",
    "token",
];

/// Settings that name a secret, and hold none.
const NAMES_ONLY: [&str; 2] = ["oauthProviderKey", "oauthTokenKey"];

/// Settings whose every value goes to the server.
const SENT: [&str; 3] = ["headers", "queryParams", "bodyTemplate"];
const PLAIN_HEADERS: [&str; 3] = ["accept", "content-type", "user-agent"];

pub fn seal(platform: &Platform, place: &str, settings: &impl Serialize) -> Vec<u8> {
    let text = Secret::new(crate::web::jsonrpc::raw(settings).get());
    platform.vault.seal(place, &text)
}

pub fn unseal<T: DeserializeOwned>(platform: &Platform, place: &str, sealed: &[u8]) -> Result<T> {
    let text = platform.vault.unseal(place, sealed)?;
    serde_json::from_str(text.reveal())
        .map_err(|_| Error::internal(format_args!("the settings of {place} are damaged")))
}

pub fn masked<T: Serialize + DeserializeOwned>(settings: &T) -> Result<T> {
    let mut copy = serde_json::to_value(settings).map_err(Error::internal)?;
    hide("", &mut copy, &mut Vec::new());
    serde_json::from_value(copy).map_err(Error::internal)
}

pub fn secrets(settings: &impl Serialize) -> Vec<String> {
    let (mut copy, mut found) = (serde_json::to_value(settings).unwrap_or_default(), vec![]);
    hide("", &mut copy, &mut found);
    found
}

/// Puts the secrets of `old` back wherever `new` repeats how they were shown, so that a client can
/// read settings, change some, and write all back.
pub fn restore(field: &str, new: &mut Value, old: &Value) -> Result<()> {
    let mut shown = old.clone();
    hide(field, &mut shown, &mut Vec::new());
    put_back(new, old, &shown);
    let mut found = Vec::new();
    hide(field, &mut new.clone(), &mut found);
    if found.iter().any(|secret| secret == MASK) {
        return Err(Error::bad_request(format_args!(
            "{field} holds a masked secret in a value that has changed: send it in full"
        )));
    }
    Ok(())
}

fn put_back(new: &mut Value, old: &Value, shown: &Value) {
    match new {
        Value::Object(fields) => {
            (fields.iter_mut()).for_each(|(name, it)| put_back(it, &old[name], &shown[name]));
        }
        Value::Array(items) => {
            (items.iter_mut().enumerate()).for_each(|(at, it)| put_back(it, &old[at], &shown[at]));
        }
        _ if new == shown => new.clone_from(old),
        _ => {}
    }
}

pub fn is_secret(name: &str) -> bool {
    let plain = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| plain.ends_with(ending)) && !NAMES_ONLY.contains(&name)
}

fn hide(name: &str, value: &mut Value, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (inner, value) in fields {
                match value {
                    Value::String(text) if name == "env" => *text = take(text, found),
                    _ => hide(inner, value, found),
                }
            }
        }
        Value::Array(items) => {
            // Among a program's arguments, an option names the one after it.
            let mut option = String::new();
            for item in items {
                let next = item.as_str().filter(|text| text.starts_with('-'));
                let next = next.filter(|text| !text.contains('=')).map(str::to_owned);
                if next.is_none() {
                    hide(&option, item, found);
                }
                option = next.unwrap_or_default();
            }
        }
        Value::String(text) if is_secret(name) && !has_slot(text) => *text = take(text, found),
        Value::String(text) => *text = hide_within(text, found),
        _ => {}
    }
}

/// Masks a URL's login, and the values in `?key=…`, `--token=…` and `Authorization: …`.
fn hide_within(text: &str, found: &mut Vec<String>) -> String {
    if let Some((name, value)) = text.split_once(": ")
        && is_secret(name)
        && !name.contains(' ')
    {
        return format!("{name}: {}", take(value, found));
    }
    let mut shown = String::new();
    let mut rest = text;
    if let Some((scheme, after)) = text.split_once("://")
        && let Some(at) = after.split(['/', '?']).next().and_then(|it| it.rfind('@'))
    {
        shown = format!("{scheme}://{}", take(&after[..at], found));
        found.extend(after[..at].split_once(':').map(|it| it.1.to_owned()));
        rest = &after[at..];
    }
    for part in rest.split_inclusive(['?', '&']) {
        let pair = part.trim_end_matches(['?', '&']);
        match pair.split_once('=') {
            Some((name, value)) if is_secret(name) && !has_slot(value) => {
                shown.extend([name, "=", &take(value, found), &part[pair.len()..]]);
            }
            _ => shown.push_str(part),
        }
    }
    shown
}

fn take(secret: &str, found: &mut Vec<String>) -> String {
    if secret.is_empty() {
        return String::new();
    }
    found.push(secret.to_owned());
    MASK.to_owned()
}

/// Whether a word has the look of a generated key: a long run of letters and digits.
pub fn is_key_shaped(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 24 || run.len() >= 8 && (1..run.len()).contains(&digits)
    })
}

/// All in `settings` that could be a secret, whatever its name: the fixed text of headers,
/// parameters and bodies, and any word that looks like a key.
pub fn possible_secrets(settings: &impl Serialize) -> Vec<String> {
    let mut found = Vec::new();
    let settings = serde_json::to_value(settings).unwrap_or_default();
    gather(&settings, false, &mut found);
    found
}

fn gather(value: &Value, is_sent: bool, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                if !PLAIN_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                    gather(field, is_sent || SENT.contains(&name.as_str()), found);
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|it| gather(it, is_sent, found)),
        Value::String(text) if is_sent => found.extend(fixed_parts(text).map(str::to_owned)),
        Value::Number(number) if is_sent => found.push(number.to_string()),
        Value::String(text) => {
            let pairs = text.split(['?', '&']).filter_map(|it| it.split_once('='));
            let values = pairs.flat_map(|(_, value)| fixed_parts(value));
            let words = text.split(['/', '?', '&', '=', ' ']);
            let keys = words.filter(|it| is_key_shaped(it));
            found.extend(values.chain(keys).map(str::to_owned));
        }
        _ => {}
    }
}
