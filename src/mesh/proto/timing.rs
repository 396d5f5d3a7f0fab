//! Deadlines, rate limits and the wall clock, all driven by a time that is passed in.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

/// The earliest time at which something may need attention.
///
/// It is only ever moved earlier, so a deadline that is cancelled costs one needless look, and
/// a packet never costs more than a comparison.
#[derive(Default)]
pub struct Alarm(Option<Instant>);

impl Alarm {
    pub fn set(&mut self, at: Instant) {
        self.0 = Some(self.0.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn at(&self) -> Option<Instant> {
        self.0
    }

    /// Clears the alarm if it is due. The caller then sets it for all that is still to come.
    pub fn rings(&mut self, now: Instant) -> bool {
        self.0.take_if(|at| *at <= now).is_some()
    }
}

/// An [`Alarm`] for each entry of a table, so that one entry's turn costs no look at the others.
pub struct Alarms<K> {
    by_key: BTreeMap<K, Instant>,
    by_time: BTreeSet<(Instant, K)>,
}

impl<K> Default for Alarms<K> {
    fn default() -> Self {
        Self {
            by_key: BTreeMap::new(),
            by_time: BTreeSet::new(),
        }
    }
}

impl<K: Copy + Ord> Alarms<K> {
    pub fn set(&mut self, key: K, at: Instant) {
        if self.by_key.get(&key).is_none_or(|known| at < *known) {
            self.cancel(key);
            self.by_key.insert(key, at);
            self.by_time.insert((at, key));
        }
    }

    pub fn cancel(&mut self, key: K) {
        if let Some(at) = self.by_key.remove(&key) {
            self.by_time.remove(&(at, key));
        }
    }

    pub fn at(&self) -> Option<Instant> {
        self.by_time.first().map(|(at, _)| *at)
    }

    /// Clears the alarms that are due, and returns their keys.
    pub fn ringing(&mut self, now: Instant) -> Vec<K> {
        let mut due = Vec::new();
        while let Some(&(_, key)) = self.by_time.first().filter(|(at, _)| *at <= now) {
            self.cancel(key);
            due.push(key);
        }
        due
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.by_time.len()
    }
}

/// Admits a burst, and after that one event per interval.
#[derive(Clone)]
pub struct RateLimit {
    interval: Duration,
    /// How far ahead of the steady rate a burst may run.
    slack: Duration,
    rested_at: Option<Instant>,
}

impl RateLimit {
    pub fn new(burst: u32, interval: Duration) -> Self {
        Self {
            interval,
            slack: interval * (burst - 1),
            rested_at: None,
        }
    }

    /// Counts an event, or says when one would be admitted.
    pub fn admit(&mut self, now: Instant) -> Result<(), Instant> {
        let rested_at = self.rested_at.map_or(now, |at| at.max(now));
        if rested_at > now + self.slack {
            return Err(rested_at - self.slack);
        }
        self.rested_at = Some(rested_at + self.interval);
        Ok(())
    }

    /// Counts the event that was just admitted as this many more.
    pub fn surcharge(&mut self, events: u32) {
        self.rested_at = self.rested_at.map(|at| at + self.interval * events);
    }
}

/// A [`RateLimit`] for each source. Sources are hashed into `N` buckets, which bounds the memory.
pub struct SourceLimits<const N: usize> {
    fresh: RateLimit,
    salt: u64,
    buckets: BTreeMap<u64, RateLimit>,
}

impl<const N: usize> SourceLimits<N> {
    /// A secret `salt` keeps others from choosing a source that shares a victim's bucket.
    pub fn new(each: RateLimit, salt: u64) -> Self {
        Self {
            fresh: each,
            salt,
            buckets: BTreeMap::new(),
        }
    }

    pub fn admit(&mut self, now: Instant, source: impl Hash) -> bool {
        let mut hasher = DefaultHasher::new();
        (self.salt, source).hash(&mut hasher);
        let bucket = self.buckets.entry(hasher.finish() % N as u64);
        let limit = bucket.or_insert_with(|| self.fresh.clone());
        limit.admit(now).is_ok()
    }
}

/// Unix time, read once and then advanced by the monotonic clock, so that it never steps back.
#[derive(Clone, Copy)]
pub struct Clock {
    pub origin: Instant,
    pub unix_at_origin: Duration,
}

impl Clock {
    pub fn unix_secs(&self, now: Instant) -> u64 {
        (self.unix_at_origin + (now - self.origin)).as_secs()
    }
}
