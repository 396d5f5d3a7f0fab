//! The order of one peer's messages, which each come on a connection of their own.

use std::collections::BTreeSet;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::timeout;

use super::tcp::Stream;
use crate::transport::room::Tenant;

/// How long a connection that says nothing may hold up the messages behind it.
pub const SILENT_TURN: Duration = Duration::from_secs(2);

/// The numbers of a peer's connections that may still bring a message. Each connection holds it.
pub type Line = Arc<watch::Sender<BTreeSet<u64>>>;

/// A connection's place in line. AXL sends each message on a new connection without waiting for
/// the last, so only the order of connections keeps a short message behind a long one.
pub struct Turn {
    line: Line,
    number: u64,
}

impl Turn {
    pub fn join(line: Line, number: u64) -> Self {
        let turn = Self { line, number };
        turn.claim();
        turn
    }

    /// Reads `count` bytes. While the sender is silent, as it is for good if it has died, the
    /// connections behind it may go first.
    pub async fn read(
        &self,
        stream: &mut Stream,
        count: usize,
        tenant: &Tenant,
    ) -> io::Result<Bytes> {
        let mut bytes = Vec::with_capacity(count);
        while bytes.len() < count {
            self.readable(stream).await;
            let before = bytes.len();
            stream.read_more(&mut bytes, count).await?;
            tenant.received(bytes.len() - before);
        }
        Ok(bytes.into())
    }

    pub async fn readable(&self, stream: &mut Stream) -> bool {
        if timeout(SILENT_TURN, stream.readable()).await.is_err() {
            self.pass();
        }
        let readable = stream.readable().await;
        self.claim();
        readable
    }

    /// Waits for `room` to read a message into. The connections behind this one may hold all there
    /// is while they wait for it, so in time they may go first.
    pub async fn wait_for_room<T>(&self, room: impl Future<Output = T>) -> T {
        let mut room = pin!(room);
        if let Ok(room) = timeout(SILENT_TURN, &mut room).await {
            return room;
        }
        self.pass();
        let room = room.await;
        self.claim();
        room
    }

    fn claim(&self) {
        self.line
            .send_if_modified(|waiting| waiting.insert(self.number));
    }

    pub async fn wait(&self) {
        let is_first = |waiting: &BTreeSet<u64>| waiting.range(..self.number).next().is_none();
        let _ = self.line.subscribe().wait_for(is_first).await;
    }

    pub fn pass(&self) {
        self.line
            .send_if_modified(|waiting| waiting.remove(&self.number));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.pass();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::budget::Budget;

    #[tokio::test(start_paused = true)]
    async fn a_later_connection_that_holds_all_the_room_does_not_wait_for_ever() {
        let (line, budget) = (Line::default(), Budget::for_sending());
        let [first, second] = [1, 2].map(|number| Turn::join(line.clone(), number));
        let held = budget.wait_for(usize::MAX).await;
        let store_second = async {
            second.wait().await;
            drop(held);
        };
        let read_first = first.wait_for_room(budget.wait_for(1 << 20));
        let both = async { tokio::join!(read_first, store_second) };
        assert!(timeout(2 * SILENT_TURN, both).await.is_ok());
    }
}
