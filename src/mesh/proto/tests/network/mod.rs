//! Nodes joined by simulated byte streams, in virtual time. A seed decides everything.

mod shape;
mod wire;

use std::collections::BTreeMap;
use std::hash::DefaultHasher;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub use self::shape::Shape;
pub use self::wire::Quality;
use self::wire::{End, Wire};
use super::super::frame::Frame;
use super::super::{Clock, Event, LinkId, Node, Protocol};
use super::clock_at;
use crate::identity::{Identity, PeerId};

pub struct Host {
    identity: Identity,
    pub node: Node,
    /// Takes effect at the next restart.
    pub clock_behind: Duration,
    pub inbox: Vec<(PeerId, Bytes)>,
    /// All events but those that the network acts on.
    pub events: Vec<Event>,
    pub wakeups: usize,
    pub bytes_sent: usize,
    ends: BTreeMap<LinkId, End>,
    timer_at: Option<Instant>,
}

enum Task {
    Timer(usize),
    Write(End),
    Arrive(End, Vec<u8>),
    Resume(End),
    HangUp(End),
}

/// Sees each frame with the hosts that it goes from and to, and says whether it passes.
type Tap = Box<dyn FnMut(usize, usize, &Frame<'_>) -> bool>;

pub struct Network {
    pub now: Instant,
    pub hosts: Vec<Host>,
    pub wires: Vec<Wire>,
    pub rng: StdRng,
    pub tap: Tap,
    /// Of every byte written, with its time and wire.
    pub trace: DefaultHasher,
    clock: Clock,
    agenda: BTreeMap<(Instant, u64), Task>,
    tasks_made: u64,
}

impl Network {
    /// Unconnected hosts, numbered in the order of their keys, so that 0 is the root.
    pub fn new(hosts: usize, seed: u64) -> Self {
        let (now, mut rng) = (Instant::now(), StdRng::seed_from_u64(seed));
        let clock = clock_at(now);
        let mut identities: Vec<_> = (0..hosts)
            .map(|_| Identity::from_seed(rng.random()))
            .collect();
        identities.sort_by_key(Identity::id);
        let hosts = identities.into_iter().map(|identity| Host {
            node: Node::new(&identity, "{}".into(), clock, rng.random()),
            identity,
            clock_behind: Duration::ZERO,
            inbox: Vec::new(),
            events: Vec::new(),
            wakeups: 0,
            bytes_sent: 0,
            ends: BTreeMap::new(),
            timer_at: None,
        });
        Self {
            now,
            hosts: hosts.collect(),
            wires: Vec::new(),
            rng,
            tap: Box::new(|_, _, _| true),
            trace: DefaultHasher::new(),
            clock,
            agenda: BTreeMap::new(),
            tasks_made: 0,
        }
    }

    /// Hosts joined one after another, in the given order. A host may come twice, making a ring.
    pub fn chain(order: &[usize], quality: Quality) -> Self {
        let mut net = Self::new(order.iter().max().unwrap() + 1, 0);
        for pair in order.windows(2) {
            net.connect(pair[0], pair[1], quality);
        }
        net
    }

    /// Hosts joined as `shape` says. Their keys have nothing to do with their places.
    pub fn shaped(shape: Shape, hosts: usize, seed: u64) -> Self {
        let mut net = Self::new(hosts, seed);
        let mut order: Vec<usize> = (0..hosts).collect();
        order.shuffle(&mut net.rng);
        for ([a, b], delay) in shape.wires(hosts, &mut net.rng) {
            net.connect(order[a], order[b], Quality::with_delay(delay));
        }
        net
    }

    pub fn id(&self, host: usize) -> PeerId {
        self.hosts[host].identity.id()
    }

    pub fn host_of(&self, key: PeerId) -> usize {
        self.hosts.partition_point(|host| host.identity.id() < key)
    }

    /// Returns the wire's number.
    pub fn connect(&mut self, a: usize, b: usize, quality: Quality) -> usize {
        let wire = self.wires.len();
        let links = [(0, a, b), (1, b, a)].map(|(side, host, other)| {
            let peer = self.id(other);
            let link = self.hosts[host].node.add_link(self.now, peer, 0);
            self.hosts[host].ends.insert(link, (wire, side));
            Some(link)
        });
        self.wires.push(Wire::new(self.now, [a, b], links, quality));
        self.collect(a);
        self.collect(b);
        wire
    }

    pub fn is_up(&self, wire: usize) -> bool {
        self.wires[wire].links.iter().all(Option::is_some)
    }

    pub fn cut(&mut self, wire: usize) {
        self.close((wire, 0));
        self.close((wire, 1));
    }

    /// Replaces a wire that was cut.
    pub fn reconnect(&mut self, wire: usize) -> usize {
        let Wire { hosts, quality, .. } = self.wires[wire];
        self.connect(hosts[0], hosts[1], quality)
    }

    /// Reboots the host and replaces its wires at once.
    pub fn restart(&mut self, host: usize) {
        for wire in self.reboot(host) {
            self.reconnect(wire);
        }
    }

    /// The host forgets everything but its key. Returns the wires that it has lost.
    pub fn reboot(&mut self, host: usize) -> Vec<usize> {
        let ends = std::mem::take(&mut self.hosts[host].ends);
        ends.values().for_each(|&end| self.close(end));
        let identity = self.hosts[host].identity.clone();
        let clock = Clock {
            unix_at_origin: self.clock.unix_at_origin + (self.now - self.clock.origin)
                - self.hosts[host].clock_behind,
            origin: self.now,
        };
        self.hosts[host].node = Node::new(&identity, "{}".into(), clock, self.rng.random());
        ends.into_values().map(|(wire, _)| wire).collect()
    }

    /// Calls into a node, and schedules what comes of it.
    pub fn with<T>(&mut self, host: usize, call: impl FnOnce(&mut Node, Instant) -> T) -> T {
        let result = call(&mut self.hosts[host].node, self.now);
        self.collect(host);
        result
    }

    pub fn send(&mut self, from: usize, to: usize, payload: &[u8]) {
        let to = self.id(to);
        self.with(from, |node, now| {
            node.send(now, to, Protocol::Sapwood, payload)
        });
    }

    /// Takes the payloads that have reached a host.
    pub fn received(&mut self, host: usize) -> Vec<Bytes> {
        let inbox = self.hosts[host].inbox.drain(..);
        inbox.map(|(_, payload)| payload).collect()
    }

    /// Sends one datagram, and returns how long it took.
    #[track_caller]
    pub fn deliver(&mut self, from: usize, to: usize, within: Duration) -> Duration {
        self.probe(from, to, within, within)
    }

    /// Sends a datagram every `pause` until one arrives, and returns how long that took.
    #[track_caller]
    pub fn probe(&mut self, from: usize, to: usize, pause: Duration, within: Duration) -> Duration {
        let start = self.now;
        let mark = Bytes::from(self.rng.random::<[u8; 8]>().to_vec());
        let expected = (self.id(from), mark.clone());
        while self.now < start + within {
            self.send(from, to, &mark);
            if self.run_until(pause, |net| net.hosts[to].inbox.contains(&expected)) {
                self.hosts[to]
                    .inbox
                    .retain(|datagram| *datagram != expected);
                return self.now - start;
            }
        }
        panic!("nothing got from {from} to {to} within {within:?}");
    }

    /// The host at the top of this host's ancestry, if that is whole.
    pub fn root_of(&self, host: usize) -> Option<usize> {
        let records = &self.hosts[host].node.router.tree.records;
        Some(self.host_of(records.ancestry(&self.id(host)).root()?))
    }

    pub fn bytes_carried(&self) -> usize {
        self.wires.iter().map(|wire| wire.bytes).sum()
    }

    pub fn run(&mut self, time: Duration) {
        self.run_until(time, |_| false);
    }

    /// Runs until `done` holds, or for `limit`. Returns whether it holds.
    pub fn run_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let end = self.now + limit;
        while !done(self) {
            let Some(next) = self.agenda.first_entry().filter(|it| it.key().0 <= end) else {
                self.now = end;
                return false;
            };
            let ((at, _), task) = next.remove_entry();
            self.now = at;
            self.perform(task);
        }
        true
    }

    fn schedule(&mut self, at: Instant, task: Task) {
        self.tasks_made += 1;
        self.agenda
            .insert((at.max(self.now), self.tasks_made), task);
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::Timer(host) if self.hosts[host].timer_at.is_none_or(|at| at > self.now) => {}
            Task::Timer(host) => {
                self.hosts[host].timer_at = None;
                self.hosts[host].wakeups += 1;
                self.with(host, Node::handle_timeout);
            }
            Task::Write(end) => self.write(end),
            Task::Arrive(end, bytes) => self.arrive(end, &bytes),
            Task::Resume(end) => self.read(end),
            Task::HangUp(end) => self.close(end),
        }
    }

    fn collect(&mut self, index: usize) {
        while let Some(event) = self.hosts[index].node.poll_event() {
            let host = &mut self.hosts[index];
            match event {
                Event::Writable(link) => {
                    if let Some(&end) = host.ends.get(&link) {
                        self.schedule(self.now, Task::Write(end));
                    }
                }
                Event::Closed(link, _) => {
                    let end = host.ends[&link];
                    host.events.push(event);
                    self.close(end);
                }
                Event::Datagram { from, payload, .. } => host.inbox.push((from, payload)),
                Event::KeysLearned => {}
                _ => host.events.push(event),
            }
        }
        let host = &mut self.hosts[index];
        if let Some(at) = host.node.deadline()
            && host.timer_at.is_none_or(|known| at < known)
        {
            host.timer_at = Some(at);
            self.schedule(at, Task::Timer(index));
        }
    }
}
