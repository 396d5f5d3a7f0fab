//! The one form of error outside a service's own API.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use schemars::JsonSchema;
use serde::Serialize;

use crate::store::{self, StoreError};
use crate::web::openapi::Operation;
use crate::web::{Problem, json};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub status: StatusCode,
    code: &'static str,
    detail: String,
}

impl Error {
    fn new(status: StatusCode, code: &'static str, detail: impl Display) -> Self {
        Self {
            status,
            code,
            detail: detail.to_string(),
        }
    }

    pub fn describe(operation: &mut Operation) -> &mut Operation {
        operation.fails::<Reply>()
    }

    pub fn invalid(detail: impl Display) -> Self {
        Problem::bad_request(detail).into()
    }

    pub fn invalid_path() -> Self {
        let detail =
            "the path must be /api/env/{id}/…, with the 32 hex digits of an environment's id";
        Self::new(StatusCode::BAD_REQUEST, "invalid_environment_path", detail)
    }

    pub fn not_yours(what: &str) -> Self {
        Problem::forbidden(format_args!("this {what} belongs to someone else")).into()
    }

    pub fn not_found(what: impl Display) -> Self {
        Problem::not_found(format_args!("{what} was not found")).into()
    }

    pub fn no_environment() -> Self {
        let detail = "the environment does not exist, was deleted or has expired";
        Self::new(StatusCode::NOT_FOUND, "environment_not_found", detail)
    }

    pub fn over_limit(detail: impl Display) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "limit_exceeded", detail)
    }

    pub fn too_large(detail: impl Display) -> Self {
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail).into()
    }

    /// Something that a request's body names, unlike its path, is the request's fault if missing.
    pub fn in_body(self) -> Self {
        match self.code {
            "not_found" => Self::invalid(self.detail),
            _ => self,
        }
    }

    /// Says where in a request or a file the fault lies.
    pub fn at(self, place: impl Display) -> Self {
        Self {
            detail: format!("{place}: {}", self.detail),
            ..self
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let code = match problem.status.as_u16() {
            401 => "not_authed",
            403 => "forbidden",
            404 => "not_found",
            400..500 => "invalid_request",
            507 => "disk_full",
            _ => "internal_error",
        };
        Self::new(problem.status, code, problem.message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(error.status, error.detail)
    }
}

impl From<json::Fault> for Error {
    fn from(fault: json::Fault) -> Self {
        Self::invalid(fault)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Problem::from(StoreError::from(error)).into()
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| store::fault(&error).into())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        anyhow::Error::from(error).into()
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SandboxError")]
struct Reply {
    ok: bool,
    error: &'static str,
    detail: String,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let body = Reply {
            ok: false,
            error: self.code,
            detail: self.detail,
        };
        let mut response = (self.status, Json(body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer");
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
