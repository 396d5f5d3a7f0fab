//! The half of a node that talks to other nodes end to end: paths, sessions and waiting packets.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::address::partial_key_of;
use super::backlog::Backlog;
use super::frame::{Cargo, Notify, Routed};
use super::handshake::Handshake;
use super::local::Local;
use super::node::Event;
use super::ratchet::Rejected;
use super::remote::{Remote, Way};
use super::router::Router;
use super::search::Searches;
use super::session::Step;
use super::timing::{Alarms, RateLimit};
use super::wire::{Coords, Path};
use crate::identity::PeerId;

pub const MAX_REMOTES: usize = 4096;
/// How long Data that we cannot open keeps Inits going.
const RECOVER_FOR: Duration = Duration::from_secs(2);
/// How often a node that we have no way to is reconsidered, if nothing else happens.
const RECHECK_AFTER: Duration = Duration::from_secs(1);

/// Who is told when we move: nodes heard from this recently, and no more of them than this.
const TALKING_FOR: Duration = Duration::from_secs(10);
const MAX_TOLD_OF_MOVE: usize = 256;

/// The rest of the node, as the endpoint sees it during one call.
pub struct Context<'a> {
    pub now: Instant,
    pub local: &'a mut Local,
    pub router: &'a mut Router,
    pub events: &'a mut VecDeque<Event>,
}

pub struct Endpoint {
    pub remotes: BTreeMap<PeerId, Box<Remote>>,
    pub backlog: Backlog,
    pub searches: Searches,
    pub alarms: Alarms<PeerId>,
    /// Data from a stranger is unauthenticated, so few of them are remembered and answered.
    strangers: RateLimit,
    /// The number and coordinates in our last Notify.
    notified: (u64, Coords),
}

impl Endpoint {
    pub fn new() -> Self {
        Self {
            remotes: BTreeMap::new(),
            backlog: Backlog::default(),
            searches: Searches::default(),
            alarms: Alarms::default(),
            strangers: RateLimit::new(256, Duration::from_millis(10)),
            notified: Default::default(),
        }
    }

    /// Sends `head || body` in the session with `to`, now or when there is one.
    pub fn send(&mut self, cx: &mut Context<'_>, to: PeerId, head: &[u8], body: &[u8]) {
        if self.backlog.holds(&to) || !self.send_now(cx, to, (head, body)) {
            self.remote(cx.now, to).count_sent(cx.now);
            self.backlog.push(cx.now, to, [head, body].concat());
            self.drive(cx, to);
        }
    }

    fn send_now(&mut self, cx: &mut Context<'_>, to: PeerId, parts: (&[u8], &[u8])) -> bool {
        let Some(remote) = self.remotes.get_mut(&to) else {
            return false;
        };
        let path = remote.coords.as_ref().map(Coords::path);
        let Some(way) = Way::find(cx.router, to, path) else {
            return false;
        };
        let Some(ratchet) = remote.session.sender(cx.now) else {
            return false;
        };
        if let Some(frame) = ratchet.seal(parts, |len| way.start_frame(cx.router, len)) {
            way.send_frame(cx.now, cx.router, frame);
        }
        // Not every dead end sends Broken. A direct link has its own test of life.
        if remote.count_sent(cx.now) && cx.router.direct_link(&to).is_none_or(|it| it.1.stalled) {
            self.searches.want(cx.now, to);
        }
        true
    }

    fn remote(&mut self, now: Instant, key: PeerId) -> &mut Remote {
        if self.remotes.len() >= MAX_REMOTES && !self.remotes.contains_key(&key) {
            self.make_room();
        }
        self.remotes.entry(key).or_insert_with(|| {
            let remote = Remote::new(now);
            self.alarms.set(key, remote.expires_at);
            Box::new(remote)
        })
    }

    /// Forgets the least valued eighth at once, so that not every newcomer costs a scan.
    fn make_room(&mut self) {
        let worths = self.remotes.iter().map(|(key, remote)| {
            let real = remote.verified || self.backlog.holds(key);
            (
                real,
                remote.verified && remote.used,
                remote.expires_at,
                *key,
            )
        });
        let mut worths: Vec<_> = worths.collect();
        for (.., key) in worths.select_nth_unstable(MAX_REMOTES / 8).0 {
            self.forget(key);
        }
    }

    fn forget(&mut self, key: &PeerId) {
        self.remotes.remove(key);
        self.backlog.discard(key);
        self.alarms.cancel(*key);
    }

    /// Does whatever brings the packets for `key` closer to leaving: a lookup, an Init, or
    /// sending them.
    fn drive(&mut self, cx: &mut Context<'_>, key: PeerId) {
        let now = cx.now;
        let Some(remote) = self.remotes.get_mut(&key) else {
            return;
        };
        let held_until = self.backlog.expire(now, &key);
        let can_send = held_until.is_some() && remote.session.sender(now).is_some();
        if let Some(until) = held_until.filter(|_| !can_send) {
            remote.session.open_until(now, until);
        }
        if remote.session.next_step_at(now).is_none() && !can_send {
            return;
        }
        if Way::find(cx.router, key, remote.path()).is_none() {
            self.searches.want(now, key);
            self.alarms.set(key, now + RECHECK_AFTER);
            return;
        }

        let step = remote.session.step(now, cx.local, remote.heard_at);
        if let Some(at) = remote.session.next_step_at(now) {
            self.alarms.set(key, at);
        }
        let coords = remote.coords.clone();
        let path = coords.as_ref().map(Coords::path);
        match step {
            Some(Step::Init(init)) => send_handshake(cx, key, path, init),
            Some(Step::CheckPaths) => {
                // Yggdrasil holds its Ack until it finds us, and does not repeat a lost lookup.
                self.notify(cx, key, path.unwrap_or_default());
                self.searches.want(now, key);
            }
            None => {}
        }
        while can_send && let Some(packet) = self.backlog.pop(&key) {
            self.send_now(cx, key, (&packet, &[]));
        }
    }

    /// Retries what is due, and forgets the nodes that have long been idle.
    pub fn handle_timeout(&mut self, cx: &mut Context<'_>) {
        for key in self.alarms.ringing(cx.now) {
            match self.remotes.get(&key).map(|remote| remote.expires_at) {
                Some(expires_at) if expires_at > cx.now => {
                    self.alarms.set(key, expires_at);
                    self.drive(cx, key);
                }
                _ => self.forget(&key),
            }
        }
    }

    /// The tree has changed, so there may be a way to the nodes that we are trying to reach.
    pub fn hurry(&mut self, cx: &mut Context<'_>, moved: bool) {
        self.searches.hurry(cx.now, moved);
        if moved {
            self.announce_move(cx);
        }
        for (key, remote) in &mut self.remotes {
            if remote.session.next_step_at(cx.now).is_some() || self.backlog.holds(key) {
                self.alarms.set(*key, cx.now);
            }
        }
    }

    /// The full key behind a partial one, if it is known. Otherwise it is looked up.
    pub fn resolve(&mut self, cx: &mut Context<'_>, partial: PeerId) -> Option<PeerId> {
        // The padding is all ones, so the keys that fit sort just below their partial key.
        let fits = |key: &&PeerId| partial_key_of(key) == partial;
        let remotes = self.remotes.range(..=partial).rev().map(|(key, _)| key);
        let peers = cx.router.peers.range(..=partial).rev().map(|(key, _)| key);
        let mut remotes = remotes.take_while(fits);
        let mut peers = peers.take_while(fits);
        let known = (remotes.find(|key| self.remotes[key].verified))
            .or_else(|| peers.find(|key| cx.router.direct_link(key).is_some()))
            .copied();
        if known.is_none() {
            self.searches.want(cx.now, partial);
        }
        known
    }

    /// Tells `dest`, which is at `to`, where we are.
    pub fn notify(&mut self, cx: &mut Context<'_>, dest: PeerId, to: Path<'_>) {
        // New coordinates are believed only under a higher number, even within one second.
        let (seq, coords) = &mut self.notified;
        let moved = *coords != cx.router.tree.place.coords;
        *seq = (cx.local.clock.unix_secs(cx.now)).max(*seq + u64::from(moved));
        coords.clone_from(&cx.router.tree.place.coords);
        let lead = self.remotes.get(&dest).map_or(0, |it| it.session.lead());
        let frame = Routed {
            to,
            watermark: u64::MAX,
            source: cx.local.id,
            dest,
            cargo: Cargo::Notify(Notify::new(&cx.local.identity, *seq + lead, coords.path())),
        };
        cx.router.forward(cx.now, frame, None);
    }

    /// Tells the nodes that we are talking with that we have moved. Yggdrasil would otherwise
    /// lose packets until its lookup finds us, which can take a second.
    fn announce_move(&mut self, cx: &mut Context<'_>) {
        let is_talking = |remote: &Remote| {
            remote.verified && remote.heard_at.is_some_and(|at| cx.now < at + TALKING_FOR)
        };
        let talking: Vec<_> = (self.remotes.iter())
            .filter(|(_, remote)| is_talking(remote))
            .filter_map(|(key, remote)| Some((*key, remote.coords.clone()?)))
            .take(MAX_TOLD_OF_MOVE)
            .collect();
        for (key, coords) in talking {
            self.notify(cx, key, coords.path());
        }
    }

    pub fn handle_notify(&mut self, cx: &mut Context<'_>, source: PeerId, notify: Notify<'_>) {
        // The first answer is taken whatever its number, for the node's clock may have gone
        // back. Should it be a replay, the true answer has a higher number and replaces it.
        let keys = [source, partial_key_of(&source)];
        let is_newer = (self.remotes.get(&source)).is_some_and(|it| notify.seq > it.notify_seq);
        let mut searches = keys.iter().filter_map(|key| self.searches.is_answered(key));
        if !searches.any(|answered| !answered || is_newer) || !notify.is_from(&source) {
            return;
        }
        keys.iter().for_each(|key| self.searches.mark_answered(key));
        let remote = self.remote(cx.now, source);
        remote.notify_seq = notify.seq;
        let had_path = remote.coords.is_some();
        if remote.confirm(cx.now, notify.coords) && had_path {
            remote.session.hurry(cx.now);
        }
        cx.events.push_back(Event::KeysLearned);
        self.drive(cx, source);
    }

    pub fn handle_broken(&mut self, now: Instant, dest: PeerId) {
        if self.remotes.contains_key(&dest) {
            self.searches.want(now, dest);
        }
    }

    pub fn handle_handshake(
        &mut self,
        cx: &mut Context<'_>,
        (source, from): (PeerId, Path<'_>),
        message: &[u8],
    ) {
        let Ok(handshake) = Handshake::open(cx.local, &source, message) else {
            return;
        };
        let remote = self.remote(cx.now, source);
        let outcome = remote.session.handle_handshake(cx.now, cx.local, handshake);
        if outcome.accepted {
            remote.confirm(cx.now, from);
            self.searches.mark_answered(&source);
        }
        if outcome.started {
            cx.events.push_back(Event::SessionStarted(source));
        }
        if let Some(reply) = outcome.reply {
            send_handshake(cx, source, Some(from), reply);
        }
        self.drive(cx, source);
    }

    /// Opens a Data packet. One that does not open draws an Init, or after a restart we would
    /// stay deaf to a node that keeps sending.
    pub fn handle_data(
        &mut self,
        cx: &mut Context<'_>,
        (source, from): (PeerId, Path<'_>),
        packet: &[u8],
    ) -> Option<Bytes> {
        let now = cx.now;
        let remote = match self.remotes.get_mut(&source) {
            Some(remote) => remote,
            None if self.strangers.admit(now).is_ok() => self.remote(now, source),
            None => return None,
        };
        match remote.session.handle_data(now, cx.local, packet) {
            Ok(plaintext) => {
                remote.used = true;
                if remote.confirm(now, from) {
                    self.drive(cx, source);
                }
                return Some(plaintext);
            }
            Err(Rejected::WrongKeys) => {
                remote.heard_at = Some(now);
                remote.coords.get_or_insert_with(|| from.ports().collect());
                remote.session.open_until(now, now + RECOVER_FOR);
                self.drive(cx, source);
            }
            Err(Rejected::Ignored) => {}
        }
        None
    }
}

fn send_handshake(cx: &mut Context<'_>, dest: PeerId, to: Option<Path<'_>>, handshake: Handshake) {
    if let Some(way) = Way::find(cx.router, dest, to)
        && let Some(message) = handshake.seal(cx.local, &dest)
    {
        let mut frame = way.start_frame(cx.router, message.len());
        frame.extend(message);
        way.send_frame(cx.now, cx.router, frame);
    }
}
