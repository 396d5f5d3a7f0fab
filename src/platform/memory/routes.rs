//! `/v1/memory`.

use std::sync::Arc;

use axum::extract::State;
use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::record::{Fields, Kind, Memory, Source};
use super::search::search;
use super::store::{self, Stats};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{Actor, Body, Both, Data, Error, Path, Query, Result};
use crate::platform::{Ctx, Platform, Routes, sessions};
use crate::web::routing::{get, post};

const MAX_LISTED: usize = 1000;
const MAX_RETRIEVED: usize = 200;

pub fn routes() -> Routes {
    let one = get(read).patch(change).delete(delete);
    Routes::new()
        .route("/v1/memory", post(create))
        .route("/v1/memory/agents/{agentId}", get(list))
        .route("/v1/memory/agents/{agentId}/retrieve", get(retrieve))
        .route("/v1/memory/agents/{agentId}/stats", get(stats))
        .route("/v1/memory/{memoryId}", one)
}

#[derive(Deserialize, JsonSchema)]
struct Listing {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Retrieval {
    #[serde(default)]
    q: String,
    limit: Option<usize>,
}

async fn owned(platform: &Arc<Platform>, actor: &Actor, id: &str) -> Result<Memory> {
    let memory = store::get(&platform.db, id).await?;
    agents::owned(platform, actor, &memory.details.agent_id).await?;
    Ok(memory)
}

async fn check_session(
    platform: &Arc<Platform>,
    actor: &Actor,
    agent: &AgentId,
    fields: &Fields,
) -> Result<()> {
    if let Some(id) = &fields.session_id
        && sessions::owned(platform, actor, id).await?.agent_id != *agent
    {
        return Err(Error::bad_request("sessionId is another agent's session"));
    }
    Ok(())
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(mut fields): Body<Fields>,
) -> Result<Both<Memory>> {
    let agent = fields.agent_id.take();
    let agent = agent.ok_or_else(|| Error::bad_request("agentId is required"))?;
    agents::owned(&platform, &actor, &agent).await?;
    check_session(&platform, &actor, &agent, &fields).await?;
    let memory = Memory::new(agent, fields, Source::Manual)?;
    store::add(&platform, memory).await.map(Both)
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
    Query(listing): Query<Listing>,
) -> Result<Data<Vec<Memory>>> {
    agents::owned(&platform, &actor, &agent).await?;
    let limit = listing.limit.unwrap_or(200).min(MAX_LISTED);
    let memories = store::list(&platform, &agent, listing.kind, limit, listing.offset);
    memories.await.map(Data::new)
}

async fn retrieve(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
    Query(Retrieval { q, limit }): Query<Retrieval>,
) -> Result<Data<Vec<Memory>>> {
    agents::owned(&platform, &actor, &agent).await?;
    let limit = limit.unwrap_or(10).min(MAX_RETRIEVED);
    search(&platform, &agent, &q, limit).await.map(Data::new)
}

async fn stats(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
) -> Result<Data<Stats>> {
    agents::owned(&platform, &actor, &agent).await?;
    store::stats(&platform, &agent).await.map(Data::new)
}

async fn read(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Both<Memory>> {
    owned(&platform, &actor, &id).await.map(Both)
}

async fn change(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Body(fields): Body<Fields>,
) -> Result<Both<Memory>> {
    let agent = owned(&platform, &actor, &id).await?.details.agent_id;
    if let Some(other) = fields.agent_id.as_ref().filter(|named| **named != agent) {
        agents::owned(&platform, &actor, other).await?;
        return Err(Error::bad_request(
            "agentId cannot change: make the memory anew for the other agent",
        ));
    }
    check_session(&platform, &actor, &agent, &fields).await?;
    (store::change(&platform, &agent, &id, fields).await).map(Both)
}

async fn delete(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<StatusCode> {
    let agent = owned(&platform, &actor, &id).await?.details.agent_id;
    store::delete(&platform, &agent, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
