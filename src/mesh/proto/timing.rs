//! Deadlines, rate limits and the wall clock, all driven by a time that is passed in.

use std::time::{Duration, Instant};

/// The earliest time at which a table may need attention.
///
/// It is only ever moved earlier, so a deadline that is cancelled costs one needless scan, and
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

/// Admits a burst, and after that one event per interval.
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
