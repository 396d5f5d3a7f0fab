//! Bounds on the large request bodies that are on their way from one node to another.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Bodies up to this size are neither counted nor paced: the limit on open streams bounds them.
pub const SMALL: usize = 16 << 10;

/// What a node has on its way to one peer. The peer allows twice this, so that it refuses only a
/// sender that does not hold back. It cannot make a stream wait instead: unread streams would use
/// up the connection's window, and stall the ones being read.
const SENDING: usize = 64 << 20;

/// A number of bytes that bodies take turns at.
pub struct Budget(Semaphore);

/// A body's part of a [`Budget`], until it is dropped.
pub struct Held<'a>(#[expect(dead_code, reason = "held for its drop")] Option<SemaphorePermit<'a>>);

impl Budget {
    pub fn for_sending() -> Self {
        Self(Semaphore::new(SENDING))
    }

    pub fn for_receiving() -> Self {
        Self(Semaphore::new(2 * SENDING))
    }

    pub async fn wait_for(&self, size: usize) -> Held<'_> {
        match cost(size) {
            0 => Held(None),
            cost => Held(self.0.acquire_many(cost as u32).await.ok()),
        }
    }

    pub fn try_for(&self, size: usize) -> Option<Held<'_>> {
        match cost(size) {
            0 => Some(Held(None)),
            cost => Some(Held(Some(self.0.try_acquire_many(cost as u32).ok()?))),
        }
    }
}

/// What a body counts for. Capped, so that it fits whatever `max_message_size` is.
pub fn cost(size: usize) -> usize {
    if size <= SMALL { 0 } else { size.min(SENDING) }
}
