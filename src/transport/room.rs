//! Something scarce that all callers share, and who must give way when it runs out.
//!
//! Keys cost nothing, so no limit on each peer can keep a crowd of them from taking everything.
//! Instead a full room is cleared for whoever comes next: first of those who keep us waiting, and
//! then, for a peer that is within its share, of those who hold the most. While there is room,
//! nobody is hurried.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::identity::PeerId;

/// A peer lags once it is this far behind a rate of [`SLOWEST`] bytes a second.
pub const GRACE: Duration = Duration::from_secs(2);
const SLOWEST: f64 = 16_384.0;

/// Each peer can count on one of this many shares.
const SHARES: usize = 32;

/// How many leases are compared to choose one, so that a refusal is cheap however many there are.
const CANDIDATES: usize = 128;

/// A connection or an exchange of one peer.
pub struct Tenant {
    peer: PeerId,
    /// While we wait for the peer, when it begins to lag.
    due: Mutex<Option<Instant>>,
    sheltered: AtomicBool,
    evicted: Notify,
}

impl Tenant {
    /// One that we are waiting to hear from.
    pub fn new(peer: PeerId) -> Arc<Self> {
        Arc::new(Self {
            peer,
            due: Mutex::new(Some(Instant::now() + GRACE)),
            sheltered: AtomicBool::new(false),
            evicted: Notify::new(),
        })
    }

    /// The next move is the peer's.
    pub fn expect(&self) {
        *self.due.lock() = Some(Instant::now() + GRACE);
    }

    /// The next move is ours.
    pub fn serve(&self) {
        *self.due.lock() = None;
    }

    /// While sheltered, it gives way only if it lags.
    pub fn shelter(&self, sheltered: bool) {
        self.sheltered.store(sheltered, Ordering::Relaxed);
    }

    pub fn received(&self, bytes: usize) {
        if let Some(due) = &mut *self.due.lock() {
            let earned = Duration::from_secs_f64(bytes as f64 / SLOWEST);
            *due = (*due + earned).min(Instant::now() + GRACE);
        }
    }

    pub fn evict(&self) {
        self.evicted.notify_one();
    }

    /// Whoever holds the tenant's leases must await this, and then let go of what they stand for.
    pub async fn evicted(&self) {
        self.evicted.notified().await;
    }
}

#[derive(Clone)]
pub struct Room(Arc<Mutex<Ledger>>);

/// A part of a [`Room`], until it is dropped or its tenant is evicted.
pub struct Lease {
    room: Room,
    number: u64,
}

#[derive(Default)]
struct Ledger {
    capacity: usize,
    used: usize,
    leases: IndexMap<u64, (Arc<Tenant>, usize)>,
    by_peer: HashMap<PeerId, usize>,
    last_number: u64,
    /// Where the last search for a lease to end stopped.
    cursor: usize,
}

/// Whom a newcomer may turn out.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Laggards,
    Share,
}

impl Room {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(Ledger {
            capacity,
            ..Ledger::default()
        })))
    }

    /// Fails for a peer that holds nothing, or stays within its share, only if others are sheltered.
    pub fn take(&self, tenant: &Arc<Tenant>, amount: usize) -> Option<Lease> {
        self.lease(tenant, amount, Claim::Share)
    }

    /// Takes only what is free, or held by laggards, and leaves a quarter to other peers.
    pub fn take_spare(&self, tenant: &Arc<Tenant>, amount: usize) -> Option<Lease> {
        self.lease(tenant, amount, Claim::Laggards)
    }

    fn lease(&self, tenant: &Arc<Tenant>, amount: usize, claim: Claim) -> Option<Lease> {
        let mut ledger = self.0.lock();
        ledger.charge(tenant.peer, amount, claim)?;
        ledger.last_number += 1;
        let (room, number) = (self.clone(), ledger.last_number);
        ledger.leases.insert(number, (tenant.clone(), amount));
        Some(Lease { room, number })
    }
}

impl Lease {
    /// Takes more, as [`Room::take`] does. Where it cannot, the tenant is evicted.
    pub fn grow(&self, amount: usize) {
        let mut ledger = self.room.0.lock();
        // Out of the table meanwhile, so that it does not make room for itself.
        let Some((tenant, held)) = ledger.leases.swap_remove(&self.number) else {
            return;
        };
        let added = match ledger.charge(tenant.peer, amount, Claim::Share) {
            Some(()) => amount,
            None => {
                tenant.evict();
                0
            }
        };
        ledger.leases.insert(self.number, (tenant, held + added));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.room.0.lock().end(self.number);
    }
}

impl Ledger {
    fn charge(&mut self, peer: PeerId, amount: usize, claim: Claim) -> Option<()> {
        let most = self.capacity - self.capacity / 4;
        if claim == Claim::Laggards && amount > 0 && self.held(peer) + amount > most {
            return None;
        }
        while self.used + amount > self.capacity {
            let number = self.who_gives_way(peer, amount, claim)?;
            self.end(number)?.evict();
        }
        self.used += amount;
        *self.by_peer.entry(peer).or_default() += amount;
        Some(())
    }

    fn held(&self, peer: PeerId) -> usize {
        self.by_peer.get(&peer).copied().unwrap_or(0)
    }

    fn end(&mut self, number: u64) -> Option<Arc<Tenant>> {
        let (tenant, amount) = self.leases.swap_remove(&number)?;
        self.used -= amount;
        if let Entry::Occupied(mut held) = self.by_peer.entry(tenant.peer) {
            *held.get_mut() -= amount;
            if *held.get() == 0 {
                held.remove();
            }
        }
        Some(tenant)
    }

    fn who_gives_way(&mut self, peer: PeerId, amount: usize, claim: Claim) -> Option<u64> {
        let count = self.leases.len();
        self.cursor = (self.cursor + CANDIDATES).checked_rem(count)?;
        let candidates = (self.cursor..self.cursor + CANDIDATES.min(count))
            .filter_map(|index| self.leases.get_index(index % count))
            .filter(|(_, (_, amount))| *amount > 0)
            .map(|(number, (tenant, _))| (*number, tenant));

        let dues =
            (candidates.clone()).filter_map(|(number, it)| Some(((*it.due.lock())?, number)));
        if let Some((_, laggard)) = dues.min().filter(|(due, _)| *due < Instant::now()) {
            return Some(laggard);
        }
        let held = |peer| self.held(peer);
        let share = self.capacity / SHARES;
        if claim == Claim::Laggards || held(peer) > 0 && held(peer) + amount > share {
            return None;
        }
        // A peer over its share loses its newest, which has cost it least. Among those within
        // their shares the oldest goes, so that each newcomer has time to be served.
        let rank = |&(number, tenant): &(u64, &Arc<Tenant>)| {
            let excess = Some((held(tenant.peer), number)).filter(|(held, _)| *held > share);
            (excess, tenant.peer != peer, Reverse(number))
        };
        let exposed = candidates.filter(|(_, it)| !it.sheltered.load(Ordering::Relaxed));
        exposed.max_by_key(rank).map(|(number, _)| number)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::time::sleep;

    use super::*;

    fn tenant(peer: u8) -> Arc<Tenant> {
        Tenant::new(PeerId([peer; 32]))
    }

    fn is_evicted(tenant: &Tenant) -> bool {
        tenant.evicted().now_or_never().is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn one_that_trickles_gives_way_and_one_that_keeps_up_or_is_served_does_not() {
        let room = Room::new(96);
        let [served, steady, trickling] = [1, 2, 3].map(tenant);
        let _leases = [&served, &steady, &trickling].map(|it| room.take(it, 32).unwrap());
        served.serve();
        // A fast start earns no time to stall in.
        trickling.received(16 << 20);
        assert!(room.take_spare(&tenant(4), 32).is_none());
        for _ in 0..3 {
            sleep(Duration::from_secs(1)).await;
            steady.received(20_000);
            trickling.received(100);
        }
        let _lease = room.take_spare(&tenant(4), 32).unwrap();
        let evicted = [served, steady, trickling].map(|it| is_evicted(&it));
        assert_eq!(evicted, [false, false, true]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_gets_its_share_from_the_greediest_and_no_more() {
        let room = Room::new(128);
        let (modest, greedy, newcomer) = (tenant(1), tenant(2), tenant(3));
        let mut leases = vec![room.take(&modest, 4).unwrap()];
        leases.extend(std::iter::from_fn(|| room.take(&greedy, 1)));
        assert_eq!(leases.len(), 1 + 124);
        leases.extend(std::iter::from_fn(|| room.take(&newcomer, 1)));
        assert_eq!(leases.len(), 1 + 124 + 4);
        assert!(is_evicted(&greedy) && !is_evicted(&modest) && !is_evicted(&newcomer));

        leases.last().unwrap().grow(1);
        assert!(is_evicted(&newcomer));
        drop(leases);
        let ledger = room.0.lock();
        assert_eq!((ledger.used, ledger.by_peer.len()), (0, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn one_slow_peer_neither_takes_all_the_spare_room_nor_turns_itself_out() {
        let room = Room::new(4);
        let slow = [1; 3].map(tenant);
        let _leases = slow.each_ref().map(|it| room.take_spare(it, 1).unwrap());
        sleep(2 * GRACE).await;
        assert!(room.take_spare(&tenant(1), 1).is_none());
        assert!(room.take_spare(&tenant(1), 0).is_some());
        assert!(room.take_spare(&tenant(2), 1).is_some());
        assert!(!slow.iter().any(|it| is_evicted(it)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_laggard_that_holds_nothing_is_left_alone() {
        let room = Room::new(4);
        let (small, large) = (tenant(1), tenant(2));
        let _leases = [room.take(&small, 0), room.take(&large, 4)];
        large.serve();
        sleep(2 * GRACE).await;
        assert!(room.take_spare(&tenant(3), 1).is_none());
        assert!(!is_evicted(&small));
    }

    #[tokio::test(start_paused = true)]
    async fn keys_without_end_turn_out_the_oldest() {
        let room = Room::new(64);
        let tenants: Vec<_> = (0..=255).map(tenant).collect();
        let _leases: Vec<_> = tenants.iter().map(|it| room.take(it, 1).unwrap()).collect();
        assert!(tenants[..192].iter().all(|it| is_evicted(it)));
        assert!(!tenants[192..].iter().any(|it| is_evicted(it)));
    }
}
