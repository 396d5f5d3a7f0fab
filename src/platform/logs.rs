//! One line for each run, as a list and as a live stream: `/v1/logs`.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{StreamExt, unfold};
use http::Method;
use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::{self, Agent, AgentId};
use super::api::{Actor, Data, Owner, Page, Path, Query, Result, Time, new_id, stream};
use super::db::{Json, Notice, Param, Params, Sql, Subscription};
use super::sessions::SessionId;
use super::{Ctx, Platform, Routes, keys};
use crate::web::jsonrpc;
use crate::web::routing::raw;

const MAX_MESSAGE: usize = 512;
const USUAL_LIMIT: u32 = 100;

/// How many logs a stream remembers having sent, and how many it catches up on at once.
const RECENT: usize = 1024;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route(
            "/v1/logs/stream",
            raw(Method::GET, of_caller, |it| it.streams()),
        )
        .route(
            "/v1/logs/agents/{agentId}",
            raw(Method::GET, of_agent, |it| {
                it.replies::<Data<Vec<Log>>>().streams()
            }),
        )
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "LogStatus")]
pub enum Status {
    Success,
    Error,
    Warning,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ToolUse {
    pub name: String,
    pub status: Status,
    /// In milliseconds.
    pub duration: u64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    log_id: String,
    agent_id: AgentId,
    pub session_id: Option<SessionId>,
    action: String,
    message: String,
    status: Status,
    /// In milliseconds.
    pub response_time: u64,
    pub tools: Vec<ToolUse>,
    timestamp: Time,
}

impl Log {
    pub fn of_run(agent: &Agent, status: Status, message: &str) -> Self {
        Self {
            log_id: new_id(),
            agent_id: agent.id.clone(),
            session_id: None,
            action: "run".into(),
            message: message.chars().take(MAX_MESSAGE).collect(),
            status,
            response_time: 0,
            tools: Vec::new(),
            timestamp: Time::now(),
        }
    }

    /// Does nothing if the agent has been deleted.
    pub async fn store(&self, db: &impl Sql) -> Result<()> {
        let insert = "INSERT INTO logs SELECT $1, id, owner, $3, $4 FROM agents WHERE id = $2";
        let row: Params = &[&self.log_id, &self.agent_id, &self.session_id, &Json(self)];
        db.execute(insert, row).await.map(drop)
    }

    /// Once it is committed.
    pub(super) fn announce(&self, platform: &Platform, owner: &Owner) {
        platform.retention.note();
        let text = jsonrpc::raw(self);
        for owner in [Some(owner.key()), None] {
            platform.bus.publish(&topic(owner.as_deref()), text.get());
        }
    }
}

/// With no owner, everybody's.
fn topic(owner: Option<&str>) -> String {
    format!("logs {}", owner.unwrap_or_default())
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    session_id: Option<SessionId>,
}

async fn of_caller(State(platform): Ctx, actor: Actor) -> Response {
    Tail::new(platform, actor.listing_for(None), None).respond(&actor)
}

async fn of_agent(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<AgentId>,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
    request: Parts,
) -> Result<Response> {
    let agent = agents::owned(&platform, &actor, &id).await?;
    if stream::is_wanted(&request) {
        return Ok(Tail::new(platform, Some(agent.owner.key()), Some(id)).respond(&actor));
    }
    let (limit, offset) = (page.limit_or(USUAL_LIMIT), page.offset());
    // The concatenation keeps the planner off the agent's index, which is the larger.
    let (condition, params): (_, Params) = match &filter.session_id {
        Some(session) => (
            "session_id = $4 AND agent_id || '' = $3",
            &[&limit, &offset, &id, session],
        ),
        None => ("agent_id = $3", &[&limit, &offset, &id]),
    };
    let find =
        format!("SELECT details FROM logs WHERE {condition} ORDER BY id DESC LIMIT $1 OFFSET $2");
    let logs: Vec<Json<Log>> = platform.db.page(&find, params).await?;
    Ok(Data::new(Vec::from_iter(logs.into_iter().map(|Json(log)| log))).into_response())
}

/// Follows the bus, and reads from the database whatever the bus lost.
struct Tail {
    platform: Arc<Platform>,
    owner: Option<String>,
    agent: Option<AgentId>,
    notices: Subscription,
    unsent: VecDeque<Log>,
    /// The ids above `floor` that have been dealt with. Ids rise with time, but commits may not
    /// come in their order.
    seen: BTreeSet<String>,
    floor: String,
    is_behind: bool,
}

impl Tail {
    fn new(platform: Arc<Platform>, owner: Option<String>, agent: Option<AgentId>) -> Self {
        Self {
            notices: platform.bus.subscribe(&topic(owner.as_deref())),
            platform,
            owner,
            agent,
            unsent: VecDeque::new(),
            seen: BTreeSet::new(),
            floor: new_id(),
            is_behind: false,
        }
    }

    fn respond(self, reader: &Actor) -> Response {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "lowercase")]
        enum Event {
            Log(Log),
        }
        let revoked = keys::revocation(&self.platform, reader);
        let events = unfold(self, |mut tail| async {
            let log = tail.next().await.ok()?;
            Some((stream::event(&Event::Log(log)), tail))
        });
        stream::respond(events.take_until(revoked))
    }

    async fn next(&mut self) -> Result<Log> {
        loop {
            if let Some(log) = self.unsent.pop_front() {
                return Ok(log);
            } else if self.is_behind {
                self.catch_up().await?;
            } else if let Notice::Text(text) = self.notices.next().await
                && let Ok(log) = serde_json::from_str(&text)
            {
                self.take(log);
            } else {
                self.is_behind = true;
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let limit = 2 * RECENT;
        let mut params: Vec<&dyn Param> = vec![&self.floor, &limit];
        let condition = self.owner.as_ref().map_or("", |owner| {
            params.push(owner);
            "AND owner = $3"
        });
        let find =
            format!("SELECT details FROM logs WHERE id > $1 {condition} ORDER BY id LIMIT $2");
        let logs: Vec<Json<Log>> = self.platform.db.all_long(&find, &params).await?;
        self.is_behind = logs.len() == limit;
        logs.into_iter().for_each(|Json(log)| self.take(log));
        Ok(())
    }

    fn take(&mut self, log: Log) {
        let is_forgotten = self.seen.len() >= RECENT && log.log_id <= self.floor;
        if is_forgotten || !self.seen.insert(log.log_id.clone()) {
            return;
        }
        if self.seen.len() > RECENT {
            self.floor = self.seen.pop_first().unwrap_or_default();
        }
        if self.agent.as_ref().is_none_or(|id| *id == log.agent_id) {
            self.unsent.push_back(log);
        }
    }
}
