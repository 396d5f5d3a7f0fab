//! Tools on other peers, named as `sapwood://PEER/SERVICE/TOOL`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::platform::peers::{self, Target};
use crate::platform::tools::Invocation;
use crate::web::{jsonrpc, path};

#[derive(Deserialize)]
struct Reply {
    result: ToolResult,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolResult {
    content: Vec<Value>,
    structured_content: Option<Value>,
    is_error: bool,
}

pub fn is_address(name: &str) -> bool {
    name.starts_with(Target::SCHEME)
}

pub async fn call(
    platform: &Platform,
    address: &str,
    arguments: &Value,
    by: &Invocation,
) -> Result<Value> {
    let malformed = || Error::bad_request("toolName must be such as sapwood://PEER/SERVICE/TOOL");
    let (service, tool) = address.rsplit_once('/').ok_or_else(malformed)?;
    let target: Target = service.parse().map_err(|_| malformed())?;
    let params = json!({
        "name": path::decode(tool),
        "arguments": arguments,
        "_meta": { "idempotencyKey": by.idempotency_key },
    });
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let reply =
        peers::call_service(platform, &by.owner, &target, jsonrpc::to_bytes(&message)).await?;
    let failure = |cause: &str| Error::bad_gateway(format_args!("{address} failed: {cause}"));
    let Ok(Reply { result }) = serde_json::from_slice(&reply) else {
        return Err(failure(&jsonrpc::complaint(&reply)));
    };
    let texts: Option<Vec<&str>> = result
        .content
        .iter()
        .map(|it| it["text"].as_str())
        .collect();
    match (
        texts.map(|texts| texts.join("\n")),
        result.structured_content,
    ) {
        (text, _) if result.is_error => Err(failure(&text.unwrap_or_default())),
        (_, Some(structured)) => Ok(structured),
        (Some(text), None) => Ok(text.into()),
        (None, None) => Ok(result.content.into()),
    }
}
