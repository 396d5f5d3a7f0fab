//! How much the inbox may hold, and how much of that each sender may.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::bridge::share::{Holder, Ledger, share};

pub const MAX_MESSAGES: u64 = 1_000_000;

/// What one message counts for.
#[derive(Clone, Copy)]
pub struct Charge {
    pub size: u64,
    pub sender: Holder,
}

struct Usage {
    bytes: Ledger,
    messages: Ledger,
}

pub struct Quota {
    pub max_bytes: u64,
    usage: Mutex<Usage>,
    pub freed: Notify,
}

/// Room set aside for a message on its way in. It is given back unless kept.
pub struct Room {
    quota: Arc<Quota>,
    charge: Option<Charge>,
}

impl Quota {
    pub fn new(max_bytes: u64) -> Arc<Self> {
        let usage = Usage {
            bytes: Ledger::new(max_bytes),
            messages: Ledger::new(MAX_MESSAGES),
        };
        Arc::new(Self {
            max_bytes,
            usage: Mutex::new(usage),
            freed: Notify::new(),
        })
    }

    /// The largest message that an empty inbox would take.
    pub fn largest(&self, stranger: bool) -> u64 {
        share(self.max_bytes, stranger)
    }

    /// Messages and bytes.
    pub fn used(&self) -> (u64, u64) {
        let usage = self.usage.lock();
        (usage.messages.total(), usage.bytes.total())
    }

    pub fn reserve(self: &Arc<Self>, charge: Charge) -> Option<Room> {
        let (mut usage, Charge { size, sender }) = (self.usage.lock(), charge);
        (usage.bytes.admits(sender, size) && usage.messages.admits(sender, 1)).then(|| {
            usage.add(charge);
            Room {
                quota: self.clone(),
                charge: Some(charge),
            }
        })
    }

    /// Counts a message that is already stored, whether or not it fits.
    pub fn count(&self, charge: Charge) {
        self.usage.lock().add(charge);
    }

    pub fn release(&self, Charge { size, sender }: Charge) {
        let mut usage = self.usage.lock();
        usage.bytes.remove(sender, size);
        usage.messages.remove(sender, 1);
        self.freed.notify_waiters();
    }
}

impl Usage {
    fn add(&mut self, Charge { size, sender }: Charge) {
        self.bytes.add(sender, size);
        self.messages.add(sender, 1);
    }
}

impl Room {
    pub fn keep(mut self) {
        self.charge = None;
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        if let Some(charge) = self.charge {
            self.quota.release(charge);
        }
    }
}
