//! Forgetting the record of finished work once it is older than `history_secs`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::api::{Result, Time, id_floor, id_time};
use super::db::Sql;
use super::{Platform, usage, workflows};

const HOUR: Duration = Duration::from_secs(3600);
/// Ages are by the wall clock, which can jump. Timers do not.
const MAX_SLEEP: Duration = Duration::from_secs(24 * 3600);
/// An A2A task that reads as running for this long was left by a node that stopped.
const LONGEST_TASK: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Default)]
pub struct Retention {
    added: Notify,
    urgent: Notify,
}

impl Retention {
    /// Work has finished, so a sweep will have something to do.
    pub fn note(&self) {
        self.added.notify_one();
    }

    pub fn sweep_now(&self) {
        self.urgent.notify_one();
    }
}

/// Starts the task that sweeps. It sleeps until work finishes, or the oldest record is due.
pub fn start(platform: &Arc<Platform>) {
    let shared = platform.clone();
    platform.spawn(async move {
        let Retention { added, urgent } = &shared.retention;
        let history = shared.config().history();
        let gathering = history.map_or(HOUR, |it| (it / 8).min(HOUR));
        loop {
            let due = Box::pin(sweep(&shared)).await.unwrap_or_else(|error| {
                tracing::warn!("cannot forget old history: {error}");
                Some(Time::now())
            });
            let wait = due.map(|due| sleep(due.since(Time::now()).min(MAX_SLEEP)));
            let routine = async {
                tokio::select! {
                    () = added.notified() => {}
                    Some(()) = OptionFuture::from(wait) => {}
                }
                sleep(gathering).await;
            };
            tokio::select! {
                () = routine => {}
                () = urgent.notified() => {}
            }
        }
    });
}

/// Gives the time at which the oldest record that is left will be due.
async fn sweep(platform: &Platform) -> Result<Option<Time>> {
    workflows::archive::keep_within_quota(platform).await?;
    let Some(history) = platform.config().history() else {
        return Ok(None);
    };
    let mut dues = Vec::new();
    for kind in Kind::ALL {
        let life = history + kind.grace();
        let cutoff = Time::now() - life;
        while let Some(oldest) = kind.oldest(platform).await? {
            // Another node may have the rest in hand.
            if oldest >= cutoff || kind.forget_some(platform, cutoff).await? == 0 {
                dues.push(oldest + life);
                break;
            }
            tokio::task::yield_now().await;
        }
    }
    Ok(dues.into_iter().min())
}

#[derive(Clone, Copy)]
enum Kind {
    Logs,
    Usage,
    A2aTasks { is_over: bool },
    Executions,
}

impl Kind {
    const ALL: [Self; 5] = [
        Self::Logs,
        Self::Usage,
        Self::A2aTasks { is_over: true },
        Self::A2aTasks { is_over: false },
        Self::Executions,
    ];

    fn grace(self) -> Duration {
        match self {
            Self::A2aTasks { is_over: false } => LONGEST_TASK,
            _ => Duration::ZERO,
        }
    }

    async fn oldest(self, platform: &Platform) -> Result<Option<Time>> {
        let db = &platform.db;
        let id: Option<String> = match self {
            Self::Logs => {
                db.first("SELECT id FROM logs ORDER BY id LIMIT 1", &[])
                    .await?
            }
            Self::Usage => {
                let find = "SELECT id FROM usage_events ORDER BY id LIMIT 1";
                db.first(find, &[]).await?
            }
            Self::A2aTasks { is_over } => {
                let find = "SELECT place FROM a2a_tasks WHERE is_over = $1 ORDER BY place LIMIT 1";
                db.first(find, &[&is_over]).await?
            }
            Self::Executions => return workflows::archive::oldest(platform).await,
        };
        Ok(id.as_deref().and_then(id_time))
    }

    /// Takes one batch, so that others get the database in between, and gives its size.
    async fn forget_some(self, platform: &Platform, before: Time) -> Result<usize> {
        let (db, floor) = (&platform.db, id_floor(before));
        let gone: Vec<String> = match self {
            Self::Logs => {
                let forget = "
                    DELETE FROM logs WHERE id IN (
                        SELECT id FROM logs WHERE id < $1 ORDER BY id LIMIT 500 FOR UPDATE SKIP LOCKED)
                    RETURNING id";
                db.all_long(forget, &[&floor]).await?
            }
            Self::A2aTasks { is_over } => {
                let forget = "
                    DELETE FROM a2a_tasks WHERE is_over = $1 AND place IN (
                        SELECT place FROM a2a_tasks WHERE is_over = $1 AND place < $2
                        ORDER BY place LIMIT 500 FOR UPDATE SKIP LOCKED)
                    RETURNING id";
                db.all_long(forget, &[&is_over, &floor]).await?
            }
            Self::Usage => return usage::fold_some(platform, &floor).await,
            Self::Executions => {
                return workflows::archive::forget_some(platform, before, None).await;
            }
        };
        Ok(gone.len())
    }
}
