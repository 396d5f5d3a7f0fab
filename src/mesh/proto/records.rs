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

/// The known records from a node upwards. It ends at a root, at a gap, or before a repeat.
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
}

impl Records {
    pub fn new(own: Record) -> Self {
        Self {
            own,
            others: BTreeMap::new(),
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
            self.others.insert(record.node, (record, now + LIFETIME));
        }
    }

    pub fn ancestry(&self, key: &PeerId) -> Ancestry<'_> {
        let mut chain = Ancestry(Vec::new());
        let mut next = self.get(key);
        while let Some(record) = next
            && chain.0.len() < MAX_DEPTH
            && !chain.contains(&record.node)
        {
            chain.0.push(record);
            next = self.get(&record.parent);
        }
        chain
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.others.values().map(|(_, expiry)| *expiry).min()
    }

    /// Removes the expired records and returns their keys.
    pub fn expire(&mut self, now: Instant) -> Vec<PeerId> {
        let expired = self.others.extract_if(.., |_, (_, expiry)| *expiry <= now);
        expired.map(|(key, _)| key).collect()
    }

    /// If the table is full, removes the older half of the records that are in the ancestry of
    /// neither this node nor one of `peers`, and returns their keys.
    pub fn make_room<'a>(&mut self, peers: impl Iterator<Item = &'a PeerId>) -> Vec<PeerId> {
        if self.others.len() < MAX_RECORDS {
            return Vec::new();
        }
        let needed: BTreeSet<PeerId> = (peers.copied().chain([self.own.node]))
            .flat_map(|key| self.ancestry(&key).0)
            .map(|record| record.node)
            .collect();
        let mut spare: Vec<PeerId> = self.others.keys().copied().collect();
        spare.retain(|key| !needed.contains(key));
        spare.sort_by_cached_key(|key| self.others[key].1);
        spare.truncate(spare.len().div_ceil(2));
        for key in &spare {
            self.others.remove(key);
        }
        spare
    }
}
