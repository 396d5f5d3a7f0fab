//! The children of all stdio services, and the limits on their number.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::child::Child;
use crate::bridge::mcp::backend::NOBODY;
use crate::bridge::share::{Acquaintances, Holder, share};
use crate::identity::PeerId;
use crate::web::Problem;

const MAX_PER_PEER: u64 = 32;
const MAX_IN_ALL: u64 = 128;

/// Many clients leave without a DELETE. At a limit, a child this long unused gives up its place.
const ABANDONED: Duration = Duration::from_secs(60);

/// Longer than a stop takes, unless the process is out of reach of signals.
const CLOSING: Duration = Duration::from_secs(6);

/// One publication of a service: a name can pass to another command.
#[derive(Clone, Copy, PartialEq)]
pub struct ServerId(u64);

impl ServerId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Whom a child serves: one session, or else all of a peer's stateless calls.
#[derive(PartialEq)]
pub struct Seat {
    pub server: ServerId,
    pub peer: PeerId,
    pub session: Option<HeaderValue>,
}

pub struct Roster {
    known: Acquaintances,
    entries: Mutex<Vec<Entry>>,
    is_closed: AtomicBool,
}

struct Entry {
    seat: Seat,
    stranger: bool,
    child: Arc<Child>,
}

impl Roster {
    pub fn new(known: Acquaintances) -> Self {
        Self {
            known,
            entries: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    pub(super) fn find(&self, seat: &Seat) -> Option<Arc<Child>> {
        find(&self.entries.lock(), seat)
    }

    /// The child in `seat`, and whether it is new.
    pub(super) fn find_or_start(
        &self,
        seat: Seat,
        start: impl FnOnce() -> Arc<Child>,
    ) -> Result<(Arc<Child>, bool), Problem> {
        let (peer, stranger) = (
            seat.peer,
            seat.peer != NOBODY && !self.known.include(seat.peer),
        );
        let mut entries = self.entries.lock();
        if let Some(child) = find(&entries, &seat) {
            return Ok((child, false));
        }
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Problem::busy("the node is stopping"));
        }
        entries.retain(|it| !it.child.is_gone());
        let room = |limit, among: &dyn Fn(&Entry) -> bool, scope| {
            let rivals = entries.iter().filter(|it| among(it));
            make_room(rivals, limit, Holder { peer, stranger }, scope)
        };
        room(MAX_PER_PEER, &|it| it.seat.peer == peer, "for this peer")?;
        if stranger {
            room(share(MAX_IN_ALL, true), &|it| it.stranger, "for strangers")?;
        }
        room(MAX_IN_ALL, &|_| true, "in all")?;
        let child = start();
        entries.push(Entry {
            seat,
            stranger,
            child: child.clone(),
        });
        Ok((child, true))
    }

    pub(super) fn stop(&self, picked: impl Fn(&Seat) -> bool, reason: &str) {
        for entry in self.entries.lock().iter().filter(|it| picked(&it.seat)) {
            entry.child.stop(reason);
        }
    }

    /// Stops every child, starts no more, and waits until they are gone.
    pub async fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.stop(|_| true, "the node is stopping");
        let entries = std::mem::take(&mut *self.entries.lock());
        let gone = join_all(entries.iter().map(|it| it.child.gone()));
        if timeout(CLOSING, gone).await.is_err() {
            tracing::warn!("a stdio server could not be ended");
        }
    }
}

fn find(entries: &[Entry], seat: &Seat) -> Option<Arc<Child>> {
    let seated = (entries.iter()).find(|it| it.seat == *seat && it.child.is_serving());
    Some(seated?.child.clone())
}

fn make_room<'a>(
    rivals: impl Iterator<Item = &'a Entry>,
    limit: u64,
    asker: Holder,
    scope: &str,
) -> Result<(), Problem> {
    let (serving, mut stopping): (Vec<_>, Vec<_>) = rivals.partition(|it| it.child.is_serving());
    // One that is told to stop frees its place at once, but may take seconds to go. Those have a
    // limit too, which strangers must not be able to reach for the known.
    stopping.retain(|it| it.stranger == asker.stranger);
    if (stopping.len() as u64) < limit {
        if (serving.len() as u64) < limit {
            return Ok(());
        }
        if let Some(entry) = most_dispensable(&serving, asker) {
            entry.child.stop("its place was needed");
            return Ok(());
        }
    }
    Err(Problem::busy(format_args!(
        "the node runs its limit of {limit} stdio servers {scope}: end a session first"
    )))
}

/// An abandoned child, or else the least used of the stranger that has the most. That stranger
/// yields to a known peer, and to another stranger only as far as makes them even.
fn most_dispensable<'a>(serving: &[&'a Entry], asker: Holder) -> Option<&'a Entry> {
    let held_by = |peer| serving.iter().filter(|it| it.seat.peer == peer).count();
    let entries = || serving.iter().copied();
    let stalest = entries().max_by_key(|it| it.child.unused_for());
    let abandoned = stalest.filter(|it| it.child.unused_for() >= ABANDONED);
    abandoned.or_else(|| {
        let strangers = entries().filter(|it| it.stranger && it.seat.peer != asker.peer);
        strangers
            .max_by_key(|it| (held_by(it.seat.peer), it.child.unused_for()))
            .filter(|it| !asker.stranger || held_by(it.seat.peer) > held_by(asker.peer) + 1)
    })
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::super::exchange::Exchange;
    use super::*;
    use crate::process::Program;

    const MINUTE: Duration = Duration::from_secs(60);

    fn open(roster: &Roster) -> Result<Arc<Child>, Problem> {
        let seat = Seat {
            server: ServerId::unique(),
            peer: PeerId([1; 32]),
            session: None,
        };
        let program = Program {
            command: "cat".into(),
            args: Vec::new(),
            env: [].into(),
            cwd: None,
        };
        let start = || Child::start("cat", program, false, Arc::default());
        Ok(roster.find_or_start(seat, start)?.0)
    }

    #[tokio::test(start_paused = true)]
    async fn a_child_idles_only_while_no_stream_is_open() {
        let child = open(&Roster::new(Acquaintances::default())).unwrap();
        let stream = Exchange::listen(child.clone());
        sleep(100 * MINUTE).await;
        drop(stream);
        sleep(29 * MINUTE).await;
        assert!(child.is_serving());
        sleep(2 * MINUTE).await;
        assert!(child.failure().message.contains("idle"));
    }

    #[tokio::test(start_paused = true)]
    async fn at_the_limit_only_an_abandoned_child_makes_room() {
        let roster = Roster::new(Acquaintances::default());
        let abandoned = open(&roster).unwrap();
        let others = (1..MAX_PER_PEER).map(|_| Exchange::listen(open(&roster).unwrap()));
        let _streams: Vec<_> = others.collect();
        assert!(open(&roster).is_err());

        sleep(ABANDONED).await;
        assert!(open(&roster).is_ok() && !abandoned.is_serving());
        assert!(open(&roster).is_err());
    }
}
