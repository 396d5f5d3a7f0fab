//! A bounded queue that shares its room and its output fairly between flows.

use std::collections::VecDeque;

use crate::identity::PeerId;

/// What an item costs beyond its bytes, so that tiny packets are bounded too.
const OVERHEAD: usize = 96;
/// The bytes that a flow may send in one turn.
const QUANTUM: isize = 16 * 1024;
/// The most slots that an emptied flow keeps for the next one.
const SPARE_SLOTS: usize = 64;

/// The keys at the two ends of a flow, folded into one number.
#[derive(Clone, Copy)]
pub struct FlowId(u64);

impl FlowId {
    pub fn between(source: &PeerId, dest: &PeerId) -> Self {
        // Not the first word, which some keys have mined for zeros.
        let word = |key: &PeerId| u64::from_le_bytes(key.0.as_chunks().0[1]);
        Self(word(source) ^ word(dest).rotate_left(32))
    }

    /// Another flow between the same keys.
    pub fn sibling(self) -> Self {
        Self(!self.0)
    }
}

struct Flow<T> {
    bucket: u8,
    bytes: usize,
    credit: isize,
    /// Items with their costs. Never empty.
    items: VecDeque<(T, usize)>,
}

/// Flows take turns, and each keeps its order. When the queue is full, the flow that holds the
/// most loses its oldest item. Flows are hashed into 256 buckets, which bounds the bookkeeping.
pub struct FairQueue<T> {
    flows: VecDeque<Flow<T>>,
    spare: VecDeque<(T, usize)>,
    bytes: usize,
    limit: usize,
    salt: u64,
    shed: u64,
}

impl<T> FairQueue<T> {
    /// A secret `salt` keeps others from choosing keys that share a victim's bucket.
    pub fn new(limit: usize, salt: u64) -> Self {
        Self {
            flows: VecDeque::new(),
            spare: VecDeque::new(),
            bytes: 0,
            limit,
            salt: salt | 1,
            shed: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many items it has dropped.
    pub fn dropped(&self) -> u64 {
        self.shed
    }

    pub fn push(&mut self, flow: FlowId, item: T, len: usize) {
        let bucket = (flow.0.wrapping_mul(self.salt) >> 56) as u8;
        let known = self.flows.iter().position(|flow| flow.bucket == bucket);
        let index = known.unwrap_or_else(|| {
            self.flows.push_back(Flow {
                bucket,
                bytes: 0,
                credit: QUANTUM,
                items: std::mem::take(&mut self.spare),
            });
            self.flows.len() - 1
        });
        let cost = len + OVERHEAD;
        self.flows[index].items.push_back((item, cost));
        self.flows[index].bytes += cost;
        self.bytes += cost;
        self.shed(self.limit);
    }

    /// Drops items until at most `bytes` are queued.
    pub fn shed(&mut self, bytes: usize) {
        while self.bytes > bytes {
            let fattest = (0..self.flows.len()).max_by_key(|&index| self.flows[index].bytes);
            self.take(fattest.unwrap_or(0));
            self.shed += 1;
        }
    }

    /// The next item, and the bytes that its flow still has queued.
    pub fn pop(&mut self) -> Option<(T, usize)> {
        loop {
            let flow = self.flows.front_mut()?;
            if flow.credit > 0 {
                flow.credit -= flow.items.front()?.1 as isize;
                return self.take(0);
            }
            flow.credit += QUANTUM;
            self.flows.rotate_left(1);
        }
    }

    fn take(&mut self, index: usize) -> Option<(T, usize)> {
        let flow = self.flows.get_mut(index)?;
        let (item, cost) = flow.items.pop_front()?;
        flow.bytes -= cost;
        self.bytes -= cost;
        let behind = flow.bytes;
        if flow.items.is_empty() {
            self.spare = self.flows.remove(index)?.items;
            self.spare.shrink_to(SPARE_SLOTS);
        }
        Some((item, behind))
    }
}
