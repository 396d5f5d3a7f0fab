//! A node's hold on one job.

use std::sync::Arc;

use tokio::sync::watch;

use super::Next;
use crate::platform::Platform;
use crate::platform::api::{Error, Result, Time};
use crate::platform::db::{Sql, Transaction};

#[derive(Clone)]
pub struct Lease {
    pub job: Arc<str>,
    /// Every write of the handler's must find this in the job's row, with the row locked.
    pub token: i64,
    /// Changes when the job is poked.
    pub pokes: watch::Receiver<i64>,
}

impl Lease {
    /// Begins a transaction that commits only while this lease stands.
    pub async fn begin(&self, platform: &Platform) -> Result<Transaction> {
        let transaction = platform.db.begin().await?;
        let fence = "SELECT 1 FROM jobs WHERE id = $1 AND lease = $2 FOR UPDATE";
        let held: Option<i64> = transaction.first(fence, &[&self.job, &self.token]).await?;
        held.map(|_| transaction).ok_or_else(Self::lost)
    }

    pub fn lost() -> Error {
        Error::conflict("the work was cancelled, or taken over by another node")
    }

    /// `pokes` is the count at which the job was claimed.
    pub(super) async fn release(&self, platform: &Platform, next: Next, pokes: i64) -> Result<()> {
        let (db, job, token) = (&platform.db, &self.job, &self.token);
        let delete = "DELETE FROM jobs WHERE id = $1 AND lease = $2 AND pokes = $3";
        let due_at = match next {
            Next::Never if db.execute(delete, &[job, token, &pokes]).await? > 0 => return Ok(()),
            Next::Never | Next::WhenPoked => None,
            Next::At(time) => Some(time),
        };
        let release = "
            UPDATE jobs SET holder = NULL, lease = NULL, state = 'waiting',
                due_at = CASE WHEN pokes = $3 THEN CAST($4 AS BIGINT) ELSE CAST($5 AS BIGINT) END
            WHERE id = $1 AND lease = $2";
        let now = Time::now();
        db.execute(release, &[job, token, &pokes, &due_at, &now])
            .await
            .map(drop)
    }
}
