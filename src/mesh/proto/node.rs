//! The whole state machine, and the calls that drive it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rand::RngExt;

use super::address::{partial_key_of, subnet_key_of};
use super::endpoint::{Context, Endpoint};
use super::frame::{Cargo, Frame, Lookup, Routed};
use super::group::GroupPassword;
use super::handshake::{ACK, INIT};
use super::ipv6;
use super::link::{Link, LinkError, LinkId};
use super::local::Local;
use super::peer::Peer;
use super::plaintext::{self, Action, NODE_INFO_REQUEST, PEERS_REQUEST, Protocol, SUMMARY_REQUEST};
use super::ratchet::DATA;
use super::record::Record;
use super::router::Router;
use super::timing::{Clock, RateLimit, SourceLimits};
use super::wire::Path;
use crate::identity::{Identity, PeerId};

/// How many frames that may cost a signature one call takes in.
const MAX_COSTLY_FRAMES: usize = 16;
/// No real tree is this deep. Longer paths would bloat our tables and overflow our replies.
const MAX_PATH_BYTES: usize = 1024;

#[derive(Debug, PartialEq)]
pub enum Event {
    /// Call [`Node::transmit`] for this link until it gives nothing.
    Writable(LinkId),
    /// The link has been removed; close its connection.
    Closed(LinkId, LinkError),
    Datagram {
        from: PeerId,
        protocol: Protocol,
        payload: Bytes,
    },
    NodeInfo {
        from: PeerId,
        json: Bytes,
    },
    /// The keys that `from` says it has links to, back to back.
    Peers {
        from: PeerId,
        keys: Bytes,
    },
    /// This key has answered [`Node::request_summary`].
    Summary(PeerId),
    /// A session with this key is new, or the other side has started it afresh.
    SessionStarted(PeerId),
    /// [`Node::resolve`] may now know more.
    KeysLearned,
    /// A lookup is going unanswered, so a missing link may be worth another try.
    Unreachable,
}

/// How far [`Node::receive`] got.
pub struct Progress {
    pub consumed: usize,
    /// Whether it stopped to let others run, and should be called again without more input.
    pub paused: bool,
    /// The link has used up its allowance: read nothing, and call again at this time.
    pub wait_until: Option<Instant>,
}

/// After any call, drain [`Node::poll_event`] and look at [`Node::deadline`].
pub struct Node {
    local: Local,
    pub(super) router: Router,
    pub(super) endpoint: Endpoint,
    /// For costly frames beyond their link's allowance, so that one source cannot use it all up.
    reserve: SourceLimits<64>,
    node_info: Bytes,
    events: VecDeque<Event>,
}

impl Node {
    /// Session keys come from `seed`, so outside tests it must be secret and never used twice.
    pub fn new(identity: &Identity, node_info: Bytes, clock: Clock, seed: [u8; 32]) -> Self {
        let mut local = Local::new(identity, clock, seed);
        let reserve = RateLimit::new(8, Duration::from_millis(100));
        Self {
            router: Router::new(clock.origin, &mut local),
            reserve: SourceLimits::new(reserve, local.rng.random()),
            local,
            endpoint: Endpoint::new(),
            node_info,
            events: VecDeque::new(),
        }
    }

    /// The same node, forming sessions only with those that have this password.
    pub fn in_group(mut self, password: GroupPassword) -> Self {
        self.local.group = password;
        self
    }

    /// Adds a connection on which hellos have been exchanged.
    pub fn add_link(&mut self, now: Instant, peer: PeerId, priority: u8) -> LinkId {
        let link = self.router.add_link(now, &mut self.local, peer, priority);
        self.follow_up(now);
        link
    }

    pub fn remove_link(&mut self, now: Instant, link: LinkId) {
        self.router.remove_link(now, link);
        self.follow_up(now);
    }

    /// Takes in the whole frames at the front of `input`. What is left must be passed again,
    /// with the bytes that follow it.
    pub fn receive(&mut self, now: Instant, link: LinkId, input: &[u8]) -> Progress {
        let (mut rest, mut costly, mut active) = (input, 0, false);
        let mut wait_until = None;
        while costly < MAX_COSTLY_FRAMES {
            let before = rest;
            let handled = match Frame::take(&mut rest) {
                Ok(None) => break,
                Ok(Some(Frame::KeepAlive)) => continue,
                Ok(Some(frame)) => {
                    active = true;
                    if let Err(later) = self.admit_control(now, link, &frame) {
                        (rest, wait_until) = (before, Some(later));
                        break;
                    }
                    costly += usize::from(!matches!(frame, Frame::Routed(it) if !it.is_costly()));
                    self.handle_frame(now, link, frame)
                }
                Err(error) => Err(error),
            };
            if let Err(error) = handled {
                self.router.links.failed.push((link, error));
                break;
            }
        }
        let consumed = input.len() - rest.len();
        if (self.router.links).heard(now, link, consumed, active || rest.len() > 1) {
            self.router.alarm.set(now);
        }
        self.follow_up(now);
        Progress {
            consumed,
            paused: costly == MAX_COSTLY_FRAMES,
            wait_until,
        }
    }

    /// Appends the frames to write next on `link`.
    pub fn transmit(&mut self, now: Instant, link: LinkId, batch: &mut Vec<Vec<u8>>) {
        self.router.links.transmit(now, link, batch);
    }

    /// Sends a datagram, unless it is too long, or is IPv6 with addresses that are not those of
    /// the two keys.
    pub fn send(&mut self, now: Instant, to: PeerId, protocol: Protocol, payload: &[u8]) {
        let misaddressed =
            protocol == Protocol::Ipv6 && !ipv6::is_between(payload, &self.local.id, &to);
        if payload.len() <= ipv6::MTU && !misaddressed {
            self.send_plaintext(now, to, &[protocol.type_byte()], payload);
            self.follow_up(now);
        }
    }

    pub fn request_node_info(&mut self, now: Instant, of: PeerId) {
        self.send_plaintext(now, of, NODE_INFO_REQUEST, &[]);
        self.follow_up(now);
    }

    pub fn request_peers(&mut self, now: Instant, of: PeerId) {
        self.send_plaintext(now, of, PEERS_REQUEST, &[]);
        self.follow_up(now);
    }

    pub fn request_summary(&mut self, now: Instant, of: PeerId) {
        self.send_plaintext(now, of, SUMMARY_REQUEST, &[]);
        self.follow_up(now);
    }

    /// The keys at the far ends of our links.
    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        self.router.peers.keys().copied()
    }

    pub fn root(&self) -> PeerId {
        self.router.tree.place.root
    }

    /// The full key that `id` stands for. If that is not known, it is looked up for a few seconds.
    pub fn resolve(&mut self, now: Instant, id: PeerId) -> Option<PeerId> {
        if partial_key_of(&id) != id {
            return Some(id);
        }
        if partial_key_of(&self.local.id) == id {
            return Some(self.local.id);
        }
        let (endpoint, mut cx) = self.split(now);
        let known = endpoint.resolve(&mut cx, id);
        self.follow_up(now);
        known
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        let writable = self.router.links.writable.pop().map(Event::Writable);
        writable.or_else(|| self.events.pop_front())
    }

    /// When [`Node::handle_timeout`] must next be called.
    pub fn deadline(&self) -> Option<Instant> {
        let alarms = [
            self.router.links.alarms.at(),
            self.router.alarm.at(),
            self.endpoint.alarms.at(),
            self.endpoint.searches.alarms.at(),
        ];
        alarms.into_iter().flatten().min()
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if self.router.links.handle_timeout(now) {
            self.router.alarm.set(now);
        }
        self.follow_up(now);
    }

    pub fn link(&self, id: LinkId) -> Option<(&Link, &Peer)> {
        let link = self.router.links.get(id)?;
        Some((link, self.router.peers.get(&link.peer)?))
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.router.tree.records.iter()
    }

    fn split(&mut self, now: Instant) -> (&mut Endpoint, Context<'_>) {
        let cx = Context {
            now,
            local: &mut self.local,
            router: &mut self.router,
            events: &mut self.events,
        };
        (&mut self.endpoint, cx)
    }

    /// Does all that has become due. When nothing has, this is a few comparisons.
    fn follow_up(&mut self, now: Instant) {
        while let Some((link, error)) = self.router.links.failed.pop() {
            self.router.remove_link(now, link);
            self.events.push_back(Event::Closed(link, error));
        }
        self.settle(now);
        let (endpoint, mut cx) = self.split(now);
        endpoint.handle_timeout(&mut cx);
        if endpoint.searches.run(now, cx.local.id, cx.router) {
            cx.events.push_back(Event::Unreachable);
        }
    }

    fn settle(&mut self, now: Instant) {
        if self.router.alarm.at().is_none_or(|at| at > now) {
            return;
        }
        let before = self.router.tree.place.clone();
        if self.router.settle(now, &mut self.local) {
            let moved = self.router.tree.place != before;
            let (endpoint, mut cx) = self.split(now);
            endpoint.hurry(&mut cx, moved);
            self.events.push_back(Event::KeysLearned);
        }
    }

    fn handle_frame(
        &mut self,
        now: Instant,
        link: LinkId,
        frame: Frame<'_>,
    ) -> Result<(), LinkError> {
        if has_absurd_path(&frame) {
            return Ok(());
        }
        match frame {
            Frame::Lookup(lookup) => self.handle_lookup(now, link, lookup),
            Frame::Routed(routed) => self.handle_routed(now, link, routed),
            _ => return (self.router).handle_control(now, &mut self.local, link, frame),
        }
        Ok(())
    }

    fn admit_control(
        &mut self,
        now: Instant,
        link: LinkId,
        frame: &Frame<'_>,
    ) -> Result<(), Instant> {
        if matches!(frame, Frame::Lookup(_) | Frame::Routed(_)) {
            return Ok(());
        }
        let link = self.router.links.get_mut(link);
        link.map_or(Ok(()), |link| link.allowance.control.admit(now))
    }

    fn admit_costly(&mut self, now: Instant, link: LinkId, source: PeerId) -> bool {
        let link = self.router.links.get_mut(link);
        link.is_some_and(|link| link.allowance.costly.admit(now).is_ok())
            || self.reserve.admit(now, source)
    }

    fn handle_lookup(&mut self, now: Instant, link: LinkId, lookup: Lookup<'_>) {
        // The records that put the sender on the tree may have come just before.
        self.settle(now);
        let on_tree = self.link(link).is_some_and(|(_, peer)| peer.on_tree);
        let source = lookup.source;
        if !on_tree || source == self.local.id || !self.admit_costly(now, link, source) {
            return;
        }
        self.router.spread(now, lookup, Some(link));
        if subnet_key_of(&lookup.dest) == subnet_key_of(&self.local.id) {
            let (endpoint, mut cx) = self.split(now);
            endpoint.notify(&mut cx, lookup.source, lookup.from);
        }
    }

    fn handle_routed(&mut self, now: Instant, link: LinkId, frame: Routed<'_>) {
        self.settle(now);
        if frame.target() != self.local.id {
            return self.router.forward(now, frame, Some(link));
        }
        let source = frame.source;
        if source == frame.dest || (frame.is_costly() && !self.admit_costly(now, link, source)) {
            return;
        }
        let (endpoint, mut cx) = self.split(now);
        match frame.cargo {
            Cargo::Notify(notify) => endpoint.handle_notify(&mut cx, source, notify),
            Cargo::Broken => endpoint.handle_broken(now, frame.dest),
            Cargo::Traffic { from, payload } => match payload.first() {
                Some(&(INIT | ACK)) => endpoint.handle_handshake(&mut cx, (source, from), payload),
                Some(&DATA) => {
                    if let Some(plain) = endpoint.handle_data(&mut cx, (source, from), payload) {
                        self.handle_plaintext(now, source, plain);
                    }
                }
                _ => {}
            },
        }
    }

    fn handle_plaintext(&mut self, now: Instant, from: PeerId, plaintext: Bytes) {
        match plaintext::interpret(from, plaintext, &self.router, &self.node_info) {
            Action::Report(event) => self.events.push_back(event),
            Action::Reply(head, body) => self.send_plaintext(now, from, head, &body),
            Action::Ignore => {}
        }
    }

    pub(super) fn send_plaintext(&mut self, now: Instant, to: PeerId, head: &[u8], body: &[u8]) {
        if to == self.local.id {
            return self.handle_plaintext(now, to, [head, body].concat().into());
        }
        let (endpoint, mut cx) = self.split(now);
        endpoint.send(&mut cx, to, head, body);
    }
}

fn has_absurd_path(frame: &Frame<'_>) -> bool {
    let paths = match frame {
        Frame::Lookup(lookup) => [lookup.from; 2],
        Frame::Routed(routed) => match routed.cargo {
            Cargo::Notify(notify) => [routed.to, notify.coords],
            Cargo::Broken => [routed.to; 2],
            Cargo::Traffic { from, .. } => [routed.to, from],
        },
        _ => [Path::default(); 2],
    };
    paths.iter().any(|path| path.encoded_len() > MAX_PATH_BYTES)
}
