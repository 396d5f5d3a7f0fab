//! Init and Ack, the messages in which two nodes tell each other their session keys.

use super::crypto::{self, BoxKey, BoxPair};
use super::local::Local;
use super::wire::{Malformed, Reader};
use crate::identity::PeerId;

pub const INIT: u8 = 1;
pub const ACK: u8 = 2;
const LEN: usize = 193;

/// The public keys that one side of a session uses now and will use next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PublicKeys {
    pub current: BoxKey,
    pub next: BoxKey,
    /// The number of `current`.
    pub seq: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handshake {
    pub is_init: bool,
    pub keys: PublicKeys,
    /// Nominally Unix time. It is only ever compared with the sender's earlier stamps.
    pub stamp: u64,
}

impl Handshake {
    /// `None` if `to` is not a usable key.
    pub fn seal(&self, local: &mut Local, to: &PeerId) -> Option<Vec<u8>> {
        let one_use = BoxPair::generate(&mut local.rng);
        let shared = one_use.agree(&crypto::box_key_of(to)?)?;
        let (seq, stamp) = (self.keys.seq.to_be_bytes(), self.stamp.to_be_bytes());
        let fields = [&self.keys.current[..], &self.keys.next, &seq, &stamp].concat();
        let signed = [local.group.prefix(), &one_use.public, &fields].concat();
        let signature = crypto::sign(&local.identity, &signed);

        let mut message = Vec::with_capacity(LEN);
        message.push(if self.is_init { INIT } else { ACK });
        message.extend(one_use.public);
        shared.seal(0, &[&signature, &fields], &mut message);
        Some(message)
    }

    pub fn open(local: &Local, from: &PeerId, message: &[u8]) -> Result<Self, Malformed> {
        if message.len() != LEN || !crypto::is_sound(from) {
            return Err(Malformed);
        }
        let mut message = Reader(message);
        let ([kind], one_use) = (message.array()?, message.array()?);
        let shared = local.box_pair.agree(&one_use).ok_or(Malformed)?;
        let plain = shared.open(0, message.rest()).ok_or(Malformed)?;

        let mut plain = Reader(&plain);
        let signature = plain.array()?;
        let signed = [local.group.prefix(), &one_use, plain.0].concat();
        if !crypto::verify(from, &signed, &signature) {
            return Err(Malformed);
        }
        Ok(Self {
            is_init: kind == INIT,
            keys: PublicKeys {
                current: plain.array()?,
                next: plain.array()?,
                seq: plain.u64()?,
            },
            stamp: plain.u64()?,
        })
    }
}
