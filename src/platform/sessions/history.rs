//! A session's turns as callers see them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Call, Message, Role, SessionId};
use crate::platform::Platform;
use crate::platform::api::{Page, Result, Time};
use crate::platform::db::{Json, Params};

#[derive(Serialize, JsonSchema)]
pub struct Turn {
    role: Role,
    content: String,
    timestamp: Time,
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    metadata: Metadata,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "TurnMetadata")]
struct Metadata {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
}

impl Metadata {
    fn is_empty(&self) -> bool {
        self.tool_calls.is_empty() && self.images.is_empty()
    }
}

#[derive(Serialize, JsonSchema)]
struct ToolCall {
    id: String,
    name: String,
    args: Value,
    result: Option<String>,
    status: &'static str,
}

impl From<Call> for ToolCall {
    fn from(call: Call) -> Self {
        Self {
            status: match call.output {
                None => "unfinished",
                Some(_) if call.has_failed => "error",
                Some(_) => "success",
            },
            id: call.id,
            name: call.name,
            args: call.input,
            result: call.output,
        }
    }
}

/// Oldest first. A page is counted back from the newest stored turn.
pub(super) async fn of(platform: &Platform, id: &SessionId, page: Page) -> Result<Vec<Turn>> {
    let find =
        "SELECT details FROM turns WHERE session_id = $1 ORDER BY place DESC LIMIT $2 OFFSET $3";
    let params: Params = &[id, &page.limit_or(Page::MAX), &page.offset()];
    let stored: Vec<Json<Message>> = platform.db.page(find, params).await?;
    let mut turns: Vec<Turn> = Vec::new();
    for Json(message) in stored.into_iter().rev() {
        if !matches!(message.role, Role::User | Role::Assistant) {
            continue;
        }
        // Calls that came with no text are shown with the answer that they led to.
        let is_lead_in = |last: &mut Turn| last.role == Role::Assistant && last.content.is_empty();
        let lead_in = turns.pop_if(|last| message.role == Role::Assistant && is_lead_in(last));
        let mut tool_calls = lead_in.map_or_else(Vec::new, |turn| turn.metadata.tool_calls);
        tool_calls.extend(message.calls.into_iter().map(ToolCall::from));
        turns.push(Turn {
            role: message.role,
            content: message.text,
            timestamp: message.at,
            metadata: Metadata {
                tool_calls,
                images: message.images,
            },
        });
    }
    Ok(turns)
}
