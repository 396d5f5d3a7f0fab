//! JSON-RPC messages, read and edited without rewriting the values that are not ours: an id or an
//! argument may not fit any number type.

use std::borrow::Cow;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Problem;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

/// A JSON object whose members keep their order and their text.
pub type Object = IndexMap<String, Box<RawValue>>;

/// The outline of one message. A batch, or JSON of another shape, has an empty outline: judging
/// it is left to the backend.
#[derive(Debug, Default, Deserialize)]
pub struct Message<'a> {
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

#[derive(Debug, Deserialize)]
pub struct ErrorObject {
    pub code: i32,
    #[serde(default)]
    pub message: String,
}

impl<'a> Message<'a> {
    /// Fails only if `body` is not JSON.
    pub fn parse(body: &'a [u8]) -> Result<Self, Problem> {
        if let Some(message) = from_object(body) {
            return Ok(message);
        }
        match serde_json::from_slice::<IgnoredAny>(body) {
            Ok(_) => Ok(Self::default()),
            Err(error) => Err(Problem::bad_request(format_args!(
                "the body is not valid JSON: {error}"
            ))
            .with_code(PARSE_ERROR)),
        }
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    pub fn is_request(&self) -> bool {
        self.method.is_some() && self.id.is_some()
    }

    pub fn is_notification(&self) -> bool {
        self.method.is_some() && self.id.is_none()
    }

    pub fn is_response(&self) -> bool {
        self.method.is_none() && (self.id.is_some() || self.error.is_some())
    }

    pub fn error_object(&self) -> Option<ErrorObject> {
        view(self.error?)
    }
}

/// Reads `T` from a JSON object. Serde alone would also fill a struct from an array.
pub fn from_object<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Option<T> {
    let is_object = json.trim_ascii_start().starts_with(b"{");
    is_object.then(|| serde_json::from_slice(json).ok())?
}

/// Reads a raw value as `T`, if it has that shape.
pub fn view<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

/// Writes a value of ours. It must have only strings as map keys.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("map keys are strings")
}

/// Writes a value of ours as a body. It must have only strings as map keys.
pub fn to_bytes(value: &impl Serialize) -> Bytes {
    Bytes::from(serde_json::to_vec(value).expect("map keys are strings"))
}

/// `body` with `part`, which must have been parsed from it, replaced. No other byte changes.
pub fn splice(body: &[u8], part: &RawValue, replacement: &str) -> Bytes {
    let start = part.get().as_ptr().addr() - body.as_ptr().addr();
    let end = start + part.get().len();
    [&body[..start], replacement.as_bytes(), &body[end..]]
        .concat()
        .into()
}

pub fn result(id: Option<&RawValue>, result: &impl Serialize) -> Bytes {
    response(id, "result", &raw(result))
}

pub fn error(id: Option<&RawValue>, code: i32, message: &str) -> Bytes {
    let error = serde_json::json!({ "code": code, "message": message });
    response(id, "error", &raw(&error))
}

fn response(id: Option<&RawValue>, member: &str, value: &RawValue) -> Bytes {
    let id = id.unwrap_or(RawValue::NULL);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":{value}}}"#).into()
}

/// What a failed reply says of itself: the message of a JSON-RPC error, else the start of its text.
pub fn complaint(body: &[u8]) -> String {
    match Message::parse(body).ok().and_then(|m| m.error_object()) {
        Some(error) => error.message,
        None => String::from_utf8_lossy(&body[..body.len().min(500)])
            .trim()
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splicing_an_id_leaves_every_other_byte() {
        let body = r#" {"method":"é", "id" : 9007199254740993,"params":[1e999, 1.10]}"#.as_bytes();
        let id = Message::parse(body).unwrap().id.unwrap();
        assert_eq!(id.get(), "9007199254740993");
        assert_eq!(
            splice(body, id, "7"),
            r#" {"method":"é", "id" : 7,"params":[1e999, 1.10]}"#
        );
    }

    #[test]
    fn other_json_is_left_to_the_backend() {
        for body in ["[1, \"ping\"]", "7", r#"{"method": 3, "id": 1}"#] {
            assert!(!Message::parse(body.as_bytes()).unwrap().is_request());
        }
        assert!(Message::parse(b"{").is_err());
    }
}
