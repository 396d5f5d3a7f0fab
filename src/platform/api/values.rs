//! A bound on the values in JSON from outside. Once read, each takes 72 bytes or more, where its
//! text may have taken two.

use serde_json::Value;

pub const MAX_VALUES: usize = 500_000;

#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {MAX_VALUES} JSON values")]
pub struct TooMany;

pub fn check(json: &[u8]) -> Result<(), TooMany> {
    let is_within = json.len() <= MAX_VALUES || count(json) <= MAX_VALUES;
    is_within.then_some(()).ok_or(TooMany)
}

/// For texts that are read together, such as the arguments of tool calls.
pub fn check_all(texts: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<(), TooMany> {
    let total: usize = texts.into_iter().map(|it| count(it.as_ref())).sum();
    (total <= MAX_VALUES).then_some(()).ok_or(TooMany)
}

/// Counts the members of arrays and objects without reading them, up to one past the bound.
pub fn count(json: &[u8]) -> usize {
    let (mut count, mut rest) = (0, json);
    while let Some((byte, after)) = rest.split_first().filter(|_| count <= MAX_VALUES) {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'[' | b'{' | b',' => count += 1,
            _ => {}
        }
    }
    count
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

/// `None` unless `text` is JSON within the bound.
pub fn parse(text: &str) -> Option<Value> {
    check(text.as_bytes()).ok()?;
    serde_json::from_str(text).ok()
}
