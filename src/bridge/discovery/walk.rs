//! The search for other Sapwood nodes: outwards from the direct peers, through nodes of other
//! kinds, with the two questions that every Yggdrasil node answers.
//!
//! It stops at each Sapwood node, which has searched its own surroundings.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rand::seq::SliceRandom;
use tokio::time::{Instant, timeout};

use super::Discovery;
use crate::bridge::gossip::sleep_until;
use crate::identity::PeerId;
use crate::mesh::Vicinity;
use crate::transport::Marker;

pub const MAX_NODES: usize = 8192;
/// So that one node's list, true or not, cannot fill a pass.
const MAX_FROM_ONE: usize = 1024;
const MAX_AT_ONCE: usize = 8;
const ANSWER_WITHIN: Duration = Duration::from_secs(4);

/// This many nodes may be asked at once after a rest. Then one is asked per interval.
pub const BURST: u32 = 64;
const INTERVAL_ALONE: Duration = Duration::from_secs(1);
const INTERVAL_IN_COMPANY: Duration = Duration::from_secs(5);

const FIRST_REST: Duration = Duration::from_secs(1);
pub const LONGEST_REST: Duration = Duration::from_secs(3600);

pub enum Finding {
    Sapwood,
    /// A node of another kind, and its peers.
    Relay(Vec<PeerId>),
    Silent,
}

/// Whom to ask, and when. It has no sockets and no clock.
pub struct Walk {
    id: PeerId,
    /// The direct peers that are not known to be Sapwood nodes. Each pass starts from them.
    starts: HashSet<PeerId>,
    /// Peers that have just linked. They are asked at once.
    arrivals: VecDeque<PeerId>,
    queue: VecDeque<PeerId>,
    seen: HashSet<PeerId>,
    /// The part of the burst that is used up, and when that was last worked out.
    spent: (f64, Instant),
    rest: Duration,
    next_pass_at: Option<Instant>,
}

impl Walk {
    pub fn new(id: PeerId, now: Instant) -> Self {
        Self {
            id,
            starts: HashSet::new(),
            arrivals: VecDeque::new(),
            queue: VecDeque::new(),
            seen: HashSet::new(),
            spent: (0.0, now),
            rest: FIRST_REST,
            next_pass_at: None,
        }
    }

    /// A pass that is under way goes on, or a flapping link would keep it from getting far.
    pub fn follow(&mut self, before: &Vicinity, after: &Vicinity) {
        self.starts.retain(|peer| after.peers.contains(peer));
        self.arrivals.retain(|peer| after.peers.contains(peer));
        for &peer in after.peers.difference(&before.peers) {
            self.starts.insert(peer);
            self.arrivals.push_back(peer);
        }
        if after.peers.is_empty() {
            self.queue.clear();
        }
        (self.rest, self.next_pass_at) = (FIRST_REST, None);
    }

    /// The next node to ask, or else when to call again. `busy` says whether answers are awaited.
    pub fn next(
        &mut self,
        now: Instant,
        busy: bool,
        interval: Duration,
        is_known: impl Fn(PeerId) -> bool,
    ) -> Result<PeerId, Option<Instant>> {
        if let Some(peer) = self.arrivals.pop_front() {
            self.note(peer);
            return Ok(peer);
        }
        while (self.queue.pop_front_if(|peer| is_known(*peer))).is_some() {}
        if self.queue.is_empty() {
            if busy {
                return Err(None);
            }
            self.start_pass(now)?;
        }
        let regained = (now - self.spent.1).div_duration_f64(interval);
        self.spent = ((self.spent.0 - regained).max(0.0), now);
        if self.spent.0 >= f64::from(BURST) {
            return Err(Some(now + interval));
        }
        self.spent.0 += 1.0;
        self.queue.pop_front().ok_or(None)
    }

    fn start_pass(&mut self, now: Instant) -> Result<(), Option<Instant>> {
        self.seen = HashSet::new();
        if self.starts.is_empty() {
            return Err(None);
        }
        let at = *self.next_pass_at.get_or_insert(now + self.rest);
        if now < at {
            return Err(Some(at));
        }
        (self.rest, self.next_pass_at) = (LONGEST_REST.min(2 * self.rest), None);
        self.seen.clone_from(&self.starts);
        self.queue = self.starts.iter().copied().collect();
        Ok(())
    }

    pub fn record(&mut self, peer: PeerId, finding: Finding) {
        match finding {
            Finding::Sapwood => drop(self.starts.remove(&peer)),
            Finding::Relay(mut peers) => {
                peers.shuffle(&mut rand::rng());
                for peer in peers.into_iter().take(MAX_FROM_ONE) {
                    if self.note(peer) {
                        self.queue.push_back(peer);
                    }
                }
            }
            Finding::Silent => {}
        }
    }

    /// Returns whether `peer` is new to this pass, and has a place in it.
    fn note(&mut self, peer: PeerId) -> bool {
        peer != self.id && self.seen.len() < MAX_NODES && self.seen.insert(peer)
    }
}

impl Discovery {
    pub(super) async fn walk(&self) {
        let id = self.directory.id;
        let mut walk = Walk::new(id, Instant::now());
        let mut vicinity = Vicinity {
            peers: Default::default(),
            root: id,
        };
        let mut probes = FuturesUnordered::new();
        let neighbours = self.swarm.neighbours();
        loop {
            let mut wake_at = None;
            while probes.len() < MAX_AT_ONCE {
                let interval = match neighbours.borrow().is_empty() {
                    true => INTERVAL_ALONE,
                    false => INTERVAL_IN_COMPANY,
                };
                let is_known = |peer| self.directory.version(peer).is_some();
                match walk.next(Instant::now(), !probes.is_empty(), interval, is_known) {
                    Ok(peer) => probes.push(async move { (peer, self.probe(peer).await) }),
                    Err(at) => {
                        wake_at = at;
                        break;
                    }
                }
            }
            if probes.is_empty() && !vicinity.peers.is_empty() {
                self.introduced.send_replace(true);
            }
            tokio::select! {
                Some((peer, finding)) = probes.next() => walk.record(peer, finding),
                () = sleep_until(wake_at) => {}
                after = self.mesh.vicinity_after(&vicinity) => {
                    walk.follow(&vicinity, &after);
                    if !after.peers.is_empty() && (after.root != vicinity.root || vicinity.peers.is_empty()) {
                        self.reunite();
                    }
                    vicinity = after;
                }
            }
        }
    }

    async fn probe(&self, peer: PeerId) -> Finding {
        let Ok(node_info) = timeout(ANSWER_WITHIN, self.mesh.node_info(peer)).await else {
            return Finding::Silent;
        };
        if Marker::find(&node_info).is_none() {
            let peers = timeout(ANSWER_WITHIN, self.mesh.peers_of(peer)).await;
            return peers.map_or(Finding::Silent, Finding::Relay);
        }
        match self.sync(peer).await {
            true => Finding::Sapwood,
            false => Finding::Silent,
        }
    }
}
