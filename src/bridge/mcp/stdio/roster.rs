//! The children of all stdio services, and the limits on their number.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::child::Child;
use crate::identity::PeerId;
use crate::web::Problem;

const MAX_PER_PEER: usize = 32;
const MAX_IN_ALL: usize = 128;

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

#[derive(Default)]
pub struct Roster {
    entries: Mutex<Vec<Entry>>,
    is_closed: AtomicBool,
}

type Entry = (Seat, Arc<Child>);

impl Roster {
    pub(super) fn find(&self, seat: &Seat) -> Option<Arc<Child>> {
        find(&self.entries.lock(), seat)
    }

    /// The child in `seat`, and whether it is new.
    pub(super) fn find_or_start(
        &self,
        seat: Seat,
        start: impl FnOnce() -> Arc<Child>,
    ) -> Result<(Arc<Child>, bool), Problem> {
        let mut entries = self.entries.lock();
        if let Some(child) = find(&entries, &seat) {
            return Ok((child, false));
        }
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(Problem::busy("the node is stopping"));
        }
        entries.retain(|(_, child)| !child.is_gone());
        let of_peer = entries.iter().filter(|(other, _)| other.peer == seat.peer);
        make_room(of_peer, MAX_PER_PEER, "for this peer")?;
        make_room(entries.iter(), MAX_IN_ALL, "in all")?;
        let child = start();
        entries.push((seat, child.clone()));
        Ok((child, true))
    }

    pub(super) fn stop(&self, picked: impl Fn(&Seat) -> bool, reason: &str) {
        for (_, child) in self.entries.lock().iter().filter(|(seat, _)| picked(seat)) {
            child.stop(reason);
        }
    }

    /// Stops every child, starts no more, and waits until they are gone.
    pub async fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.stop(|_| true, "the node is stopping");
        let entries = std::mem::take(&mut *self.entries.lock());
        let gone = join_all(entries.iter().map(|(_, child)| child.gone()));
        if timeout(CLOSING, gone).await.is_err() {
            tracing::warn!("a stdio server could not be ended");
        }
    }
}

fn find(entries: &[Entry], seat: &Seat) -> Option<Arc<Child>> {
    let mut seated = entries.iter().filter(|(other, _)| other == seat);
    let (_, child) = seated.find(|(_, child)| child.is_serving())?;
    Some(child.clone())
}

fn make_room<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    limit: usize,
    scope: &str,
) -> Result<(), Problem> {
    let children = entries.map(|(_, child)| child);
    let (serving, stopping): (Vec<_>, Vec<_>) = children.partition(|child| child.is_serving());
    // One that is told to stop frees its place at once, but may take seconds to go.
    if stopping.len() < limit {
        if serving.len() < limit {
            return Ok(());
        }
        let stalest = serving.into_iter().max_by_key(|child| child.unused_for());
        if let Some(child) = stalest.filter(|child| child.unused_for() >= ABANDONED) {
            child.stop("it was unused, and its place was needed");
            return Ok(());
        }
    }
    Err(Problem::busy(format_args!(
        "the node runs its limit of {limit} stdio servers {scope}: end a session first"
    )))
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
        let child = open(&Roster::default()).unwrap();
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
        let roster = Roster::default();
        let abandoned = open(&roster).unwrap();
        let others = (1..MAX_PER_PEER).map(|_| Exchange::listen(open(&roster).unwrap()));
        let _streams: Vec<_> = others.collect();
        assert!(open(&roster).is_err());

        sleep(ABANDONED).await;
        assert!(open(&roster).is_ok() && !abandoned.is_serving());
        assert!(open(&roster).is_err());
    }
}
