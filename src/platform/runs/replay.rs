//! Keeping the events of streamed runs, so that a client can rejoin one.
//!
//! They are in memory, up to a budget past which the oldest move to the database. Where nodes
//! share the database, they go there as they come, since the client may return to another node.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{BoxStream, unfold};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::feed::{Batch, Feed, Frame};
use super::{Run, RunId};
use crate::platform::Platform;
use crate::platform::api::{Actor, Error, Owner, Result, Time};
use crate::platform::db::{Db, Sql, Subscription};
use crate::web::jsonrpc;

const KEPT_FOR: Duration = Duration::from_secs(15 * 60);
const BUDGET: usize = 16 << 20;

/// How long events gather before they are stored.
const GATHERING: Duration = Duration::from_millis(100);
/// How often a quiet run shows that its node is alive, and how long others believe it.
const PULSE: Duration = Duration::from_secs(10);
const PRESUMED_DEAD: Duration = Duration::from_secs(40);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Replays {
    state: Mutex<State>,
    over_budget: Notify,
}

#[derive(Default)]
struct State {
    /// With their owners.
    feeds: HashMap<RunId, (String, Feed)>,
    /// Those that have ended, oldest first, with when they did and their size.
    ended: VecDeque<(RunId, Time, usize)>,
    size: usize,
    swept_at: Time,
}

/// Makes the run one that can be rejoined.
pub(super) async fn keep(platform: &Arc<Platform>, run: &Run, owner: &Owner) {
    let (id, feed, owner) = (run.id.clone(), run.feed.clone(), owner.key());
    let replays = &platform.runs.replays;
    (replays.state.lock().feeds).insert(id.clone(), (owner.clone(), feed.clone()));
    let is_shared = platform.db.is_shared();
    let is_listed = is_shared && list(platform, &id, &owner).await.is_ok();
    let task_platform = platform.clone();
    platform.spawn(async move {
        let platform = task_platform;
        if is_listed && Box::pin(share(&platform, &id, &feed)).await.is_ok() {
            platform.runs.replays.state.lock().feeds.remove(&id);
            return;
        }
        let _ = feed.outcome().await;
        let (replays, size) = (&platform.runs.replays, feed.size());
        let mut state = replays.state.lock();
        state.ended.push_back((id, Time::now(), size));
        state.size += size;
        if state.ended.len() == 1 {
            platform.spawn(retire(platform.clone()));
        } else if state.size > BUDGET {
            replays.over_budget.notify_one();
        }
    });
}

/// Takes ended runs out of memory as they expire or pass the budget, until there are none.
async fn retire(platform: Arc<Platform>) {
    let replays = &platform.runs.replays;
    loop {
        let (id, ended_at, is_crowded, kept) = {
            let state = replays.state.lock();
            let (id, ended_at, _) = state.ended[0].clone();
            let kept = state.feeds.get(&id).cloned();
            (id, ended_at, state.size > BUDGET, kept)
        };
        let left = (ended_at + KEPT_FOR).since(Time::now());
        if !left.is_zero() && !is_crowded {
            let _ = timeout(left, replays.over_budget.notified()).await;
            continue;
        }
        if let Some((owner, feed)) = kept.filter(|_| !left.is_zero())
            && let Err(error) = spill(&platform, &id, &owner, &feed, ended_at).await
        {
            tracing::warn!("run {id} can no longer be rejoined: {error}");
        }
        let mut state = replays.state.lock();
        state.feeds.remove(&id);
        state.size -= state.ended.pop_front().map_or(0, |(.., size)| size);
        if state.ended.is_empty() {
            return;
        }
    }
}

async fn spill(
    platform: &Platform,
    id: &RunId,
    owner: &str,
    feed: &Feed,
    ended_at: Time,
) -> Result<()> {
    list(platform, id, owner).await?;
    let mut seq = 0;
    while let Some(batch) = feed.next_after(seq).await {
        seq = store(&platform.db, id, batch).await?;
        tokio::task::yield_now().await;
    }
    mark(&platform.db, id, true, ended_at).await
}

/// Stores a run's events as they come, until it ends.
async fn share(platform: &Platform, id: &RunId, feed: &Feed) -> Result<()> {
    let (mut seq, mut seen_at) = (0, Time::now());
    loop {
        let is_over = match timeout(PULSE, feed.next_after(seq)).await {
            Ok(Some(batch)) => {
                seq = store(&platform.db, id, batch).await?;
                false
            }
            Ok(None) => true,
            Err(_) => false,
        };
        if is_over || Time::now().since(seen_at) >= PULSE {
            seen_at = Time::now();
            mark(&platform.db, id, is_over, seen_at).await?;
        }
        platform.bus.publish(&topic(id), "");
        if is_over {
            return Ok(());
        }
        tokio::select! {
            _ = feed.outcome() => {}
            () = sleep(GATHERING) => {}
        }
    }
}

/// Adds a run to the database, and now and then takes out those that have expired.
async fn list(platform: &Platform, id: &RunId, owner: &str) -> Result<()> {
    let now = Time::now();
    let is_sweep_due = {
        let swept_at = &mut platform.runs.replays.state.lock().swept_at;
        let is_due = now.since(*swept_at) > SWEEP_EVERY;
        *swept_at = if is_due { now } else { *swept_at };
        is_due
    };
    if is_sweep_due {
        let sweep = "DELETE FROM replays WHERE seen_at < $1 RETURNING is_over";
        platform
            .db
            .all_long::<bool>(sweep, &[&(now - KEPT_FOR)])
            .await?;
    }
    let insert = "INSERT INTO replays VALUES ($1, $2, 0, $3)";
    platform
        .db
        .execute(insert, &[id, &owner, &now])
        .await
        .map(drop)
}

async fn store(db: &Db, id: &RunId, batch: Batch) -> Result<u64> {
    let insert = "INSERT INTO replay_batches VALUES ($1, $2, $3)";
    db.execute(insert, &[id, &batch.last_seq, &batch.lines])
        .await?;
    Ok(batch.last_seq)
}

async fn mark(db: &Db, id: &RunId, is_over: bool, seen_at: Time) -> Result<()> {
    let update = "UPDATE replays SET is_over = $2, seen_at = $3 WHERE id = $1";
    db.execute(update, &[id, &is_over, &seen_at])
        .await
        .map(drop)
}

fn topic(id: &RunId) -> String {
    format!("run {id}")
}

/// The batches that hold the run's events after number `after`. The first may begin earlier.
pub(super) async fn rejoin(
    platform: &Arc<Platform>,
    actor: &Actor,
    id: &RunId,
    after: u64,
) -> Result<BoxStream<'static, Batch>> {
    let kept = platform.runs.replays.state.lock().feeds.get(id).cloned();
    if let Some((owner, feed)) = kept {
        actor.check(&owner, "run")?;
        return Ok(feed.follow(after).boxed());
    }
    let find = "SELECT owner FROM replays WHERE id = $1 AND seen_at > $2";
    let owner: Option<String> = platform
        .db
        .first(find, &[id, &(Time::now() - KEPT_FOR)])
        .await?;
    actor.check(&owner.ok_or_else(|| Error::not_found("run", id))?, "run")?;
    let reader = Reader {
        db: platform.db.clone(),
        changes: platform.bus.subscribe(&topic(id)),
        id: id.clone(),
        seq: after,
    };
    let batches = unfold(Some(reader), |reader| async {
        let mut reader = reader?;
        match reader.next().await {
            Ok(batch) => Some((batch?, Some(reader))),
            Err(Error { message, .. }) => {
                let lines = format!("{}\n", jsonrpc::raw(&Frame::Error { message: &message }));
                let last_seq = reader.seq.saturating_add(1);
                Some((Batch { lines, last_seq }, None))
            }
        }
    });
    Ok(batches.boxed())
}

/// Follows a run in the database.
struct Reader {
    db: Db,
    changes: Subscription,
    id: RunId,
    seq: u64,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Batch>> {
        loop {
            // Read first: a run is marked as over only after its last batch.
            let find = "SELECT is_over, seen_at FROM replays WHERE id = $1";
            let state: Option<(bool, Time)> = self.db.first(find, &[&self.id]).await?;
            let find = "SELECT last_seq, events FROM replay_batches
                        WHERE replay_id = $1 AND last_seq > $2 ORDER BY last_seq LIMIT 1";
            if let Some((last_seq, lines)) = self.db.first(find, &[&self.id, &self.seq]).await? {
                self.seq = last_seq;
                return Ok(Some(Batch { lines, last_seq }));
            }
            match state {
                Some((true, _)) => return Ok(None),
                Some((false, seen_at)) if Time::now().since(seen_at) < PRESUMED_DEAD => {}
                _ => return Err(Error::bad_gateway("the node that had this run has stopped")),
            }
            let _ = timeout(PULSE, self.changes.changed()).await;
        }
    }
}
