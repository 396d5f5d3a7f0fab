//! The state machine behind its lock, and the wake-ups that its events call for.

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use super::crowd::Source;
use super::datagrams::Mailbox;
use super::dialer::DialStatus;
use super::proto::{Clock, Event, GroupPassword, LinkError, LinkId, Node, Protocol};
use crate::identity::{Identity, PeerId};

pub struct Driver {
    pub id: PeerId,
    pub identity: Identity,
    pub keys_learned: Notify,
    /// Signalled while a lookup is going unanswered.
    pub unreachable: Notify,
    state: Mutex<State>,
    deadline_moved: Notify,
    restarted: mpsc::Sender<PeerId>,
    stopped: CancellationToken,
}

pub struct State {
    pub node: Node,
    pub links: BTreeMap<LinkId, LinkSlot>,
    pub dials: Vec<DialStatus>,
    mailboxes: [Mailbox; 2],
    waiters: HashMap<(PeerId, Question), watch::Sender<Bytes>>,
    /// The deadline that the timer task knows of.
    timer_at: Option<Instant>,
}

/// What any node can be asked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Question {
    NodeInfo,
    Peers,
    /// Its key and the size of its table. Asked only to time the answer.
    Summary,
}

/// What the driver keeps for a link's task.
pub struct LinkSlot {
    pub unlisted: Option<Unlisted>,
    pub writer: Option<Waker>,
    pub closed: watch::Sender<Option<LinkError>>,
}

/// A link that no peer entry stands for: it was accepted, or found on the LAN.
#[derive(Clone)]
pub struct Unlisted {
    pub uri: String,
    pub inbound: bool,
    pub source: Source,
}

impl State {
    pub fn mailbox(&mut self, protocol: Protocol) -> &mut Mailbox {
        &mut self.mailboxes[protocol as usize]
    }

    /// The bytes of datagrams that have arrived and have not been taken.
    pub fn unread_bytes(&self) -> usize {
        self.mailboxes.iter().map(Mailbox::bytes).sum()
    }

    /// A channel that changes when `peer` next answers `question`.
    pub fn expect(&mut self, peer: PeerId, question: Question) -> watch::Receiver<Bytes> {
        let waiters = &mut self.waiters;
        waiters.retain(|_, waiter| !waiter.is_closed());
        waiters.entry((peer, question)).or_default().subscribe()
    }

    fn answered(&mut self, peer: PeerId, question: Question, answer: Bytes) {
        if let Some(waiter) = self.waiters.remove(&(peer, question)) {
            waiter.send_replace(answer);
        }
    }
}

impl Driver {
    pub fn start(
        identity: &Identity,
        node_info: Bytes,
        group: GroupPassword,
        restarted: mpsc::Sender<PeerId>,
    ) -> Arc<Self> {
        let clock = Clock {
            origin: now(),
            unix_at_origin: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        let state = State {
            node: Node::new(identity, node_info, clock, rand::random()).in_group(group),
            links: BTreeMap::new(),
            dials: Vec::new(),
            mailboxes: Default::default(),
            waiters: HashMap::new(),
            timer_at: None,
        };
        let driver = Arc::new(Self {
            id: identity.id(),
            identity: identity.clone(),
            keys_learned: Notify::new(),
            unreachable: Notify::new(),
            state: Mutex::new(state),
            deadline_moved: Notify::new(),
            restarted,
            stopped: CancellationToken::new(),
        });
        driver.spawn(driver.clone().keep_time());
        driver
    }

    /// Runs a task until it ends or the node stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(task)).abort_handle()
    }

    pub fn stop(&self) {
        self.stopped.cancel();
    }

    /// For whatever does not call into the state machine.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Calls into the state machine, then wakes whoever has work as a result.
    pub fn with<T>(&self, call: impl FnOnce(&mut State, Instant) -> T) -> T {
        let mut state = self.state.lock();
        let result = call(&mut state, now());
        while let Some(event) = state.node.poll_event() {
            self.dispatch(&mut state, event);
        }
        if let Some(deadline) = state.node.deadline()
            && state.timer_at.is_none_or(|known| deadline < known)
        {
            state.timer_at = Some(deadline);
            self.deadline_moved.notify_one();
        }
        result
    }

    fn dispatch(&self, state: &mut State, event: Event) {
        match event {
            Event::Writable(link) => {
                if let Some(writer) = state.links.get_mut(&link).and_then(|it| it.writer.take()) {
                    writer.wake();
                }
            }
            Event::Closed(link, error) => {
                if let Some(slot) = state.links.get(&link) {
                    slot.closed.send_replace(Some(error));
                }
            }
            Event::Datagram {
                from,
                protocol,
                payload,
            } => state.mailbox(protocol).push(from, payload),
            Event::NodeInfo { from, json } => state.answered(from, Question::NodeInfo, json),
            Event::Peers { from, keys } => state.answered(from, Question::Peers, keys),
            Event::Summary(from) => state.answered(from, Question::Summary, Bytes::new()),
            // Only a hint, so it may be lost when nobody keeps up.
            Event::SessionStarted(key) => drop(self.restarted.try_send(key)),
            Event::KeysLearned => self.keys_learned.notify_waiters(),
            Event::Unreachable => self.unreachable.notify_waiters(),
        }
    }

    async fn keep_time(self: Arc<Self>) {
        loop {
            let deadline = self.with(|state, now| {
                state.node.handle_timeout(now);
                state.timer_at = state.node.deadline();
                state.timer_at
            });
            let moved = pin!(self.deadline_moved.notified());
            match deadline {
                Some(at) => drop(tokio::time::timeout_at(at.into(), moved).await),
                None => moved.await,
            }
        }
    }
}

/// The runtime's idea of the time, which tests can pause.
fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
