//! Refusals, which callers get as `{"detail": …}`.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde_json::{Map, Value, json};

use crate::store::{StoreError, is_lack_of_room};
use crate::web::openapi::Operation;
use crate::web::{Problem, json::Fault};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct Error {
    problem: Problem,
    /// Members of the body that are added to `detail`, or take its place.
    members: Box<Map<String, Value>>,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Problem::new(status, message).into()
    }

    pub fn describe(operation: &mut Operation) -> &mut Operation {
        let detail = json!({ "description": "The cause: text, or an object that holds more." });
        operation.fails_schema(json!({ "type": "object", "properties": { "detail": detail } }))
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn is_disk_full(&self) -> bool {
        self.problem.status == StatusCode::INSUFFICIENT_STORAGE
    }

    pub fn status(&self) -> StatusCode {
        self.problem.status
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.members.insert(name.to_owned(), value);
        self
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self {
            problem,
            members: Box::default(),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Problem::from(error).into()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, fault)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match is_lack_of_room(&error) {
            true => StoreError::Full.into(),
            false => Problem::internal(format_args!("the terminal failed: {error}")).into(),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Problem::internal(error).into()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut members = *self.members;
        members
            .entry("detail")
            .or_insert(json!(self.problem.message));
        let (mut head, _) = self.problem.into_response().into_parts();
        head.headers.remove(header::CONTENT_TYPE);
        (head, Json(members)).into_response()
    }
}
