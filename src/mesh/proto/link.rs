//! One connection to a peer: what waits to be written, whether it is alive, and what it costs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::allowance::Allowance;
use super::frame::Frame;
use super::queue::{FairQueue, FlowId};
use super::timing::Alarms;
use crate::identity::PeerId;

/// Yggdrasil expects an answer within 1 s and hangs up after 3.
const ANSWER_WITHIN: Duration = Duration::from_millis(500);
/// After this much silence, plus two round trips, other links are preferred.
const STALLED_AFTER: Duration = Duration::from_millis(2500);
/// With 16 round trips added, long enough for TCP to get through four losses in a row. Its pauses
/// are then so long that, once the path is back, a new connection is quicker.
const DEAD_AFTER: Duration = Duration::from_secs(8);
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

const MAX_CONTROL_BYTES: usize = 1 << 20;
const MAX_ROUTED_BYTES: usize = 8 << 20;
/// A frame that has waited longer is dropped, unless its flow has little behind it. So the
/// queue is deep on a fast link and shallow on a slow one.
const MAX_DELAY: Duration = Duration::from_millis(100);
const SMALL_BACKLOG: usize = 64 << 10;

/// A batch can no longer be overtaken or dropped, so its size follows the speed of the link.
const MIN_BATCH: usize = 8 << 10;
const MAX_BATCH: usize = 256 << 10;
const SLOW_WRITE: Duration = Duration::from_millis(20);
const STUCK_WRITE: Duration = Duration::from_secs(1);

/// The cost of a link whose round trip is not yet known.
const UNMEASURED_COST: u64 = 4294;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

/// Why the protocol ends a link.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LinkError {
    #[error("the peer sent a frame of impossible length")]
    FrameLength,
    #[error("the peer sent a malformed frame of type {0}")]
    Malformed(u8),
    #[error("the peer sent a tree record or offer that is not validly signed")]
    Forged,
    #[error("the peer stopped answering")]
    Silent,
    #[error("the peer stopped reading")]
    Clogged,
    #[error("the node has too many links, and needed the room for another")]
    Displaced,
}

pub struct Link {
    pub peer: PeerId,
    pub priority: u8,
    pub opened_at: Instant,
    pub bytes_received: u64,
    pub bytes_sent: u64,
    /// Smoothed. Having one also proves that the peer's key signed something fresh.
    pub round_trip: Option<Duration>,
    pub stalled: bool,
    pub allowance: Allowance,
    /// When our outstanding signature request was sent.
    pub asked_at: Option<Instant>,
    /// Frames that are never dropped and overtake all others.
    control: Vec<u8>,
    routed: FairQueue<(Instant, Vec<u8>)>,
    /// How many of those have waited too long to be sent.
    expired: u64,
    /// Whether any of the queued frames calls for an answer.
    queued_active: bool,
    /// Whether the writer has been told of the queued frames, or will come back by itself.
    writer_awake: bool,
    batch_limit: usize,
    /// When the writer took the batch that it is writing, and whether that was a full one.
    writing: Option<(Instant, bool)>,
    answer_by: Option<Instant>,
    awaiting_since: Option<Instant>,
}

impl Link {
    /// In milliseconds.
    pub fn cost(&self) -> u64 {
        let millis = |round_trip: Duration| (round_trip.as_millis() as u64).max(1);
        self.round_trip.map_or(UNMEASURED_COST, millis)
    }

    pub fn packets_dropped(&self) -> u64 {
        self.routed.dropped() + self.expired
    }

    #[cfg(test)]
    pub fn queued_bytes(&self) -> usize {
        self.control.len() + self.routed.bytes()
    }

    /// Takes the first answer to each signature request as a sample of the round trip.
    pub fn measure(&mut self, now: Instant) {
        if let Some(asked_at) = self.asked_at.take() {
            let sample = now - asked_at;
            let smooth = |old: Duration| (old * 7 + sample.min(old * 2)) / 8;
            self.round_trip = Some(self.round_trip.map_or(sample, smooth));
        }
    }

    fn silence_deadline(&self) -> Option<Instant> {
        let patience = match (self.stalled, self.round_trip) {
            (false, round_trip) => STALLED_AFTER + 2 * round_trip.unwrap_or_default(),
            (true, Some(round_trip)) => DEAD_AFTER + 16 * round_trip,
            (true, None) => LONGEST_SILENCE,
        };
        Some(self.awaiting_since? + patience.min(LONGEST_SILENCE))
    }

    fn fill_batch(&mut self, now: Instant, batch: &mut Vec<Vec<u8>>) -> usize {
        if let Some((taken_at, true)) = self.writing {
            self.batch_limit = match now - taken_at > SLOW_WRITE {
                true => MIN_BATCH.max(self.batch_limit / 4),
                false => MAX_BATCH.min(self.batch_limit * 2),
            };
        }
        let mut bytes = self.control.len();
        if bytes > 0 {
            batch.push(std::mem::take(&mut self.control));
        }
        while let Some(((queued_at, frame), behind)) = self.routed.pop() {
            if behind > SMALL_BACKLOG && now - queued_at > MAX_DELAY {
                self.expired += 1;
                continue;
            }
            bytes += frame.len();
            batch.push(frame);
            if bytes >= self.batch_limit {
                break;
            }
        }
        self.writing = (bytes > 0).then_some((now, bytes >= self.batch_limit));
        bytes
    }
}

/// All links. Operations on one that has been removed do nothing.
#[derive(Default)]
pub struct Links {
    table: BTreeMap<LinkId, Link>,
    last_id: u64,
    /// Links whose writers must be woken.
    pub writable: Vec<LinkId>,
    /// Links that the router must remove.
    pub failed: Vec<(LinkId, LinkError)>,
    pub alarms: Alarms<LinkId>,
}

impl Links {
    pub fn add(&mut self, now: Instant, peer: PeerId, priority: u8, salt: u64) -> LinkId {
        self.last_id += 1;
        let link = Link {
            peer,
            priority,
            opened_at: now,
            bytes_received: 0,
            bytes_sent: 0,
            round_trip: None,
            stalled: false,
            allowance: Allowance::default(),
            asked_at: None,
            control: Vec::new(),
            routed: FairQueue::new(MAX_ROUTED_BYTES, salt),
            expired: 0,
            queued_active: false,
            writer_awake: false,
            batch_limit: MAX_BATCH / 8,
            writing: None,
            answer_by: None,
            awaiting_since: None,
        };
        self.table.insert(LinkId(self.last_id), link);
        LinkId(self.last_id)
    }

    pub fn remove(&mut self, id: LinkId) -> Option<Link> {
        self.alarms.cancel(id);
        self.table.remove(&id)
    }

    pub fn get(&self, id: LinkId) -> Option<&Link> {
        self.table.get(&id)
    }

    pub fn get_mut(&mut self, id: LinkId) -> Option<&mut Link> {
        self.table.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Link> {
        self.table.values()
    }

    pub fn send_control(&mut self, id: LinkId, frame: &Frame<'_>) {
        let Some(link) = self.wake(id) else { return };
        if link.control.len() > MAX_CONTROL_BYTES {
            return;
        }
        link.queued_active |= !matches!(frame, Frame::KeepAlive);
        link.control.extend(frame.encode());
        if link.control.len() > MAX_CONTROL_BYTES {
            self.failed.push((id, LinkError::Clogged));
        }
    }

    pub fn send_routed(&mut self, now: Instant, id: LinkId, flow: FlowId, frame: Vec<u8>) {
        let Some(link) = self.wake(id) else { return };
        let len = frame.len();
        link.queued_active = true;
        link.routed.push(flow, (now, frame), len);
        // A peer that has stopped reading must not tie up a deep queue.
        if link
            .writing
            .is_some_and(|(since, _)| now - since > STUCK_WRITE)
        {
            link.routed.shed(MAX_BATCH);
        }
    }

    /// Counts a costly frame to be relayed, and says whether it is more than its link is assured.
    pub fn is_surplus(&mut self, now: Instant, came_by: Option<LinkId>) -> bool {
        let link = came_by.and_then(|id| self.table.get_mut(&id));
        link.is_some_and(|link| link.allowance.assured.admit(now).is_err())
    }

    pub fn takes_surplus(&mut self, now: Instant, id: LinkId) -> bool {
        let link = self.table.get_mut(&id);
        link.is_some_and(|link| link.allowance.surplus.admit(now).is_ok())
    }

    fn wake(&mut self, id: LinkId) -> Option<&mut Link> {
        let link = self.table.get_mut(&id)?;
        if !std::mem::replace(&mut link.writer_awake, true) {
            self.writable.push(id);
        }
        Some(link)
    }

    /// Appends the frames to write next. The writer calls again until there are none.
    pub fn transmit(&mut self, now: Instant, id: LinkId, batch: &mut Vec<Vec<u8>>) {
        let Some(link) = self.table.get_mut(&id) else {
            return;
        };
        let bytes = link.fill_batch(now, batch);
        link.writer_awake = bytes > 0;
        if bytes == 0 {
            return;
        }
        link.bytes_sent += bytes as u64;
        link.answer_by = None;
        // Armed once: were every write to push it back, a busy sender would never notice.
        if link.queued_active && link.awaiting_since.is_none() {
            link.awaiting_since = Some(now);
            self.alarms.set(id, now + STALLED_AFTER);
        }
        link.queued_active = link.routed.bytes() > 0;
    }

    /// Notes that bytes came. Part of a frame is a sign of life too, and is answered, so that a
    /// large frame on a slow link ends it at neither end. Returns whether that ended a stall.
    pub fn heard(&mut self, now: Instant, id: LinkId, bytes: usize, needs_answer: bool) -> bool {
        let Some(link) = self.table.get_mut(&id) else {
            return false;
        };
        link.bytes_received += bytes as u64;
        link.awaiting_since = None;
        if needs_answer && link.answer_by.is_none() {
            link.answer_by = Some(now + ANSWER_WITHIN);
            self.alarms.set(id, now + ANSWER_WITHIN);
        }
        std::mem::take(&mut link.stalled)
    }

    /// Sends the keepalives that are due and judges silences. Returns whether a link stalled.
    pub fn handle_timeout(&mut self, now: Instant) -> bool {
        let (mut owed, mut any_stalled) = (Vec::new(), false);
        for id in self.alarms.ringing(now) {
            let Some(link) = self.table.get_mut(&id) else {
                continue;
            };
            if link.answer_by.take_if(|by| *by <= now).is_some() {
                owed.push(id);
            }
            if link.silence_deadline().is_some_and(|at| at <= now) {
                // Two steps even if both are overdue: it may be this process that was paused.
                if std::mem::replace(&mut link.stalled, true) {
                    self.failed.push((id, LinkError::Silent));
                    continue;
                }
                any_stalled = true;
            }
            let silence = link.silence_deadline();
            let silence = silence.map(|at| at.max(now + ANSWER_WITHIN / 4));
            for at in link.answer_by.into_iter().chain(silence) {
                self.alarms.set(id, at);
            }
        }
        for id in owed {
            self.send_control(id, &Frame::KeepAlive);
        }
        any_stalled
    }
}
