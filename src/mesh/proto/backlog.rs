//! Plaintext that waits for a path or a session.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::identity::PeerId;

pub const HOLD_FOR: Duration = Duration::from_secs(10);
const MAX_PACKETS_PER_KEY: usize = 256;
const MAX_BYTES_PER_KEY: usize = 1 << 20;
pub const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Held {
    packets: VecDeque<(Instant, Vec<u8>)>,
    bytes: usize,
}

/// Where there is no room, the oldest packet of the key that holds the most gives way.
#[derive(Default)]
pub struct Backlog {
    /// No entry is empty.
    by_key: BTreeMap<PeerId, Held>,
    bytes: usize,
}

impl Backlog {
    pub fn push(&mut self, now: Instant, key: PeerId, packet: Vec<u8>) {
        let held = self.by_key.entry(key).or_default();
        held.bytes += packet.len();
        self.bytes += packet.len();
        held.packets.push_back((now + HOLD_FOR, packet));
        let too_much = |held: &Held| {
            held.bytes > MAX_BYTES_PER_KEY || held.packets.len() > MAX_PACKETS_PER_KEY
        };
        while self.by_key.get(&key).is_some_and(too_much) {
            self.pop(&key);
        }
        while self.bytes > MAX_BYTES
            && let Some((&fattest, _)) = self.by_key.iter().max_by_key(|(_, held)| held.bytes)
        {
            self.pop(&fattest);
        }
    }

    pub fn pop(&mut self, key: &PeerId) -> Option<Vec<u8>> {
        let held = self.by_key.get_mut(key)?;
        let (_, packet) = held.packets.pop_front()?;
        held.bytes -= packet.len();
        self.bytes -= packet.len();
        if held.packets.is_empty() {
            self.by_key.remove(key);
        }
        Some(packet)
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn holds(&self, key: &PeerId) -> bool {
        self.by_key.contains_key(key)
    }

    /// Drops what has waited too long, and says when the newest packet that is left will have.
    pub fn expire(&mut self, now: Instant, key: &PeerId) -> Option<Instant> {
        while self.by_key.get(key)?.packets.front()?.0 <= now {
            self.pop(key);
        }
        Some(self.by_key.get(key)?.packets.back()?.0)
    }

    pub fn discard(&mut self, key: &PeerId) {
        self.bytes -= self.by_key.remove(key).map_or(0, |held| held.bytes);
    }
}
