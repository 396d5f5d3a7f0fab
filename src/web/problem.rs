use std::error::Error;
use std::fmt::{Display, Write};

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use serde_json::value::RawValue;

use super::{jsonrpc, path};
use crate::identity::InvalidPeerId;

/// Why the node itself refused or failed a request. As a response it is plain text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    code: i32,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            code: jsonrpc::INTERNAL_ERROR,
        }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message).with_code(jsonrpc::INVALID_REQUEST)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn wrong_method(message: impl Display) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, message)
    }

    pub fn too_large(limit: usize) -> Self {
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("the body is too large: the limit is {limit} bytes"),
        )
    }

    pub fn bad_gateway(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    /// A refusal that passes by itself, sent with `Retry-After`.
    pub fn busy(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    /// Sets the code that [`Self::into_rpc`] reports.
    pub fn with_code(self, code: i32) -> Self {
        Self { code, ..self }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// A JSON-RPC error, in reply to the request with this id.
    pub fn into_rpc(self, id: Option<&RawValue>) -> Response {
        let body = super::body::json(jsonrpc::error(id, self.code, &self.message));
        respond(self.status, body)
    }

    /// A JSON-RPC error, in reply to the request that `body` holds.
    pub fn into_rpc_for(self, body: &[u8]) -> Response {
        self.into_rpc(jsonrpc::Message::parse(body).unwrap_or_default().id)
    }

    /// The form of error that callers of `route` expect, for a request that was not read.
    pub fn into_response_at(self, route: &str) -> Response {
        let route = path::below(route, "/mesh").unwrap_or(route);
        match path::shift(route).0 {
            "mcp" | "a2a" => self.into_rpc(None),
            _ => self.into_response(),
        }
    }

    /// `{"error": message}`, as the router's routes answer.
    pub fn into_json(self) -> Response {
        respond(
            self.status,
            Json(serde_json::json!({ "error": self.message })),
        )
    }
}

impl From<InvalidPeerId> for Problem {
    fn from(error: InvalidPeerId) -> Self {
        Self::bad_request(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        respond(self.status, self.message + "\n")
    }
}

fn respond(status: StatusCode, body: impl IntoResponse) -> Response {
    let mut response = (status, body).into_response();
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, super::headers::NOSNIFF);
    match status {
        StatusCode::SERVICE_UNAVAILABLE => {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        StatusCode::UNAUTHORIZED => {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        _ => {}
    }
    response
}

/// An error and its sources on one line. The outermost alone seldom names the cause.
pub fn causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for source in std::iter::successors(error.source(), |&error| error.source()) {
        let cause = source.to_string();
        if !text.contains(&cause) {
            let _ = write!(text, ": {cause}");
        }
    }
    text
}
