//! Handing work to an agent, here or on a peer, as an A2A 1.0 task.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Target, post};
use crate::platform::a2a::{DEPTH, KEY, MAX_DEPTH};
use crate::platform::api::{Error, Owner, Result, new_id, values};
use crate::platform::mcp::protocol;
use crate::platform::tools::Invocation;
use crate::platform::{Platform, offload};
use crate::transport::A2A_ROUTE;
use crate::web::a2a::Part;
use crate::web::sse::Events;
use crate::web::{body, headers, jsonrpc};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub answer: String,
    /// For going on with the same conversation.
    pub context_id: String,
}

/// The task, or a change of its status.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    #[serde(alias = "taskId")]
    id: String,
    context_id: String,
    status: Status,
}

#[derive(Deserialize)]
struct Status {
    state: String,
    message: Option<Said>,
}

#[derive(Deserialize)]
struct Said {
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Reply {
    result: Option<Event>,
    error: Option<jsonrpc::ErrorObject>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(alias = "statusUpdate")]
    task: Option<Progress>,
}

/// Cancels the task if whoever asked for it stops waiting.
struct Errand {
    platform: Arc<Platform>,
    owner: Owner,
    target: Target,
    route: String,
    open_task: Option<String>,
}

/// Gives the agent's answer. `agent` is `sapwood://PEER/agents/ID`.
pub(in crate::platform) async fn delegate(
    platform: &Arc<Platform>,
    invocation: &Invocation,
    agent: &str,
    text: &str,
) -> Result<String> {
    Ok(converse(platform, invocation, agent, text, None)
        .await?
        .answer)
}

pub(super) async fn converse(
    platform: &Arc<Platform>,
    invocation: &Invocation,
    agent: &str,
    text: &str,
    context: Option<&str>,
) -> Result<Answer> {
    let target: Target = agent.parse()?;
    let not_one = || Error::bad_request("expected an agent: sapwood://PEER/agents/ID");
    let route = format!("{A2A_ROUTE}/agents/{}", target.agent().ok_or_else(not_one)?);
    if invocation.depth >= MAX_DEPTH {
        return Err(Error::conflict(format_args!(
            "this work has been delegated {MAX_DEPTH} times, which is the limit: do it yourself"
        )));
    }
    let message = json!({
        "messageId": new_id(), "contextId": context, "role": "ROLE_USER",
        "parts": [{ "text": text }],
        "metadata": { DEPTH: invocation.depth + 1, KEY: invocation.idempotency_key },
    });
    let mut errand = Errand {
        platform: platform.clone(),
        owner: invocation.owner.clone(),
        target,
        route,
        open_task: None,
    };
    errand.run(message).await
}

impl Errand {
    async fn run(&mut self, message: Value) -> Result<Answer> {
        let request = protocol::request("SendStreamingMessage", json!({ "message": message }));
        let route = self.route.clone();
        let response = post(&self.platform, &self.owner, &self.target, route, request).await?;
        if !headers::is_event_stream(response.headers()) {
            let refusal = body::read_reply(response.into_body(), 1 << 20).await?;
            return Err(self.failure(jsonrpc::complaint(&refusal)));
        }
        let mut events = Events::new(response.into_body());
        while let Some(event) = events.next().await.map_err(|error| self.failure(error))? {
            offload::take_in(event.0.len()).await;
            values::check(&event.0).map_err(|excess| self.failure(excess))?;
            if event.field("data").is_some()
                && let Some(answer) = self.read(&event.data())?
            {
                return Ok(answer);
            }
        }
        Err(self.failure("its stream ended before its task did"))
    }

    fn read(&mut self, event: &[u8]) -> Result<Option<Answer>> {
        let reply: Reply = serde_json::from_slice(event).map_err(|error| self.failure(error))?;
        if let Some(error) = reply.error {
            return Err(self.failure(error.message));
        }
        let Some(task) = reply.result.and_then(|event| event.task) else {
            return Ok(None);
        };
        let parts = task.status.message.iter().flat_map(|said| &said.parts);
        let text: String = parts.filter_map(Part::text).collect();
        self.open_task = None;
        match task.status.state.trim_start_matches("TASK_STATE_") {
            "SUBMITTED" | "WORKING" => {
                self.open_task = Some(task.id);
                Ok(None)
            }
            "COMPLETED" => Ok(Some(Answer {
                answer: text,
                context_id: task.context_id,
            })),
            state => Err(self.failure(format_args!("{}: {text}", state.to_lowercase()))),
        }
    }

    fn failure(&self, reason: impl std::fmt::Display) -> Error {
        Error::bad_gateway(format_args!("{}: {reason}", self.target))
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        let Some(id) = self.open_task.take() else {
            return;
        };
        let (platform, owner) = (self.platform.clone(), self.owner.clone());
        let (target, route) = (self.target.clone(), self.route.clone());
        self.platform.spawn(async move {
            let cancel = protocol::request("CancelTask", json!({ "id": id }));
            let _ = post(&platform, &owner, &target, route, cancel).await;
        });
    }
}
