//! What the node must know of MCP where it is one end of the protocol, not a relay.

pub mod lines;
pub mod mirror;
pub mod stream;
#[cfg(any(feature = "sandbox", feature = "terminals"))]
pub mod toolbox;

use std::borrow::Cow;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::jsonrpc::{self, ErrorObject, Object};
use super::{Problem, body};

pub const HEADER_MISMATCH: i32 = -32020;
pub const MISSING_CAPABILITY: i32 = -32021;
pub const UNSUPPORTED_VERSION: i32 = -32022;

pub const CANCELLED: &str = "notifications/cancelled";
pub const LISTEN: &str = "subscriptions/listen";

pub const INITIALIZED: Bytes =
    Bytes::from_static(br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);

const STATELESS_VERSION: &str = "2026-07-28";

/// The members of a message that say where it goes, read in one pass. Each borrows its text, so
/// that it can be replaced without touching the rest.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Outline<'a> {
    jsonrpc: Option<&'a RawValue>,
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub method: Option<Cow<'a, str>>,
    #[serde(deserialize_with = "or_default")]
    pub params: Params<'a>,
    pub result: Option<&'a RawValue>,
    pub error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Params<'a> {
    #[serde(rename = "_meta", deserialize_with = "or_default")]
    pub meta: Meta<'a>,
    pub progress_token: Option<&'a RawValue>,
    pub request_id: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    uri: Option<&'a RawValue>,
    task_id: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Meta<'a> {
    #[serde(rename = "progressToken")]
    pub progress_token: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    pub subscription: Option<&'a RawValue>,
}

fn or_default<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl<'a> Outline<'a> {
    /// `None` unless `json` is one JSON-RPC 2.0 request, notification or response.
    pub fn parse(json: &'a [u8]) -> Option<Self> {
        let outline: Self = jsonrpc::from_object(json)?;
        let is_id = |id: &RawValue| matches!(id.get().as_bytes()[0], b'"' | b'-' | b'0'..=b'9');
        let has_role = outline.method.is_some() || outline.id.is_some() || outline.error.is_some();
        (outline.jsonrpc?.get() == r#""2.0""# && outline.id.is_none_or(is_id) && has_role)
            .then_some(outline)
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The id, if this is a request.
    pub fn request_id(&self) -> Option<&'a RawValue> {
        self.id.filter(|_| self.method.is_some())
    }

    pub fn error_code(&self) -> Option<i32> {
        Some(jsonrpc::view::<ErrorObject>(self.error?)?.code)
    }

    /// The revision that a response to `initialize` agrees on.
    pub fn agreed_version(&self) -> Option<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Initialized {
            protocol_version: String,
        }
        Some(jsonrpc::view::<Initialized>(self.result?)?.protocol_version)
    }
}

pub fn is_batch(json: &[u8]) -> bool {
    json.trim_ascii_start().starts_with(b"[")
}

/// The messages of a batch, or else `json` alone.
pub fn unbatch(json: &Bytes) -> Vec<Bytes> {
    let batch = is_batch(json).then(|| serde_json::from_slice::<Vec<&RawValue>>(json));
    match batch {
        Some(Ok(parts)) => Vec::from_iter(parts.iter().map(|m| json.slice_ref(m.get().as_bytes()))),
        _ => vec![json.clone()],
    }
}

/// An id or a progress token in one spelling: whoever echoes a string may escape it differently.
pub fn key(id: &RawValue) -> Cow<'_, str> {
    let escaped = id.get().contains('\\').then(|| jsonrpc::view::<String>(id));
    match escaped.flatten() {
        Some(text) => format!("\"{text}\"").into(),
        None => id.get().into(),
    }
}

pub fn unknown_session() -> Problem {
    Problem::not_found("Session not found").with_code(jsonrpc::INVALID_REQUEST)
}

/// Cancels a request that went out under an id of the node's making.
pub fn cancellation(id: u64) -> Bytes {
    let params = json!({ "requestId": id, "reason": "the caller left" });
    jsonrpc::to_bytes(&json!({ "jsonrpc": "2.0", "method": CANCELLED, "params": params }))
}

pub fn client_info() -> Value {
    json!({ "name": "sapwood", "version": env!("CARGO_PKG_VERSION") })
}

/// A request of the node's own, as 2026-07-28 wants it.
pub fn stateless_request(method: &str, params: Value) -> Result<Bytes, Problem> {
    let request = json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params });
    with_metadata(&jsonrpc::to_bytes(&request))
}

/// Adds to a request whatever it lacks of the metadata of 2026-07-28.
pub fn with_metadata(request: &[u8]) -> Result<Bytes, Problem> {
    let member = |object: &Object, name: &str| {
        let member = object
            .get(name)
            .and_then(|raw| jsonrpc::view::<Object>(raw));
        member.unwrap_or_default()
    };
    super::json::check_breadth(request, 3)?;
    let mut request: Object = body::parse_json(request)?;
    let mut params = member(&request, "params");
    let mut meta = member(&params, "_meta");
    for (key, value) in [
        ("protocolVersion", json!(STATELESS_VERSION)),
        ("clientCapabilities", json!({})),
        ("clientInfo", client_info()),
    ] {
        meta.entry(format!("io.modelcontextprotocol/{key}"))
            .or_insert_with(|| jsonrpc::raw(&value));
    }
    params.insert("_meta".into(), jsonrpc::raw(&meta));
    request.insert("params".into(), jsonrpc::raw(&params));
    Ok(jsonrpc::to_bytes(&request))
}
