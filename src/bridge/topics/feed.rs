//! The events that wait for one subscriber.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::web::sse::Event;

const MAX_BYTES: usize = 8 << 20;
/// Small events are joined up to this size, to save writes.
const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub struct Feed {
    backlog: Mutex<Backlog>,
    filled: Notify,
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Bytes>,
    bytes: usize,
    /// How many were dropped from the front since the last read.
    missed: u64,
}

impl Feed {
    pub fn push(&self, event: Bytes) {
        let mut backlog = self.backlog.lock();
        backlog.bytes += event.len();
        backlog.events.push_back(event);
        while backlog.bytes > MAX_BYTES && backlog.pop().is_some() {
            backlog.missed += 1;
        }
        self.filled.notify_one();
    }

    /// The next piece of the event stream.
    pub async fn next(&self) -> Bytes {
        loop {
            let chunk = self.backlog.lock().take();
            if !chunk.is_empty() {
                return chunk;
            }
            self.filled.notified().await;
        }
    }
}

impl Backlog {
    fn pop(&mut self) -> Option<Bytes> {
        let event = self.events.pop_front()?;
        self.bytes -= event.len();
        Some(event)
    }

    fn take(&mut self) -> Bytes {
        if self.missed > 0 {
            let notice = format!(r#"{{"missed":{}}}"#, std::mem::take(&mut self.missed));
            return Event::new("lagged", notice.as_bytes()).0;
        }
        let mut chunk = BytesMut::new();
        while chunk.len() < CHUNK
            && let Some(event) = self.pop()
        {
            chunk.extend_from_slice(&event);
        }
        chunk.freeze()
    }
}
