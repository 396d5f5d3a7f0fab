//! Notices that something has changed, for this node and all others on its database.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{broadcast, mpsc};

/// How many notices a subscriber may fall behind.
const BACKLOG: usize = 64;

/// PostgreSQL carries fewer than 8,000 bytes.
const MAX_NOTICE: usize = 7900;

#[derive(Clone, Debug)]
pub enum Notice {
    Text(Arc<str>),
    /// Some were lost, or too long to carry. Read the database again.
    Gap,
}

#[derive(Clone, Default)]
pub struct Bus(Arc<Shared>);

#[derive(Default)]
struct Shared {
    topics: Mutex<HashMap<String, broadcast::Sender<Notice>>>,
    /// This node's mark on what it sends, and the way to the other nodes.
    outbox: Option<(u64, mpsc::Sender<String>)>,
}

/// The sender's mark, a serial number, the topic and the text. The number keeps PostgreSQL from
/// folding equal notices into one.
type Envelope<T> = (u64, u32, T, Option<T>);

impl Bus {
    pub(super) fn shared(outbox: mpsc::Sender<String>) -> Self {
        Self(Arc::new(Shared {
            topics: Mutex::default(),
            outbox: Some((rand::random(), outbox)),
        }))
    }

    /// Publish after the commit, and subscribe before the read.
    pub fn publish(&self, topic: &str, text: &str) {
        self.deliver(topic, Some(text));
        if let Some((mark, outbox)) = &self.0.outbox {
            let seal = |text| {
                let envelope: Envelope<&str> = (*mark, rand::random(), topic, text);
                serde_json::to_string(&envelope).ok()
            };
            let whole = seal(Some(text)).filter(|notice| notice.len() <= MAX_NOTICE);
            if let Some(notice) = whole.or_else(|| seal(None)) {
                let _ = outbox.try_send(notice);
            }
        }
    }

    pub fn subscribe(&self, topic: &str) -> Subscription {
        let mut topics = self.0.topics.lock();
        let sender = topics.entry(topic.to_owned());
        let sender = sender.or_insert_with(|| broadcast::Sender::new(BACKLOG));
        Subscription {
            bus: self.clone(),
            topic: topic.to_owned(),
            notices: sender.subscribe(),
        }
    }

    pub(super) fn receive(&self, notice: &str) {
        if let Ok((from, _, topic, text)) = serde_json::from_str::<Envelope<String>>(notice)
            && self.0.outbox.as_ref().is_some_and(|(own, _)| *own != from)
        {
            self.deliver(&topic, text.as_deref());
        }
    }

    pub(super) fn report_gap(&self) {
        for sender in self.0.topics.lock().values() {
            let _ = sender.send(Notice::Gap);
        }
    }

    fn deliver(&self, topic: &str, text: Option<&str>) {
        if let Some(sender) = self.0.topics.lock().get(topic) {
            let _ = sender.send(text.map_or(Notice::Gap, |text| Notice::Text(text.into())));
        }
    }
}

pub struct Subscription {
    bus: Bus,
    topic: String,
    notices: broadcast::Receiver<Notice>,
}

impl Subscription {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Notice {
        self.notices.recv().await.unwrap_or(Notice::Gap)
    }

    /// Waits for a notice, and skips all others that have come.
    pub async fn changed(&mut self) {
        self.next().await;
        self.notices = self.notices.resubscribe();
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut topics = self.bus.0.topics.lock();
        // Under the lock, so that of two that end at once on two threads, one is the last.
        self.notices = broadcast::channel(1).1;
        if (topics.get(&self.topic)).is_some_and(|sender| sender.receiver_count() == 0) {
            topics.remove(&self.topic);
        }
    }
}
