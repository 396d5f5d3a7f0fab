//! The frames that wait for each peer. Its swarms take turns, so a flood in one delays no other.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::SwarmId;
use crate::identity::PeerId;

/// The most that one exchange carries, and the backlog at which senders are held back.
pub const MAX_BATCH: usize = 256 << 10;
const MAX_BYTES_FOR_ONE: usize = 16 << 20;
/// Others are sent only greetings and refusals, and must not use up the neighbours' room.
const MAX_BYTES_FOR_STRANGER: usize = 32 << 10;
const MAX_BYTES: usize = 128 << 20;
/// A swarm with less than this waiting is not the cause of a full queue, and may still add to it.
const MODEST: usize = 16 << 10;
/// Past this many queues, only neighbours get one. The swarms bound how many those are.
const MAX_PEERS: usize = 1024;
/// What the queue spends on a frame besides its bytes.
const OVERHEAD: usize = 64;
/// A peer that has not answered for this long may be dead, and holds nobody back.
const STALLED_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Lane {
    frames: VecDeque<Bytes>,
    bytes: usize,
}

struct Queue {
    lanes: HashMap<SwarmId, Lane>,
    /// The keys of `lanes`, in the order in which they are served.
    turns: VecDeque<SwarmId>,
    bytes: usize,
    taken_at: Instant,
    /// Whether any frame was for a neighbour. A peer may be one in only some swarms.
    for_neighbour: bool,
}

impl Queue {
    fn waiting_in(&self, swarm: SwarmId) -> usize {
        self.lanes.get(&swarm).map_or(0, |lane| lane.bytes)
    }

    fn push(&mut self, swarm: SwarmId, frame: Bytes) {
        let lane = self.lanes.entry(swarm).or_default();
        if lane.frames.is_empty() {
            self.turns.push_back(swarm);
        }
        lane.bytes += frame.len() + OVERHEAD;
        self.bytes += frame.len() + OVERHEAD;
        lane.frames.push_back(frame);
    }

    /// The frame whose turn it is, if it fits in `room`.
    fn pop(&mut self, room: usize) -> Option<Bytes> {
        let swarm = *self.turns.front()?;
        let lane = self.lanes.get_mut(&swarm)?;
        let frame = lane.frames.pop_front_if(|it| it.len() <= room)?;
        lane.bytes -= frame.len() + OVERHEAD;
        self.bytes -= frame.len() + OVERHEAD;
        self.turns.pop_front();
        match lane.frames.is_empty() {
            true => drop(self.lanes.remove(&swarm)),
            false => self.turns.push_back(swarm),
        }
        Some(frame)
    }
}

/// A peer has a queue for as long as a task is sending to it.
#[derive(Default)]
pub struct Outbox {
    queues: HashMap<PeerId, Queue>,
    bytes: usize,
}

#[derive(Debug, PartialEq)]
pub enum Pushed {
    /// The queue is new, and needs a task.
    First,
    Behind,
    Dropped,
}

impl Outbox {
    pub fn push(
        &mut self,
        now: Instant,
        to: PeerId,
        is_neighbour: bool,
        swarm: SwarmId,
        frame: Bytes,
    ) -> Pushed {
        let size = frame.len() + OVERHEAD;
        let (outcome, fits) = match self.queues.get(&to) {
            None => (Pushed::First, is_neighbour || self.queues.len() < MAX_PEERS),
            Some(queue) if !is_neighbour && !queue.for_neighbour => {
                (Pushed::Behind, queue.bytes < MAX_BYTES_FOR_STRANGER)
            }
            Some(queue) => {
                // When room is short, those that keep up still get theirs.
                let crowded = self.bytes > MAX_BYTES;
                let most = if crowded {
                    MAX_BATCH
                } else {
                    MAX_BYTES_FOR_ONE
                };
                let is_modest = is_neighbour && queue.waiting_in(swarm) < MODEST;
                (Pushed::Behind, queue.bytes < most || is_modest)
            }
        };
        if !fits {
            return Pushed::Dropped;
        }
        let queue = self.queues.entry(to).or_insert(Queue {
            lanes: HashMap::new(),
            turns: VecDeque::new(),
            bytes: 0,
            taken_at: now,
            for_neighbour: false,
        });
        queue.for_neighbour |= is_neighbour;
        queue.push(swarm, frame);
        self.bytes += size;
        outcome
    }

    /// The oldest frames, joined. When there are none, the queue ends.
    pub fn take(&mut self, now: Instant, to: PeerId) -> Option<Bytes> {
        let queue = self.queues.get_mut(&to)?;
        let mut batch = Vec::new();
        while let Some(frame) = queue.pop(MAX_BATCH - batch.len()) {
            batch.extend_from_slice(&frame);
            self.bytes -= frame.len() + OVERHEAD;
        }
        queue.taken_at = now;
        if batch.is_empty() {
            self.discard(to);
            return None;
        }
        Some(batch.into())
    }

    pub fn discard(&mut self, to: PeerId) {
        self.bytes -= self.queues.remove(&to).map_or(0, |queue| queue.bytes);
    }

    /// If `peer` has a backlog in `swarm` and is reading, when it would count as stalled.
    pub fn holds_back_until(&self, now: Instant, peer: PeerId, swarm: SwarmId) -> Option<Instant> {
        let queue = self
            .queues
            .get(&peer)
            .filter(|it| it.waiting_in(swarm) >= MAX_BATCH)?;
        Some(queue.taken_at + STALLED_AFTER).filter(|until| *until > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SWARM: SwarmId = SwarmId([1; 32]);

    #[test]
    fn a_flood_in_one_swarm_neither_delays_nor_drops_another() {
        let (mut outbox, now, peer) = (Outbox::default(), Instant::now(), PeerId([1; 32]));
        let (flood, quiet) = (Bytes::from(vec![0; 64 << 10]), SwarmId::DIRECTORY);
        while outbox.push(now, peer, true, SWARM, flood.clone()) != Pushed::Dropped {}
        let pushed = outbox.push(now, peer, true, quiet, "\x01".into());
        assert_eq!(pushed, Pushed::Behind);
        assert_eq!(outbox.holds_back_until(now, peer, quiet), None);
        assert!(outbox.take(now, peer).unwrap().contains(&1));
    }

    #[test]
    fn a_backlog_holds_back_then_stalls_then_overflows_and_keeps_its_order() {
        let (mut outbox, now, peer) = (Outbox::default(), Instant::now(), PeerId([1; 32]));
        let frame = |number: usize| Bytes::from(vec![number as u8; MAX_BATCH / 4]);
        assert_eq!(outbox.push(now, peer, true, SWARM, frame(0)), Pushed::First);
        assert_eq!(outbox.holds_back_until(now, peer, SWARM), None);

        let kept = (1..)
            .find(|&number| outbox.push(now, peer, true, SWARM, frame(number)) == Pushed::Dropped);
        assert_eq!(kept, Some(MAX_BYTES_FOR_ONE / (MAX_BATCH / 4)));
        let stalled_at = outbox.holds_back_until(now, peer, SWARM).unwrap();
        assert_eq!(outbox.holds_back_until(stalled_at, peer, SWARM), None);

        let sent: Vec<_> = std::iter::from_fn(|| outbox.take(now, peer)).collect();
        assert!(sent.iter().all(|batch| batch.len() == MAX_BATCH));
        assert!(sent.concat() == (0..kept.unwrap()).map(frame).collect::<Vec<_>>().concat());
        assert_eq!((outbox.bytes, outbox.queues.len()), (0, 0));
    }

    #[test]
    fn strangers_that_never_read_leave_the_neighbours_their_room() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        let frame = Bytes::from(vec![0; 64 << 10]);
        for stranger in (0..MAX_PEERS).map(|_| PeerId(rand::random())) {
            while outbox.push(now, stranger, false, SWARM, frame.clone()) != Pushed::Dropped {}
        }
        let neighbour = PeerId([1; 32]);
        for is_neighbour in [true, false].repeat(100) {
            let pushed = outbox.push(now, neighbour, is_neighbour, SWARM, frame.clone());
            assert_ne!(pushed, Pushed::Dropped);
        }
    }

    #[test]
    fn strangers_cannot_take_a_neighbours_place() {
        let mut outbox = Outbox::default();
        let mut push = |is_neighbour| {
            outbox.push(
                Instant::now(),
                PeerId(rand::random()),
                is_neighbour,
                SWARM,
                "frame".into(),
            )
        };
        assert!((0..MAX_PEERS).all(|_| push(false) == Pushed::First));
        assert_eq!((push(false), push(true)), (Pushed::Dropped, Pushed::First));
    }
}
