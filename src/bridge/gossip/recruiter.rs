//! Which members of a swarm to ask to be neighbours, and when. It has no sockets and no clock.
//!
//! HyParView keeps a connected swarm connected, but does not join groups that formed apart. So
//! each node also joins the member whose key follows its own, whenever that is a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use crate::identity::PeerId;

/// With fewer neighbours than this, a node asks for more.
const ENOUGH: usize = 3;
/// Listed members may be dead, so each round asks twice as many as the last.
const ROUND: Duration = Duration::from_millis(250);
const WIDEST_ROUND: usize = 8;
/// How long a member that has been asked is waited for.
pub const PATIENCE: Duration = Duration::from_secs(2);

const FIRST_RETRY: Duration = Duration::from_secs(3);
const LAST_RETRY: Duration = Duration::from_secs(1800);
const MAX_LOST: usize = 8;

/// The other members, each with a number that changes when it is worth asking again.
pub type Members = BTreeMap<PeerId, u64>;

pub struct Recruiter {
    id: PeerId,
    rng: StdRng,
    successor: Option<(PeerId, u64)>,
    asked: BTreeMap<PeerId, (u64, Instant)>,
    /// When the next round may start, and how many the last one asked.
    round: Option<(Instant, usize)>,
    /// Members that could not be reached. They may be alive beyond a break in the mesh.
    lost: BTreeSet<PeerId>,
    /// When they are next tried, and the pause that ends then.
    retry: Option<(Instant, Duration)>,
}

impl Recruiter {
    pub fn new(id: PeerId, seed: [u8; 32]) -> Self {
        Self {
            id,
            rng: StdRng::from_seed(seed),
            successor: None,
            asked: BTreeMap::new(),
            round: None,
            lost: BTreeSet::new(),
            retry: None,
        }
    }

    /// Starts afresh, because nodes that were out of reach may be back.
    pub fn reset(&mut self) {
        *self = Self::new(self.id, self.rng.random());
    }

    pub fn lose(&mut self, now: Instant, peer: PeerId, was_neighbour: bool) {
        let was_asked = self.asked.contains_key(&peer);
        if (was_neighbour || was_asked) && self.lost.len() < MAX_LOST {
            self.lost.insert(peer);
        }
        if was_neighbour || (was_asked && self.retry.is_none() && self.lost.contains(&peer)) {
            self.retry = Some((now + FIRST_RETRY, FIRST_RETRY));
        }
    }

    /// Whether any of `members` may yet answer.
    pub fn has_hope(&self, now: Instant, members: &Members) -> bool {
        members.iter().any(|(peer, version)| {
            let asked = self.asked.get(peer);
            asked.is_none_or(|(asked, at)| asked != version || now < *at + PATIENCE)
        })
    }

    pub fn deadline(&self) -> Option<Instant> {
        let round = self.round.map(|(at, _)| at);
        round.into_iter().chain(self.retry.map(|(at, _)| at)).min()
    }

    /// The members to join now.
    pub fn choose(
        &mut self,
        now: Instant,
        members: &Members,
        neighbours: &BTreeSet<PeerId>,
    ) -> BTreeSet<PeerId> {
        let is_outside = |peer: &PeerId| members.contains_key(peer) && !neighbours.contains(peer);
        self.lost.retain(is_outside);
        (self.asked).retain(|peer, (version, _)| is_outside(peer) && members[peer] == *version);

        let mut chosen = self.due_for_retry(now);
        let next = members.range(self.id..).chain(members).next();
        let next = next.map(|(peer, version)| (*peer, *version));
        let previous = std::mem::replace(&mut self.successor, next);
        if let Some((peer, _)) = next
            && is_outside(&peer)
            && (previous.is_none_or(|(previous, _)| previous != peer)
                || (previous != next && self.lost.contains(&peer)))
        {
            chosen.insert(peer);
        }

        if neighbours.len() >= ENOUGH {
            self.round = None;
        } else if self.round.is_none_or(|(at, _)| at <= now) {
            let width = self.round.map_or(1, |(_, last)| WIDEST_ROUND.min(2 * last));
            let mut spare: Vec<_> = members.keys().copied().filter(is_outside).collect();
            spare.retain(|peer| !self.asked.contains_key(peer) && !chosen.contains(peer));
            spare.shuffle(&mut self.rng);
            spare.truncate(width.saturating_sub(chosen.len()));
            chosen.extend(spare);
            self.round = (!chosen.is_empty()).then_some((now + ROUND, width));
        }
        for peer in &chosen {
            self.asked.entry(*peer).or_insert((members[peer], now));
        }
        chosen
    }

    fn due_for_retry(&mut self, now: Instant) -> BTreeSet<PeerId> {
        match self.retry {
            _ if self.lost.is_empty() => self.retry = None,
            Some((at, pause)) if at <= now && pause < LAST_RETRY => {
                self.retry = Some((now + 3 * pause, 3 * pause));
                return self.lost.clone();
            }
            Some((at, _)) if at <= now => self.lost.clear(),
            _ => {}
        }
        BTreeSet::new()
    }
}
