//! The keys of an open session, and the Data packets sealed with them.
//!
//! The two directions must never use the same pair of keys, for they count their nonces alike.
//! What ensures it: whoever takes a key of the other's as current moves on, in the same step, to
//! a key of its own that it has not yet used.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use rand::rngs::StdRng;

use super::crypto::{BoxKey, BoxPair, SharedKey, TAG_LEN};
use super::handshake::PublicKeys;
use super::wire::{Length, Malformed, Reader, Writer};

pub const DATA: u8 = 3;
const RATCHET_EVERY: Duration = Duration::from_secs(60);

/// The two key pairs of ours that a handshake announces.
#[derive(Clone)]
pub struct OwnKeys {
    current: BoxPair,
    next: BoxPair,
    seq: u64,
}

impl OwnKeys {
    pub fn generate(rng: &mut StdRng) -> Self {
        Self {
            current: BoxPair::generate(rng),
            next: BoxPair::generate(rng),
            seq: 0,
        }
    }

    pub fn public(&self) -> PublicKeys {
        PublicKeys {
            current: self.current.public,
            next: self.next.public,
            seq: self.seq,
        }
    }

    /// Returns the pair that was current.
    fn advance(&mut self, rng: &mut StdRng) -> BoxPair {
        self.seq += 1;
        let next = std::mem::replace(&mut self.next, BoxPair::generate(rng));
        std::mem::replace(&mut self.current, next)
    }
}

/// One key of ours with one of theirs, used in one direction.
#[derive(Clone)]
struct Channel {
    ours: BoxPair,
    theirs: BoxKey,
    /// The numbers of the sender's key and the receiver's, as a packet states them.
    seqs: (u64, u64),
    /// The last nonce that was used.
    counter: u64,
    /// Computed on first use; most channels have none.
    shared: OnceCell<Option<SharedKey>>,
}

impl Channel {
    fn new(ours: &BoxPair, theirs: BoxKey, seqs: (u64, u64)) -> Self {
        Self {
            ours: ours.clone(),
            theirs,
            seqs,
            counter: 0,
            shared: OnceCell::new(),
        }
    }

    fn shared(&self) -> Option<&SharedKey> {
        let agree = || self.ours.agree(&self.theirs);
        self.shared.get_or_init(agree).as_ref()
    }

    fn has_keys_of(&self, other: &Self) -> bool {
        self.ours.public == other.ours.public && self.theirs == other.theirs
    }
}

#[derive(Debug, PartialEq)]
pub enum Rejected {
    /// Too short, repeated or overtaken.
    Ignored,
    /// The two sides disagree about the keys, or the packet is forged.
    WrongKeys,
}

impl From<Malformed> for Rejected {
    fn from(_: Malformed) -> Self {
        Self::Ignored
    }
}

pub struct Ratchet {
    previous: BoxPair,
    ours: OwnKeys,
    theirs: PublicKeys,
    sending: Channel,
    /// The channels that the other side may be using.
    receiving: Vec<Channel>,
    /// Those from before the last change of keys, on which packets may still be under way.
    retired: Vec<Channel>,
    ratcheted_at: Option<Instant>,
}

impl Ratchet {
    pub fn new(mut ours: OwnKeys, theirs: PublicKeys, rng: &mut StdRng) -> Self {
        let mut ratchet = Self {
            previous: ours.advance(rng),
            sending: Channel::new(&ours.current, theirs.current, (ours.seq, theirs.seq)),
            ours,
            theirs,
            receiving: Vec::new(),
            retired: Vec::new(),
            ratcheted_at: None,
        };
        ratchet.rebuild_channels();
        ratchet
    }

    pub fn public(&self) -> PublicKeys {
        self.ours.public()
    }

    pub fn holds(&self, theirs: &PublicKeys) -> bool {
        self.theirs == *theirs
    }

    /// Takes their keys from a handshake. Repeated ones move us on only once.
    pub fn take(&mut self, theirs: PublicKeys, rng: &mut StdRng) {
        if !self.holds(&theirs) {
            self.previous = self.ours.advance(rng);
            self.theirs = theirs;
            self.rebuild_channels();
        }
    }

    /// Like [`Self::take`], but leaves a single step of theirs to their next packet. Moving on
    /// for each of the Acks that repeated Inits draw would put us out of their reach.
    pub fn take_ack(&mut self, theirs: PublicKeys, rng: &mut StdRng) {
        match (theirs.current, theirs.seq) == (self.theirs.next, self.theirs.seq.wrapping_add(1)) {
            true => self.expect_second_step(theirs.next),
            false => self.take(theirs, rng),
        }
    }

    /// After handshakes have crossed, each side is a key ahead of what the other has taken, and
    /// their next ratchet puts them two ahead. Knowing that key saves a loss and a new handshake.
    fn expect_second_step(&mut self, key: BoxKey) {
        let seqs = (self.theirs.seq.wrapping_add(2), self.ours.seq);
        if self.receiving.iter().all(|channel| channel.seqs != seqs) {
            (self.receiving).push(Channel::new(&self.ours.current, key, seqs));
        }
    }

    fn rebuild_channels(&mut self) {
        let (ours, theirs) = (&self.ours, &self.theirs);
        let ahead = theirs.seq.wrapping_add(1);
        let mut channels = vec![
            Channel::new(&self.previous, theirs.current, (theirs.seq, ours.seq - 1)),
            Channel::new(&ours.current, theirs.next, (ahead, ours.seq)),
            Channel::new(&self.previous, theirs.next, (ahead, ours.seq - 1)),
        ];
        // A counter stays with its keys, so that no change of keys lets a packet be replayed.
        for old in &self.receiving {
            if let Some(new) = channels.iter_mut().find(|new| new.has_keys_of(old)) {
                (new.counter, new.shared) = (old.counter.max(new.counter), old.shared.clone());
            }
        }
        // Nor may our own packets be reflected back to us.
        let sent_on = |new: &&mut Channel| new.has_keys_of(&self.sending);
        if let Some(reflected) = channels.iter_mut().find(sent_on) {
            reflected.counter = u64::MAX;
        }
        self.retired = std::mem::replace(&mut self.receiving, channels);
        let is_in_use = |old: &Channel| self.receiving.iter().any(|new| new.has_keys_of(old));
        self.retired.retain(|old| !is_in_use(old));
        self.sending = Channel {
            counter: self.sending.counter,
            ..Channel::new(&ours.current, theirs.current, (ours.seq, theirs.seq))
        };
    }

    fn write_header(&self, out: &mut impl Writer) {
        out.put(&[DATA]);
        out.put_varint(self.sending.seqs.0);
        out.put_varint(self.sending.seqs.1);
        out.put_varint(self.sending.counter);
    }

    /// Seals `head || body` as a Data packet, at the end of the buffer that `start` makes when it
    /// is told the packet's length. `None` if they gave us an unusable key.
    pub fn seal(
        &mut self,
        (head, body): (&[u8], &[u8]),
        start: impl FnOnce(usize) -> Vec<u8>,
    ) -> Option<Vec<u8>> {
        self.sending.counter = self.sending.counter.checked_add(1)?;
        let parts = [&self.ours.next.public, head, body];
        let mut len = Length(TAG_LEN + parts.iter().map(|part| part.len()).sum::<usize>());
        self.write_header(&mut len);
        let mut out = start(len.0);
        self.write_header(&mut out);
        (self.sending.shared()?).seal(self.sending.counter, &parts, &mut out);
        Some(out)
    }

    pub fn open(
        &mut self,
        now: Instant,
        packet: &[u8],
        rng: &mut StdRng,
    ) -> Result<Bytes, Rejected> {
        let mut packet = Reader(packet);
        let [_kind] = packet.array()?;
        let (seqs, counter) = ((packet.varint()?, packet.varint()?), packet.varint()?);
        let is_current = self.receiving.iter().any(|channel| channel.seqs == seqs);
        if self.has_seen(seqs, counter) {
            return Err(Rejected::Ignored);
        }
        let channel = (self.receiving.iter_mut().chain(&mut self.retired))
            .find(|channel| channel.seqs == seqs)
            .ok_or(Rejected::WrongKeys)?;
        let opened = channel.shared().and_then(|key| key.open(counter, packet.0));
        let mut plain = Bytes::from(opened.ok_or(Rejected::WrongKeys)?);
        let their_next = Reader(&plain).array()?;
        plain.advance(size_of::<BoxKey>());
        channel.counter = counter;

        let theirs = PublicKeys {
            current: channel.theirs,
            next: their_next,
            seq: seqs.0,
        };
        if is_current {
            self.follow(now, theirs, seqs.1, rng);
        }
        Ok(plain)
    }

    /// If they announce one key twice, several channels have the same keys, and share a counter.
    fn has_seen(&self, seqs: (u64, u64), counter: u64) -> bool {
        let all = || self.receiving.iter().chain(&self.retired);
        let named = all().find(|channel| channel.seqs == seqs);
        named.is_some_and(|named| all().any(|it| counter <= it.counter && it.has_keys_of(named)))
    }

    /// Ratchets if a packet shows that they have moved on, and we have not just done so.
    fn follow(&mut self, now: Instant, theirs: PublicKeys, our_seq: u64, rng: &mut StdRng) {
        let rested = self.ratcheted_at.is_none_or(|at| now > at + RATCHET_EVERY);
        match theirs.seq.wrapping_sub(self.theirs.seq) {
            0 => {}
            1 if !rested && our_seq == self.ours.seq => {}
            1 if !rested => self.expect_second_step(theirs.next),
            _ => {
                self.ratcheted_at = Some(now);
                self.take(theirs, rng);
                self.sending.counter = 0;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// A relay can replay any message, in any order, and can pass an Init off as an Ack.
    #[test]
    fn no_order_of_messages_reuses_a_nonce_or_delivers_a_packet_twice() {
        for seed in 0..40 {
            let (rng, mut now) = (&mut StdRng::seed_from_u64(seed), Instant::now());
            let [a, b] = [(); 2].map(|()| OwnKeys::generate(rng));
            let mut handshakes = [vec![a.public()], vec![b.public()]];
            let first = Ratchet::new(a, b.public(), rng);
            let second = Ratchet::new(b, first.public(), rng);
            let (mut sides, mut packets) = ([first, second], [Vec::new(), Vec::new()]);
            let (mut nonces, mut delivered) = (BTreeMap::new(), BTreeMap::new());
            for step in 0..150u8 {
                let us = rng.random_range(0..2);
                let (side, recent) = (&mut sides[us], |len: usize| len.saturating_sub(3));
                let theirs = &handshakes[1 - us];
                let theirs = *theirs[recent(theirs.len())..].choose(rng).unwrap();
                match rng.random_range(0..12) {
                    0 => side.take(theirs, rng),
                    1 => side.take_ack(theirs, rng),
                    2 | 3 => handshakes[us].push(side.public()),
                    4 => now += RATCHET_EVERY,
                    5..8 => {
                        packets[us].extend(side.seal((&[step], &[]), Vec::with_capacity));
                        let (key, mut fingerprint) = (side.sending.shared().unwrap(), Vec::new());
                        key.seal(side.sending.counter, &[&[0]], &mut fingerprint);
                        assert_eq!(nonces.insert(fingerprint, step), None, "seed {seed}");
                    }
                    _ => {
                        let sent = &packets[1 - us];
                        if let Some(packet) = sent[recent(sent.len())..].choose(rng)
                            && let Ok(plain) = side.open(now, packet, rng)
                        {
                            assert_eq!(delivered.insert(plain, step), None, "seed {seed}");
                        }
                    }
                }
            }
        }
    }
}
