//! Slack's errors.

use http::StatusCode;
use serde_json::{Value, json};

use crate::sandbox::service::Response;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The body of the reply.
pub struct Error(Box<Value>);

impl Error {
    pub fn new(code: &str) -> Self {
        Self(Box::new(json!({ "ok": false, "error": code })))
    }

    pub fn invalid_arguments(reason: impl AsRef<str>) -> Self {
        Self::new("invalid_arguments").because(reason)
    }

    /// Adds a sentence, where Slack's clients look for one.
    pub fn because(self, reason: impl AsRef<str>) -> Self {
        let message = format!("[ERROR] {}", reason.as_ref());
        self.with("response_metadata", json!({ "messages": [message] }))
    }

    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.0[field] = value;
        self
    }

    pub fn into_response(self, status: StatusCode) -> Response {
        Response::json(status, &self.0).refused()
    }
}

impl From<&str> for Error {
    fn from(code: &str) -> Self {
        Self::new(code)
    }
}

/// Fails with `code`, and names the limit, if `count` is over it.
pub fn within(count: usize, most: usize, what: &str, code: &str) -> Result<()> {
    let refusal = || Error::new(code).because(format!("at most {most} {what} are allowed"));
    (count <= most).then_some(()).ok_or_else(refusal)
}

/// Fails with `code` unless `condition` holds.
pub fn ensure(condition: bool, code: &str) -> Result<()> {
    condition.then_some(()).ok_or_else(|| Error::new(code))
}
