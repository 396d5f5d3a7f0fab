//! Hosted agents as A2A agents. One engine serves `/v1/a2a` and, for peers that have been granted
//! an agent, `/a2a/{peer}/agents/{agentId}`.

mod card;
mod engine;
mod record;
mod roster;
mod rpc;
mod updates;

use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::response::Response;
use axum::{Json, routing};
use bytes::Bytes;
use http::Method;
use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::engine::{DEPTH, KEY, MAX_DEPTH, Running};
pub(super) use self::roster::keep_listed;
use super::agents::{self, Agent, AgentId};
use super::api::{Actor, Error, Path, Query, Result, read_json, stream};
use super::{Ctx, Platform, Routes};
use crate::access::{Caller, Principal, Scope};
use crate::identity::PeerId;
use crate::web::a2a::Version;
use crate::web::routing::{get, raw};
use crate::web::{Problem, jsonrpc};

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/.well-known/agent.json", get(card::for_anyone))
        .route(
            "/v1/a2a/{agentId}",
            raw(Method::POST, answer, |it| it.json_rpc()),
        )
        .route("/v1/a2a/{agentId}/tasks", get(list))
        .route(
            "/v1/a2a/{agentId}/tasks/{taskId}/stream",
            raw(Method::GET, follow, |it| it.streams()),
        )
        .internal(
            "/mesh/a2a/agents/{agentId}",
            routing::get(card::for_peer).post(answer_peer),
        )
}

/// One caller's dealings with one agent.
struct Desk {
    platform: Arc<Platform>,
    agent: Agent,
    caller: Actor,
    /// Set if the caller is here only by a grant.
    granted: Option<PeerId>,
}

impl Desk {
    async fn open(platform: &Arc<Platform>, caller: Actor, id: &AgentId) -> Result<Self> {
        let agent = agents::get(platform, id).await?;
        if agent.a2a_enabled != Some(true) {
            caller.check(&agent.owner.id, "agent")?;
        }
        Ok(Self {
            platform: platform.clone(),
            agent,
            caller,
            granted: None,
        })
    }

    /// For a request that came through the bridge. From this node itself it needs a key's rights,
    /// since any local program may use the bridge.
    async fn open_on_mesh(platform: &Arc<Platform>, head: &mut Parts) -> Result<Self> {
        let Path(id) = Path::<AgentId>::from_request_parts(head, &()).await?;
        let peer = match (head.extensions.get::<Principal>(), head.extensions.get()) {
            (None, Some(&Caller::Peer(peer))) => peer,
            (Some(_), _) | (_, Some(Caller::Operator)) => {
                return Self::open(platform, Actor::of(head)?, &id).await;
            }
            _ => {
                return Err(Error::forbidden(format_args!(
                    "on its own node an agent needs a key: send the operator's, or use /v1/a2a/{id}"
                )));
            }
        };
        (platform.bridge.grants()).require(peer, &Scope::Agent(id.to_string()))?;
        Ok(Self {
            platform: platform.clone(),
            agent: agents::get(platform, &id).await?,
            caller: Actor(Principal::peer(peer)),
            granted: Some(peer),
        })
    }

    /// Fails once the caller's grant has been revoked.
    fn permission(&self) -> impl Fn() -> Result<(), Problem> + Send + use<> {
        let (grants, granted) = (self.platform.bridge.grants().clone(), self.granted);
        let scope = Scope::Agent(self.agent.id.to_string());
        move || granted.map_or(Ok(()), |peer| grants.require(peer, &scope))
    }

    /// The caller whose tasks are shown, unless it is all of them: the owner sees everyone's.
    fn confined_to(&self) -> Option<String> {
        let is_owner = self.granted.is_none() && self.caller.reaches(&self.agent.owner.id);
        (!is_owner).then(|| self.caller.owner())
    }
}

async fn answer(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<AgentId>,
    content: axum::body::Body,
) -> Result<Response> {
    let desk = Desk::open(&platform, actor, &id).await?;
    let message = read_json(content).await?;
    Ok(rpc::answer(&desk, &message).await)
}

async fn answer_peer(State(platform): Ctx, mut head: Parts, content: axum::body::Body) -> Response {
    let mut message = Bytes::new();
    let answered = async {
        message = read_json(content).await?;
        let desk = Desk::open_on_mesh(&platform, &mut head).await?;
        let exchange = async { Ok(rpc::answer(&desk, &message).await) };
        (platform
            .bridge
            .grants()
            .while_permitted(desk.permission(), exchange))
        .await
    };
    let answered = answered.await;
    answered.unwrap_or_else(|problem| problem.into_rpc_for(&message))
}

#[derive(Deserialize, JsonSchema)]
struct Page {
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "A2aTasks")]
struct Listed {
    tasks: Vec<Value>,
    total: u64,
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<AgentId>,
    Query(page): Query<Page>,
) -> Result<Json<Listed>> {
    let desk = Desk::open(&platform, actor, &id).await?;
    let found = desk.list(None, page.limit, None).await?;
    let tasks = found
        .records
        .iter()
        .map(|it| it.task.to_json(Version::V0_1));
    Ok(Json(Listed {
        tasks: tasks.collect(),
        total: found.total,
    }))
}

async fn follow(
    State(platform): Ctx,
    actor: Actor,
    Path((id, task_id)): Path<(AgentId, String)>,
) -> Result<Response> {
    let desk = Desk::open(&platform, actor, &id).await?;
    let record = desk.find(&task_id).await?;
    let record = record.ok_or_else(|| Error::not_found("task", &task_id))?;
    Ok(stream::respond(updates::plain(engine::follow(
        &platform, record,
    ))))
}

/// What is sent back for a fault of the node's own, inside a JSON-RPC reply.
fn internal(error: Error) -> Problem {
    let code = match error.status {
        http::StatusCode::BAD_REQUEST => jsonrpc::INVALID_PARAMS,
        _ => jsonrpc::INTERNAL_ERROR,
    };
    crate::web::a2a::failure(code, &error.message)
}
