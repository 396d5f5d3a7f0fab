//! The lookups that this node is making, with their retries and their throttle.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::frame::Lookup;
use super::router::Router;
use super::timing::Alarms;
use crate::identity::PeerId;

pub const MAX_SEARCHES: usize = 4096;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);
/// How long a search outlives the last wish for it.
const LIFETIME: Duration = Duration::from_secs(3);

/// A search stays for a while after its answer, so that a path which breaks again and again is
/// looked up at the slowest rate, not once per round trip.
struct Search {
    answered: bool,
    /// Whether the last lookup found a peer to go to.
    left: bool,
    pause: Duration,
    next_at: Instant,
    until: Instant,
}

#[derive(Default)]
pub struct Searches {
    /// By full or partial key.
    table: BTreeMap<PeerId, Search>,
    pub alarms: Alarms<PeerId>,
}

impl Searches {
    /// Looks for `key` until it is found or no longer wanted.
    pub fn want(&mut self, now: Instant, key: PeerId) {
        if self.table.len() >= MAX_SEARCHES && !self.table.contains_key(&key) {
            return;
        }
        let search = self.table.entry(key).or_insert(Search {
            answered: false,
            left: false,
            pause: FIRST_RETRY,
            next_at: now,
            until: now,
        });
        (search.answered, search.until) = (false, now + LIFETIME);
        self.alarms.set(key, search.next_at);
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// `None` if we have not asked for `key` lately.
    pub fn is_answered(&self, key: &PeerId) -> Option<bool> {
        Some(self.table.get(key)?.answered)
    }

    pub fn mark_answered(&mut self, key: &PeerId) {
        if let Some(search) = self.table.get_mut(key) {
            search.answered = true;
        }
    }

    /// The tree has changed: repeats the lookups that had nowhere to go, and if we have `moved`,
    /// those whose answers would go to where we were.
    pub fn hurry(&mut self, now: Instant, moved: bool) {
        for (key, search) in self.table.iter_mut().filter(|(_, it)| moved || !it.left) {
            search.next_at = now;
            self.alarms.set(*key, now);
        }
    }

    /// Sends the lookups that are due. Returns whether one seems to be going unanswered.
    pub fn run(&mut self, now: Instant, source: PeerId, router: &mut Router) -> bool {
        let mut in_vain = false;
        for dest in self.alarms.ringing(now) {
            let Some(search) = self.table.get_mut(&dest).filter(|it| it.until > now) else {
                self.table.remove(&dest);
                continue;
            };
            if !search.answered && search.next_at <= now {
                let coords = router.tree.place.coords.clone();
                let from = coords.path();
                let first_to_leave = !search.left;
                search.left = router.spread(now, Lookup { source, dest, from }, None);
                if search.left && first_to_leave {
                    search.pause = FIRST_RETRY;
                }
                in_vain |= !search.left || search.pause > 2 * FIRST_RETRY;
                search.next_at = now + search.pause;
                search.pause = SLOWEST_RETRY.min(search.pause * 2);
            }
            self.alarms.set(dest, search.until);
            if !search.answered {
                self.alarms.set(dest, search.next_at);
            }
        }
        in_vain
    }
}
