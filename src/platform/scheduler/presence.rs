//! How nodes on one PostgreSQL database keep their leases, and free those of a node that is gone.
//! A node's leases all stand or lapse together, and by the server's clock alone.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::job;
use crate::platform::Platform;
use crate::platform::api::Result;
use crate::platform::db::Sql;

pub const TERM: Duration = Duration::from_secs(8);
const RENEWAL: Duration = Duration::from_secs(1);

/// Runs for as long as the node does. `standing` is the instant up to which its leases are safe.
pub async fn keep(platform: Arc<Platform>, holder: String, standing: watch::Sender<Instant>) {
    loop {
        let asked_at = Instant::now();
        match renew(&platform, &holder).await {
            Ok(()) => drop(standing.send_replace(asked_at + TERM)),
            Err(error) => tracing::warn!("cannot renew this node's leases: {error}"),
        }
        sleep(RENEWAL).await;
    }
}

async fn renew(platform: &Platform, holder: &str) -> Result<()> {
    let renew = "
        INSERT INTO holders VALUES ($1, CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT))
        ON CONFLICT (id) DO UPDATE SET renewed_at = excluded.renewed_at RETURNING renewed_at";
    let now: Option<i64> = platform.db.first(renew, &[&holder]).await?;
    let lapsed = now.unwrap_or_default() - TERM.as_millis() as i64;
    let forget = "DELETE FROM holders WHERE renewed_at < $1";
    if platform.db.execute(forget, &[&lapsed]).await? > 0 {
        // A node that is gone may have signed a transfer and not sent it.
        platform.courier.wake();
    }
    let free = "
        UPDATE jobs SET state = 'ready', holder = NULL, lease = NULL WHERE id IN (
            SELECT id FROM jobs WHERE state = 'held' AND holder NOT IN (SELECT id FROM holders)
            FOR UPDATE SKIP LOCKED)";
    let freed = platform.db.execute(free, &[]).await?;
    if freed > 0 {
        tracing::warn!("taking over {freed} jobs from a node that has stopped answering");
        job::announce_new(platform);
    }
    Ok(())
}
