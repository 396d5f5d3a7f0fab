//! Typed JSON requests, with errors that name the faulty field.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Problem;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the body is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    /// Valid JSON, but a field is missing or of the wrong type.
    #[error("{0}")]
    Field(String),
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::bad_request(fault)
    }
}

/// A value of two bytes takes a hundred or more once it is read.
pub const MAX_VALUES: usize = 100_000;

/// Whether the arrays and objects in the outer `depth` levels of `json` have over `limit` members.
pub fn has_more_values(json: &[u8], depth: usize, limit: usize) -> bool {
    json.len() > limit && count_values(json, depth, limit) > limit
}

/// Counts those members without building them, up to one past `limit`.
pub fn count_values(json: &[u8], depth: usize, limit: usize) -> usize {
    let (mut rest, mut level, mut count) = (json, 0usize, 0);
    while let [byte, after @ ..] = rest
        && count <= limit
    {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b',' => count += usize::from(level <= depth),
            b'[' | b'{' => {
                level += 1;
                let is_empty = matches!(rest.trim_ascii_start(), [b']' | b'}', ..]);
                count += usize::from(level <= depth && !is_empty);
            }
            b']' | b'}' => level = level.saturating_sub(1),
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

/// Refuses JSON whose outer `depth` levels would take far more memory than their text.
pub fn check_breadth(json: &[u8], depth: usize) -> Result<(), Fault> {
    match has_more_values(json, depth, MAX_VALUES) {
        true => Err(Fault::Field(format!("over {MAX_VALUES} JSON values"))),
        false => Ok(()),
    }
}

/// The same at any depth, with room for a suite of 10,000 tests.
#[cfg(any(feature = "sandbox", feature = "terminals"))]
pub fn check_size(json: &[u8]) -> Result<(), Problem> {
    const LIMIT: usize = 250_000;
    match has_more_values(json, usize::MAX, LIMIT) {
        true => Err(Problem::new(
            http::StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("the body is too large: the limit is {LIMIT} JSON values"),
        )),
        false => Ok(()),
    }
}

/// Reads a request's body. An empty one is `{}`.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Fault> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    match body.trim_ascii() {
        b"" => convert(Value::Object(Default::default())),
        body => match serde_json::from_slice(body).map_err(Fault::Syntax)? {
            object @ Value::Object(_) => convert(object),
            _ => Err(Fault::Field("the body must be a JSON object".into())),
        },
    }
}

pub fn convert<T: DeserializeOwned>(value: Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| describe(&error.path().to_string(), &error.inner().to_string()))
}

fn describe(path: &str, complaint: &str) -> Fault {
    let missing = complaint.strip_prefix("missing field `");
    Fault::Field(match (path, missing.and_then(|it| it.strip_suffix('`'))) {
        (".", Some(field)) => format!("{field} is required"),
        (_, Some(field)) => format!("{path}.{field} is required"),
        (".", None) => complaint.to_owned(),
        // The complaint quotes the value, which may be a secret in the wrong place.
        (_, None) => match complaint.rsplit_once(", expected ") {
            Some((_, expected)) => format!("{path} must be {expected}"),
            None => format!("{path}: {complaint}"),
        },
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(Debug, serde::Deserialize, PartialEq)]
    struct Item {
        name: String,
    }

    #[test]
    fn values_are_counted_to_a_depth_and_never_in_strings() {
        let json = br#"[1, "a,\",[\\", {"b": [2, 3], "c": { }}]"#;
        for (depth, count) in [(1, 3), (2, 5), (usize::MAX, 7)] {
            assert!(has_more_values(json, depth, count - 1), "{depth}");
            assert!(!has_more_values(json, depth, count), "{depth}");
        }
    }

    #[test]
    fn a_fault_names_its_field() {
        let fault = |body: &str| {
            let parsed = parse::<BTreeMap<String, Vec<Item>>>(body.as_bytes());
            parsed.unwrap_err().to_string()
        };
        assert_eq!(fault(r#"{"a": [{}]}"#), "a[0].name is required");
        assert_eq!(
            fault(r#"{"a": [{"name": 7}]}"#),
            "a[0].name must be a string"
        );
        assert_eq!(fault("[]"), "the body must be a JSON object");
        assert!(fault("{").starts_with("the body is not valid JSON"));
        assert_eq!(
            parse::<Item>(b"").unwrap_err().to_string(),
            "name is required"
        );
    }
}
