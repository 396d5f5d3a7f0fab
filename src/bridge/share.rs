//! How peers share whatever is limited, so that none can take it all.
//!
//! Keys cost nothing to make, so a limit for each would stop nobody. Instead all strangers together
//! get three quarters of a limit. And the last sixteenth, of that and of the whole, is only for peers
//! that hold little.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crate::identity::PeerId;

/// A peer, as it stood when it took something.
#[derive(Clone, Copy)]
pub struct Holder {
    pub peer: PeerId,
    pub stranger: bool,
}

/// Tells strangers from the peers that this node knows, for parts that exist before the bridge does.
#[derive(Clone, Default)]
pub struct Acquaintances(Arc<OnceLock<Box<Knows>>>);

type Knows = dyn Fn(PeerId) -> bool + Send + Sync;

impl Acquaintances {
    pub fn define(&self, knows: impl Fn(PeerId) -> bool + Send + Sync + 'static) {
        let _ = self.0.set(Box::new(knows));
    }

    pub fn include(&self, peer: PeerId) -> bool {
        self.0.get().is_some_and(|knows| knows(peer))
    }

    pub fn holder(&self, peer: PeerId) -> Holder {
        let stranger = !self.include(peer);
        Holder { peer, stranger }
    }
}

/// The part of `limit` that is open to all strangers together, or else to everyone.
pub fn share(limit: u64, stranger: bool) -> u64 {
    if stranger { limit - limit / 4 } else { limit }
}

/// Who holds how much of one limit.
pub struct Ledger {
    limit: u64,
    total: u64,
    strangers: u64,
    by_peer: HashMap<PeerId, u64>,
}

impl Ledger {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            total: 0,
            strangers: 0,
            by_peer: HashMap::new(),
        }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn held_by(&self, peer: PeerId) -> u64 {
        self.by_peer.get(&peer).copied().unwrap_or(0)
    }

    pub fn admits(&self, holder: Holder, amount: u64) -> bool {
        let fits = |used: u64, room: u64| {
            used + amount <= room
                && (used < room - room / 16 || self.held_by(holder.peer) <= room / 256)
        };
        fits(self.total, self.limit)
            && (!holder.stranger || fits(self.strangers, share(self.limit, true)))
    }

    /// Counts `amount`, whether or not it is admitted.
    pub fn add(&mut self, holder: Holder, amount: u64) {
        self.total += amount;
        self.strangers += if holder.stranger { amount } else { 0 };
        if amount > 0 {
            *self.by_peer.entry(holder.peer).or_default() += amount;
        }
    }

    pub fn remove(&mut self, holder: Holder, amount: u64) {
        self.total -= amount;
        self.strangers -= if holder.stranger { amount } else { 0 };
        match self.by_peer.get_mut(&holder.peer) {
            Some(held) if *held > amount => *held -= amount,
            _ => drop(self.by_peer.remove(&holder.peer)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holder(number: u8, stranger: bool) -> Holder {
        let peer = PeerId([number; 32]);
        Holder { peer, stranger }
    }

    fn fill(ledger: &mut Ledger, holder: Holder) -> u64 {
        while ledger.admits(holder, 1) {
            ledger.add(holder, 1);
        }
        ledger.held_by(holder.peer)
    }

    #[test]
    fn one_peer_leaves_room_for_others_and_any_number_of_keys_for_the_known() {
        for (stranger, most) in [(true, 720), (false, 960)] {
            let mut ledger = Ledger::new(1024);
            assert_eq!(fill(&mut ledger, holder(0, stranger)), most);
            assert!(ledger.admits(holder(1, true), 1) && ledger.admits(holder(1, false), 1));
            ledger.remove(holder(0, stranger), most);
            assert!(ledger.by_peer.is_empty() && ledger.total() == 0);
        }
        let mut ledger = Ledger::new(1024);
        let taken = (0..100).map(|number| fill(&mut ledger, holder(number, true)));
        assert_eq!(taken.sum::<u64>(), 768);
        assert_eq!(fill(&mut ledger, holder(100, false)), 192);
    }
}
