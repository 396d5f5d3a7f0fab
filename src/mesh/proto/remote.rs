//! Another node that we exchange packets with: where it is, and our session with it.

use std::time::{Duration, Instant};

use super::frame::{Cargo, Frame, Routed};
use super::queue::FlowId;
use super::router::{Hop, Router};
use super::session::Session;
use super::wire::{Coords, Path};
use crate::identity::PeerId;

/// A little longer than the other side goes on using the session.
const LIFETIME: Duration = Duration::from_secs(70);
/// A path is in doubt when this many packets, over this long, have drawn nothing.
const SILENT_AFTER: (u32, Duration) = (3, Duration::from_secs(1));

pub struct Remote {
    pub session: Session,
    pub coords: Option<Coords>,
    /// The number of the last Notify that was accepted.
    pub notify_seq: u64,
    /// Whether the key has signed anything, and so is not just one that somebody named.
    pub verified: bool,
    /// Whether a packet has gone either way, which takes more than a handshake.
    pub used: bool,
    /// When anything last came in its name.
    pub heard_at: Option<Instant>,
    pub expires_at: Instant,
    /// How many packets we have sent since its last valid one, and when the first of them.
    unanswered: Option<(u32, Instant)>,
}

impl Remote {
    pub fn new(now: Instant) -> Self {
        Self {
            session: Session::new(now),
            coords: None,
            notify_seq: 0,
            verified: false,
            used: false,
            heard_at: None,
            expires_at: now + LIFETIME,
            unanswered: None,
        }
    }

    pub fn path(&self) -> Option<Path<'_>> {
        self.coords.as_ref().map(Coords::path)
    }

    /// Notes an authentic message and the coordinates that it gave. Returns whether they are new.
    pub fn confirm(&mut self, now: Instant, coords: Path<'_>) -> bool {
        (self.verified, self.heard_at, self.unanswered) = (true, Some(now), None);
        self.expires_at = now + LIFETIME;
        let moved = self.path() != Some(coords);
        if moved {
            self.coords = Some(coords.ports().collect());
        }
        moved
    }

    /// Notes a packet for it. Returns whether the path has gone silent.
    pub fn count_sent(&mut self, now: Instant) -> bool {
        (self.used, self.expires_at) = (true, now + LIFETIME);
        let (count, since) = self.unanswered.get_or_insert((0, now));
        *count = count.saturating_add(1);
        *count >= SILENT_AFTER.0 && now >= *since + SILENT_AFTER.1
    }
}

/// The way that our traffic to one key takes at this moment.
pub struct Way<'a> {
    source: PeerId,
    dest: PeerId,
    to: Path<'a>,
    hop: Hop,
}

impl<'a> Way<'a> {
    pub fn find(router: &Router, dest: PeerId, to: Option<Path<'a>>) -> Option<Self> {
        Some(Self {
            hop: router.next_hop(&dest, to, u64::MAX)?,
            source: router.tree.records.own().node,
            dest,
            to: to.unwrap_or_default(),
        })
    }

    /// A Traffic frame up to its payload, with room for that.
    pub fn start_frame(&self, router: &Router, payload_len: usize) -> Vec<u8> {
        let header = Routed {
            to: self.to,
            watermark: self.hop.watermark,
            source: self.source,
            dest: self.dest,
            cargo: Cargo::Traffic {
                from: router.coords(),
                payload: &[],
            },
        };
        Frame::Routed(header).encode_start(payload_len)
    }

    pub fn send_frame(&self, now: Instant, router: &mut Router, frame: Vec<u8>) {
        let flow = FlowId::between(&self.source, &self.dest);
        router.links.send_routed(now, self.hop.link, flow, frame);
    }
}
