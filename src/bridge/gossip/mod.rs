//! Swarms: groups of nodes that pass payloads to all their members, each through a few neighbours.
//!
//! This module carries frames between neighbours. It does not know what a payload means or who
//! the members are: a [`Purpose`] says both.

#[cfg(test)]
pub mod fuzz;
mod outbox;
mod pace;
mod recruiter;
mod seat;
mod signed;
mod swarm;
#[cfg(test)]
mod tests;
pub mod wire;

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use bytes::Bytes;
use http::{HeaderMap, Method, Uri};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::outbox::{MAX_BATCH, Outbox, Pushed};
pub use self::pace::cost;
use self::pace::{Pace, Turn};
pub use self::recruiter::Members;
pub use self::seat::Purpose;
use self::seat::Seat;
pub use self::signed::Signed;
pub use self::swarm::{Spread, Verdict};
use self::wire::Frame;
pub use self::wire::SwarmId;
use super::Ctx;
use crate::access::Caller;
use crate::identity::PeerId;
use crate::mesh::Mesh;
use crate::transport::Transport;
use crate::web::{self, Problem, body};

pub const ROUTE: &str = "/mesh/gossip";

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// A call that fails sooner than this met a node that was restarting, not one that is gone.
const QUICK_FAILURE: Duration = Duration::from_secs(2);
/// How long an answer is withheld to slow a sender down. Swarms have cycles, so it must end.
const MAX_HOLD: Duration = Duration::from_secs(1);
/// Each frame may cost a signature, and the runtime has one thread.
const FRAMES_PER_TURN: usize = 32;

pub struct Gossip {
    mesh: Mesh,
    transport: Arc<Transport>,
    seats: Mutex<HashMap<SwarmId, Weak<Seat>>>,
    outbox: Mutex<Outbox>,
    pub pace: Pace,
    /// Signalled when a queue has shrunk.
    taken: Notify,
    stop: CancellationToken,
}

/// A seat in a swarm, which is given up when this is dropped.
pub struct Membership {
    seat: Arc<Seat>,
    gossip: Arc<Gossip>,
    task: AbortHandle,
}

impl Deref for Membership {
    type Target = Seat;

    fn deref(&self) -> &Seat {
        &self.seat
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.task.abort();
        self.gossip.seats.lock().remove(&self.id);
        self.seat.quit();
    }
}

impl Gossip {
    /// Dropping the guard ends every task.
    pub fn new(mesh: Mesh, transport: Arc<Transport>) -> (Arc<Self>, DropGuard) {
        let stop = CancellationToken::new();
        let gossip = Self {
            mesh,
            transport,
            seats: Mutex::default(),
            outbox: Mutex::default(),
            pace: Pace::default(),
            taken: Notify::new(),
            stop: stop.clone(),
        };
        (Arc::new(gossip), stop.drop_guard())
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task)).abort_handle()
    }

    pub fn join(
        self: &Arc<Self>,
        id: SwarmId,
        spread: Spread,
        purpose: Arc<dyn Purpose>,
    ) -> Membership {
        let seat = Arc::new(Seat::new(self.clone(), id, spread, purpose));
        self.seats.lock().insert(id, Arc::downgrade(&seat));
        Membership {
            task: self.spawn(seat.clone().run()),
            seat,
            gossip: self.clone(),
        }
    }

    /// Has each swarm look at its members again, and if `afresh`, also at those it had given up.
    pub fn reconsider(&self, afresh: bool) {
        for seat in self.all_seats() {
            seat.reconsider(afresh);
        }
    }

    /// Takes a peer that did not answer out of every swarm.
    pub fn lose(&self, peer: PeerId) {
        self.all_seats().iter().for_each(|seat| seat.lose(peer));
    }

    /// Tries one neighbour in each topic. In a quiet one, nothing else shows that they have died.
    pub fn poke_topics(&self) {
        let seats = self.all_seats();
        let topics = seats.iter().filter(|seat| seat.id != SwarmId::DIRECTORY);
        topics.for_each(|seat| seat.poke_one());
    }

    /// Posts to a route that only Sapwood nodes have. The transport reads the peer's NodeInfo
    /// first, and sends nothing more to a node of another kind.
    pub async fn call(
        &self,
        to: PeerId,
        route: &'static str,
        content: Bytes,
        reply_limit: usize,
    ) -> Result<Bytes, Problem> {
        let route = Uri::from_static(route);
        let request = web::request(Method::POST, route, HeaderMap::new(), content);
        let call = async {
            let response = self.transport.exchange(to, request).await?;
            match response.status() {
                status if status.is_success() => {
                    body::read_reply(response.into_body(), reply_limit).await
                }
                status => Err(Problem::bad_gateway(format_args!("it answered {status}"))),
            }
        };
        let outcome = timeout(CALL_TIMEOUT, Box::pin(call)).await;
        outcome.unwrap_or_else(|_| Err(Problem::bad_gateway("it did not answer")))
    }

    fn all_seats(&self) -> Vec<Arc<Seat>> {
        self.seats.lock().values().flat_map(Weak::upgrade).collect()
    }

    fn send(self: &Arc<Self>, to: PeerId, is_neighbour: bool, swarm: SwarmId, message: &[u8]) {
        let frame = wire::encode(&Frame { swarm, message });
        let pushed = self
            .outbox
            .lock()
            .push(Instant::now(), to, is_neighbour, swarm, frame);
        match pushed {
            Pushed::First => drop(self.spawn(self.clone().drain(to))),
            Pushed::Behind => {}
            Pushed::Dropped => tracing::debug!(peer = %to, "gossip dropped: the queue is full"),
        }
    }

    /// One exchange at a time keeps frames in order, and lets the next batch gather meanwhile.
    async fn drain(self: Arc<Self>, to: PeerId) {
        loop {
            let started = Instant::now();
            let batch = self.outbox.lock().take(started, to);
            self.taken.notify_waiters();
            let Some(batch) = batch else { return };
            let mut outcome = self.call(to, ROUTE, batch.clone(), 0).await;
            if outcome.is_err() && started.elapsed() < QUICK_FAILURE {
                outcome = self.call(to, ROUTE, batch, 0).await;
            }
            if let Err(problem) = outcome {
                tracing::debug!(peer = %to, "cannot gossip: {problem}");
                self.outbox.lock().discard(to);
                return self.lose(to);
            }
        }
    }

    async fn receive(
        self: &Arc<Self>,
        from: PeerId,
        mut batch: &[u8],
        turn: &Turn<'_>,
    ) -> Result<(), Problem> {
        turn.spend(cost::FRAME + cost::of_bytes(batch.len()));
        let (mut touched, mut count) = (HashMap::new(), 0);
        while !batch.is_empty() {
            let frame: Frame<'_>;
            (frame, batch) = postcard::take_from_bytes(batch).map_err(|_| wire::malformed())?;
            let seat = self.seats.lock().get(&frame.swarm).and_then(Weak::upgrade);
            turn.spend(match frame.swarm {
                SwarmId::DIRECTORY => cost::RECORD,
                _ => cost::FRAME,
            });
            match seat {
                Some(seat) => {
                    if seat.receive(from, frame.message) == Some(Verdict::Invalid) {
                        turn.spend(cost::FORGERY);
                    }
                    touched.insert(frame.swarm, seat);
                }
                None if frame.message.is_empty() => {}
                None => self.send(from, false, frame.swarm, &[]),
            }
            count += 1;
            if count % FRAMES_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        let deadline = Instant::now() + MAX_HOLD;
        for seat in touched.values() {
            let _ = timeout_at(deadline, seat.room(Some(from))).await;
        }
        Ok(())
    }
}

pub async fn accept(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
    content: Body,
) -> Result<(), Problem> {
    let Caller::Peer(from) = caller else {
        return Err(Problem::bad_request("only other nodes send gossip"));
    };
    let turn = bridge.gossip.pace.turn(from).await?;
    let batch = body::read_request(content, MAX_BATCH).await?;
    bridge.gossip.receive(from, &batch, &turn).await
}

/// Sleeps for ever if there is no deadline.
pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(at) => tokio::time::sleep_until(at).await,
        None => std::future::pending().await,
    }
}
