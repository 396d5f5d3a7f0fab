//! What each call of a model used and cost: `/v1/usage`.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::agents::{self, AgentId};
use super::api::{Actor, Both, Owner, Page, Path, Query, Result, Time, new_id};
use super::db::{Json, Param, Params, Sql};
use super::models::{Answer, Model, ModelName};
use super::runs::RunId;
use super::sessions::{self, SessionId};
use super::{Ctx, Platform, Routes};
use crate::web::routing::get;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/v1/usage/agents/{agentId}", get(of_agent))
        .route("/v1/usage/sessions/{sessionId}", get(of_session))
        .route("/v1/usage/summary", get(of_caller))
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    /// The part of the input that the provider had cached.
    pub cached_tokens: u64,
    pub cost_usd: f64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.total_tokens += more.total_tokens;
        self.cached_tokens += more.cached_tokens;
        self.cost_usd += more.cost_usd;
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Run,
    Summary,
    Memory,
}

/// Whom and what a call is recorded against.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    #[serde(skip)]
    pub owner: Owner,
    pub agent_id: Option<AgentId>,
    pub session_id: Option<SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    pub initiator: String,
    pub trace_id: RunId,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    event_id: String,
    #[serde(flatten)]
    account: Account,
    #[serde(flatten)]
    model: ModelName,
    purpose: Purpose,
    #[serde(flatten)]
    usage: Usage,
    is_byok: bool,
    duration_ms: u128,
    created_at: Time,
}

impl Account {
    pub fn event(&self, model: &Model, purpose: Purpose, answer: &Answer) -> Event {
        Event {
            event_id: new_id(),
            account: self.clone(),
            model: model.name.clone(),
            purpose,
            usage: answer.usage,
            is_byok: model.is_byok,
            duration_ms: answer.duration.as_millis(),
            created_at: Time::now(),
        }
    }
}

impl Event {
    /// Storing it again does nothing.
    pub async fn store(&self, db: &impl Sql) -> Result<()> {
        let row: Params = &[
            &self.event_id,
            &self.account.owner.key(),
            &self.account.agent_id,
            &self.account.session_id,
            &self.account.initiator.to_lowercase(),
            &self.created_at,
            &self.usage.input_tokens,
            &self.usage.output_tokens,
            &self.usage.cost_usd,
            &Json(self),
        ];
        let insert = "INSERT INTO usage_events VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
                      ON CONFLICT DO NOTHING";
        db.execute(insert, row).await.map(drop)
    }
}

/// Replaces a batch of the events whose ids are below `floor` by their sums, and gives its size.
pub(super) async fn fold_some(platform: &Platform, floor: &str) -> Result<usize> {
    const DAY: i64 = 86_400_000;
    type Row = (
        String,
        Option<String>,
        Option<String>,
        String,
        i64,
        u64,
        u64,
        f64,
    );
    let take = "
        DELETE FROM usage_events WHERE id IN (
            SELECT id FROM usage_events WHERE id < $1 ORDER BY id LIMIT 50 FOR UPDATE SKIP LOCKED)
        RETURNING owner, agent_id, session_id, initiator, created_at, input_tokens, output_tokens, cost";
    let transaction = platform.db.begin().await?;
    let events: Vec<Row> = transaction.all(take, &[&floor]).await?;
    // In one order on every node, which keeps their transactions from deadlocking.
    let mut days = BTreeMap::<_, (u64, u64, u64, f64)>::new();
    for (owner, agent, session, initiator, at, input, output, cost) in &events {
        let scopes = [
            ("owner", Some(owner), "WHERE TRUE"),
            ("agent_id", agent.as_ref(), "FROM agents WHERE id = $2"),
            (
                "session_id",
                session.as_ref(),
                "FROM sessions WHERE id = $2",
            ),
        ];
        for (column, subject, if_there) in scopes {
            let Some(subject) = subject else { continue };
            let day = (column, if_there, subject, initiator, at - at % DAY);
            let sums = days.entry(day).or_default();
            *sums = (sums.0 + 1, sums.1 + input, sums.2 + output, sums.3 + cost);
        }
    }
    for ((column, if_there, subject, initiator, day), (calls, input, output, cost)) in days {
        let add = format!(
            "INSERT INTO usage_days AS d (id, {column}, initiator, created_at, calls, input_tokens, output_tokens, cost)
             SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), CAST($3 AS TEXT), CAST($4 AS BIGINT), CAST($5 AS BIGINT),
                    CAST($6 AS BIGINT), CAST($7 AS BIGINT), CAST($8 AS DOUBLE PRECISION) {if_there}
             ON CONFLICT (id) DO UPDATE SET calls = d.calls + $5, input_tokens = d.input_tokens + $6,
                 output_tokens = d.output_tokens + $7, cost = d.cost + $8"
        );
        let id = format!("{day} {column} {subject:?} {initiator}");
        let row: Params = &[
            &id, subject, initiator, &day, &calls, &input, &output, &cost,
        ];
        transaction.execute(&add, row).await?;
    }
    transaction.commit().await.map(|()| events.len())
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    from: Option<Time>,
    to: Option<Time>,
    initiator: Option<String>,
    /// For the operator's summary.
    owner: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "UsageReport")]
struct Report {
    total_input_tokens: u64,
    total_output_tokens: u64,
    total_tokens: u64,
    total_cost_usd: f64,
    call_count: u64,
    /// One page, newest first. The totals cover all pages.
    #[schemars(with = "Vec<serde_json::Value>")]
    events: Vec<Box<RawValue>>,
}

async fn of_agent(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<AgentId>,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Both<Report>> {
    agents::owned(&platform, &actor, &id).await?;
    report(&platform, Some(("agent_id", &id)), &filter, page).await
}

async fn of_session(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<SessionId>,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Both<Report>> {
    sessions::owned(&platform, &actor, &id).await?;
    report(&platform, Some(("session_id", &id)), &filter, page).await
}

async fn of_caller(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Both<Report>> {
    let owner = actor.listing_for(filter.owner.as_deref());
    let scope = owner.as_deref().map(|owner| ("owner", owner));
    report(&platform, scope, &filter, page).await
}

/// `scope` is a column and its value.
async fn report(
    platform: &Platform,
    scope: Option<(&'static str, &str)>,
    filter: &Filter,
    page: Page,
) -> Result<Both<Report>> {
    let initiator = filter.initiator.as_deref().map(str::to_lowercase);
    let tests: [Option<(&str, &str, &dyn Param)>; 4] = [
        scope.as_ref().map(|(column, it)| (*column, "=", it as _)),
        filter.from.as_ref().map(|it| ("created_at", ">=", it as _)),
        filter.to.as_ref().map(|it| ("created_at", "<=", it as _)),
        initiator.as_ref().map(|it| ("initiator", "=", it as _)),
    ];
    let (mut condition, mut params) = ("TRUE".to_owned(), Vec::new());
    for (column, relation, value) in tests.into_iter().flatten() {
        params.push(value);
        condition += &format!(" AND {column} {relation} ${}", params.len());
    }
    let counted_once = scope.map_or("AND owner IS NOT NULL", |_| "");
    // One statement, so that no event is folded between its two halves.
    let add = format!(
        "SELECT CAST(sum(calls) AS BIGINT), CAST(coalesce(sum(input_tokens), 0) AS BIGINT),
                CAST(coalesce(sum(output_tokens), 0) AS BIGINT),
                CAST(coalesce(sum(cost), 0) AS DOUBLE PRECISION)
         FROM (SELECT count(*) AS calls, sum(input_tokens) AS input_tokens,
                      sum(output_tokens) AS output_tokens, sum(cost) AS cost
               FROM usage_events WHERE {condition}
               UNION ALL SELECT calls, input_tokens, output_tokens, cost
               FROM usage_days WHERE {condition} {counted_once}) AS parts"
    );
    let totals = platform.db.all_long(&add, &params).await?.pop();
    let (call_count, input, output, cost): (u64, u64, u64, f64) = totals.unwrap_or_default();

    let (limit, offset, next) = (page.limit(), page.offset(), params.len() + 1);
    params.extend([&limit as &dyn Param, &offset]);
    let find = format!(
        "SELECT details FROM usage_events WHERE {condition} ORDER BY id DESC LIMIT ${next} OFFSET ${}",
        next + 1
    );
    let events = platform.db.all_long(&find, &params).await?;
    Ok(Both(Report {
        total_input_tokens: input,
        total_output_tokens: output,
        total_tokens: input + output,
        total_cost_usd: cost,
        call_count,
        events: events.into_iter().map(|Json(event)| event).collect(),
    }))
}
