//! One swarm's HyParView and Plumtree, with no sockets and no clock.
//!
//! The library trusts its peers and never rests. This wrapper admits only what has been checked,
//! bounds each table that a stranger could grow, and runs no timer while nothing happens.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use iroh_gossip::proto::topic::{self, InEvent, OutEvent};
use iroh_gossip::proto::{Command, Config, Event, Scope};
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::time::Instant;

use super::wire::{self, Broadcast, Key, Membership, Reach, View};
use crate::identity::PeerId;

/// When a third of a swarm dies, one node in 2,000 loses all of this many neighbours.
pub const MAX_NEIGHBOURS: usize = 7;
const JOIN_WALK: u16 = 3;
const MAX_HOPS: u16 = 255;
/// How long a node that is invited to be a neighbour has to answer.
const INVITATION: Duration = Duration::from_secs(10);

/// Payloads are kept this long for neighbours that missed them, and their ids three times longer.
const RETENTION: Duration = Duration::from_secs(10);
const MAX_RETAINED_BYTES: usize = 64 << 20;
/// What the library's tables spend on a payload besides its bytes.
const OVERHEAD: usize = 512;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// How many more payloads a neighbour may announce than have turned up.
const MAX_CREDIT: usize = 32_768;
const MAX_TIMERS: usize = 65_536;

/// What the owner of a swarm makes of a payload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Fresh,
    Known,
    Invalid,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// Along a tree that mends itself. Other neighbours get only ids.
    Tree,
    /// To every neighbour. For what is small and rare, that costs the same and never waits.
    Flood,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    /// The `message` of a [`wire::Frame`].
    Send(PeerId, Bytes),
    Deliver(Bytes),
}

enum Timer {
    Library(topic::Timer<Key>),
    Invitation(PeerId),
}

struct Neighbour {
    credit: usize,
    /// Whether it has been told to send only ids.
    pruned: bool,
}

pub struct Swarm {
    id: PeerId,
    state: topic::State<Key, StdRng>,
    spread: Spread,
    neighbours: BTreeMap<PeerId, Neighbour>,
    /// The last neighbour to bring a fresh payload, of those that have not been pruned.
    supplier: Option<PeerId>,
    timers: BTreeMap<(Instant, u64), Timer>,
    timers_made: u64,
    /// The library bounds its cache only by age. So its clock is put forward for each payload, by
    /// that payload's share of the room.
    lead: Duration,
    /// The timer that empties the cache, and when by the library's clock it was last run.
    sweep: Option<(topic::Timer<Key>, Instant)>,
    /// When all that is cached will have expired.
    stale_at: Option<Instant>,
    pub outputs: Vec<Output>,
}

impl Swarm {
    pub fn new(id: PeerId, spread: Spread, seed: [u8; 32]) -> Self {
        let mut config = Config::default();
        let (membership, broadcast) = (&mut config.membership, &mut config.broadcast);
        membership.active_view_capacity = MAX_NEIGHBOURS;
        membership.active_random_walk_length.0 = JOIN_WALK;
        membership.passive_random_walk_length.0 = JOIN_WALK - 1;
        membership.neighbor_request_timeout = INVITATION;
        // Shuffles find spare members, which the directory already lists.
        membership.shuffle_interval = Duration::MAX;
        broadcast.dispatch_timeout = Duration::from_millis(50);
        broadcast.graft_timeout_1 = Duration::from_millis(250);
        broadcast.graft_timeout_2 = Duration::from_millis(500);
        broadcast.message_cache_retention = RETENTION;
        broadcast.message_id_retention = 3 * RETENTION;
        broadcast.cache_evict_interval = SWEEP_INTERVAL;
        Self {
            id,
            state: topic::State::with_rng(id.0, None, config, StdRng::from_seed(seed)),
            spread,
            neighbours: BTreeMap::new(),
            supplier: None,
            timers: BTreeMap::new(),
            timers_made: 0,
            lead: Duration::ZERO,
            sweep: None,
            stale_at: None,
            outputs: Vec::new(),
        }
    }

    pub fn neighbours(&self) -> impl Iterator<Item = PeerId> {
        self.neighbours.keys().copied()
    }

    pub fn is_neighbour(&self, peer: PeerId) -> bool {
        self.neighbours.contains_key(&peer)
    }

    pub fn join(&mut self, now: Instant, peer: PeerId) {
        self.handle(now, InEvent::Command(Command::Join(vec![peer.0])));
    }

    pub fn quit(&mut self, now: Instant) {
        self.handle(now, InEvent::Command(Command::Quit));
    }

    pub fn broadcast(&mut self, now: Instant, content: Bytes) {
        self.make_room(now, content.len());
        let command = Command::Broadcast(content, Scope::Swarm);
        self.handle(now, InEvent::Command(command));
    }

    /// Sends a message that says nothing, to learn whether `peer` is still there.
    pub fn poke(&mut self, peer: PeerId) {
        let nothing = wire::encode(&View::Broadcast(Broadcast::IHave(Vec::new())));
        self.outputs.push(Output::Send(peer, nothing));
    }

    /// Drops all that is held about `peer`.
    pub fn forget(&mut self, now: Instant, peer: PeerId) {
        self.handle(now, InEvent::PeerDisconnected(peer.0));
    }

    /// Takes the `message` of a frame. A payload goes no further unless `judge` finds it fresh.
    pub fn receive(
        &mut self,
        now: Instant,
        from: PeerId,
        message: &[u8],
        judge: impl FnOnce(&[u8]) -> Verdict,
    ) {
        let Some(view) = wire::decode::<View<'_>>(message) else {
            return self.forget(now, from);
        };
        let is_neighbour = self.is_neighbour(from);
        let admitted = match &view {
            View::Membership(Membership::Join(_)) => {
                // A neighbour that joins has restarted, and the library would not answer it.
                self.forget(now, from);
                true
            }
            View::Membership(Membership::ForwardJoin(key, _, steps)) => {
                let has_room = self.timers.len() < MAX_TIMERS;
                is_neighbour && has_room && *key != self.id.0 && *steps <= JOIN_WALK
            }
            View::Membership(_) => true,
            View::Broadcast(Broadcast::Graft(..)) => {
                self.set_pruned(from, false);
                true
            }
            View::Broadcast(Broadcast::Prune) => self.spread == Spread::Tree,
            View::Broadcast(Broadcast::IHave(ids)) => self.charge(now, from, ids.len()),
            View::Broadcast(Broadcast::Payload { content, reach, .. }) => {
                matches!(reach, Reach::Swarm { hops: ..MAX_HOPS })
                    && self.admit(now, from, content.len(), judge(content))
            }
        };
        if admitted && let Some(message) = wire::decode::<wire::Message>(message) {
            self.handle(now, InEvent::RecvMessage(from.0, message));
        }
        if !self.is_neighbour(from) {
            self.forget(now, from);
            if matches!(view, View::Broadcast(_)) {
                self.outputs.push(Output::Send(from, Bytes::new()));
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let first = self.timers.first_key_value().map(|((at, _), _)| *at);
        first.into_iter().chain(self.stale_at).min()
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(entry) = self.timers.first_entry().filter(|it| it.key().0 <= now) {
            match entry.remove() {
                Timer::Library(timer) => self.handle(now, InEvent::TimerExpired(timer)),
                Timer::Invitation(peer) if !self.is_neighbour(peer) => self.forget(now, peer),
                Timer::Invitation(_) => {}
            }
        }
        if self.stale_at.take_if(|at| *at <= now).is_some() {
            self.sweep(now);
        }
    }

    fn admit(&mut self, now: Instant, from: PeerId, size: usize, verdict: Verdict) -> bool {
        let is_eager = self.neighbours.get(&from).is_some_and(|it| !it.pruned);
        match verdict {
            Verdict::Fresh => {
                self.supplier = is_eager.then_some(from).or(self.supplier);
                self.make_room(now, size);
            }
            // The library is not shown a second copy. It would pass on a replay whose id it has
            // forgotten, and in a burst, where each path is late for something, it would prune all.
            Verdict::Known
                if self.spread == Spread::Tree && is_eager && self.supplier != Some(from) =>
            {
                self.send(now, from, wire::encode(&View::Broadcast(Broadcast::Prune)));
            }
            Verdict::Known | Verdict::Invalid => {}
        }
        verdict == Verdict::Fresh
    }

    fn set_pruned(&mut self, peer: PeerId, pruned: bool) {
        self.neighbours
            .entry(peer)
            .and_modify(|it| it.pruned = pruned);
    }

    /// The library remembers an announcement until its payload comes or its sender goes.
    fn charge(&mut self, now: Instant, from: PeerId, count: usize) -> bool {
        match self.neighbours.get_mut(&from) {
            Some(Neighbour { credit, .. }) if *credit >= count => {
                *credit -= count;
                self.timers.len() < MAX_TIMERS
            }
            _ => {
                self.forget(now, from);
                false
            }
        }
    }

    fn make_room(&mut self, now: Instant, size: usize) {
        for Neighbour { credit, .. } in self.neighbours.values_mut() {
            *credit = MAX_CREDIT.min(*credit + 1);
        }
        self.lead += RETENTION.mul_f64((size + OVERHEAD) as f64 / MAX_RETAINED_BYTES as f64);
        self.stale_at = Some(now + 3 * RETENTION + SWEEP_INTERVAL);
        self.sweep(now);
    }

    fn sweep(&mut self, now: Instant) {
        let clock = now + self.lead;
        if let Some((timer, _)) = self.sweep.take_if(|(_, at)| *at + SWEEP_INTERVAL <= clock) {
            self.handle(now, InEvent::TimerExpired(timer));
        }
    }

    fn handle(&mut self, now: Instant, event: InEvent<Key>) {
        let clock = now + self.lead;
        let mut events: VecDeque<_> = self.state.handle(event, clock).collect();
        while let Some(event) = events.pop_front() {
            match event {
                OutEvent::SendMessage(to, message) => {
                    self.send(now, PeerId(to), wire::encode(&message))
                }
                OutEvent::EmitEvent(Event::Received(payload)) => {
                    self.outputs.push(Output::Deliver(payload.content));
                }
                OutEvent::EmitEvent(Event::NeighborUp(peer)) => {
                    let neighbour = Neighbour {
                        credit: MAX_CREDIT,
                        pruned: false,
                    };
                    self.neighbours.insert(PeerId(peer), neighbour);
                }
                OutEvent::EmitEvent(Event::NeighborDown(peer)) => {
                    self.neighbours.remove(&PeerId(peer));
                }
                OutEvent::ScheduleTimer(Duration::MAX, _) | OutEvent::PeerData(..) => {}
                OutEvent::ScheduleTimer(SWEEP_INTERVAL, timer) => self.sweep = Some((timer, clock)),
                OutEvent::ScheduleTimer(delay, timer) => {
                    self.schedule(now + delay, Timer::Library(timer));
                }
                // The library lets go of a peer only on hearing that its connection has closed.
                OutEvent::DisconnectPeer(peer) => {
                    events.extend(self.state.handle(InEvent::PeerDisconnected(peer), clock));
                }
            }
        }
    }

    fn send(&mut self, now: Instant, to: PeerId, message: Bytes) {
        match wire::decode(&message) {
            // The shuffle reply that goes with a refusal would draw the next request, without end.
            None => return,
            Some(View::Membership(Membership::Neighbour(..))) if !self.is_neighbour(to) => {
                self.schedule(now + INVITATION, Timer::Invitation(to));
            }
            Some(View::Broadcast(Broadcast::Prune)) => self.set_pruned(to, true),
            Some(View::Broadcast(Broadcast::Graft(..))) => self.set_pruned(to, false),
            Some(_) => {}
        }
        self.outputs.push(Output::Send(to, message));
    }

    fn schedule(&mut self, at: Instant, timer: Timer) {
        self.timers_made += 1;
        self.timers.insert((at, self.timers_made), timer);
    }
}
