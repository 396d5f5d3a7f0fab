//! A topic's subscribers on this node, and the checks that a message passes to reach them.

use std::sync::{Arc, Weak};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::MAX_MESSAGE;
use super::feed::Feed;
use super::history::{History, Series};
use crate::bridge::gossip::{Members, Purpose, Signed, SwarmId, Verdict};
use crate::identity::PeerId;

/// What a publisher signs.
#[derive(Deserialize, Serialize)]
pub struct Post<'a> {
    pub series: u64,
    pub number: u64,
    pub data: &'a [u8],
}

pub struct Audience {
    pub topic: SwarmId,
    /// Shared by all topics, so that it outlasts a subscription.
    pub history: Arc<Mutex<History>>,
    pub members: Box<dyn Fn() -> Members + Send + Sync>,
    pub feeds: Mutex<Vec<Weak<Feed>>>,
}

impl Audience {
    pub fn add(&self) -> Arc<Feed> {
        let (feed, mut feeds) = (Arc::default(), self.feeds.lock());
        feeds.retain(|feed| feed.strong_count() > 0);
        feeds.push(Arc::downgrade(&feed));
        feed
    }

    fn read<'a>(&self, content: &'a [u8]) -> Option<(Signed<'a>, Series, Post<'a>)> {
        let signed = Signed::parse(content)?;
        let post = (signed.value::<Post<'_>>()).filter(|post| post.data.len() <= MAX_MESSAGE)?;
        let series = Series {
            topic: self.topic,
            from: signed.author,
            id: post.series,
        };
        Some((signed, series, post))
    }
}

impl Purpose for Audience {
    fn judge(&self, _: PeerId, content: &[u8]) -> Verdict {
        match self.read(content) {
            Some((_, series, post)) if self.history.lock().contains(&series, post.number) => {
                Verdict::Known
            }
            Some((signed, ..)) if signed.is_genuine(self.topic) => Verdict::Fresh,
            _ => Verdict::Invalid,
        }
    }

    fn deliver(&self, content: &[u8]) {
        let Some((_, series, post)) = self.read(content) else {
            return;
        };
        self.history.lock().insert(series, post.number);
        let mut event = None;
        for feed in self.feeds.lock().iter().flat_map(Weak::upgrade) {
            let event = event.get_or_insert_with(|| {
                let (from, data) = (series.from, BASE64_STANDARD.encode(post.data));
                Bytes::from(format!(
                    "data: {{\"from\":\"{from}\",\"data\":\"{data}\"}}\n\n"
                ))
            });
            feed.push(event.clone());
        }
    }

    fn members(&self) -> Members {
        (self.members)()
    }
}
