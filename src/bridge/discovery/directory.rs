//! All records that this node holds, its own included.

use std::collections::HashMap;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::applicants::Applicants;
use super::record::{Aged, Record, Version};
use super::table::{Candidate, Table};
use crate::bridge::gossip::wire::{self, Key};
use crate::bridge::gossip::{Members, Purpose, Signed, SwarmId, Verdict};
use crate::bridge::share::Acquaintances;
use crate::identity::{Identity, PeerId};

pub struct Directory {
    pub id: PeerId,
    pub others: Mutex<Table>,
    pub applicants: Applicants,
    pub known: Acquaintances,
    /// Signalled when another node has appeared or changed.
    pub news: Notify,
    /// Signalled when this node's record needs a new edition.
    pub outdated: Notify,
    identity: Identity,
    own: Mutex<Own>,
}

struct Own {
    record: Record,
    /// The highest edition known to be in circulation.
    highest: u64,
    signed: Aged,
    signed_at: Instant,
}

impl Directory {
    pub fn new(identity: &Identity, known: Acquaintances) -> Self {
        // The clock is only a guess at an edition above those of earlier runs.
        let guess = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let record = Record::default();
        let own = Own {
            highest: guess.as_micros() as u64,
            signed: sign(identity, &record),
            signed_at: Instant::now(),
            record,
        };
        Self {
            id: identity.id(),
            others: Mutex::default(),
            applicants: Applicants::default(),
            known,
            news: Notify::new(),
            outdated: Notify::new(),
            identity: identity.clone(),
            own: Mutex::new(own),
        }
    }

    /// Makes `record` this node's own, as its next edition.
    pub fn issue(&self, mut record: Record) -> Aged {
        let mut own = self.own.lock();
        own.highest = own.highest.saturating_add(1);
        record.version = Version {
            edition: own.highest,
            renewal: 0,
        };
        own.record = record;
        self.seal(&mut own)
    }

    pub fn renew(&self) {
        let mut own = self.own.lock();
        own.record.version.renewal += 1;
        self.seal(&mut own);
    }

    fn seal(&self, own: &mut Own) -> Aged {
        (own.signed, own.signed_at) = (sign(&self.identity, &own.record), Instant::now());
        own.signed.clone()
    }

    pub fn version(&self, peer: PeerId) -> Option<Version> {
        if peer == self.id {
            return Some(self.own.lock().record.version);
        }
        self.others.lock().version(Instant::now(), peer)
    }

    pub fn versions(&self) -> HashMap<Key, Version> {
        let mut versions = self.others.lock().versions(Instant::now());
        versions.insert(self.id.0, self.own.lock().record.version);
        versions
    }

    /// The records that `wanted` picks, up to about `room` bytes of them.
    pub fn select(&self, room: usize, wanted: impl Fn(PeerId, Version) -> bool) -> Vec<Aged> {
        let own = self.own.lock();
        let first = wanted(self.id, own.record.version).then(|| Aged {
            age_secs: own.signed_at.elapsed().as_secs() as u32,
            signed: own.signed.signed.clone(),
        });
        let (mut others, mut size) = (self.others.lock(), 0);
        let all = (first.into_iter()).chain(others.select(Instant::now(), wanted));
        all.take_while(|aged| {
            size += aged.signed.len();
            size <= room
        })
        .collect()
    }

    pub fn members_of(&self, swarm: SwarmId) -> Members {
        self.others.lock().members(Instant::now(), swarm)
    }

    /// Takes a record that `from` has brought. Returns whether it is worth passing on at once.
    pub fn learn(&self, from: PeerId, aged: &Aged) -> bool {
        let fresh = Candidate::read(aged).filter(|it| self.weigh(from, it) == Verdict::Fresh);
        fresh.is_some_and(|it| self.store(it))
    }

    pub fn vouch_for(&self, peer: PeerId) {
        if let Some(entry) = self.others.lock().get_mut(peer) {
            entry.presence.vouch();
        }
    }

    fn weigh(&self, from: PeerId, candidate: &Candidate<'_>) -> Verdict {
        let (now, author) = (Instant::now(), candidate.signed.author);
        let is_newer = Some(candidate.record.version) > self.version(author);
        if !is_newer && !self.others.lock().is_outlived_by(now, candidate) {
            return Verdict::Known;
        }
        let must_apply = author != from
            && self.others.lock().is_full_for(author)
            && !self.known.include(author)
            && author != self.id;
        if must_apply && !self.applicants.have_room_for(from) {
            Verdict::Known
        } else if !candidate.signed.is_genuine(SwarmId::DIRECTORY) {
            Verdict::Invalid
        } else if must_apply {
            self.applicants.add(from, author, candidate.aged.clone());
            Verdict::Known
        } else {
            Verdict::Fresh
        }
    }

    fn store(&self, candidate: Candidate<'_>) -> bool {
        if candidate.signed.author == self.id {
            let mut own = self.own.lock();
            own.highest = own.highest.max(candidate.record.version.edition);
            self.outdated.notify_one();
            return false;
        }
        let is_news = self
            .others
            .lock()
            .insert(Instant::now(), candidate, &self.known);
        if is_news {
            self.news.notify_one();
        }
        is_news
    }
}

impl Purpose for Directory {
    fn judge(&self, from: PeerId, content: &[u8]) -> Verdict {
        let aged = wire::decode(content);
        let candidate = aged.as_ref().and_then(Candidate::read);
        candidate.map_or(Verdict::Invalid, |candidate| self.weigh(from, &candidate))
    }

    fn deliver(&self, content: &[u8]) {
        if let Some(candidate) = wire::decode(content).as_ref().and_then(Candidate::read) {
            self.store(candidate);
        }
    }

    fn members(&self) -> Members {
        self.members_of(SwarmId::DIRECTORY)
    }
}

fn sign(identity: &Identity, record: &Record) -> Aged {
    Aged {
        age_secs: 0,
        signed: Signed::make(identity, SwarmId::DIRECTORY, record),
    }
}
