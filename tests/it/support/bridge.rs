//! Calls to the HTTP port of a Sapwood or AXL node.

use std::fmt::Display;

use bytes::Bytes;
use http::Method;
use reqwest::RequestBuilder;
use sapwood::identity::PeerId;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Backend, Fetch, Kind, Node, PATIENCE, Reply, eventually, partial_key, within};

/// A message from an inbox.
pub struct Message {
    pub from: PeerId,
    pub body: Bytes,
}

impl Node {
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.api_port)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, self.url(path))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub fn delete(&self, path: &str) -> RequestBuilder {
        self.request(Method::DELETE, path)
    }

    /// Writes `request` on a new connection, and returns the status line without waiting for more.
    pub async fn raw(&self, request: &[u8]) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.api_port))
            .await
            .unwrap();
        stream.write_all(request).await.unwrap();
        let (mut reader, mut line) = (BufReader::new(stream), String::new());
        let _ = within(PATIENCE, "a status line", reader.read_line(&mut line)).await;
        line
    }

    pub async fn get_json(&self, path: &str) -> Value {
        self.get(path).fetch().await.assert_status(200).json()
    }

    pub async fn topology(&self) -> Value {
        self.get_json("/topology").await
    }

    pub async fn try_send(&self, to: impl Display, body: impl Into<Bytes>) -> Reply {
        let request = self.post("/send").body(body.into());
        let request = request.header("X-Destination-Peer-Id", to.to_string());
        request.fetch().await
    }

    pub async fn try_send_on(&self, channel: &str, to: PeerId, body: impl Into<Bytes>) -> Reply {
        let request = self.post("/send").body(body.into());
        let request = request.header("X-Destination-Peer-Id", to.to_string());
        request
            .header("X-Channel", channel.as_bytes())
            .fetch()
            .await
    }

    /// Sends a message that must be accepted.
    pub async fn send(&self, to: impl Display, body: impl Into<Bytes>) {
        let body = body.into();
        let reply = self.try_send(to, body.clone()).await;
        let sent = reply.assert_status(200).header("X-Sent-Bytes");
        assert_eq!(sent, body.len().to_string());
    }

    pub async fn try_recv(&self) -> Option<Message> {
        let reply = self.get("/recv").fetch().await;
        (reply.status != 204).then(|| Message {
            from: (reply.assert_status(200).header("X-From-Peer-Id").parse()).unwrap(),
            body: reply.body,
        })
    }

    /// Polls until there is a message.
    pub async fn recv(&self) -> Message {
        eventually("a message", async || self.try_recv().await).await
    }

    pub async fn assert_inbox_empty(&self) {
        self.get("/recv").fetch().await.assert_status(204);
    }

    /// Sends a message, and checks that `receiver` reads the same bytes from this sender.
    pub async fn deliver(&self, receiver: &Node, body: impl Into<Bytes>) {
        let body = body.into();
        self.send(receiver.id, body.clone()).await;
        let message = receiver.recv().await;
        assert_eq!(message.from, receiver.name_for(self));
        assert_eq!(message.body.len(), body.len());
        assert!(message.body == body, "the bytes differ");
    }

    /// The id by which this node reports `peer`. AXL knows only the part that an address holds.
    pub fn name_for(&self, peer: &Node) -> PeerId {
        match self.kind {
            Kind::Axl => partial_key(peer.id),
            _ => peer.id,
        }
    }

    /// Gives `peer` an alias, after which it is no stranger here.
    pub async fn name(&self, name: &str, peer: &Node) {
        let alias = json!({"name": name, "peer": peer.id});
        let reply = self.post("/aliases").json(&alias).fetch().await;
        reply.assert_status(200);
    }

    /// Publishes the backend's `/mcp` to every peer.
    pub async fn register(&self, service: &str, backend: &Backend) {
        self.register_with(json!({"service": service, "endpoint": backend.url("/mcp")}))
            .await;
    }

    pub async fn register_with(&self, registration: Value) {
        let reply = self.post("/register").json(&registration).fetch().await;
        let expected = json!({"status": "registered", "service": registration["service"]});
        assert_eq!(reply.assert_status(200).json(), expected);
    }

    /// Makes a bare MCP call, as curl would.
    pub async fn mcp(&self, peer: impl Display, service: &str, request: &Value) -> Reply {
        let path = format!("/mcp/{peer}/{service}");
        self.post(&path).json(request).fetch().await
    }

    /// Starts a call with the headers of a real MCP client, so that the relay leaves it alone.
    pub fn mcp_client(&self, method: Method, peer: impl Display, service: &str) -> RequestBuilder {
        self.request(method, &format!("/mcp/{peer}/{service}"))
            .header("Accept", "application/json, text/event-stream")
            .header("Content-Type", "application/json")
            .header("MCP-Protocol-Version", "2025-11-25")
    }

    /// Opens the stream of [`Backend::events`], served by `peer` as `echo`.
    pub async fn open_events(&self, peer: impl Display) -> reqwest::Response {
        let request = self.mcp_client(Method::POST, peer, "echo");
        let response = request.json(&super::tools_list()).send().await.unwrap();
        assert_eq!(response.status(), 200);
        response
    }

    pub async fn a2a(&self, peer: impl Display, request: &Value) -> Reply {
        let path = format!("/a2a/{peer}");
        self.post(&path).json(request).fetch().await
    }

    pub async fn card(&self, peer: impl Display) -> Value {
        self.get_json(&format!("/a2a/{peer}")).await
    }

    /// Calls the `echo` service of [`Backend::mcp`] or [`Backend::router`], and checks the answer.
    pub async fn call_echo(&self, peer: impl Display, text: &str) {
        let result = self.mcp(peer, "echo", &super::echo(text)).await.result();
        assert!(result["content"][0]["text"] == text, "{result:.500}");
    }
}
