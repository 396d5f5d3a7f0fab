//! Values that keep their author's signature as they pass from node to node.

use bytes::Bytes;
use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::wire::{self, SwarmId};
use crate::identity::{Identity, PeerId};

/// Keeps these signatures apart from all else that a node's key signs.
const CONTEXT: &[u8] = b"sapwood gossip 1\0";

/// `author || signature || value`. The signature also covers the swarm that it was made for.
pub struct Signed<'a> {
    /// Only a claim, until [`Self::is_genuine`] passes.
    pub author: PeerId,
    signature: Signature,
    value: &'a [u8],
}

impl<'a> Signed<'a> {
    pub fn make(identity: &Identity, swarm: SwarmId, value: &impl Serialize) -> Bytes {
        let value = wire::encode(value);
        let signature = identity.signing_key().sign(&covered(swarm, &value));
        [&identity.id().0[..], &signature.to_bytes(), &value]
            .concat()
            .into()
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (author, rest) = bytes.split_first_chunk()?;
        let (signature, value) = rest.split_first_chunk()?;
        Some(Self {
            author: PeerId(*author),
            signature: Signature::from_bytes(signature),
            value,
        })
    }

    pub fn value<T: Deserialize<'a>>(&self) -> Option<T> {
        wire::decode(self.value)
    }

    pub fn is_genuine(&self, swarm: SwarmId) -> bool {
        let text = covered(swarm, self.value);
        VerifyingKey::from_bytes(&self.author.0)
            .and_then(|key| key.verify_strict(&text, &self.signature))
            .is_ok()
    }
}

fn covered(swarm: SwarmId, value: &[u8]) -> Vec<u8> {
    [CONTEXT, &swarm.0, value].concat()
}
