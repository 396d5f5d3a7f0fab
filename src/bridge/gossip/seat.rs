//! This node's place in one swarm: the state machines, and the task that drives them.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rand::seq::IteratorRandom;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use super::recruiter::{Members, PATIENCE, Recruiter};
use super::swarm::{Output, Spread, Swarm, Verdict};
use super::{Gossip, SwarmId, sleep_until};
use crate::identity::PeerId;

/// What a swarm is for.
pub trait Purpose: Send + Sync {
    /// Called before a payload that `from` has brought is delivered or passed on.
    fn judge(&self, from: PeerId, content: &[u8]) -> Verdict;
    /// Takes a payload that was judged fresh.
    fn deliver(&self, content: &[u8]);
    fn members(&self) -> Members;
}

pub struct Seat {
    pub(super) id: SwarmId,
    gossip: Arc<Gossip>,
    purpose: Arc<dyn Purpose>,
    state: Mutex<State>,
    neighbours: watch::Sender<BTreeSet<PeerId>>,
    deadline_moved: Notify,
    recruit: Notify,
}

struct State {
    swarm: Swarm,
    recruiter: Recruiter,
    /// The swarm's deadline, as the task knows it.
    timer_at: Option<Instant>,
}

impl Seat {
    pub(super) fn new(
        gossip: Arc<Gossip>,
        id: SwarmId,
        spread: Spread,
        purpose: Arc<dyn Purpose>,
    ) -> Self {
        let state = State {
            swarm: Swarm::new(gossip.mesh.id(), spread, rand::random()),
            recruiter: Recruiter::new(gossip.mesh.id(), rand::random()),
            timer_at: None,
        };
        Self {
            id,
            gossip,
            purpose,
            state: Mutex::new(state),
            neighbours: watch::Sender::default(),
            deadline_moved: Notify::new(),
            recruit: Notify::new(),
        }
    }

    pub fn neighbours(&self) -> watch::Receiver<BTreeSet<PeerId>> {
        self.neighbours.subscribe()
    }

    pub fn broadcast(&self, content: Bytes) {
        self.with(|state, now| state.swarm.broadcast(now, content));
    }

    /// Waits briefly for a first neighbour, unless no member is likely to answer.
    pub async fn connected(&self) {
        let mut neighbours = self.neighbours();
        let has_hope = || {
            let members = self.purpose.members();
            (self.state.lock().recruiter).has_hope(Instant::now(), &members)
                && !self.gossip.mesh.vicinity().peers.is_empty()
        };
        if neighbours.borrow().is_empty() && has_hope() {
            let first = neighbours.wait_for(|neighbours| !neighbours.is_empty());
            let _ = tokio::time::timeout(PATIENCE, first).await;
        }
    }

    /// Waits while a neighbour other than `except` has a backlog in this swarm.
    pub async fn room(&self, except: Option<PeerId>) {
        while let (taken, Some(until)) = (self.gossip.taken.notified(), self.held_until(except)) {
            let _ = timeout_at(until, taken).await;
        }
    }

    fn held_until(&self, except: Option<PeerId>) -> Option<Instant> {
        let (now, neighbours) = (Instant::now(), self.neighbours.borrow());
        let outbox = self.gossip.outbox.lock();
        let others = neighbours.iter().filter(|peer| Some(**peer) != except);
        others
            .filter_map(|peer| outbox.holds_back_until(now, *peer, self.id))
            .min()
    }

    /// Gives the verdict, if the message was a payload.
    pub(super) fn receive(&self, from: PeerId, message: &[u8]) -> Option<Verdict> {
        let mut verdict = None;
        let judge = |content: &[u8]| *verdict.insert(self.purpose.judge(from, content));
        self.with(|state, now| state.swarm.receive(now, from, message, judge));
        verdict
    }

    pub(super) fn lose(&self, peer: PeerId) {
        self.with(|state, now| {
            let was_neighbour = state.swarm.is_neighbour(peer);
            state.recruiter.lose(now, peer, was_neighbour);
            state.swarm.forget(now, peer);
            if was_neighbour {
                // Nodes tend to go together, and one with only dead neighbours hears nothing.
                let others: Vec<_> = state.swarm.neighbours().collect();
                others.into_iter().for_each(|other| state.swarm.poke(other));
            }
        });
        self.recruit.notify_one();
    }

    pub(super) fn poke_one(&self) {
        self.with(|state, _| {
            if let Some(peer) = state.swarm.neighbours().choose(&mut rand::rng()) {
                state.swarm.poke(peer);
            }
        });
    }

    pub(super) fn reconsider(&self, afresh: bool) {
        if afresh {
            self.state.lock().recruiter.reset();
        }
        self.recruit.notify_one();
    }

    pub(super) fn quit(&self) {
        self.with(|state, now| state.swarm.quit(now));
    }

    pub(super) async fn run(self: Arc<Self>) {
        tokio::join!(self.keep_time(), self.keep_company());
    }

    async fn keep_time(&self) {
        loop {
            let deadline = self.with(|state, now| {
                state.swarm.handle_timeout(now);
                state.timer_at = state.swarm.deadline();
                state.timer_at
            });
            tokio::select! {
                () = sleep_until(deadline) => {}
                () = self.deadline_moved.notified() => {}
            }
        }
    }

    async fn keep_company(&self) {
        loop {
            let vicinity = self.gossip.mesh.vicinity();
            if vicinity.peers.is_empty() {
                self.gossip.mesh.vicinity_after(&vicinity).await;
                continue;
            }
            let members = self.purpose.members();
            let deadline = self.with(|state, now| {
                let neighbours = state.swarm.neighbours().collect();
                for peer in state.recruiter.choose(now, &members, &neighbours) {
                    state.swarm.join(now, peer);
                }
                state.recruiter.deadline()
            });
            drop(members);
            tokio::select! {
                () = sleep_until(deadline) => {}
                () = self.recruit.notified() => {}
            }
        }
    }

    /// Calls into the state machines, then acts on what they ask for.
    fn with<T>(&self, call: impl FnOnce(&mut State, Instant) -> T) -> T {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let result = call(&mut state, now);
        for output in std::mem::take(&mut state.swarm.outputs) {
            match output {
                Output::Send(to, message) => {
                    let is_neighbour = state.swarm.is_neighbour(to);
                    self.gossip.send(to, is_neighbour, self.id, &message);
                }
                Output::Deliver(content) => self.purpose.deliver(&content),
            }
        }
        if !(state.swarm.neighbours()).eq(self.neighbours.borrow().iter().copied()) {
            (self.neighbours).send_replace(state.swarm.neighbours().collect());
            self.recruit.notify_one();
        }
        if let Some(deadline) = state.swarm.deadline()
            && state.timer_at.is_none_or(|known| deadline < known)
        {
            state.timer_at = Some(deadline);
            self.deadline_moved.notify_one();
        }
        result
    }
}
