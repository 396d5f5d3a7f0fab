//! The built-in agent: one skill for each MCP service that the caller may use.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::tasks::Tasks;
use crate::access::Caller;
use crate::bridge::call::Call;
use crate::bridge::mcp::{self, Routing};
use crate::bridge::{Bridge, grants};
use crate::web::a2a::{
    self, Artifact, Operation, Part, Role, SendParams, Sent, State, Task, TaskParams, Turn,
    Version, failure, params,
};
use crate::web::jsonrpc::{self, Message};
use crate::web::{Problem, body};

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
    let name = Some(bridge.config.name.as_str()).filter(|name| !name.is_empty());
    let details = json!({
        "name": name.unwrap_or("Sapwood node"),
        "description": "Calls this node's MCP services. Send {\"service\", \"request\"} as a text part.",
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": services.into_iter().map(skill).collect::<Value>(),
    });
    // The caller's own node makes the URL absolute.
    let card = a2a::card(&format!("/a2a/{}", bridge.id), false, details);
    body::json(jsonrpc::to_bytes(&card))
}

pub async fn answer(bridge: &Arc<Bridge>, tasks: &Tasks, call: Call) -> Result<Response, Problem> {
    let message = Message::parse(call.request.body())?;
    let method = call
        .method()
        .ok_or_else(|| failure(jsonrpc::INVALID_REQUEST, "expected a JSON-RPC request"))?;
    let owner = call.caller.id(bridge.id);
    let find = || {
        let TaskParams { id, .. } = params(&message)?;
        let missing = "no such task: only the latest are kept";
        (tasks.find(owner, &id)).ok_or_else(|| failure(a2a::TASK_NOT_FOUND, missing))
    };
    let result = match Operation::of(method).filter(|(_, version)| *version != Version::V0_1) {
        Some((Operation::Send, version)) => {
            let SendParams { message, .. } = params(&message)?;
            let task = Arc::new(run(bridge, call.caller, message).await);
            tasks.keep(bridge.known.holder(owner), task.clone());
            version.choice("task", task.to_json(version))
        }
        Some((Operation::Get, version)) => find()?.to_json(version),
        Some((Operation::Cancel, _)) => {
            find()?;
            return Err(failure(a2a::TASK_NOT_CANCELABLE, "the task has finished"));
        }
        Some((operation, _)) if operation.streams() => {
            return Err(failure(
                a2a::UNSUPPORTED_OPERATION,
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
    let text = sent.parts.iter().find_map(Part::text).unwrap_or_default();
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
    let turn = |id, role, text| Turn { id, role, text };
    let (state, remark, artifact) = match outcome {
        Ok(text) => {
            let (id, name) = (new_id(), "mcp_response".into());
            (State::Completed, None, Some(Artifact { id, name, text }))
        }
        Err(reason) => (
            State::Failed,
            Some(turn(new_id(), Role::Agent, reason)),
            None,
        ),
    };
    Task {
        id: new_id(),
        context_id: (sent.context_id.filter(|id| !id.is_empty())).unwrap_or_else(new_id),
        state,
        changed_at: chrono::Utc::now(),
        remark,
        history: vec![turn(
            sent.message_id.unwrap_or_else(new_id),
            Role::User,
            text,
        )],
        artifact,
    }
}
