use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use schemars::JsonSchema;
use serde::Serialize;

use crate::web::openapi::Operation;
use crate::web::{Problem, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub status: StatusCode,
    pub message: String,
    /// In seconds.
    retry_after: Option<u64>,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            retry_after: None,
        }
    }

    pub fn describe(operation: &mut Operation) -> &mut Operation {
        operation.fails::<Reply>()
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// For example, `not_found("agent", id)`.
    pub fn not_found(what: &str, id: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            format_args!("there is no {what} {id:.100}"),
        )
    }

    /// The resource is in the wrong state for this.
    pub fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    /// A model, tool, MCP server or chain failed.
    pub fn bad_gateway(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    pub fn internal(message: impl Display) -> Self {
        tracing::error!("{message}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    /// The store has logged it, and the work can go on once there is room.
    pub fn is_disk_full(&self) -> bool {
        self.status == StatusCode::INSUFFICIENT_STORAGE
    }

    pub fn too_many(message: impl Display, retry_after: u64) -> Self {
        Self {
            retry_after: Some(retry_after),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, message)
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(problem.status, problem.message)
    }
}

impl From<json::Fault> for Error {
    fn from(fault: json::Fault) -> Self {
        Self::bad_request(fault)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PlatformError")]
struct Reply {
    status_code: u16,
    error: Option<&'static str>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let reply = Reply {
            status_code: self.status.as_u16(),
            error: self.status.canonical_reason(),
            message: self.message,
            retry_after: self.retry_after,
        };
        let wait = (self.retry_after).map(|wait| [(header::RETRY_AFTER, wait.to_string())]);
        (self.status, wait, Json(reply)).into_response()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(error.status, error.message)
    }
}
