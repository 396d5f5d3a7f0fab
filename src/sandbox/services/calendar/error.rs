//! Refusals, in the form that Google gives them.

use http::StatusCode;
use serde_json::json;

use crate::sandbox::service::{Exhausted, Response};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    reason: &'static str,
    message: String,
}

impl Error {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            reason,
            message: message.into(),
        }
    }

    pub fn required(field: &str) -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "required",
            format!("Missing {field}."),
        )
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn not_found(what: &str, id: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "notFound",
            format!("{what} not found: {id}"),
        )
    }

    pub fn duplicate(what: &str, id: &str) -> Self {
        Self::new(
            StatusCode::CONFLICT,
            "duplicate",
            format!("{what} already exists: {id}"),
        )
    }

    pub fn stale() -> Self {
        let message = "The resource has changed since the etag in If-Match.";
        Self::new(StatusCode::PRECONDITION_FAILED, "conditionNotMet", message)
    }

    pub fn unknown_sync_token() -> Self {
        let message = "The sync token is not valid: list everything again.";
        Self::new(StatusCode::GONE, "fullSyncRequired", message)
    }
}

impl From<Exhausted> for Error {
    fn from(_: Exhausted) -> Self {
        Self::invalid(
            "The request covers too many events or instances of recurring events. Narrow timeMin and timeMax, or split the batch.",
        )
    }
}

impl From<Error> for Response {
    fn from(error: Error) -> Self {
        let Error {
            status,
            reason,
            message,
        } = error;
        let errors = [json!({"domain": "global", "reason": reason, "message": message})];
        Self::json(
            status,
            &json!({"error": {"code": status.as_u16(), "message": message, "errors": errors}}),
        )
    }
}
