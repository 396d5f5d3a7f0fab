//! Claims due jobs and runs them. With SQLite and nothing running, it sleeps until the next is due.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, OptionFuture};
use http::StatusCode;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::job::{DISTURBED, QUEUED};
use super::{Kind, Lease, Next, presence};
use crate::platform::api::{Result, Time};
use crate::platform::db::{Json, Sql};
use crate::platform::{Platform, autonomy, offload, tasks, workflows};

/// Small enough that the nodes on a database share a burst.
const MAX_CLAIM: usize = 32;

/// A principal holds at most this many slots for each that is free. Nothing is preempted, so some
/// must be left for whoever comes next.
const HELD_PER_FREE: usize = 3;

/// How often a node checks on the jobs that it runs, without having had a notice.
const REVIEW: Duration = Duration::from_secs(1);

/// Due times are by the wall clock, which can jump, as when a laptop wakes. Timers do not.
const MAX_SLEEP: Duration = Duration::from_secs(300);

const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(2);
/// Longer, since the step whose result did not fit is taken again.
const PAUSE_FOR_ROOM: Duration = Duration::from_secs(10);

pub fn start(platform: &Arc<Platform>) {
    // The same after a restart, so that the node knows the jobs that it left behind.
    let holder = platform.bridge.id().to_string();
    let standing = platform.db.is_shared().then(|| {
        let (sender, standing) = watch::channel(Instant::now());
        platform.spawn(presence::keep(platform.clone(), holder.clone(), sender));
        standing
    });
    let dispatcher = Dispatcher {
        platform: platform.clone(),
        holder,
        standing,
        handlers: JoinSet::new(),
        held: HashMap::new(),
        last_served: String::new(),
        review_at: Instant::now(),
        is_review_owed: true,
    };
    platform.spawn(dispatcher.run());
}

struct Dispatcher {
    platform: Arc<Platform>,
    holder: String,
    /// Until when this node's leases stand, if they can lapse.
    standing: Option<watch::Receiver<Instant>>,
    handlers: JoinSet<()>,
    /// By lease.
    held: HashMap<i64, Held>,
    /// Principals take turns, in the order of their ids.
    last_served: String,
    review_at: Instant,
    /// A review follows the last handler too, in case that failed to release its job.
    is_review_owed: bool,
}

struct Held {
    owner: Arc<str>,
    handler: AbortHandle,
    pokes: watch::Sender<i64>,
}

impl Dispatcher {
    async fn run(mut self) {
        let mut queued = self.platform.bus.subscribe(QUEUED);
        let mut disturbed = self.platform.bus.subscribe(DISTURBED);
        loop {
            let wake_at = match self.turn_while_standing().await {
                Ok(wake_at) => wake_at,
                Err(error) => {
                    if !error.is_disk_full() {
                        tracing::warn!("cannot schedule work: {error}");
                    }
                    sleep(REVIEW).await;
                    continue;
                }
            };
            tokio::select! {
                () = queued.changed() => {}
                () = disturbed.changed() => self.review_at = Instant::now(),
                Some(_) = self.handlers.join_next() => {}
                Some(()) = OptionFuture::from(wake_at.map(sleep_until)) => {}
                Some(Ok(())) = OptionFuture::from(self.standing.as_mut().map(|it| it.changed())) => {}
            }
        }
    }

    /// A node that is cut off from the database stops its work before another can take it over.
    async fn turn_while_standing(&mut self) -> Result<Option<Instant>> {
        let Some(standing) = self.standing.clone() else {
            return self.turn().await;
        };
        loop {
            let until = *standing.borrow();
            if until <= Instant::now() {
                self.held.drain().for_each(|(_, held)| held.handler.abort());
                return Ok(None);
            }
            if let Ok(turn) = timeout_at(until, self.turn()).await {
                return turn;
            }
        }
    }

    /// Gives the time of the next turn, if no notice comes first.
    async fn turn(&mut self) -> Result<Option<Instant>> {
        while self.handlers.try_join_next().is_some() {}
        self.held.retain(|_, held| !held.handler.is_finished());
        if self.review_at <= Instant::now() {
            self.review().await?;
        }
        let next_due = self.promote().await?;
        self.fill_slots().await?;
        let due = next_due.map(|time| Instant::now() + time.since(Time::now()).min(MAX_SLEEP));
        let review = self.is_review_owed.then_some(self.review_at);
        Ok(due.into_iter().chain(review).min())
    }

    /// Brings the handlers into line with the jobs that the database says this node holds.
    async fn review(&mut self) -> Result<()> {
        let db = &self.platform.db;
        let find = "SELECT id, lease, pokes FROM jobs WHERE state = 'held' AND holder = $1";
        let mut kept = HashMap::new();
        for (id, token, pokes) in db.all::<(String, i64, i64)>(find, &[&self.holder]).await? {
            if self.held.contains_key(&token) {
                kept.insert(token, pokes);
                continue;
            }
            let free = "UPDATE jobs SET state = 'ready', holder = NULL, lease = NULL
                        WHERE id = $1 AND lease = $2";
            db.execute(free, &[&id, &token]).await?;
        }
        for (token, held) in &self.held {
            match kept.get(token) {
                Some(&pokes) if pokes != *held.pokes.borrow() => drop(held.pokes.send(pokes)),
                Some(_) => {}
                None => held.handler.abort(),
            }
        }
        self.review_at = Instant::now() + REVIEW;
        self.is_review_owed = !self.held.is_empty();
        Ok(())
    }

    /// Marks the jobs whose time has come, and gives the earliest time of the rest. Having a state
    /// of their own lets due jobs be taken by priority from an index, however many there are.
    async fn promote(&self) -> Result<Option<Time>> {
        let db = &self.platform.db;
        let earliest = "SELECT due_at FROM jobs WHERE state = 'waiting' AND due_at IS NOT NULL
                        ORDER BY due_at LIMIT 1";
        let promote = "
            UPDATE jobs SET state = 'ready' WHERE id IN (
                SELECT id FROM jobs WHERE state = 'waiting' AND due_at <= $1
                ORDER BY due_at LIMIT 1000 FOR UPDATE SKIP LOCKED)";
        loop {
            let now = Time::now();
            match db.first::<Time>(earliest, &[]).await? {
                Some(due_at) if due_at <= now => {}
                later => return Ok(later),
            }
            if db.execute(promote, &[&now]).await? == 0 {
                // Another transaction has the rows for the moment.
                return Ok(Some(now + Duration::from_millis(20)));
            }
        }
    }

    fn free_slots(&self) -> usize {
        usize::from(self.platform.config().max_concurrent_jobs).saturating_sub(self.held.len())
    }

    async fn fill_slots(&mut self) -> Result<()> {
        let next = "SELECT coalesce(
            (SELECT owner FROM jobs WHERE state = 'ready' AND owner > $1 ORDER BY owner LIMIT 1),
            (SELECT owner FROM jobs WHERE state = 'ready' ORDER BY owner LIMIT 1))";
        let (mut after, mut passed) = (self.last_served.clone(), HashSet::new());
        while self.free_slots() > 0 {
            let owner: Option<Option<String>> = self.platform.db.first(next, &[&after]).await?;
            let Some(owner) = owner.flatten() else { break };
            match self.claim(owner.as_str().into()).await? {
                0 if !passed.insert(owner.clone()) => break,
                0 => {}
                count => {
                    self.last_served.clone_from(&owner);
                    passed.clear();
                    if count == MAX_CLAIM {
                        tokio::task::yield_now().await;
                    }
                }
            }
            after = owner;
        }
        Ok(())
    }

    /// Starts as many of the owner's due jobs as its share allows, and gives their number.
    async fn claim(&mut self, owner: Arc<str>) -> Result<usize> {
        let held = self.held.values().filter(|it| it.owner == owner).count();
        let room = (HELD_PER_FREE * self.free_slots()).saturating_sub(held);
        let room = room.div_ceil(HELD_PER_FREE + 1).min(MAX_CLAIM);
        if room == 0 {
            return Ok(0);
        }
        self.platform.db.check_room().await?;
        let lease = match self.platform.db.is_shared() {
            true => "CAST(random() * 9e15 AS BIGINT)",
            false => "random()",
        };
        let claim = format!(
            "WITH chosen AS MATERIALIZED (
                SELECT id FROM jobs WHERE state = 'ready' AND owner = $3
                ORDER BY priority DESC, due_at, id LIMIT $2 FOR UPDATE SKIP LOCKED)
            UPDATE jobs SET state = 'held', holder = $1, lease = {lease}
            WHERE id IN (SELECT id FROM chosen) RETURNING priority, id, kind, lease, pokes"
        );
        let mut jobs: Vec<(i64, String, Json<Kind>, i64, i64)> = self
            .platform
            .db
            .all(&claim, &[&self.holder, &room, &owner])
            .await?;
        jobs.sort_by(|one, other| other.0.cmp(&one.0).then_with(|| one.1.cmp(&other.1)));
        let count = jobs.len();
        for (_, id, Json(kind), token, claimed_at) in jobs {
            let pokes = watch::Sender::new(claimed_at);
            let lease = Lease {
                job: id.into(),
                token,
                pokes: pokes.subscribe(),
            };
            let work = handle(self.platform.clone(), kind, lease, claimed_at);
            let handler = self.handlers.spawn(offload::movable(work));
            let owner = owner.clone();
            self.held.insert(
                token,
                Held {
                    owner,
                    handler,
                    pokes,
                },
            );
            self.is_review_owed = true;
        }
        Ok(count)
    }
}

async fn handle(platform: Arc<Platform>, kind: Kind, lease: Lease, pokes: i64) {
    let work: BoxFuture<'_, Result<Next>> = match kind {
        Kind::Heartbeat => Box::pin(autonomy::attend(&platform, &lease)),
        Kind::Task => Box::pin(tasks::attend(&platform, &lease)),
        Kind::Execution => Box::pin(workflows::attend(&platform, &lease)),
    };
    let outcome = tokio::select! {
        // What fails because the node is stopping must not be recorded as having failed.
        biased;
        () = platform.stop.cancelled() => return,
        outcome = work => outcome,
    };
    let next = outcome.unwrap_or_else(|error| {
        if error.is_disk_full() {
            return Next::At(Time::now() + PAUSE_FOR_ROOM);
        }
        if error.status != StatusCode::CONFLICT {
            tracing::warn!("the job {} will be tried again: {error}", lease.job);
        }
        Next::At(Time::now() + PAUSE_AFTER_FAULT)
    });
    if let Err(error) = lease.release(&platform, next, pokes).await
        && !error.is_disk_full()
    {
        tracing::warn!("cannot release the job {}: {error}", lease.job);
    }
}
