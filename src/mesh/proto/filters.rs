//! The exchange of bloom filters with our parent and children.

use std::time::{Duration, Instant};

use super::bloom::Bloom;
use super::frame::Frame;
use super::link::Links;
use super::peer::Peers;
use super::timing::Alarm;

/// New bits go out at once. Clearing them waits, so that a flapping node stirs only its peers.
const CLEAR_AFTER: Duration = Duration::from_secs(1);
const REPEAT_AFTER: Duration = Duration::from_secs(3600);

/// The filters that one peer and we last sent each other.
pub struct Filters {
    pub received: Bloom,
    pub sent: Bloom,
    sent_at: Instant,
    clear_at: Option<Instant>,
}

impl Filters {
    pub fn new(now: Instant) -> Self {
        Self {
            received: Bloom::default(),
            sent: Bloom::default(),
            sent_at: now,
            clear_at: None,
        }
    }

    /// Moves `sent` towards `wanted`, and says whether it must be sent.
    fn approach(&mut self, now: Instant, wanted: Bloom) -> bool {
        let mut next = wanted.union(&self.sent);
        if next == wanted || *self.clear_at.get_or_insert(now + CLEAR_AFTER) <= now {
            self.clear_at = None;
            next = wanted;
        }
        let due = next != self.sent || now >= self.sent_at + REPEAT_AFTER;
        if due {
            (self.sent, self.sent_at) = (next, now);
        }
        due
    }
}

/// Tells each peer on the tree which keys lie behind us: our own, and those of all the others.
pub fn update(now: Instant, own: &Bloom, peers: &mut Peers, links: &mut Links, alarm: &mut Alarm) {
    // Knowing which bits have two sources gives each "all the others" without a second loop.
    let (mut any, mut shared) = (own.clone(), Bloom::default());
    for peer in peers.values().filter(|peer| peer.on_tree) {
        shared = shared.union(&any.intersection(&peer.filters.received));
        any = any.union(&peer.filters.received);
    }
    for peer in peers.values_mut() {
        let wanted = match peer.on_tree {
            true => any.without(&peer.filters.received).union(&shared),
            false => Bloom::default(),
        };
        if peer.filters.approach(now, wanted) {
            peer.send_on_all(links, &Frame::Bloom(peer.filters.sent.clone()));
        }
        if let Some(at) = peer.filters.clear_at {
            alarm.set(at);
        }
    }
}
