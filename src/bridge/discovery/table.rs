//! The newest record of each other node. It has no sockets and no clock.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::presence::Presence;
use super::record::{Aged, LIFETIME, MAX_RECORD, Record, Version};
use crate::bridge::gossip::wire::Key;
use crate::bridge::gossip::{Members, Signed, SwarmId};
use crate::bridge::share::Acquaintances;
use crate::identity::PeerId;

pub const MAX_RECORDS: usize = 2048;
/// Honest copies of one record differ in age by far less than this.
const AGE_TOLERANCE: Duration = Duration::from_secs(3600);

pub struct Entry {
    pub record: Record,
    pub presence: Presence,
    signed: Bytes,
    expires_at: Instant,
    first_held_at: Instant,
}

impl Entry {
    fn aged(&self, now: Instant) -> Aged {
        // Rounded up, so that passing a record around cannot keep it alive.
        let age = LIFETIME.as_secs() - (self.expires_at - now).as_secs();
        Aged {
            age_secs: age as u32,
            signed: self.signed.clone(),
        }
    }
}

/// A record that is well formed and has not expired. Its signature is yet to be checked.
pub struct Candidate<'a> {
    pub signed: Signed<'a>,
    pub record: Record,
    pub aged: &'a Aged,
    time_left: Duration,
}

impl<'a> Candidate<'a> {
    pub fn read(aged: &'a Aged) -> Option<Self> {
        let signed = Signed::parse(&aged.signed).filter(|_| aged.signed.len() <= MAX_RECORD)?;
        let record: Record = signed.value()?;
        let time_left = LIFETIME.checked_sub(Duration::from_secs(aged.age_secs.into()))?;
        let is_sound = record
            .listing
            .as_ref()
            .is_none_or(|it| it.agents.is_empty() && it.is_sound());
        (is_sound && !time_left.is_zero()).then_some(Self {
            signed,
            record,
            aged,
            time_left,
        })
    }
}

#[derive(Default)]
pub struct Table(BTreeMap<PeerId, Entry>);

impl Table {
    pub fn get_mut(&mut self, peer: PeerId) -> Option<&mut Entry> {
        self.0.get_mut(&peer)
    }

    pub fn version(&self, now: Instant, peer: PeerId) -> Option<Version> {
        let entry = self.0.get(&peer).filter(|entry| entry.expires_at > now)?;
        Some(entry.record.version)
    }

    /// Whether this is a much younger copy of the version held. No signature covers the age, so
    /// whoever delivered the first copy could have made it expire early.
    pub fn is_outlived_by(&self, now: Instant, candidate: &Candidate<'_>) -> bool {
        self.0.get(&candidate.signed.author).is_some_and(|entry| {
            entry.record.version == candidate.record.version
                && entry.expires_at + AGE_TOLERANCE < now + candidate.time_left
        })
    }

    /// The entries that have not expired. The others are dropped.
    pub fn current(&mut self, now: Instant) -> impl Iterator<Item = (PeerId, &mut Entry)> {
        self.0.retain(|_, entry| entry.expires_at > now);
        self.0.iter_mut().map(|(peer, entry)| (*peer, entry))
    }

    /// Whether a record of `author` would have to take another's place.
    pub fn is_full_for(&self, author: PeerId) -> bool {
        self.0.len() >= MAX_RECORDS && !self.0.contains_key(&author)
    }

    /// Drops a node that has stopped answering, or else one that has never been in touch, or else
    /// any: the newest of those, since keys cost nothing. Known nodes are the last to go.
    fn make_room(&mut self, now: Instant, known: &Acquaintances) {
        let worth = |(peer, entry): (&PeerId, &Entry)| {
            let (presence, age) = (&entry.presence, now - entry.first_held_at);
            (!presence.is_failing(), presence.is_alive(), age, *peer)
        };
        let mut ranks: Vec<_> = self.0.iter().map(worth).collect();
        ranks.sort_unstable();
        let least = ranks.iter().find(|(.., peer)| !known.include(*peer));
        if let Some((.., peer)) = least.or(ranks.first()) {
            self.0.remove(peer);
        }
    }

    /// Stores a record that is genuine and newer. Returns whether it is more than a renewal.
    pub fn insert(
        &mut self,
        now: Instant,
        candidate: Candidate<'_>,
        known: &Acquaintances,
    ) -> bool {
        let author = candidate.signed.author;
        let mut entry = Entry {
            record: candidate.record,
            presence: Presence::default(),
            signed: candidate.aged.signed.clone(),
            expires_at: now + candidate.time_left,
            first_held_at: now,
        };
        let mut is_news = true;
        if let Some(old) = self.0.remove(&author) {
            is_news = old.record.version.edition != entry.record.version.edition;
            (entry.presence, entry.first_held_at) = (old.presence, old.first_held_at);
            if is_news {
                entry.presence.forgive();
            }
        } else if self.is_full_for(author) && self.current(now).count() >= MAX_RECORDS {
            self.make_room(now, known);
        }
        self.0.insert(author, entry);
        is_news
    }

    pub fn members(&mut self, now: Instant, swarm: SwarmId) -> Members {
        let is_in = |record: &Record| swarm == SwarmId::DIRECTORY || record.topics.contains(&swarm);
        self.current(now)
            .filter(|(_, entry)| is_in(&entry.record))
            .map(|(peer, entry)| (peer, entry.record.version.edition))
            .collect()
    }

    pub fn versions(&mut self, now: Instant) -> HashMap<Key, Version> {
        let entries = self.current(now);
        entries
            .map(|(peer, entry)| (peer.0, entry.record.version))
            .collect()
    }

    /// The records that `wanted` picks by their author and version, those of live nodes first.
    pub fn select(
        &mut self,
        now: Instant,
        wanted: impl Fn(PeerId, Version) -> bool,
    ) -> impl Iterator<Item = Aged> {
        let picked = (self.current(now)).filter(|(peer, it)| wanted(*peer, it.record.version));
        let mut picked: Vec<_> = picked.map(|(_, entry)| entry).collect();
        picked.sort_by_key(|entry| !entry.presence.is_alive());
        picked.into_iter().map(move |entry| entry.aged(now))
    }
}
