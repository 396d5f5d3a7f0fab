//! Freeing what expired environments hold, and forgetting old runs. The environments are
//! unreachable before this gets to them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Notify;

use super::id::EnvironmentId;
use super::storage::Sql;
use super::time::Time;
use super::{Result, Sandbox};

/// Others get the database between two batches.
const BATCH: usize = 256;
const AFTER_FAILURE: Duration = Duration::from_secs(30);

/// When the next environment or run expires.
#[derive(Default)]
pub struct Alarm {
    due: Mutex<Option<Time>>,
    moved: Notify,
}

impl Alarm {
    /// Makes it ring no later than `time`.
    pub fn set(&self, time: Time) {
        let mut due = self.due.lock();
        if due.is_none_or(|due| time < due) {
            *due = Some(time);
            self.moved.notify_one();
        }
    }

    async fn ring(&self) {
        loop {
            let due = *self.due.lock();
            match due.map(|due| (due.0 - Time::now().0).to_std()) {
                None => self.moved.notified().await,
                Some(Ok(wait)) => drop(tokio::time::timeout(wait, self.moved.notified()).await),
                Some(Err(_passed)) => return *self.due.lock() = None,
            }
        }
    }
}

pub async fn run(sandbox: Arc<Sandbox>) {
    loop {
        match sandbox.work(sweep).await {
            Ok(()) => sandbox.environments.alarm.ring().await,
            Err(_logged) => tokio::time::sleep(AFTER_FAILURE).await,
        }
    }
}

/// Deletes a batch, and sets the alarm for the next.
fn sweep(sandbox: &Sandbox) -> Result<()> {
    let mut db = sandbox.storage.wait();
    let transaction = db.transaction()?;
    let sql = "SELECT id FROM environments WHERE expires_at <= ? LIMIT ?";
    for id in transaction.all(sql, (Time::now(), BATCH), |row| {
        row.get::<_, EnvironmentId>(0)
    })? {
        sandbox.delete_environment(&transaction, id)?;
    }
    transaction.commit()?;
    let sql = "SELECT expires_at FROM environments ORDER BY expires_at LIMIT 1";
    if let Some(next) = db.one(sql, [], |row| row.get(0))? {
        sandbox.environments.alarm.set(next);
    }
    if let Some(history) = sandbox.history
        && let Some(next) = forget_runs(&db, history)?
    {
        sandbox.environments.alarm.set(next);
    }
    sandbox.bases.collect(db)
}

/// Deletes a batch of those whose environments have gone, and says when to come back.
fn forget_runs(db: &Connection, history: Duration) -> Result<Option<Time>> {
    let now = Time::now();
    // Runs are in the order of their ages, so this reads only the old ones.
    let sql = "SELECT seq, created_at FROM runs WHERE created_at > ? ORDER BY seq LIMIT 1";
    let young: Option<(i64, Time)> = db.one(sql, [Time(now.0 - history)], |row| row.try_into())?;
    let sql = "DELETE FROM runs WHERE seq IN (
        SELECT seq FROM runs WHERE seq < ?
        AND NOT EXISTS (SELECT 1 FROM environments WHERE id = runs.environment) LIMIT ?)";
    if db.run(sql, (young.map_or(i64::MAX, |(seq, _)| seq), BATCH))? == BATCH {
        return Ok(Some(now));
    }
    // A little late, so that a sweep finds many.
    Ok(young.map(|(_, created_at)| Time(created_at.0 + history + history / 16)))
}
