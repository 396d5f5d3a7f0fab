//! A call to a service.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, Method};

use crate::web::{headers, path};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// What follows [`Self::base`], as it was sent: empty, or starting with `/`.
    pub path: String,
    /// Decoded, in the order sent.
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The id of the acting user. It is empty if the template has no users.
    pub user: String,
    /// `/api/env/{id}/services/{service}`. A `Location` below it also works through `/peer`.
    pub base: String,
}

impl Request {
    /// Reads a query string or a form.
    pub fn parse_query(query: &[u8]) -> Vec<(String, String)> {
        url::form_urlencoded::parse(query).into_owned().collect()
    }

    /// The path's segments, decoded, without empty ones.
    pub fn segments(&self) -> Vec<Cow<'_, str>> {
        let segments = self.path.split('/').filter(|segment| !segment.is_empty());
        segments.map(path::decode).collect()
    }

    /// The first value of a query parameter, unless it is empty.
    pub fn param(&self, name: &str) -> Option<&str> {
        let found = self.query.iter().find(|(key, _)| key == name);
        found
            .map(|(_, value)| value.as_str())
            .filter(|value| !value.is_empty())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        headers::text(&self.headers, name)
    }
}
