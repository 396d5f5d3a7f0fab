//! The inbox: messages that wait for a local reader, in order, through restarts.

mod claim;
mod queues;
mod quota;
mod spool;
mod table;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use chrono::{DateTime, Utc};
use http_body::Body as _;
use tokio::time::{Instant, timeout_at};

use self::claim::Claim;
use self::queues::{MAX_CHANNELS, Queues, Watch};
use self::quota::{Charge, MAX_MESSAGES, Quota, Room};
use self::spool::Spool;
use self::table::Label;
pub use self::table::{Filter, Waiting};
use super::share::Holder;
use crate::identity::PeerId;
use crate::store::{Database, StoreError};
use crate::transport::Receipt;
use crate::web::{Problem, body};

/// The time of arrival in microseconds, raised if need be so that ids only grow.
pub type MessageId = i64;

/// Larger bodies go to files: the database would write them twice, on the packet thread.
const MAX_IN_DATABASE: u64 = 32 << 10;

/// How many rows a walk over the whole inbox handles before it lets other work run.
const PAGE: usize = 500;

/// Receipts are pruned after this many messages.
const PRUNE_EVERY: usize = 10_000;

/// How often a message that waits for room on the disk looks again.
const DISK_RECHECK: Duration = Duration::from_secs(1);

pub struct Inbox {
    database: Database,
    spool: Spool,
    queues: Queues,
    quota: Arc<Quota>,
    last_id: AtomicI64,
    arrivals: AtomicUsize,
}

/// A message on its way in.
pub struct Arrival<'a> {
    pub sender: Holder,
    pub channel: &'a str,
    pub receipt: Option<Receipt>,
    /// Whether to wait for room, for a sender that cannot be told of a refusal.
    pub patient: bool,
}

/// A message on its way out.
pub struct Delivery {
    pub id: MessageId,
    pub sender: PeerId,
    pub size: u64,
    pub body: Body,
}

impl Inbox {
    pub async fn open(
        database: Database,
        folder: PathBuf,
        max_bytes: u64,
    ) -> Result<Arc<Self>, StoreError> {
        let (queues, quota) = (Queues::default(), Quota::new(max_bytes));
        let (mut spooled, mut last_id) = (HashSet::new(), 0);
        let mut cursor = Some(0);
        while let Some(labels) = next_page(&database, &Filter::default(), &mut cursor).await? {
            for label in labels {
                queues.restore(&label.channel, label.id, label.charge.sender);
                quota.count(label.charge);
                spooled.extend(label.spooled.then_some(label.id));
                last_id = label.id;
            }
        }
        Ok(Arc::new(Self {
            spool: Spool::open(folder, &spooled)?,
            database,
            queues,
            quota,
            last_id: last_id.into(),
            arrivals: AtomicUsize::new(0),
        }))
    }

    /// Returns once the message would outlive this process.
    pub async fn put(&self, arrival: Arrival<'_>, content: Body) -> Result<(), Problem> {
        let size = content.size_hint().exact();
        let charge = Charge {
            size: size.ok_or_else(|| Problem::bad_request("a message must state its length"))?,
            sender: arrival.sender,
        };
        let (room, _channel) = match self.make_room(&arrival, charge).await {
            Ok(reserved) => reserved,
            Err(_) if self.is_repeat(&arrival).await? => return Ok(()),
            Err(refusal) => return Err(refusal),
        };
        let (small, draft) = if charge.size <= MAX_IN_DATABASE {
            (
                Some(body::read_request(content, charge.size as usize).await?),
                None,
            )
        } else {
            (None, Some(self.spool.write(content).await?))
        };
        let commit = |db: &mut rusqlite::Connection| {
            let label = Label {
                id: self.next_id(),
                channel: arrival.channel.to_owned(),
                charge,
                spooled: draft.is_some(),
            };
            if self
                .arrivals
                .fetch_add(1, Ordering::Relaxed)
                .is_multiple_of(PRUNE_EVERY)
            {
                table::prune_receipts(db, label.id)?;
            }
            if let Some(draft) = &draft {
                self.spool.keep(draft, label.id)?;
            }
            let stored = table::insert(db, &label, arrival.receipt, small.as_deref());
            if stored == Ok(true) {
                room.keep();
                self.queues.offer(&label.channel, label.id);
            } else if label.spooled {
                self.spool.delete(label.id);
            }
            Ok::<_, StoreError>(stored.map(drop)?)
        };
        Ok(self.database.with(|db| Ok(commit(db))).await??)
    }

    async fn make_room<'a>(
        &'a self,
        arrival: &Arrival<'a>,
        charge: Charge,
    ) -> Result<(Room, Watch<'a>), Problem> {
        let largest = self.quota.largest(charge.sender.stranger);
        if charge.size > largest {
            return Err(Problem::too_large(largest as usize));
        }
        while let Err(full) = self.database.check_room().await {
            let refusal = Problem::from(full);
            if !arrival.patient {
                return Err(refusal);
            }
            tokio::time::sleep(DISK_RECHECK).await;
        }
        let Some(channel) = self.queues.reserve(arrival.channel, charge.sender) else {
            return Err(Problem::busy(format_args!(
                "the peer's inbox has too many channels: this node has had its share of {MAX_CHANNELS}"
            )));
        };
        loop {
            let freed = self.quota.freed.notified();
            match self.quota.reserve(charge) {
                Some(room) => return Ok((room, channel)),
                None if arrival.patient => freed.await,
                None => {
                    return Err(Problem::busy(format_args!(
                        "the peer's inbox is full: this node has had its share of {} bytes \
                         and {MAX_MESSAGES} messages",
                        self.quota.max_bytes
                    )));
                }
            }
        }
    }

    async fn is_repeat(&self, arrival: &Arrival<'_>) -> Result<bool, StoreError> {
        let Some(receipt) = arrival.receipt else {
            return Ok(false);
        };
        let sender = arrival.sender.peer;
        self.database
            .with(|db| table::was_stored(db, sender, receipt))
            .await
    }

    fn next_id(&self) -> MessageId {
        let now = Utc::now().timestamp_micros();
        self.last_id.fetch_max(now - 1, Ordering::Relaxed);
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The oldest message of `channel`, waiting up to `wait` for one. With a `lease` it is hidden
    /// for that long; otherwise it is removed as its last byte is read. If the future or the body
    /// is dropped before then, the message stays.
    pub async fn take(
        self: &Arc<Self>,
        channel: &str,
        wait: Duration,
        lease: Option<Duration>,
    ) -> Result<Option<Delivery>, StoreError> {
        let deadline = Instant::now() + wait;
        let watch = self.queues.watch(channel);
        loop {
            let arrived = pin!(watch.arrived.notified());
            let now = Instant::now();
            match self.queues.claim(channel, lease.map(|lease| now + lease)) {
                Ok(id) => {
                    let claim = Claim::new(self, channel, id, lease.is_some());
                    if let Some(delivery) = claim.deliver().await? {
                        return Ok(Some(delivery));
                    }
                }
                Err(_) if now >= deadline => return Ok(None),
                Err(expiry) => {
                    let _ = timeout_at(deadline.min(expiry.unwrap_or(deadline)), arrived).await;
                }
            }
        }
    }

    /// Ends a message's lease early. False if it has none.
    pub fn release(&self, id: MessageId) -> bool {
        self.queues.release(id)
    }

    /// Removes these messages, and says how many of them were there.
    pub async fn remove(&self, ids: &[MessageId]) -> Result<usize, StoreError> {
        let removed = self.database.with(|db| table::delete(db, ids)).await?;
        for label in &removed {
            self.queues.forget(&label.channel, label.id);
            self.quota.release(label.charge);
            if label.spooled {
                self.spool.delete(label.id);
            }
        }
        Ok(removed.len())
    }

    /// How many messages it holds or is taking in, and their bytes.
    pub fn size(&self) -> (u64, u64) {
        self.quota.used()
    }

    pub async fn list(&self, filter: &Filter) -> Result<Vec<Waiting>, StoreError> {
        let mut groups = BTreeMap::new();
        let mut cursor = Some(0);
        while let Some(labels) = next_page(&self.database, filter, &mut cursor).await? {
            for label in labels {
                let key = (label.channel.clone(), label.sender());
                let group = groups.entry(key).or_insert_with(|| Waiting {
                    sender: label.sender(),
                    channel: label.channel.clone(),
                    messages: 0,
                    bytes: 0,
                    oldest: DateTime::from_timestamp_micros(label.id).unwrap_or_default(),
                });
                group.messages += 1;
                group.bytes += label.charge.size;
            }
        }
        Ok(groups.into_values().collect())
    }

    /// Removes what matches and was there when this was called, and says how much that was.
    pub async fn purge(&self, filter: &Filter) -> Result<usize, StoreError> {
        let newest = self.last_id.load(Ordering::Relaxed);
        let (mut cursor, mut purged) = (Some(0), 0);
        while let Some(labels) = next_page(&self.database, filter, &mut cursor).await? {
            let ids = labels.iter().map(|label| label.id);
            purged += self
                .remove(&ids.filter(|&id| id <= newest).collect::<Vec<_>>())
                .await?;
        }
        Ok(purged)
    }
}

/// The next step of a walk over the whole inbox, which starts with a cursor of `Some(0)`.
async fn next_page(
    database: &Database,
    filter: &Filter,
    cursor: &mut Option<MessageId>,
) -> Result<Option<Vec<Label>>, StoreError> {
    let Some(after) = *cursor else {
        return Ok(None);
    };
    tokio::task::yield_now().await;
    let (labels, resume) = database
        .with(|db| table::scan(db, filter, after, PAGE))
        .await?;
    *cursor = resume;
    Ok(Some(labels))
}

#[cfg(test)]
mod tests;
