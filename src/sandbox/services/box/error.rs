//! Box's errors.

use http::StatusCode;
use serde_json::{Value, json};

use crate::sandbox::service::Response;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Error {
    pub status: StatusCode,
    code: String,
    pub message: String,
    conflicts: Option<Box<Value>>,
}

impl Error {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
            conflicts: None,
        }
    }

    /// With the status's own name as its code, such as `not_found`.
    pub fn of_status(status: StatusCode, message: impl Into<String>) -> Self {
        let name = match status {
            StatusCode::PAYLOAD_TOO_LARGE => "file_size_limit_exceeded",
            _ => status.canonical_reason().unwrap_or("error"),
        };
        Self::new(status, &name.to_lowercase().replace(' ', "_"), message)
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::of_status(StatusCode::BAD_REQUEST, message)
    }

    pub fn missing(field: &str) -> Self {
        Self::bad_request(format!("{field} is required"))
    }

    pub fn not_found(what: &str, id: &str) -> Self {
        let message = format!("there is no {what} with the id {id:?}");
        Self::of_status(StatusCode::NOT_FOUND, message)
    }

    pub fn name_in_use(conflicts: Value) -> Self {
        let message = "the folder already has an item with this name";
        Self {
            conflicts: Some(Box::new(conflicts)),
            ..Self::new(StatusCode::CONFLICT, "item_name_in_use", message)
        }
    }
}

impl From<Error> for Response {
    fn from(error: Error) -> Self {
        let mut body = json!({
            "type": "error",
            "status": error.status.as_u16(),
            "code": error.code,
            "message": error.message,
            "request_id": format!("{:016x}", rand::random::<u64>()),
            "help_url": "https://developer.box.com/guides/api-calls/permissions-and-errors/common-errors/",
        });
        if let Some(conflicts) = error.conflicts {
            body["context_info"] = json!({ "conflicts": conflicts });
        }
        Self::json(error.status, &body)
    }
}
