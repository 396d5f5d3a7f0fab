//! A service's reply.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use serde::Serialize;

use crate::web::headers;

#[derive(Clone, Debug)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    refused: bool,
}

impl Response {
    pub fn empty(status: StatusCode) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            refused: false,
        }
    }

    pub fn ok(body: &impl Serialize) -> Self {
        Self::json(StatusCode::OK, body)
    }

    pub fn json(status: StatusCode, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("a reply has only text as keys");
        let mut response = Self {
            body: body.into(),
            ..Self::empty(status)
        };
        response.headers.insert(header::CONTENT_TYPE, headers::JSON);
        response
    }

    /// Any other body, such as a file's.
    pub fn bytes(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            ..Self::empty(status)
        }
        .with_header(header::CONTENT_TYPE, "application/octet-stream")
        .with_header(header::CONTENT_TYPE, content_type)
    }

    /// Sets a header, unless no header can hold `value`.
    pub fn with_header(mut self, name: HeaderName, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(name, value);
        }
        self
    }

    /// Marks an error that is sent with a status below 400, as Slack's and GraphQL's are.
    pub fn refused(self) -> Self {
        Self {
            refused: true,
            ..self
        }
    }

    pub fn is_refusal(&self) -> bool {
        self.refused || self.status.as_u16() >= 400
    }
}
