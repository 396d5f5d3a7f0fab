//! A simulated TCP connection between two hosts, and the faults that it can have.

use std::hash::Hash;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use rand::RngExt;

use super::super::super::LinkId;
use super::super::super::frame::Frame;
use super::super::{ms, secs};
use super::{Network, Task};

/// The pause between TCP's keepalive probes, as links set it.
const PROBE_INTERVAL: Duration = secs(2);
const SEGMENT: usize = 1400;

/// How a wire behaves, in both directions.
#[derive(Clone, Copy)]
pub struct Quality {
    pub delay: Duration,
    pub bytes_per_sec: u64,
    /// The chance that a segment is lost. As in TCP, it then arrives late and holds up the rest.
    pub loss: f64,
}

impl Quality {
    pub const LAN: Self = Self::with_delay(ms(1));

    pub const fn with_delay(delay: Duration) -> Self {
        Self {
            delay,
            bytes_per_sec: 125_000_000,
            loss: 0.0,
        }
    }
}

/// A wire, and which of its two ends.
pub type End = (usize, usize);

pub struct Wire {
    pub hosts: [usize; 2],
    /// `None` once that end has closed.
    pub links: [Option<LinkId>; 2],
    pub quality: Quality,
    /// Swallows everything for good, even the news that it has been closed.
    pub silent: bool,
    /// Until then it is a black hole. TCP repeats what was lost, at ever longer pauses.
    pub dark_until: Instant,
    /// The ends whose writes never finish, because the other end has stopped reading.
    pub jammed: [bool; 2],
    pub bytes: usize,
    unread: [BytesMut; 2],
    /// The ends that have been told to wait before they read on.
    waiting: [bool; 2],
    last_arrival: [Instant; 2],
}

impl Wire {
    pub fn new(
        now: Instant,
        hosts: [usize; 2],
        links: [Option<LinkId>; 2],
        quality: Quality,
    ) -> Self {
        Self {
            hosts,
            links,
            quality,
            silent: false,
            dark_until: now,
            jammed: [false; 2],
            bytes: 0,
            unread: Default::default(),
            waiting: [false; 2],
            last_arrival: [now; 2],
        }
    }
}

impl Network {
    pub(super) fn close(&mut self, (index, side): End) {
        let Some(link) = self.wires[index].links[side].take() else {
            return;
        };
        let host = self.wires[index].hosts[side];
        self.hosts[host].ends.remove(&link);
        self.with(host, |node, now| node.remove_link(now, link));
        let wire = &self.wires[index];
        let noticed_at = match self.now < wire.dark_until {
            true => wire.dark_until + PROBE_INTERVAL.mul_f64(self.rng.random()),
            false => self.now,
        };
        if !wire.silent {
            self.schedule(
                noticed_at + wire.quality.delay,
                Task::HangUp((index, 1 - side)),
            );
        }
    }

    pub(super) fn write(&mut self, (wire, side): End) {
        let Wire { hosts, links, .. } = self.wires[wire];
        let Some(link) = links[side] else {
            return;
        };
        let mut batch = Vec::new();
        self.with(hosts[side], |node, now| {
            node.transmit(now, link, &mut batch)
        });
        if batch.is_empty() || self.wires[wire].jammed[side] {
            return;
        }
        let (written, mut passed) = (batch.concat(), Vec::new());
        let mut rest = &written[..];
        while let (before, Some(frame)) = (rest, Frame::take(&mut rest).unwrap()) {
            if (self.tap)(hosts[side], hosts[1 - side], &frame) {
                passed.extend_from_slice(&before[..before.len() - rest.len()]);
            }
        }
        let sent_at = self.inject((wire, side), &passed);
        self.schedule(sent_at, Task::Write((wire, side)));
    }

    /// Sends bytes from one end, and returns when the last of them has left.
    pub fn inject(&mut self, (wire, side): End, bytes: &[u8]) -> Instant {
        let Wire {
            hosts,
            quality,
            dark_until,
            ..
        } = self.wires[wire];
        self.wires[wire].bytes += bytes.len();
        self.hosts[hosts[side]].bytes_sent += bytes.len();
        (self.now - self.clock.origin, wire, side, bytes).hash(&mut self.trace);

        let mut sent_at = self.now;
        for segment in bytes.chunks(SEGMENT) {
            sent_at += Duration::from_secs_f64(segment.len() as f64 / quality.bytes_per_sec as f64);
            let (mut tried_at, mut timeout) = (sent_at, ms(200) + 2 * quality.delay);
            while tried_at < dark_until || self.rng.random_bool(quality.loss) {
                (tried_at, timeout) = (tried_at + timeout, timeout * 2);
            }
            let arrival = (tried_at + quality.delay).max(self.wires[wire].last_arrival[side]);
            self.wires[wire].last_arrival[side] = arrival;
            self.schedule(arrival, Task::Arrive((wire, 1 - side), segment.to_vec()));
        }
        sent_at
    }

    pub(super) fn arrive(&mut self, (index, side): End, bytes: &[u8]) {
        let wire = &mut self.wires[index];
        if !wire.silent {
            wire.unread[side].extend_from_slice(bytes);
            if !wire.waiting[side] {
                self.read((index, side));
            }
        }
    }

    pub(super) fn read(&mut self, (index, side): End) {
        let wire = &mut self.wires[index];
        let (host, mut unread) = (wire.hosts[side], std::mem::take(&mut wire.unread[side]));
        let Some(link) = wire.links[side] else {
            return;
        };
        let wait_until = loop {
            let progress = self.with(host, |node, now| node.receive(now, link, &unread));
            unread.advance(progress.consumed);
            if !progress.paused {
                break progress.wait_until;
            }
        };
        let wire = &mut self.wires[index];
        (wire.unread[side], wire.waiting[side]) = (unread, wait_until.is_some());
        if let Some(at) = wait_until {
            self.schedule(at, Task::Resume((index, side)));
        }
    }
}
