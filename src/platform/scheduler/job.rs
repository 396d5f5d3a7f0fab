//! Queueing, poking and withdrawing jobs. After committing any of these, call [`announce`].

use serde::{Deserialize, Serialize};

use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Owner, Result, Time};
use crate::platform::db::{Json, Params, Sql, Transaction};

/// A job may have become due, or due sooner.
pub(super) const QUEUED: &str = "jobs queued";

/// A job that a node holds may have been poked or withdrawn.
pub(super) const DISTURBED: &str = "jobs disturbed";

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Heartbeat,
    Task,
    Execution,
}

pub struct Job<'a> {
    pub id: &'a str,
    pub kind: Kind,
    /// The job goes when this agent is deleted.
    pub agent: Option<&'a AgentId>,
    pub owner: &'a Owner,
    /// Among its owner's jobs.
    pub priority: i64,
}

/// What a handler wants done with its job. A poke since it was claimed overrides each.
#[derive(Clone, Copy, Debug)]
pub enum Next {
    At(Time),
    WhenPoked,
    Never,
}

impl Job<'_> {
    /// A job that is running is poked instead.
    pub async fn queue(&self, transaction: &Transaction, due_at: Time) -> Result<()> {
        let queue = "
            INSERT INTO jobs AS j VALUES ($1, $2, $3, $4, $5, $6, 0, NULL, NULL, $7)
            ON CONFLICT (id) DO UPDATE SET priority = $4, due_at = $6, pokes = j.pokes + 1,
                state = CASE WHEN j.state = 'held' THEN j.state ELSE $5 END";
        let state = if due_at <= Time::now() {
            "ready"
        } else {
            "waiting"
        };
        let kind = Json(self.kind);
        let row: Params = &[
            &self.id,
            &kind,
            &self.agent,
            &self.priority,
            &state,
            &due_at,
            &self.owner.key(),
        ];
        transaction.execute(queue, row).await.map(drop)
    }
}

/// Begins a transaction that may change the subject of the job `id`, if there is such a job.
pub async fn lock(platform: &Platform, id: &str) -> Result<Transaction> {
    let transaction = platform.db.begin().await?;
    let lock = "SELECT 1 FROM jobs WHERE id = $1 FOR UPDATE";
    transaction.execute(lock, &[&id]).await?;
    Ok(transaction)
}

/// Has the job's handler look at its subject again.
pub async fn poke(transaction: &Transaction, id: &str) -> Result<()> {
    let poke = "
        UPDATE jobs SET pokes = pokes + 1,
            due_at = CASE WHEN state = 'waiting' THEN $2 ELSE due_at END,
            state = CASE WHEN state = 'waiting' THEN 'ready' ELSE state END
        WHERE id = $1";
    transaction
        .execute(poke, &[&id, &Time::now()])
        .await
        .map(drop)
}

pub async fn prioritise(transaction: &Transaction, id: &str, priority: i64) -> Result<()> {
    let update = "UPDATE jobs SET priority = $2 WHERE id = $1";
    transaction
        .execute(update, &[&id, &priority])
        .await
        .map(drop)
}

/// Its handler, if it is running, can record nothing more, and is stopped.
pub async fn withdraw(transaction: &Transaction, id: &str) -> Result<()> {
    let delete = "DELETE FROM jobs WHERE id = $1";
    transaction.execute(delete, &[&id]).await.map(drop)
}

/// For a job that cannot have been running.
pub fn announce_new(platform: &Platform) {
    platform.bus.publish(QUEUED, "");
}

/// Tells every node's dispatcher, and those who watch the job.
pub fn announce(platform: &Platform, id: &str) {
    platform.bus.publish(DISTURBED, "");
    super::watch::notify(platform, id);
}
