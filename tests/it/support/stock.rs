//! What is particular to stock Yggdrasil: its settings and its admin socket.

use std::path::Path;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::{Node, eventually};

const SOCKET: &str = "admin.sock";

pub(super) fn settings(dir: &Path) -> Value {
    json!({
        "AdminListen": format!("unix://{}", dir.join(SOCKET).display()),
        "IfName": "none",
        // The default would peer with the LAN.
        "MulticastInterfaces": [],
    })
}

impl Node {
    /// Repeats an admin request until it succeeds, as one that crosses the mesh may not at first.
    pub async fn admin(&self, request: &str, arguments: Value) -> Value {
        eventually(request, async || {
            self.try_admin(request, arguments.clone()).await
        })
        .await
    }

    pub async fn try_admin(&self, request: &str, arguments: Value) -> Option<Value> {
        let mut socket = UnixStream::connect(self.dir().join(SOCKET)).await.ok()?;
        let request = json!({"request": request, "arguments": arguments}).to_string();
        socket.write_all(request.as_bytes()).await.ok()?;
        let mut reply = Vec::new();
        socket.read_to_end(&mut reply).await.ok()?;
        let mut reply: Value = serde_json::from_slice(&reply).ok()?;
        (reply["status"] == "success").then(|| reply["response"].take())
    }
}
