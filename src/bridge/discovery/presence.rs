//! What this node has seen for itself of another.
//!
//! A record shows that a node once ran, and anybody can replay it. Heartbeats would cost every
//! node traffic for every other, for ever. So a node is asked directly, and only while somebody
//! here is reading the list.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use tokio::time::Instant;

use super::listing::Listing;
use super::record::Record;

const RECHECK_AFTER: Duration = Duration::from_secs(20);
const LISTED_FOR: Duration = Duration::from_secs(40);
/// How long a reader waits for a node to answer.
const PATIENCE: Duration = Duration::from_millis(1500);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Presence {
    /// Whether it has ever been in touch. A record alone can be of a key that no node has.
    is_real: bool,
    seen: Option<(Instant, DateTime<Utc>)>,
    /// The listing that the node gave this one, and the edition that it was asked under.
    tailored: Option<(u64, Listing)>,
    checking_since: Option<Instant>,
    /// After a failed check: when to try again, and the pause that ends then.
    retry: Option<(Instant, Duration)>,
}

/// A node's answer to a check, with a listing if one was asked for.
pub struct Sighting(pub Option<Listing>);

impl Presence {
    /// Starts a check if one is due, and says whether it did.
    pub fn begin_check(&mut self, now: Instant, record: &Record) -> bool {
        let due = !self.is_current(now, RECHECK_AFTER, record)
            && self.checking_since.is_none()
            && self.retry.is_none_or(|(at, _)| at <= now);
        if due {
            self.checking_since = Some(now);
        }
        due
    }

    pub fn end_check(&mut self, now: Instant, edition: u64, sighting: Option<Sighting>) {
        self.checking_since = None;
        let Some(Sighting(listing)) = sighting else {
            let pause = (self.retry).map_or(FIRST_RETRY, |(_, last)| SLOWEST_RETRY.min(2 * last));
            return self.retry = Some((now + pause, pause));
        };
        self.seen = Some((now, Utc::now().trunc_subsecs(3)));
        self.tailored = listing.map(|listing| (edition, listing));
        self.vouch();
    }

    /// Notes that the node has been in touch.
    pub fn vouch(&mut self) {
        (self.is_real, self.retry) = (true, None);
    }

    /// If a check in progress may change what is shown, the time until which it is worth a wait.
    pub fn awaited_until(&self, now: Instant, record: &Record) -> Option<Instant> {
        let matters = !self.is_failing() && !self.is_current(now, LISTED_FOR, record);
        Some(self.checking_since? + PATIENCE).filter(|until| matters && *until > now)
    }

    /// What to show for the node, and when it was last seen. `None` if it is not known to be live.
    pub fn shown<'a>(
        &'a self,
        now: Instant,
        record: &'a Record,
    ) -> Option<(&'a Listing, DateTime<Utc>)> {
        let (_, seen) = self.seen.filter(|(at, _)| now < *at + LISTED_FOR)?;
        let public = record.listing.as_ref()?;
        Some((self.tailored_for(record).unwrap_or(public), seen))
    }

    /// Whether it has been in touch, and has failed no check since.
    pub fn is_alive(&self) -> bool {
        self.is_real && !self.is_failing()
    }

    pub fn is_failing(&self) -> bool {
        self.retry.is_some()
    }

    /// Forgets failures, because there is reason to think that the node is back.
    pub fn forgive(&mut self) {
        self.retry = None;
    }

    fn is_current(&self, now: Instant, within: Duration, record: &Record) -> bool {
        self.seen.is_some_and(|(at, _)| now < at + within)
            && (!record.partial || self.tailored_for(record).is_some())
    }

    fn tailored_for(&self, record: &Record) -> Option<&Listing> {
        let (edition, listing) = self.tailored.as_ref()?;
        (*edition == record.version.edition).then_some(listing)
    }
}
