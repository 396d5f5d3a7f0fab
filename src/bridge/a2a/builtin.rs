//! The built-in agent: one skill for each MCP service that the caller may use.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::tasks::{Task, Tasks, Version};
use crate::access::Caller;
use crate::bridge::call::Call;
use crate::bridge::mcp::{self, Routing};
use crate::bridge::{Bridge, grants};
use crate::web::jsonrpc::{self, Message};
use crate::web::{Problem, body};

const TASK_NOT_FOUND: i32 = -32001;
const TASK_NOT_CANCELABLE: i32 = -32002;
const UNSUPPORTED_OPERATION: i32 = -32004;

#[derive(Deserialize)]
struct SendParams {
    message: Sent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    #[serde(alias = "message_id")]
    message_id: String,
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    data: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct TaskParams {
    id: String,
}

pub async fn card(bridge: &Bridge, caller: Caller) -> Response {
    let services = grants::usable_services(bridge, caller).await;
    let skill = |name: String| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
        json!({
            "id": name,
            "name": name,
            "description": format!("Sends a JSON-RPC request to the MCP service {name}"),
            "tags": [name, "mcp"],
            "examples": [json!({ "service": name, "request": request }).to_string()],
        })
    };
    // The caller's own node makes this absolute.
    let url = format!("/a2a/{}", bridge.id);
    let interface =
        |version| json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": version });
    let name = Some(bridge.config.name.as_str()).filter(|name| !name.is_empty());
    let card = jsonrpc::to_bytes(&json!({
        "name": name.unwrap_or("Sapwood node"),
        "description": "Calls this node's MCP services. Send {\"service\", \"request\"} as a text part.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface("1.0"), interface("0.3")],
        "url": url,
        "preferredTransport": "JSONRPC",
        "protocolVersion": "0.3.0",
        "capabilities": { "streaming": false, "pushNotifications": false },
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": services.into_iter().map(skill).collect::<Value>(),
    }));
    body::json(card)
}

pub async fn answer(bridge: &Arc<Bridge>, tasks: &Tasks, call: Call) -> Result<Response, Problem> {
    let message = Message::parse(call.request.body())?;
    let method = call
        .method()
        .ok_or_else(|| failure(jsonrpc::INVALID_REQUEST, "expected a JSON-RPC request"))?;
    let version = if method.contains('/') {
        Version::V0_3
    } else {
        Version::V1
    };
    let find = || {
        let TaskParams { id } = params(&message)?;
        let task = tasks.find(call.caller.id(bridge.id), &id);
        task.ok_or_else(|| failure(TASK_NOT_FOUND, "no such task: only the latest are kept"))
    };
    let result = match method {
        "SendMessage" | "message/send" => {
            let SendParams { message } = params(&message)?;
            let task = Arc::new(run(bridge, call.caller, message).await);
            tasks.keep(task.clone());
            match version {
                Version::V0_3 => task.to_json(version),
                Version::V1 => json!({ "task": task.to_json(version) }),
            }
        }
        "GetTask" | "tasks/get" => find()?.to_json(version),
        "CancelTask" | "tasks/cancel" => {
            find()?;
            return Err(failure(TASK_NOT_CANCELABLE, "the task has finished"));
        }
        "SendStreamingMessage" | "message/stream" | "SubscribeToTask" | "tasks/resubscribe" => {
            return Err(failure(
                UNSUPPORTED_OPERATION,
                "this agent does not stream: use SendMessage",
            ));
        }
        _ => {
            return Err(failure(
                jsonrpc::METHOD_NOT_FOUND,
                "this agent takes SendMessage and GetTask",
            ));
        }
    };
    Ok(body::json(jsonrpc::result(message.id, &result)))
}

async fn run(bridge: &Arc<Bridge>, caller: Caller, sent: Sent) -> Task {
    let content = |part: Part| part.text.or(part.data.map(|data| data.get().to_owned()));
    let text = sent.parts.into_iter().find_map(content).unwrap_or_default();
    let outcome = match serde_json::from_str::<Routing<'_>>(&text) {
        Ok(Routing {
            service, request, ..
        }) => {
            let request = Bytes::from(request.get().to_owned());
            mcp::far::call(bridge, caller, &service, request)
                .await
                .map(|response| {
                    response
                        .as_deref()
                        .unwrap_or(RawValue::NULL)
                        .get()
                        .to_owned()
                })
                .map_err(|problem| problem.message)
        }
        Err(error) => Err(format!(
            r#"expected a text part such as {{"service": NAME, "request": JSON-RPC}}: {error}"#
        )),
    };
    let new_id = || hex::encode(rand::random::<[u8; 16]>());
    Task {
        id: new_id(),
        owner: caller.id(bridge.id),
        context_id: sent
            .context_id
            .filter(|id| !id.is_empty())
            .unwrap_or_else(new_id),
        request: (sent.message_id, text),
        outcome,
        finished_at: chrono::Utc::now(),
    }
}

fn params<T: DeserializeOwned>(message: &Message<'_>) -> Result<T, Problem> {
    serde_json::from_str(message.params.map_or("{}", RawValue::get))
        .map_err(|error| failure(jsonrpc::INVALID_PARAMS, &format!("invalid params: {error}")))
}

/// A2A's JSON-RPC errors travel with status 200.
fn failure(code: i32, message: &str) -> Problem {
    Problem::new(StatusCode::OK, message).with_code(code)
}
