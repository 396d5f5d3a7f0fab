//! Our place in the spanning tree: choosing a parent, and trading records with peers.

use std::time::{Duration, Instant};

use rand::RngExt;

use super::crypto;
use super::frame::Frame;
use super::link::{LinkError, LinkId, Links};
use super::local::Local;
use super::peer::Peers;
use super::record::{Record, Request};
use super::records::{Place, Records};
use super::timing::{Alarm, RateLimit};
use super::wire::Coords;
use crate::identity::PeerId;

/// A minute before other nodes let our record expire.
const REFRESH_AFTER: Duration = Duration::from_secs(240);
/// How long to wait for an offer or a missing record before settling for less.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Tree {
    pub records: Records,
    /// Cached, for every packet needs it.
    pub place: Place,
    /// When our record must be replaced, even by one with the same parent.
    due_at: Instant,
    gap_since: Option<Instant>,
    /// Each new record of ours moves all our descendants, so they must not come in a storm.
    new_records: RateLimit,
}

impl Tree {
    pub fn new(now: Instant, local: &mut Local) -> Self {
        let nonce = local.rng.random();
        Self {
            records: Records::new(Record::root(&local.identity, Request { seq: 1, nonce })),
            place: Place {
                root: local.id,
                coords: Coords::default(),
            },
            due_at: now + REFRESH_AFTER,
            gap_since: None,
            new_records: RateLimit::new(8, Duration::from_millis(500)),
        }
    }

    /// A request for an offer that would make our next record.
    pub fn request(&self, local: &mut Local) -> Request {
        Request {
            seq: self.records.own().seq().saturating_add(1),
            nonce: local.rng.random(),
        }
    }

    /// Takes in a record from the peer at the end of `link`.
    pub fn handle_announce(
        &mut self,
        now: Instant,
        local: &mut Local,
        (peers, links): (&mut Peers, &mut Links),
        (link, sender): (LinkId, PeerId),
        record: Record,
    ) -> Result<(), LinkError> {
        let stored = self.records.get(&record.node).copied();
        if stored != Some(record) {
            if !record.is_valid() {
                return Err(LinkError::Forged);
            }
            if stored.is_none() && !crypto::is_sound(&record.node) {
                return Ok(());
            }
            match stored {
                Some(stored) if !record.beats(&stored) => {
                    links.send_control(link, &Frame::Announce(stored));
                }
                // Our own record from before a restart: carry on from its number.
                _ if record.node == local.id => self.adopt(now, local, peers, links, record, now),
                _ => {
                    if stored.is_none() && self.records.is_full() {
                        self.make_room(peers);
                    }
                    unmark(peers, &[record.node]);
                    self.records.insert(now, record);
                }
            }
        }
        if let Some(peer) = peers.get_mut(&sender) {
            peer.has.insert(record.node);
        }
        Ok(())
    }

    /// A peer never repeats a record that it thinks we have, so those that only the most talkative
    /// peer knows of go first: a flood then displaces nothing but itself.
    fn make_room(&mut self, peers: &mut Peers) {
        let mut marks: Vec<_> = peers.values().map(|peer| &peer.has).collect();
        marks.sort_by_key(|has| has.len());
        marks.pop();
        let shared = marks.into_iter().flatten().copied().collect();
        self.records.make_room(peers.keys(), &shared);
        for peer in peers.values_mut() {
            peer.has.retain(|node| self.records.get(node).is_some());
        }
    }

    /// Brings our record, the cached places and our peers' knowledge up to date. Returns how many
    /// records that took a look at.
    pub fn settle(
        &mut self,
        now: Instant,
        local: &mut Local,
        (peers, links): (&mut Peers, &mut Links),
        alarm: &mut Alarm,
    ) -> usize {
        unmark(peers, &self.records.expire(now));
        if let Err(retry_at) = self.renew_record(now, local, peers, links) {
            alarm.set(retry_at);
        }
        let refresh_at = Some(self.due_at).filter(|at| *at > now);
        for at in refresh_at.into_iter().chain(self.records.next_expiry()) {
            alarm.set(at);
        }

        let ours = self.records.ancestry(&local.id);
        if let Some(place) = ours.place() {
            self.place = place;
        }
        let mut visited = 0;
        for (key, peer) in peers {
            let theirs = self.records.ancestry(key);
            let is_child = theirs.0.first().is_some_and(|r| r.parent == local.id);
            peer.on_tree = is_child || self.records.own().parent == *key;
            peer.place = theirs.place();
            visited += ours.0.len() + theirs.0.len();
            for record in ours.0.iter().rev().chain(theirs.0.iter().rev()) {
                if peer.has.insert(record.node) {
                    peer.send_on_all(links, &Frame::Announce(**record));
                }
            }
        }
        visited
    }

    /// Makes a new record if one is needed, or says when to try again.
    fn renew_record(
        &mut self,
        now: Instant,
        local: &mut Local,
        peers: &mut Peers,
        links: &mut Links,
    ) -> Result<(), Instant> {
        let own = *self.records.own();
        let parent = peers.get(&own.parent);
        // A parent that was away may have given our port to another.
        let offer = parent.and_then(|parent| parent.offer);
        let due = now >= self.due_at || offer.is_some_and(|offer| offer.port != own.offer.port);

        // A correction can bring an ancestor's record ahead of the record of its new parent.
        let above = self.records.ancestry(&own.parent);
        if parent.is_some() && above.root().is_none() && !above.contains(&local.id) {
            let give_up_at = *self.gap_since.get_or_insert(now) + PATIENCE;
            if now < give_up_at {
                return Err(give_up_at);
            }
        } else {
            self.gap_since = None;
        }

        let choice = self.choose_parent(now, peers, links, due);
        if choice.unwrap_or(local.id) == own.parent && !due {
            return Ok(());
        }
        let offer = match choice.map(|key| (key, &peers[&key])) {
            Some((key, peer)) => Some((key, peer.offer.ok_or(peer.asked_at + PATIENCE)?)),
            None => None,
        };
        self.new_records.admit(now)?;
        let record = match offer {
            Some((key, offer)) => Record::countersign(&local.identity, key, offer),
            None => {
                let request = self.request(local);
                Record::root(&local.identity, request)
            }
        };
        self.adopt(now, local, peers, links, record, now + REFRESH_AFTER);
        Ok(())
    }

    /// The peer with the lowest root, and among those the cheapest way to it. `None` means that
    /// we should be the root. Under one root the parent is kept until our record is `due`, and
    /// then unless a rival costs less than half.
    fn choose_parent(
        &self,
        now: Instant,
        peers: &Peers,
        links: &Links,
        due: bool,
    ) -> Option<PeerId> {
        let own = self.records.own();
        let any_alive = links.iter().any(|link| !link.stalled);
        let candidates = peers.iter().filter_map(|(key, peer)| {
            let (_, link) = peer.best_link(links)?;
            let ancestry = self.records.ancestry(key);
            let root = ancestry.root().filter(|root| *root < own.node)?;
            let cost = ancestry.0.len() as u64 * link.cost();
            let score = match *key == own.parent {
                true if due => cost,
                true => 0,
                false => 2 * cost,
            };
            let willing = score == 0 || peer.offer.is_some() || now < peer.asked_at + PATIENCE;
            let unfit = ancestry.contains(&own.node) || (link.stalled && any_alive);
            (willing && !unfit).then_some((root, score, *key != own.parent, *key))
        });
        candidates.min().map(|(.., key)| key)
    }

    /// Stores a record of our own. The offers that we hold could not beat it, so we ask anew.
    fn adopt(
        &mut self,
        now: Instant,
        local: &mut Local,
        peers: &mut Peers,
        links: &mut Links,
        record: Record,
        due_at: Instant,
    ) {
        self.records.insert(now, record);
        self.due_at = due_at;
        unmark(peers, &[local.id]);
        for peer in peers.values_mut() {
            (peer.request, peer.asked_at, peer.offer) = (self.request(local), now, None);
            for &link in &peer.links {
                peer.ask(now, links, link);
            }
        }
    }
}

/// Notes that no peer is known to have the current records of these nodes.
fn unmark(peers: &mut Peers, nodes: &[PeerId]) {
    for node in nodes {
        for peer in peers.values_mut() {
            peer.has.remove(node);
        }
    }
}
