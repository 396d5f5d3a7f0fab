//! Holds bulk back before it enters a connection, so that small exchanges find no queue there.
//!
//! QUIC's own pacer lets ten packets go at once, which at our MTU is 64 ms of a 20 Mbit/s path.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quinn::Connection;
use quinn::congestion::{Controller, ControllerFactory, Cubic, CubicConfig};
use quinn_proto::RttEstimator;
use tokio::sync::Notify;
use tokio::time::sleep_until;

use super::path::Path;
use super::{MTU, SEND_WINDOW};

/// The part of the congestion window that bulk leaves to small exchanges and pings.
const RESERVE: u64 = 4 * MTU as u64;
/// On a busy machine timers are late, so a sender may catch up by this much.
const CATCH_UP: Duration = Duration::from_millis(16);

/// Gives the streams of one connection turns at sending bulk.
pub struct Pacer {
    connection: Connection,
    shared: Arc<Shared>,
    line: tokio::sync::Mutex<()>,
}

struct Shared {
    state: Mutex<State>,
    acknowledged: Notify,
}

struct State {
    path: Path,
    /// What losses allow to be in flight. Relays drop when their own queues overflow.
    loss_window: usize,
    in_flight: usize,
    next_at: Instant,
}

enum Wait {
    Until(Instant),
    ForAcknowledgement,
}

impl Pacer {
    pub fn of(connection: Connection) -> Arc<Self> {
        let control = connection.congestion_state().into_any();
        let control: Box<Control> = control.downcast().expect("every connection has one");
        Arc::new(Self {
            connection,
            shared: control.shared,
            line: Default::default(),
        })
    }

    /// Waits until some of `wanted` bytes may be written, and says how many.
    pub async fn turn(&self, wanted: usize) -> usize {
        let _first = self.line.lock().await;
        loop {
            match self.admit(wanted) {
                Ok(allowed) => return allowed,
                Err(Wait::Until(time)) => sleep_until(time.into()).await,
                Err(Wait::ForAcknowledgement) => tokio::select! {
                    biased;
                    () = self.shared.acknowledged.notified() => {}
                    // The write will report it.
                    _ = self.connection.closed() => return wanted,
                },
            }
        }
    }

    /// A turn, if it needs no wait.
    pub fn try_turn(&self, wanted: usize) -> Option<usize> {
        let _first = self.line.try_lock().ok()?;
        self.admit(wanted).ok()
    }

    /// Counted only once written: a turn that its stream cannot use would never be acknowledged.
    pub fn wrote(&self, bytes: usize) {
        self.shared.state.lock().in_flight += bytes;
    }

    fn admit(&self, wanted: usize) -> Result<usize, Wait> {
        let state = &mut *self.shared.state.lock();
        let window = state.path.window().min(state.loss_window);
        if state.in_flight >= window {
            state.path.hold_back();
            return Err(Wait::ForAcknowledgement);
        }
        let room = (window - state.in_flight).max(MTU.into());
        let allowed = wanted.min(state.path.piece()).min(room);
        if let Some(rate) = state.path.pace() {
            let now = tokio::time::Instant::now().into_std();
            if state.next_at > now {
                state.path.hold_back();
                return Err(Wait::Until(state.next_at));
            }
            let start = state.next_at.max(now - CATCH_UP);
            state.next_at = start + Duration::from_secs_f64(allowed as f64 / rate);
        }
        Ok(allowed)
    }
}

/// Makes each connection's congestion controller.
pub struct Controls;

impl ControllerFactory for Controls {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let mut config = CubicConfig::default();
        config.initial_window(4 * u64::from(MTU));
        let cubic = Cubic::new(Arc::new(config), now, mtu);
        let state = Mutex::new(State {
            path: Path::new(now),
            loss_window: cubic.window() as usize,
            in_flight: 0,
            next_at: now,
        });
        let shared = Arc::new(Shared {
            state,
            acknowledged: Notify::new(),
        });
        Box::new(Control { cubic, shared })
    }
}

/// Cubic, which also tells the [`Pacer`] what it hears.
#[derive(Clone)]
struct Control {
    cubic: Cubic,
    shared: Arc<Shared>,
}

impl Controller for Control {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        let mut state = self.shared.state.lock();
        state.path.acknowledge(now, sent, bytes);
        // QUIC cannot see the bulk that waits for a turn, so it would call the sender idle.
        let idle = idle && 2 * state.in_flight < state.loss_window;
        self.cubic.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, _: bool, _: Option<u64>) {
        let mut state = self.shared.state.lock();
        state.path.review(now, in_flight);
        state.in_flight = in_flight as usize;
        // Bulk must not fill the send buffer either.
        state.loss_window = (self.cubic.window() as usize).min(SEND_WINDOW / 8 * 7);
        self.shared.acknowledged.notify_one();
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost: u64) {
        self.cubic.on_congestion_event(now, sent, persistent, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window() + RESERVE
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window() + RESERVE
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
