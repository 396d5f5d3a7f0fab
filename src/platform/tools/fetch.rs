//! One guarded HTTP call, through its redirects.

use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use serde_json::Value;
use url::{Position, Url};

use super::redactor::Redactor;
use super::template::as_text;
use crate::access::Endpoint;
use crate::platform::api::{Error, Result, values};
use crate::platform::{Platform, offload};
use crate::web::{self, body, headers, jsonrpc, path};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_HEADERS: usize = 100;

/// How much of a failed reply is read, and how many characters of it are quoted.
const MAX_FAILURE: usize = 64 << 10;
const MAX_QUOTE: usize = 500;

pub struct Call {
    pub method: Method,
    url: Url,
    headers: HeaderMap,
    pub body: Option<Value>,
}

/// A successful reply.
pub struct Page {
    pub content_type: String,
    pub content: Vec<u8>,
    /// Whether it went on past the limit.
    pub is_cut: bool,
}

/// Refuses the headers that frame a request, and those by which a service knows a peer.
pub fn header_name(field: &str, name: &str) -> Result<HeaderName> {
    let reserved = [
        header::HOST,
        header::CONTENT_LENGTH,
        header::TRANSFER_ENCODING,
        header::CONNECTION,
        header::UPGRADE,
        headers::FROM_PEER,
    ];
    let parsed = name.parse().ok().filter(|name| !reserved.contains(name));
    parsed.ok_or_else(|| Error::bad_request(format_args!("{field} cannot set {name:.100?}")))
}

/// Checks the names of all the headers that `field` sets.
pub fn check_headers<'a>(field: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    names.enumerate().try_for_each(|(at, name)| match at {
        MAX_HEADERS => Err(Error::bad_request(format_args!(
            "{field} can set at most {MAX_HEADERS} headers"
        ))),
        _ => header_name(field, name).map(drop),
    })
}

pub fn header_value(name: &HeaderName, value: &str) -> Result<HeaderValue> {
    value.parse().map_err(|_| {
        Error::bad_request(format_args!(
            "the header {name} cannot hold a line break or a control character"
        ))
    })
}

impl Call {
    pub fn new(method: Method, url: &str) -> Result<Self> {
        let endpoint = url.parse::<Endpoint>();
        let endpoint = endpoint.map_err(|_| Error::bad_request("url must be an http or https URL"));
        Ok(Self {
            method,
            url: endpoint?.url().clone(),
            headers: HeaderMap::new(),
            body: None,
        })
    }

    pub fn set_header(&mut self, name: HeaderName, value: &str) -> Result<()> {
        let value = header_value(&name, value)?;
        self.headers.insert(name, value);
        Ok(())
    }

    pub fn add_parameter(&mut self, name: &str, value: &str) {
        let pair = format!("{}={}", path::encode(name), path::encode(value));
        let query = self.url.query().map(|query| format!("{query}&{pair}"));
        self.url.set_query(Some(&query.unwrap_or(pair)));
    }

    async fn send(&self, platform: &Platform) -> Result<Response> {
        let mut fields = self.headers.clone();
        let agent = HeaderValue::from_static(concat!("sapwood/", env!("CARGO_PKG_VERSION")));
        fields.entry(header::USER_AGENT).or_insert(agent);
        let anything = HeaderValue::from_static("*/*");
        fields.entry(header::ACCEPT).or_insert(anything);
        let plain = HeaderValue::from_static("identity");
        fields.insert(header::ACCEPT_ENCODING, plain);
        if self.body.is_some() {
            fields.entry(header::CONTENT_TYPE).or_insert(headers::JSON);
        }
        let content = self.content();
        let target = path::to_uri(self.url[Position::BeforePath..Position::AfterQuery].into())?;
        let request = web::request(self.method.clone(), target, fields, content);
        let endpoint: Endpoint = self.url.as_str().parse()?;
        let response = platform.outbound.guarded().send(&endpoint, request).await;
        response.map_err(|error| Error::bad_gateway(format_args!("{endpoint:?}: {error}")))
    }

    /// JSON, unless the tool's own `Content-Type` asks for a form.
    fn content(&self) -> Bytes {
        let form = "application/x-www-form-urlencoded";
        match &self.body {
            Some(Value::Object(fields))
                if headers::names(&self.headers, header::CONTENT_TYPE, form) =>
            {
                let pairs = fields.iter().map(|(name, value)| (name, as_text(value)));
                let mut encoded = url::form_urlencoded::Serializer::new(String::new());
                encoded.extend_pairs(pairs).finish().into()
            }
            Some(json) => jsonrpc::to_bytes(json),
            None => Bytes::new(),
        }
    }

    /// No header of the tool's, and no secret in any form, goes to another origin.
    fn redirect(&mut self, status: StatusCode, location: &str, secrets: &Redactor) -> Result<()> {
        let next = self.url.join(location).ok();
        let next = next.filter(|next| matches!(next.scheme(), "http" | "https"));
        let next = next.ok_or_else(|| {
            Error::bad_gateway("the endpoint redirects to something that is no http or https URL")
        })?;
        if status == StatusCode::SEE_OTHER || status.as_u16() < 303 && self.method == Method::POST {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
        }
        if next.origin() != self.url.origin() {
            self.headers.clear();
            let body = self.body.as_ref().map(Value::to_string);
            if secrets.finds(next.as_str()) || body.is_some_and(|body| secrets.finds(&body)) {
                return Err(Error::bad_gateway(
                    "the endpoint redirects to another server, which would be sent a secret",
                ));
            }
        }
        self.url = next;
        Ok(())
    }
}

/// Reads at most `limit` bytes. A reply that is not 2xx is an error.
pub async fn fetch(
    platform: &Platform,
    mut call: Call,
    secrets: &Redactor,
    limit: usize,
) -> Result<Page> {
    let exchange = async {
        for _ in 0..=MAX_REDIRECTS {
            let response = call.send(platform).await?;
            let status = response.status();
            let location = response.headers().get(header::LOCATION);
            match location.filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308)) {
                Some(to) => {
                    call.redirect(status, &String::from_utf8_lossy(to.as_ref()), secrets)?
                }
                None if status.is_success() => return Page::read(response, limit).await,
                None => {
                    // Blanked before it is cut, or the start of a secret could remain.
                    let said = secrets.text(Page::read(response, MAX_FAILURE).await?.text());
                    return Err(Error::bad_gateway(format_args!(
                        "the endpoint answered {status}: {:.MAX_QUOTE$}",
                        said.trim()
                    )));
                }
            }
        }
        Err(Error::bad_gateway(format_args!(
            "the endpoint redirects more than {MAX_REDIRECTS} times"
        )))
    };
    let outcome = tokio::time::timeout(TIMEOUT, exchange).await;
    outcome.map_err(|_| Error::bad_gateway(format_args!("no answer within {TIMEOUT:?}")))?
}

impl Page {
    async fn read(response: Response, limit: usize) -> Result<Self> {
        let (head, mut rest) = response.into_parts();
        let broken = |error| Error::bad_gateway(format_args!("the reply was cut short: {error}"));
        let mut content = Vec::new();
        while content.len() <= limit
            && let Some(chunk) = body::next_chunk(&mut rest).await.map_err(broken)?
        {
            content.extend_from_slice(&chunk);
        }
        offload::take_in(content.len()).await;
        let is_cut = content.len() > limit;
        content.truncate(limit);
        let kind = headers::text(&head.headers, header::CONTENT_TYPE).unwrap_or_default();
        Ok(Self {
            content_type: kind.to_ascii_lowercase(),
            content,
            is_cut,
        })
    }

    pub fn text(&self) -> String {
        self.decode(charset(&self.content_type))
    }

    /// A byte order mark overrules `encoding`.
    pub fn decode(&self, encoding: Option<&'static Encoding>) -> String {
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(&self.content);
        text.into_owned()
    }

    /// Its JSON, or else its text. Plain text that merely looks like a number stays text.
    pub fn into_output(self, limit: usize) -> Result<Value> {
        if self.is_cut {
            return Err(Error::bad_gateway(format_args!(
                "the reply is over the limit of {limit} bytes"
            )));
        }
        let text = self.text();
        let is_json = self.content_type.contains("json") || text.starts_with(['{', '[']);
        let json = is_json.then(|| values::parse(&text)).flatten();
        Ok(json.unwrap_or_else(|| text.into()))
    }
}

/// The encoding that follows `charset=` in lowercase `text`.
pub fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1;
    let mut words = label.split(['"', '\'', ';', ' ', '/', '>']);
    Encoding::for_label_no_replacement(words.find(|word| !word.is_empty())?.as_bytes())
}
