//! Stdio MCP servers that a node starts, and `sapwood connect`.

mod connect;
mod puppet;
mod sessions;
mod stateless;
mod supervision;

use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use self::puppet::{Puppet, Stage};
use crate::support::*;

const SERVICE: &str = "play";

/// Two nodes, the second of which serves puppets to every peer.
struct Rig {
    near: Node,
    far: Node,
    stage: Stage,
}

impl Rig {
    async fn start() -> Self {
        let stage = Stage::new();
        let services = json!({SERVICE: stage.service()});
        let [near, far] = line([sapwood(), sapwood().set("services", services)]).await;
        Self { near, far, stage }
    }

    fn request(&self, method: Method) -> RequestBuilder {
        self.near.mcp_client(method, self.far.id, SERVICE)
    }

    async fn open(&self) -> (Session<'_>, Puppet) {
        self.open_with("2025-11-25").await
    }

    async fn open_with(&self, version: &str) -> (Session<'_>, Puppet) {
        let opening = self.request(Method::POST).json(&initialize()).fetch();
        let (reply, puppet) = tokio::join!(opening, self.stage.greet(version));
        assert_eq!(reply.result()["protocolVersion"], version);
        let id = reply.header("Mcp-Session-Id").to_owned();
        (Session { rig: self, id }, puppet)
    }
}

struct Session<'a> {
    rig: &'a Rig,
    id: String,
}

impl Session<'_> {
    fn request(&self, method: Method) -> RequestBuilder {
        self.rig.request(method).header("Mcp-Session-Id", &self.id)
    }

    fn post(&self, message: &Value) -> RequestBuilder {
        self.request(Method::POST).json(message)
    }

    async fn listen(&self) -> Stream {
        Stream::open(self.request(Method::GET)).await
    }
}

/// The messages of an event stream.
struct Stream {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Stream {
    async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["Content-Type"], "text/event-stream");
        let unread = Vec::new();
        Self { response, unread }
    }

    async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                let event: Vec<_> = self.unread.drain(..end + 2).collect();
                let json = event.strip_prefix(b"event: message\ndata: ").unwrap();
                return Some(serde_json::from_slice(json).unwrap());
            }
            self.unread.extend(self.response.chunk().await.unwrap()?);
        }
    }
}

/// Sends a request now, and leaves its reply for later.
fn begin(request: RequestBuilder) -> tokio::task::JoinHandle<Reply> {
    tokio::spawn(request.fetch())
}

fn with_id(mut request: Value, id: impl serde::Serialize) -> Value {
    request["id"] = json!(id);
    request
}

fn notice(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
}

fn log_line(text: &str) -> Value {
    notice("message", json!({"level": "info", "data": text}))
}

/// `request` with the metadata of 2026-07-28.
fn stateless(mut request: Value) -> Value {
    let meta = &mut request["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    request
}

/// A listing with one tool, whose argument `region` is to be repeated in a header.
fn mirrored_tools() -> Value {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    json!({"tools": [{"name": "find", "inputSchema": {"properties": {"region": region}}}]})
}
