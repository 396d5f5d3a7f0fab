//! The routes that run an agent, and rejoin a run.

use std::fmt::Write;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use futures_util::{Stream, StreamExt};
use http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use super::feed::Batch;
use super::{Order, Outcome, RunId, input, replay, start};
use crate::access::Principal;
use crate::config::Secret;
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{Actor, Body, Path, Result, Success, stream};
use crate::platform::sessions::{self, SessionId, Source};
use crate::platform::{Ctx, Platform, Routes, mcp};
use crate::web::routing::{post, raw};

pub(in crate::platform) fn routes() -> Routes {
    Routes::new()
        .route("/v1/agents/run", post(run))
        .route(
            "/v1/agents/run/stream",
            raw(Method::POST, run_streamed, |it| it.streams()),
        )
        .route(
            "/v1/agents/runs/{runId}/stream",
            raw(Method::POST, rejoin, |it| it.streams()),
        )
        .route("/v1/model-check", post(check_model))
}

/// Has the operator's default model say one word, for `sapwood doctor`.
async fn check_model(State(platform): Ctx, actor: Actor) -> Result<Success> {
    actor.check(Principal::OPERATOR, "model")?;
    super::ask(&platform, &actor.as_owner(), "Say OK.").await?;
    Ok(Success)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Request {
    agent_id: AgentId,
    messages: Vec<input::Sent>,
    session_id: Option<SessionId>,
    source: Option<Source>,
    sandbox: Option<Sandbox>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Sandbox {
    environment_id: String,
    agent_token: Secret,
}

#[derive(Deserialize, JsonSchema)]
struct Position {
    after: Option<u64>,
}

impl Request {
    async fn into_order(self, platform: &Arc<Platform>, actor: &Actor) -> Result<Order> {
        let messages = input::read(self.messages)?;
        let agent = agents::owned(platform, actor, &self.agent_id).await?;
        let session = self.session_id.filter(|id| !id.is_empty());
        if let Some(id) = &session {
            sessions::owned(platform, actor, id).await?;
        }
        let mut order = Order {
            messages,
            session,
            initiator: actor.id.to_string(),
            source: self.source.unwrap_or_default(),
            ..Order::new(agent, "")
        };
        order
            .tools
            .lent
            .extend(self.sandbox.map(|sandbox| mcp::Lent {
                environment_id: sandbox.environment_id,
                token: sandbox.agent_token,
            }));
        Ok(order)
    }
}

async fn run(
    State(platform): Ctx,
    actor: Actor,
    Body(request): Body<Request>,
) -> Result<Json<Outcome>> {
    let order = request.into_order(&platform, &actor).await?;
    start(&platform, order).await?.finished().await.map(Json)
}

async fn run_streamed(
    State(platform): Ctx,
    actor: Actor,
    Body(request): Body<Request>,
) -> Result<Response> {
    let mut order = request.into_order(&platform, &actor).await?;
    order.stream = true;
    let owner = order.agent.owner.clone();
    let run = start(&platform, order).await?;
    replay::keep(&platform, &run, &owner).await;
    Ok(respond(run.id, 0, run.feed.follow(0)))
}

async fn rejoin(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<RunId>,
    Body(position): Body<Position>,
) -> Result<Response> {
    let after = position.after.unwrap_or(0);
    let batches = replay::rejoin(&platform, &actor, &id, after).await?;
    Ok(respond(id, after, batches))
}

/// Sends the events after number `after`, each with the run's id and its own number.
fn respond(id: RunId, after: u64, batches: impl Stream<Item = Batch> + Send + 'static) -> Response {
    stream::respond(batches.map(move |Batch { lines, last_seq }| {
        let first_seq = last_seq - lines.lines().count() as u64 + 1;
        let mut text = String::with_capacity(lines.len() + 80);
        for (seq, line) in (first_seq..=last_seq)
            .zip(lines.lines())
            .filter(|(seq, _)| *seq > after)
        {
            let open = line.strip_suffix('}').unwrap_or(line);
            let _ = write!(text, "data: {open},\"runId\":\"{id}\",\"seq\":{seq}}}\n\n");
        }
        text.into()
    }))
}
