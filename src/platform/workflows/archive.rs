//! The executions that are over, and the bound on what each principal's executions take on disk.
//!
//! Nothing is weighed as it is written. A sweep weighs what has ended since the last one, and comes
//! early once a sixteenth of the bound has been written.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::platform::Platform;
use crate::platform::api::{Error, Owner, Result, Time};
use crate::platform::db::Sql;

/// The bytes of the execution `e`, with its journal.
const WEIGHT: &str = "
    octet_length(e.details) + octet_length(e.inputs) + coalesce(octet_length(e.ending), 0)
    + (SELECT coalesce(sum(octet_length(entry) + 128), 0) FROM steps WHERE execution_id = e.id)";

/// About what a row takes besides its values.
const OVERHEAD: u64 = 512;

#[derive(Default)]
pub struct Archive {
    /// The bytes written since the last sweep.
    unweighed: AtomicU64,
    /// The principals whose unfinished executions alone were over the bound at that sweep.
    crowded: Mutex<HashSet<String>>,
}

/// Counts a value that has been stored.
pub(super) fn count(platform: &Platform, bytes: usize) {
    let unweighed = &platform.archive.unweighed;
    unweighed.fetch_add(bytes as u64 + OVERHEAD, Ordering::Relaxed);
    if unweighed.load(Ordering::Relaxed) > platform.config().workflow_max_bytes / 16 {
        unweighed.store(0, Ordering::Relaxed);
        platform.retention.sweep_now();
    }
}

/// Refuses a new execution to a principal for whom forgetting old ones cannot make room.
pub async fn check_quota(platform: &Platform, owner: &Owner) -> Result<()> {
    let (owner, most) = (owner.key(), platform.config().workflow_max_bytes);
    if !platform.archive.crowded.lock().contains(&owner) {
        return Ok(());
    }
    let weigh = format!(
        "SELECT CAST(coalesce(sum({WEIGHT}), 0) AS BIGINT)
         FROM executions e JOIN workflows w ON w.id = e.workflow_id
         WHERE e.job_id IS NOT NULL AND w.owner = $1"
    );
    if platform.db.all_long(&weigh, &[&owner]).await?.pop() > Some(most) {
        return Err(Error::conflict(format_args!(
            "a principal's unfinished executions can hold {most} bytes: cancel some, or have the \
             operator raise `workflow_max_bytes`"
        )));
    }
    platform.archive.crowded.lock().remove(&owner);
    Ok(())
}

/// Weighs the executions that have ended, and forgets the oldest of those who hold too much.
pub async fn keep_within_quota(platform: &Platform) -> Result<()> {
    let (db, most) = (&platform.db, platform.config().workflow_max_bytes);
    let any: Option<i64> = db.first("SELECT 1 FROM executions LIMIT 1", &[]).await?;
    if any.is_none() {
        return Ok(());
    }
    let began_at = Time::now();
    let archive = format!(
        "UPDATE executions AS e SET archived_at = $1, bytes = {WEIGHT} WHERE id IN (
             SELECT id FROM executions WHERE archived_at IS NULL AND job_id IS NULL
             LIMIT 200 FOR UPDATE SKIP LOCKED)
         RETURNING bytes"
    );
    while db.all_long::<u64>(&archive, &[&Time::now()]).await?.len() == 200 {}

    let find = format!(
        "SELECT w.owner, CAST(sum(h.ended) AS BIGINT), CAST(sum(h.unfinished) AS BIGINT) FROM (
             SELECT workflow_id, bytes AS ended, 0 AS unfinished FROM executions WHERE archived_at > 0
             UNION ALL SELECT workflow_id, 0, {WEIGHT} FROM executions e WHERE job_id IS NOT NULL
         ) AS h JOIN workflows w ON w.id = h.workflow_id
         GROUP BY w.owner HAVING sum(h.ended + h.unfinished) > CAST($1 AS BIGINT)"
    );
    let over: Vec<(String, u64, u64)> = db.all_long(&find, &[&most]).await?;
    let crowded = over.iter().filter(|(.., unfinished)| *unfinished > most);
    *platform.archive.crowded.lock() = crowded.map(|(owner, ..)| owner.clone()).collect();
    for (owner, ended, unfinished) in over {
        shed(platform, &owner, ended + unfinished - most, began_at).await?;
    }
    Ok(())
}

/// Forgets `excess` bytes of the owner's oldest. Those archived since `spared` may be unread yet.
async fn shed(platform: &Platform, owner: &str, mut excess: u64, spared: Time) -> Result<()> {
    let find = "
        SELECT e.archived_at, CAST(sum(e.bytes) AS BIGINT)
        FROM executions e JOIN workflows w ON w.id = e.workflow_id
        WHERE w.owner = $1 AND e.archived_at < $2 GROUP BY e.archived_at ORDER BY e.archived_at";
    let mut before = spared;
    for (at, bytes) in (platform.db)
        .all_long::<(Time, u64)>(find, &[&owner, &spared])
        .await?
    {
        if excess == 0 {
            before = at;
            break;
        }
        excess = excess.saturating_sub(bytes);
    }
    while forget_some(platform, before, Some(owner)).await? > 0 {}
    Ok(())
}

/// When the oldest was archived.
pub async fn oldest(platform: &Platform) -> Result<Option<Time>> {
    let find =
        "SELECT archived_at FROM executions WHERE archived_at > 0 ORDER BY archived_at LIMIT 1";
    platform.db.first(find, &[]).await
}

/// Forgets a batch, with the definitions that only they kept, and gives its size.
pub async fn forget_some(platform: &Platform, before: Time, owner: Option<&str>) -> Result<usize> {
    let forget = "
        DELETE FROM executions WHERE id IN (
            SELECT id FROM executions e WHERE archived_at < $1 AND (CAST($2 AS TEXT) IS NULL
                OR $2 = (SELECT owner FROM workflows WHERE id = e.workflow_id))
            LIMIT 200 FOR UPDATE SKIP LOCKED)
        RETURNING workflow_id, definition_id";
    let gone: Vec<(String, String)> = platform.db.all_long(forget, &[&before, &owner]).await?;
    for (workflow, definition) in BTreeSet::from_iter(&gone) {
        let forget = "
            DELETE FROM definitions WHERE id = $2 AND CASE
                WHEN id = (SELECT definition_id FROM workflows WHERE id = $1) THEN FALSE
                ELSE NOT EXISTS (SELECT 1 FROM executions WHERE workflow_id = $1 AND definition_id = $2) END
            RETURNING id";
        platform
            .db
            .all_long::<String>(forget, &[workflow, definition])
            .await?;
    }
    Ok(gone.len())
}
