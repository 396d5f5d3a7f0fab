//! How much the inbox may hold, and how much of that is open to strangers.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

const MAX_MESSAGES: u64 = 1_000_000;

/// Keys cost nothing to make, so all strangers together get only this much of any limit.
pub fn share(limit: u64, stranger: bool) -> u64 {
    if stranger { limit - limit / 4 } else { limit }
}

/// What one message counts for.
#[derive(Clone, Copy)]
pub struct Charge {
    pub size: u64,
    pub stranger: bool,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    bytes: u64,
    messages: u64,
}

pub struct Quota {
    max_bytes: u64,
    /// Everyone's, then the strangers' alone.
    usage: Mutex<[Usage; 2]>,
    pub freed: Notify,
}

/// Room set aside for a message on its way in. It is given back unless kept.
pub struct Room {
    quota: Arc<Quota>,
    charge: Option<Charge>,
}

impl Quota {
    pub fn new(max_bytes: u64) -> Arc<Self> {
        Arc::new(Self {
            max_bytes,
            usage: Mutex::default(),
            freed: Notify::new(),
        })
    }

    /// The largest message that an empty inbox would take.
    pub fn largest(&self, stranger: bool) -> u64 {
        share(self.max_bytes, stranger)
    }

    /// Messages and bytes.
    pub fn used(&self) -> (u64, u64) {
        let [all, _] = *self.usage.lock();
        (all.messages, all.bytes)
    }

    pub fn reserve(self: &Arc<Self>, charge: Charge) -> Option<Room> {
        let mut usage = self.usage.lock();
        let fits = |(used, stranger): (&Usage, bool)| {
            used.bytes + charge.size <= share(self.max_bytes, stranger)
                && used.messages < share(MAX_MESSAGES, stranger)
        };
        let counted = charge.counted_in(&mut usage);
        counted.iter().zip([false, true]).all(fits).then(|| {
            charge.add_to(counted);
            Room {
                quota: self.clone(),
                charge: Some(charge),
            }
        })
    }

    /// Counts a message that is already stored, whether or not it fits.
    pub fn count(&self, charge: Charge) {
        charge.add_to(charge.counted_in(&mut self.usage.lock()));
    }

    pub fn release(&self, charge: Charge) {
        for used in charge.counted_in(&mut self.usage.lock()) {
            used.bytes -= charge.size;
            used.messages -= 1;
        }
        self.freed.notify_waiters();
    }
}

impl Charge {
    fn counted_in(self, usage: &mut [Usage; 2]) -> &mut [Usage] {
        &mut usage[..=usize::from(self.stranger)]
    }

    fn add_to(self, usage: &mut [Usage]) {
        for used in usage {
            used.bytes += self.size;
            used.messages += 1;
        }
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
