//! The queues between the link readers and whoever consumes datagrams.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;

use super::driver::Driver;
use super::proto::Protocol;
use super::proto::queue::{FairQueue, FlowId};
use crate::identity::PeerId;

const MAX_UNREAD_BYTES: usize = 8 << 20;

pub struct Mailbox {
    queue: FairQueue<(PeerId, Bytes)>,
    reader: Option<Waker>,
}

impl Default for Mailbox {
    fn default() -> Self {
        Self {
            queue: FairQueue::new(MAX_UNREAD_BYTES, rand::random()),
            reader: None,
        }
    }
}

impl Mailbox {
    pub fn push(&mut self, from: PeerId, payload: Bytes) {
        let (flow, len) = (FlowId::between(&from, &from), payload.len());
        self.queue.push(flow, (from, payload), len);
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn pop(&mut self) -> Option<(PeerId, Bytes)> {
        self.queue.pop().map(|(datagram, _)| datagram)
    }

    pub fn bytes(&self) -> usize {
        self.queue.bytes()
    }
}

/// The datagrams of one protocol, each with the full, authenticated key of its sender.
///
/// Senders take turns. If 8 MiB go unread, the one with the most waiting loses its oldest.
pub struct Datagrams {
    driver: Arc<Driver>,
    protocol: Protocol,
}

impl Datagrams {
    pub(super) fn new(driver: &Arc<Driver>, protocol: Protocol) -> Self {
        Self {
            driver: driver.clone(),
            protocol,
        }
    }

    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<(PeerId, Bytes)> {
        let mut state = self.driver.lock();
        let mailbox = state.mailbox(self.protocol);
        let datagram = mailbox.pop();
        if datagram.is_none() {
            mailbox.reader = Some(cx.waker().clone());
        }
        datagram.map_or(Poll::Pending, Poll::Ready)
    }

    /// Cancel-safe.
    pub async fn recv(&mut self) -> (PeerId, Bytes) {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    pub fn try_recv(&mut self) -> Option<(PeerId, Bytes)> {
        self.driver.lock().mailbox(self.protocol).pop()
    }
}
