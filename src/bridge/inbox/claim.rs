use std::sync::Arc;

use axum::body::Body;
use futures_util::stream;
use tokio::time::Instant;

use super::spool::Reading;
use super::{Delivery, Inbox, MessageId, table};
use crate::store::StoreError;

/// A message that one reader has taken out of its queue. Unless settled, it goes back.
pub struct Claim {
    inbox: Arc<Inbox>,
    /// `None` once settled.
    channel: Option<String>,
    id: MessageId,
    /// When its lease ends, which also tells that lease from a later one.
    lease: Option<Instant>,
}

impl Claim {
    pub fn new(inbox: &Arc<Inbox>, channel: &str, id: MessageId, leased: bool) -> Self {
        Self {
            inbox: inbox.clone(),
            channel: Some(channel.to_owned()),
            id,
            lease: leased.then(|| inbox.queues.lease_of(channel, id)).flatten(),
        }
    }

    /// `None` if the message has gone meanwhile.
    pub async fn deliver(mut self) -> Result<Option<Delivery>, StoreError> {
        let (inbox, id) = (self.inbox.clone(), self.id);
        let Some((label, small)) = inbox.database.with(|db| table::get(db, id)).await? else {
            self.channel = None;
            return Ok(None);
        };
        let size = label.charge.size;
        let body = if let Some(small) = small {
            self.settle().await?;
            Body::from(small)
        } else if let Some(reading) = inbox.spool.read(id, size)? {
            self.stream(reading)
        } else {
            tracing::error!(sender = %label.sender(), "a message's file is missing or short");
            self.lease = None;
            return self.settle().await.map(|()| None);
        };
        Ok(Some(Delivery {
            id,
            sender: label.sender(),
            size,
            body,
        }))
    }

    fn stream(self, reading: Reading) -> Body {
        let step = async |state: Option<(Self, Reading)>| {
            let Some((claim, reading)) = state else {
                return Ok::<_, StoreError>(None);
            };
            Ok(Some(match reading.next().await? {
                (piece, Some(rest)) => (piece, Some((claim, rest))),
                (last, None) => claim.settle().await.map(|()| (last, None))?,
            }))
        };
        Body::from_stream(stream::try_unfold(Some((self, reading)), step))
    }

    async fn settle(mut self) -> Result<(), StoreError> {
        if self.lease.is_none() {
            self.inbox.remove(&[self.id]).await?;
        }
        self.channel = None;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let queues = &self.inbox.queues;
        // Once the lease has run out, the message may be another reader's.
        if let Some(channel) = &self.channel
            && (self.lease.is_none() || self.lease == queues.lease_of(channel, self.id))
        {
            queues.offer(channel, self.id);
        }
    }
}
