use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::web::{Problem, path};

/// An `http` or `https` URL that the node calls, with what each request needs worked out once.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint(Arc<Parsed>);

#[derive(PartialEq)]
struct Parsed {
    written: String,
    url: Url,
    origin: String,
    host: HeaderValue,
    login: Option<HeaderValue>,
}

impl Endpoint {
    pub fn url(&self) -> &Url {
        &self.0.url
    }

    /// The URL as it was given.
    pub fn as_str(&self) -> &str {
        &self.0.written
    }

    /// The URL as it was given, unless it holds a user or a password: those are left out.
    pub fn without_login(&self) -> String {
        match self.0.login {
            Some(_) => format!("{}{}", self.origin(), &self.0.url[Position::BeforePath..]),
            None => self.0.written.clone(),
        }
    }

    /// The URL's path without a final slash, ready for a sub-path.
    pub fn base_path(&self) -> &str {
        self.0.url.path().trim_end_matches('/')
    }

    /// The path and query that `reference`, such as a `Location`, names, if it stays on this
    /// server.
    pub fn resolve(&self, reference: &str) -> Option<String> {
        let url = self.0.url.join(reference).ok()?;
        (url.origin() == self.0.url.origin())
            .then(|| url[Position::BeforePath..Position::AfterQuery].to_owned())
    }

    pub(super) fn origin(&self) -> &str {
        &self.0.origin
    }

    /// As a resolver takes them: an IPv6 address has no brackets.
    pub(super) fn host_and_port(&self) -> (&str, u16) {
        let host = self.0.url.host_str().unwrap_or_default();
        let port = self.0.url.port_or_known_default().unwrap_or_default();
        (host.trim_matches(['[', ']']), port)
    }

    pub(super) fn host_header(&self) -> &HeaderValue {
        &self.0.host
    }

    /// The `Authorization` that the URL's user and password stand for.
    pub(super) fn login(&self) -> Option<&HeaderValue> {
        self.0.login.as_ref()
    }
}

impl FromStr for Endpoint {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let invalid = |cause: &dyn fmt::Display| {
            Problem::bad_request(format_args!(
                "expected a URL such as http://127.0.0.1:7100/mcp: {cause}"
            ))
        };
        let url = Url::parse(text).map_err(|error| invalid(&error))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid(&"it must start with http:// or https://"));
        }
        let header = |text: &str| HeaderValue::from_str(text).map_err(|error| invalid(&error));
        let login = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let password = path::decode(url.password().unwrap_or_default());
            let pair = format!("{}:{password}", path::decode(url.username()));
            header(&format!("Basic {}", BASE64_STANDARD.encode(pair)))
        });
        Ok(Self(Arc::new(Parsed {
            written: text.to_owned(),
            origin: url.origin().ascii_serialization(),
            host: header(&url[Position::BeforeHost..Position::AfterPort])?,
            login: login.transpose()?,
            url,
        })))
    }
}

impl TryFrom<String> for Endpoint {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.as_str().to_owned()
    }
}

/// Only the origin: the rest of a URL may hold a secret.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.origin())
    }
}
