//! The built-in tools with which an agent uses its own memory.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::record::{Fields, Memory, Source};
use super::{search, store};
use crate::platform::Platform;
use crate::platform::api::Result;
use crate::platform::tools::{Builtin, Invocation};
use crate::web::json::convert;

const MAX_FOUND: usize = 50;

pub const REMEMBER: Builtin = Builtin {
    name: "remember",
    description: "Keep a fact, an event or a habit for later conversations.",
    parameters: || {
        json!({
            "type": "object",
            "properties": {
                "content": {"type": "string", "description": "A statement that makes sense alone"},
                "memoryType": {"type": "string", "enum": ["semantic", "episodic", "procedural"]},
                "importanceScore": {"type": "number", "description": "From 0 to 1"},
                "tags": {"type": "array", "items": {"type": "string"}},
            },
            "required": ["content"],
        })
    },
    is_offered: |_, _, agent| Box::pin(async move { Ok(agent.is_some()) }),
    call: |platform, arguments, invocation| Box::pin(remember(platform, arguments, invocation)),
};

pub const SEARCH: Builtin = Builtin {
    name: "search_memory",
    description: "Find what you remember about a subject, best match first.",
    parameters: || {
        json!({
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "limit": {"type": "integer", "description": "10 unless given"},
            },
            "required": ["query"],
        })
    },
    is_offered: REMEMBER.is_offered,
    call: |platform, arguments, invocation| Box::pin(find(platform, arguments, invocation)),
};

async fn remember(
    platform: &Arc<Platform>,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    let fields = Fields {
        session_id: invocation.session.clone(),
        is_active: None,
        ..convert(arguments)?
    };
    let memory = Memory::new(invocation.own_agent()?.clone(), fields, Source::Auto)?;
    let kept = store::add(platform, memory).await?.details;
    Ok(json!({"memoryId": kept.memory_id, "summary": kept.summary}))
}

async fn find(
    platform: &Arc<Platform>,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    #[derive(Deserialize)]
    struct Arguments {
        query: String,
        limit: Option<usize>,
    }
    let Arguments { query, limit } = convert(arguments)?;
    let limit = limit.unwrap_or(10).min(MAX_FOUND);
    let found = search::search(platform, invocation.own_agent()?, &query, limit).await?;
    let brief = |Memory { details, .. }| {
        json!({
            "content": details.content,
            "memoryType": details.memory_type,
            "tags": details.tags,
            "createdAt": details.created_at,
        })
    };
    Ok(json!({"memories": Vec::from_iter(found.into_iter().map(brief))}))
}
