//! `/v1/sessions`.

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{self, Turn};
use super::{NewSession, Session, SessionId, Source, checked_title, open, owned};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{Actor, Body, Both, Data, Page, Path, Query, Result};
use crate::platform::db::{Json, Param, Sql};
use crate::platform::{Ctx, Platform, Routes, tasks};
use crate::web::routing::{get, post};

pub(in crate::platform) fn routes() -> Routes {
    Routes::new()
        .route("/v1/sessions", post(create))
        .route(
            "/v1/sessions/{sessionId}",
            get(read).patch(rename).delete(remove),
        )
        .route("/v1/sessions/{sessionId}/full", get(read_fully))
        .route("/v1/sessions/agent/{agentId}", get(of_agent))
        .route("/v1/sessions/user/{initiator}", get(of_initiator))
        .route("/v1/sessions/list/{agentId}/{initiator}", get(of_both))
        .route("/v1/agents/sessions/{sessionId}/chat", get(chat))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Opening {
    agent_id: AgentId,
    initiator: Option<String>,
    title: Option<String>,
    source: Option<Source>,
}

#[derive(Deserialize, JsonSchema)]
struct Renaming {
    title: String,
}

#[derive(Serialize, JsonSchema)]
struct Chat {
    #[serde(flatten)]
    session: Session,
    history: Vec<Turn>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "FullSession")]
struct Full {
    #[serde(flatten)]
    chat: Chat,
    tasks: Vec<tasks::Task>,
    child_sessions: Vec<Session>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RemovedSession")]
struct Removed {
    session_id: SessionId,
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(body): Body<Opening>,
) -> Result<Data<Session>> {
    let agent = agents::owned(&platform, &actor, &body.agent_id).await?;
    let initiator = body.initiator.filter(|initiator| !initiator.is_empty());
    let new = NewSession {
        initiator: Some(initiator.unwrap_or_else(|| actor.id.to_string())),
        title: body.title,
        source: body.source.unwrap_or_default(),
        parent: None,
    };
    open(&platform, &agent, new).await.map(Data::new)
}

impl Chat {
    async fn of(platform: &Platform, actor: &Actor, id: &SessionId, page: Page) -> Result<Self> {
        Ok(Self {
            session: owned(platform, actor, id).await?,
            history: history::of(platform, id, page).await?,
        })
    }
}

async fn chat(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<SessionId>,
    Query(page): Query<Page>,
) -> Result<Both<Chat>> {
    Chat::of(&platform, &actor, &id, page).await.map(Both)
}

async fn read(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<SessionId>,
    Query(page): Query<Page>,
) -> Result<Data<Chat>> {
    Chat::of(&platform, &actor, &id, page).await.map(Data::new)
}

async fn read_fully(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<SessionId>,
    Query(page): Query<Page>,
) -> Result<Data<Full>> {
    let chat = Chat::of(&platform, &actor, &id, page).await?;
    let children = list(&platform, &actor, &[("parent_id", &id)], Page::default()).await?;
    Ok(Data::new(Full {
        chat,
        tasks: tasks::of_session(&platform, &id).await?,
        child_sessions: children.data,
    }))
}

async fn rename(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<SessionId>,
    Body(body): Body<Renaming>,
) -> Result<Data<Session>> {
    let mut session = owned(&platform, &actor, &id).await?;
    let title = checked_title(&body.title)?;
    let rename = "UPDATE sessions SET title = $2 WHERE id = $1";
    platform.db.execute(rename, &[&id, &Json(title)]).await?;
    session.title = Some(title.to_owned());
    Ok(Data::new(session))
}

async fn remove(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<SessionId>,
) -> Result<Data<Removed>> {
    owned(&platform, &actor, &id).await?;
    let delete = "DELETE FROM sessions WHERE id = $1 RETURNING id";
    platform.db.all_long::<SessionId>(delete, &[&id]).await?;
    Ok(Data::new(Removed { session_id: id }))
}

type Listing = Result<Data<Vec<Session>>>;

async fn of_agent(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<AgentId>,
    Query(page): Query<Page>,
) -> Listing {
    agents::owned(&platform, &actor, &id).await?;
    list(&platform, &actor, &[("agent_id", &id)], page).await
}

async fn of_initiator(
    State(platform): Ctx,
    actor: Actor,
    Path(initiator): Path<String>,
    Query(page): Query<Page>,
) -> Listing {
    let initiator = initiator.to_lowercase();
    list(&platform, &actor, &[("initiator", &initiator)], page).await
}

async fn of_both(
    State(platform): Ctx,
    actor: Actor,
    Path((id, initiator)): Path<(AgentId, String)>,
    Query(page): Query<Page>,
) -> Listing {
    agents::owned(&platform, &actor, &id).await?;
    let initiator = initiator.to_lowercase();
    let tests = [("agent_id", &*id), ("initiator", &*initiator)];
    list(&platform, &actor, &tests, page).await
}

/// The actor's sessions whose columns have these values, newest first.
async fn list(
    platform: &Platform,
    actor: &Actor,
    tests: &[(&'static str, &str)],
    page: Page,
) -> Listing {
    let (limit, offset, owner) = (page.limit(), page.offset(), actor.listing_for(None));
    let owner = owner.as_deref().map(|owner| ("owner", owner));
    let mut find = "SELECT details, title FROM sessions WHERE TRUE".to_owned();
    let mut params: Vec<&dyn Param> = vec![&limit, &offset];
    for (column, value) in tests.iter().chain(&owner) {
        params.push(value);
        find += &format!(" AND {column} = ${}", params.len());
    }
    find += " ORDER BY id DESC LIMIT $1 OFFSET $2";
    let rows = platform.db.all_long(&find, &params).await?;
    Ok(Data::new(rows.into_iter().map(Session::from_row).collect()))
}
