//! Which stored messages can be taken now, for each channel. It is rebuilt at each start, so a
//! restart ends every lease.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::MessageId;
use crate::bridge::share::{Holder, Ledger, share};
use crate::identity::PeerId;

pub const MAX_CHANNELS: u64 = 1024;

/// Stands for the local readers, whose waiting keeps a channel in being too.
const READERS: Holder = Holder {
    peer: PeerId([0; 32]),
    stranger: false,
};

#[derive(Default)]
struct Channel {
    /// The sender that it counts against: the first to use it.
    opener: Option<Holder>,
    ready: BTreeSet<MessageId>,
    leased: HashMap<MessageId, Instant>,
    expiries: BTreeSet<(Instant, MessageId)>,
    /// Each [`Watch`] holds a reference.
    arrived: Arc<Notify>,
}

impl Channel {
    fn offer(&mut self, id: MessageId) {
        self.end_lease(id);
        self.ready.insert(id);
        self.arrived.notify_waiters();
    }

    fn end_lease(&mut self, id: MessageId) {
        if let Some(until) = self.leased.remove(&id) {
            self.expiries.remove(&(until, id));
        }
    }
}

#[derive(Default)]
pub struct Queues(Mutex<HashMap<String, Channel>>);

impl Queues {
    /// Keeps a channel in being for a message on its way in, unless there would be too many.
    pub fn reserve<'a>(&'a self, channel: &'a str, sender: Holder) -> Option<Watch<'a>> {
        (channel.is_empty() || self.has_room(channel, sender)).then(|| {
            let watch = self.watch(channel);
            self.edit(channel, |it| it.opener = it.opener.or(Some(sender)));
            watch
        })
    }

    fn has_room(&self, channel: &str, sender: Holder) -> bool {
        let channels = self.0.lock();
        let is_roomy = (channels.len() as u64) < share(MAX_CHANNELS, true) / 2;
        is_roomy || channels.contains_key(channel) || {
            let mut ledger = Ledger::new(MAX_CHANNELS);
            for it in channels.values() {
                ledger.add(it.opener.unwrap_or(READERS), 1);
            }
            ledger.admits(sender, 1)
        }
    }

    /// Takes in a message that was stored before the node started.
    pub fn restore(&self, channel: &str, id: MessageId, sender: Holder) {
        self.edit(channel, |channel| {
            channel.opener.get_or_insert(sender);
            channel.offer(id);
        });
    }

    /// Makes a leased message ready again. False if it has no lease.
    pub fn release(&self, id: MessageId) -> bool {
        let mut channels = self.0.lock();
        let holder = channels.values_mut().find(|it| it.leased.contains_key(&id));
        holder.map(|channel| channel.offer(id)).is_some()
    }

    /// Makes a message ready, whether it is new or comes back.
    pub fn offer(&self, channel: &str, id: MessageId) {
        self.edit(channel, |channel| channel.offer(id));
    }

    /// When the message's lease ends, if it has one.
    pub fn lease_of(&self, channel: &str, id: MessageId) -> Option<Instant> {
        self.0.lock().get(channel)?.leased.get(&id).copied()
    }

    pub fn forget(&self, channel: &str, id: MessageId) {
        self.edit(channel, |channel| {
            channel.end_lease(id);
            channel.ready.remove(&id);
        });
    }

    /// Takes the oldest ready message, to come back at `lease` if that is given. With none ready,
    /// says when the next lease ends.
    pub fn claim(
        &self,
        channel: &str,
        lease: Option<Instant>,
    ) -> Result<MessageId, Option<Instant>> {
        self.edit(channel, |channel| {
            while let Some(&(until, id)) = channel.expiries.first()
                && until <= Instant::now()
            {
                channel.end_lease(id);
                channel.ready.insert(id);
            }
            let next_expiry = channel.expiries.first().map(|&(until, _)| until);
            let id = channel.ready.pop_first().ok_or(next_expiry)?;
            if let Some(until) = lease {
                channel.leased.insert(id, until);
                channel.expiries.insert((until, id));
            }
            Ok(id)
        })
    }

    pub fn watch<'a>(&'a self, channel: &'a str) -> Watch<'a> {
        Watch {
            arrived: self.edit(channel, |channel| channel.arrived.clone()),
            _tidy: Tidy(self, channel),
        }
    }

    /// A channel exists only while it has a message or a [`Watch`].
    fn edit<T>(&self, name: &str, edit: impl FnOnce(&mut Channel) -> T) -> T {
        let mut channels = self.0.lock();
        let channel = channels.entry(name.to_owned()).or_default();
        let outcome = edit(channel);
        let empty = channel.ready.is_empty() && channel.leased.is_empty();
        if empty && Arc::strong_count(&channel.arrived) == 1 {
            channels.remove(name);
        }
        outcome
    }
}

/// A reader's or a sender's interest in a channel.
pub struct Watch<'a> {
    pub arrived: Arc<Notify>,
    /// Declared last, so that it is dropped after the reference above.
    _tidy: Tidy<'a>,
}

struct Tidy<'a>(&'a Queues, &'a str);

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        self.0.edit(self.1, |_| ());
    }
}
