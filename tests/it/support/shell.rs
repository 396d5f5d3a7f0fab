//! A stdio MCP server that is cheap enough to start by the hundred.

use http::Method;
use reqwest::RequestBuilder;
use sapwood::identity::PeerId;
use serde_json::{Value, json};

use super::{Fetch, Node, Reply, initialize};

/// It ignores the method `ignore`, and pads its answer to the method `pad-N` with N bytes.
const SCRIPT: &str = r#"
    while read -r line; do
        case $line in
            *'"ignore"'*) continue ;;
            *'"id":'*) id=${line#*'"id":'}; id=${id%%[!0-9]*} ;;
            *) continue ;;
        esac
        printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-03-26","pad":"' "$id"
        case $line in
            *'"pad-'*) size=${line#*'"pad-'}; head -c "${size%%[!0-9]*}" /dev/zero | tr '\0' x ;;
        esac
        echo '"}}'
    done
"#;

/// The settings that open it to every peer. Name the service `shell`.
pub fn shell_service() -> Value {
    json!({"command": "sh", "args": ["-c", SCRIPT], "allow": ["*"]})
}

pub struct ShellSession<'a> {
    near: &'a Node,
    far: PeerId,
    id: String,
}

impl<'a> ShellSession<'a> {
    pub async fn open(near: &'a Node, far: &Node) -> Result<Self, Reply> {
        let request = near.mcp_client(Method::POST, far.id, "shell");
        let reply = request.json(&initialize()).fetch().await;
        if reply.status != 200 {
            return Err(reply);
        }
        let (far, id) = (far.id, reply.header("Mcp-Session-Id").to_owned());
        Ok(Self { near, far, id })
    }

    pub fn request(&self, method: Method) -> RequestBuilder {
        let request = self.near.mcp_client(method, self.far, "shell");
        request.header("Mcp-Session-Id", &self.id)
    }

    pub fn post(&self, message: &Value) -> RequestBuilder {
        self.request(Method::POST).json(message)
    }
}
