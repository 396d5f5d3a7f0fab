//! The keys of an open session, and the Data packets sealed with them.
//!
//! The two directions must never use the same pair of keys, for they count their nonces alike.
//! What ensures it: whoever takes the other's key as current, having made its own current key
//! known, moves on to its next one.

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
    /// Whether a handshake has named our current key as current.
    announced: bool,
    sending: Channel,
    /// The three channels that the other side may be using, then those from before the last
    /// change of keys, on which packets may still be under way.
    receiving: Vec<Channel>,
    ratcheted_at: Option<Instant>,
}

impl Ratchet {
    pub fn new(mut ours: OwnKeys, theirs: PublicKeys, rng: &mut StdRng) -> Self {
        let mut ratchet = Self {
            previous: ours.advance(rng),
            sending: Channel::new(&ours.current, theirs.current, (ours.seq, theirs.seq)),
            ours,
            theirs,
            announced: false,
            receiving: Vec::new(),
            ratcheted_at: None,
        };
        ratchet.rebuild_channels();
        ratchet
    }

    /// Our keys, for a handshake.
    pub fn announce(&mut self) -> PublicKeys {
        self.announced = true;
        self.ours.public()
    }

    pub fn holds(&self, theirs: &PublicKeys) -> bool {
        self.theirs == *theirs
    }

    /// Takes their keys from an Init. Repeated Inits move us on only once.
    pub fn take_init(&mut self, theirs: PublicKeys, rng: &mut StdRng) {
        if !self.holds(&theirs) {
            self.advance(rng);
            self.take(theirs);
        }
    }

    /// Takes their keys from an Ack. We must end up one key ahead of the one that we announced,
    /// however many Acks our repeated Inits draw.
    pub fn take_ack(&mut self, theirs: PublicKeys, rng: &mut StdRng) {
        if self.announced {
            // A single step is one that their next packet will show us anyway.
            let single_step = (self.theirs.next, self.theirs.seq.wrapping_add(1));
            if (theirs.current, theirs.seq) == single_step {
                return;
            }
            self.advance(rng);
        }
        self.take(theirs);
    }

    fn advance(&mut self, rng: &mut StdRng) {
        self.previous = self.ours.advance(rng);
        self.announced = false;
    }

    fn take(&mut self, theirs: PublicKeys) {
        self.theirs = theirs;
        self.rebuild_channels();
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
        for (index, old) in self.receiving.drain(..).enumerate() {
            match channels.iter_mut().find(|new| new.has_keys_of(&old)) {
                Some(new) => (new.counter, new.shared) = (old.counter, old.shared),
                None if index < 3 => channels.push(old),
                None => {}
            }
        }
        // Nor may our own packets be reflected back to us.
        let sent_on = |new: &&mut Channel| new.has_keys_of(&self.sending);
        if let Some(reflected) = channels.iter_mut().find(sent_on) {
            reflected.counter = u64::MAX;
        }
        self.receiving = channels;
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
        let mut channels = self.receiving.iter_mut().enumerate();
        let (index, channel) = channels
            .find(|(_, channel)| channel.seqs == seqs)
            .ok_or(Rejected::WrongKeys)?;
        if counter <= channel.counter {
            return Err(Rejected::Ignored);
        }
        let opened = channel.shared().and_then(|key| key.open(counter, packet.0));
        let mut plain = Bytes::from(opened.ok_or(Rejected::WrongKeys)?);
        let their_next = Reader(&plain).array()?;
        plain.advance(size_of::<BoxKey>());
        channel.counter = counter;

        let they_moved_on = matches!(index, 1 | 2);
        if they_moved_on && self.ratcheted_at.is_none_or(|at| now > at + RATCHET_EVERY) {
            self.ratcheted_at = Some(now);
            self.advance(rng);
            self.take(PublicKeys {
                current: self.theirs.next,
                next: their_next,
                seq: seqs.0,
            });
            self.sending.counter = 0;
        }
        Ok(plain)
    }
}
