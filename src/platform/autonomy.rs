//! Heartbeats: runs with no user, at an interval or by a cron. An agent has one job for them, so
//! they never overlap.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::{self, AgentId};
use super::api::{Actor, Body, Both, Error, Path, Result, Time, given};
use super::db::{Json, Sql, Transaction};
use super::runs::Order;
use super::scheduler::{Cron, Job, Kind, Lease, Next, errand, job};
use super::sessions::SessionId;
use super::{Ctx, Platform, Routes};
use crate::web::routing::{get, post};

const SESSION_TITLE: &str = "__heartbeat__";
const DEFAULT_INTERVAL: u64 = 300;
const MIN_INTERVAL: u64 = 30;
const MAX_INTERVAL: u64 = 366 * 24 * 3600;
const TIME_LIMIT: Duration = Duration::from_secs(3600);

const PROMPT: &str = "This is your heartbeat: no user is present. Look at your due tasks (the tool \
    list_due_tasks shows them) and at your standing instructions, and act if anything needs doing. \
    If nothing does, say so in one line.";

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/agents/{agentId}/autonomy", get(read).put(configure))
        .route("/v1/agents/{agentId}/autonomy/trigger", post(trigger))
        .route("/v1/agents/{agentId}/trigger", post(trigger))
}

#[derive(Default, Deserialize, Serialize)]
struct Heartbeat {
    interval: Option<u64>,
    cron: Option<String>,
    timezone: Option<String>,
    last_beat_at: Option<Time>,
    /// None exactly when autonomy is off.
    next_beat_at: Option<Time>,
    is_triggered: bool,
    session: Option<SessionId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Change {
    autonomy_enabled: Option<bool>,
    enabled: Option<bool>,
    autonomous_interval_sec: Option<f64>,
    interval_sec: Option<f64>,
    #[serde(default, deserialize_with = "given")]
    cron_expression: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    timezone: Option<Option<String>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Autonomy")]
struct Settings {
    enabled: bool,
    autonomy_enabled: bool,
    interval_sec: u64,
    autonomous_interval_sec: u64,
    cron_expression: Option<String>,
    timezone: Option<String>,
    is_armed: bool,
    last_beat_at: Option<Time>,
    next_beat_at: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
struct Triggered {
    message: &'static str,
}

impl From<Heartbeat> for Settings {
    fn from(heartbeat: Heartbeat) -> Self {
        let (enabled, interval) = (heartbeat.next_beat_at.is_some(), heartbeat.interval());
        Self {
            enabled,
            autonomy_enabled: enabled,
            interval_sec: interval,
            autonomous_interval_sec: interval,
            cron_expression: heartbeat.cron,
            timezone: heartbeat.timezone,
            is_armed: enabled,
            last_beat_at: heartbeat.last_beat_at,
            next_beat_at: heartbeat.next_beat_at,
        }
    }
}

impl Heartbeat {
    async fn of(db: &impl Sql, agent: &AgentId) -> Result<Self> {
        let find = "SELECT details FROM heartbeats WHERE agent_id = $1";
        let found: Option<Json<Self>> = db.first(find, &[agent]).await?;
        Ok(found.map(|it| it.0).unwrap_or_default())
    }

    async fn save(&self, transaction: Transaction, agent: &AgentId) -> Result<()> {
        let save = "INSERT INTO heartbeats VALUES ($1, $2) ON CONFLICT (agent_id) DO UPDATE SET details = $2";
        transaction.execute(save, &[agent, &Json(self)]).await?;
        transaction.commit().await
    }

    fn interval(&self) -> u64 {
        self.interval.unwrap_or(DEFAULT_INTERVAL)
    }

    fn slot_after(&self, time: Time) -> Result<Time> {
        match &self.cron {
            Some(cron) => Cron::parse(cron, self.timezone.as_deref())?.after(time),
            None => Ok(time + Duration::from_secs(self.interval())),
        }
    }

    fn apply(&mut self, change: Change) -> Result<()> {
        let timing = |it: &Self| (it.interval(), it.cron.clone(), it.timezone.clone());
        let before = timing(self);
        if let Some(seconds) = change.autonomous_interval_sec.or(change.interval_sec) {
            if seconds > MAX_INTERVAL as f64 {
                return Err(Error::bad_request(format_args!(
                    "autonomousIntervalSec, or intervalSec, must be at most {MAX_INTERVAL}"
                )));
            }
            self.interval = Some((seconds as u64).max(MIN_INTERVAL));
        }
        if let Some(cron) = change.cron_expression {
            self.cron = cron.filter(|cron| !cron.trim().is_empty());
        }
        if let Some(timezone) = change.timezone {
            timezone.as_deref().map(Cron::zone).transpose()?;
            self.timezone = timezone;
        }
        // Repeating the same settings must not put the next beat off.
        let kept = self.next_beat_at.filter(|_| timing(self) == before);
        let slot = kept.unwrap_or(self.slot_after(Time::now())?);
        let is_enabled = change.autonomy_enabled.or(change.enabled);
        self.next_beat_at = is_enabled
            .unwrap_or(self.next_beat_at.is_some())
            .then_some(slot);
        Ok(())
    }

    fn next(&self) -> Next {
        self.next_beat_at.map_or(Next::Never, Next::At)
    }
}

async fn read(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
) -> Result<Both<Settings>> {
    agents::owned(&platform, &actor, &agent).await?;
    Ok(Both(Heartbeat::of(&platform.db, &agent).await?.into()))
}

async fn configure(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
    Body(change): Body<Change>,
) -> Result<Both<Settings>> {
    let heartbeat = alter(&platform, &actor, &agent, |it| it.apply(change)).await?;
    Ok(Both(heartbeat.into()))
}

async fn trigger(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
) -> Result<axum::Json<Triggered>> {
    let ask = |heartbeat: &mut Heartbeat| {
        heartbeat.is_triggered = true;
        Ok(())
    };
    alter(&platform, &actor, &agent, ask).await?;
    let message = "a heartbeat has been triggered";
    Ok(axum::Json(Triggered { message }))
}

async fn alter(
    platform: &Platform,
    actor: &Actor,
    agent: &AgentId,
    change: impl FnOnce(&mut Heartbeat) -> Result<()>,
) -> Result<Heartbeat> {
    let owner = agents::owned(platform, actor, agent).await?.owner;
    let job = Job {
        id: agent,
        kind: Kind::Heartbeat,
        agent: Some(agent),
        owner: &owner,
        priority: 0,
    };
    // Queueing the job also locks it. Its handler works out when it is really due.
    let transaction = platform.db.begin().await?;
    job.queue(&transaction, Time::now()).await?;
    let mut heartbeat = Heartbeat::of(&transaction, agent).await?;
    change(&mut heartbeat)?;
    heartbeat.save(transaction, agent).await?;
    job::announce_new(platform);
    Ok(heartbeat)
}

/// The handler of a heartbeat's job. A slot is used up before its beat starts, so a beat that a
/// crash cuts short is not repeated.
pub async fn attend(platform: &Arc<Platform>, lease: &Lease) -> Result<Next> {
    let (id, now) = (AgentId::from(lease.job.to_string()), Time::now());
    let is_due = |heartbeat: &Heartbeat| heartbeat.next_beat_at.is_some_and(|at| at <= now);
    let seen = Heartbeat::of(&platform.db, &id).await?;
    if !seen.is_triggered && !is_due(&seen) {
        return Ok(seen.next());
    }
    let agent = agents::get(platform, &id).await?;
    let session = errand::session(platform, &agent, seen.session.as_ref(), SESSION_TITLE).await?;

    let transaction = lease.begin(platform).await?;
    let mut heartbeat = Heartbeat::of(&transaction, &id).await?;
    let is_wanted = std::mem::take(&mut heartbeat.is_triggered) || is_due(&heartbeat);
    if is_due(&heartbeat) {
        heartbeat.next_beat_at = heartbeat.slot_after(now).ok();
    }
    heartbeat.last_beat_at = is_wanted.then_some(now).or(heartbeat.last_beat_at);
    heartbeat.session = Some(session.clone());
    heartbeat.save(transaction, &id).await?;

    if is_wanted {
        let order = Order {
            session: Some(session),
            ..Order::new(agent, format!("{PROMPT} The time is {now}."))
        };
        // A run that fails says so in the agent's log.
        let _ = tokio::time::timeout(TIME_LIMIT, errand::run(platform, order)).await;
    }
    Ok(heartbeat.next())
}
