//! The tree records that this node holds, and the ancestries that they spell out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::record::Record;
use super::wire::Coords;
use crate::identity::PeerId;

pub const MAX_RECORDS: usize = 8192;
const MAX_DEPTH: usize = 128;
const LIFETIME: Duration = Duration::from_secs(300);

/// Where a node is in a tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub root: PeerId,
    pub coords: Coords,
}

/// The known records from a node upwards. It ends at a root, at a gap, or soon after it has gone
/// round a loop.
pub struct Ancestry<'a>(pub Vec<&'a Record>);

impl Ancestry<'_> {
    pub fn root(&self) -> Option<PeerId> {
        let top = self.0.last()?;
        top.is_root().then_some(top.node)
    }

    pub fn contains(&self, key: &PeerId) -> bool {
        self.0.iter().any(|record| record.node == *key)
    }

    pub fn place(&self) -> Option<Place> {
        let below_root = self.0.iter().rev().skip(1);
        Some(Place {
            root: self.root()?,
            coords: below_root.map(|record| record.offer.port).collect(),
        })
    }
}

/// Other nodes' records, which expire, and our own, which does not.
pub struct Records {
    own: Record,
    others: BTreeMap<PeerId, (Record, Instant)>,
    by_expiry: BTreeSet<(Instant, PeerId)>,
    /// Above [`MAX_RECORDS`] only while ancestries in use take up most of that.
    room: usize,
}

impl Records {
    pub fn new(own: Record) -> Self {
        Self {
            own,
            others: BTreeMap::new(),
            by_expiry: BTreeSet::new(),
            room: MAX_RECORDS,
        }
    }

    pub fn own(&self) -> &Record {
        &self.own
    }

    pub fn get(&self, key: &PeerId) -> Option<&Record> {
        match *key == self.own.node {
            true => Some(&self.own),
            false => self.others.get(key).map(|(record, _)| record),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        let others = self.others.values().map(|(record, _)| record);
        std::iter::once(&self.own).chain(others)
    }

    pub fn insert(&mut self, now: Instant, record: Record) {
        if record.node == self.own.node {
            self.own = record;
        } else {
            self.remove(&record.node);
            self.others.insert(record.node, (record, now + LIFETIME));
            self.by_expiry.insert((now + LIFETIME, record.node));
        }
    }

    fn remove(&mut self, key: &PeerId) {
        if let Some((_, expiry)) = self.others.remove(key) {
            self.by_expiry.remove(&(expiry, *key));
        }
    }

    pub fn ancestry(&self, key: &PeerId) -> Ancestry<'_> {
        let mut chain: Vec<&Record> = Vec::new();
        let mut next = self.get(key);
        // A walk round a loop comes to the record that it passed at half the distance.
        while let Some(record) = next
            && chain.len() < MAX_DEPTH
            && chain
                .get(chain.len() / 2)
                .is_none_or(|it| it.node != record.node)
        {
            chain.push(record);
            next = self.get(&record.parent).filter(|_| !record.is_root());
        }
        Ancestry(chain)
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.by_expiry.first().map(|(expiry, _)| *expiry)
    }

    /// Removes the expired records and returns their keys.
    pub fn expire(&mut self, now: Instant) -> Vec<PeerId> {
        let expired = self.by_expiry.iter().take_while(|(at, _)| *at <= now);
        let expired: Vec<PeerId> = expired.map(|(_, key)| *key).collect();
        expired.iter().for_each(|key| self.remove(key));
        expired
    }

    pub fn is_full(&self) -> bool {
        self.others.len() >= self.room
    }

    /// Removes half of the records that are in the ancestry of neither this node nor one of
    /// `peers`: the oldest, but the `favoured` ones last.
    pub fn make_room<'a>(
        &mut self,
        peers: impl Iterator<Item = &'a PeerId>,
        favoured: &BTreeSet<PeerId>,
    ) {
        let needed: BTreeSet<PeerId> = (peers.copied().chain([self.own.node]))
            .flat_map(|key| self.ancestry(&key).0)
            .map(|record| record.node)
            .collect();
        let mut spare: Vec<PeerId> = self.by_expiry.iter().map(|(_, key)| *key).collect();
        spare.retain(|key| !needed.contains(key));
        spare.sort_by_cached_key(|key| favoured.contains(key));
        spare.truncate(spare.len().div_ceil(2));
        spare.iter().for_each(|key| self.remove(key));
        self.room = MAX_RECORDS.max(needed.len() + MAX_RECORDS / 2);
    }
}
