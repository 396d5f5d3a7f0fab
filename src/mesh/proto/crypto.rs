//! Signatures, and NaCl boxes with counters for nonces.

use dryoc::classic::crypto_box::{
    crypto_box_beforenm, crypto_box_detached_afternm_inplace, crypto_box_open_detached_afternm,
};
use ed25519_dalek::{Signer, Verifier, VerifyingKey};
use rand::RngExt;
use rand::rngs::StdRng;
use x25519_dalek::{PublicKey, StaticSecret};

use crate::identity::{Identity, PeerId};

pub const TAG_LEN: usize = 16;

pub type Signature = [u8; 64];
/// An X25519 public key.
pub type BoxKey = [u8; 32];

pub fn sign(identity: &Identity, message: &[u8]) -> Signature {
    identity.signing_key().sign(message).to_bytes()
}

/// Verifies as leniently as Yggdrasil does, because honest peers relay whatever it accepts.
pub fn verify(key: &PeerId, message: &[u8], signature: &Signature) -> bool {
    let check = || {
        let signature = ed25519_dalek::Signature::from_bytes(signature);
        VerifyingKey::from_bytes(&key.0).is_ok_and(|key| key.verify(message, &signature).is_ok())
    };
    #[cfg(test)]
    let check = || super::tests::check_once([&key.0, signature, message], check);
    check()
}

/// False for what is no curve point, and for points of small order, for which anyone can sign.
pub fn is_sound(key: &PeerId) -> bool {
    VerifyingKey::from_bytes(&key.0).is_ok_and(|key| !key.is_weak())
}

/// The X25519 form of a sound identity.
pub fn box_key_of(key: &PeerId) -> Option<BoxKey> {
    let key = VerifyingKey::from_bytes(&key.0).ok()?;
    (!key.is_weak()).then(|| key.to_montgomery().to_bytes())
}

/// An X25519 key pair.
#[derive(Clone)]
pub struct BoxPair {
    secret: StaticSecret,
    pub public: BoxKey,
}

impl BoxPair {
    pub fn generate(rng: &mut StdRng) -> Self {
        Self::from_secret(rng.random())
    }

    pub fn of(identity: &Identity) -> Self {
        Self::from_secret(identity.signing_key().to_scalar_bytes())
    }

    fn from_secret(secret: [u8; 32]) -> Self {
        let secret = StaticSecret::from(secret);
        let public = PublicKey::from(&secret).to_bytes();
        Self { secret, public }
    }

    /// `None` if their key has small order.
    pub fn agree(&self, theirs: &BoxKey) -> Option<SharedKey> {
        let key = crypto_box_beforenm(theirs, self.secret.as_bytes()).ok()?;
        Some(SharedKey(key))
    }
}

/// The precomputed key of a box.
#[derive(Clone)]
pub struct SharedKey([u8; 32]);

impl SharedKey {
    /// Appends the box of the concatenated `parts`: the tag, then the ciphertext.
    pub fn seal(&self, counter: u64, parts: &[&[u8]], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; TAG_LEN]);
        parts.iter().for_each(|part| out.extend_from_slice(part));
        let (tag, text) = out[start..]
            .split_first_chunk_mut()
            .expect("room for the tag was just made");
        crypto_box_detached_afternm_inplace(text, tag, &nonce(counter), &self.0);
    }

    /// Decrypts straight into a buffer of its own. That costs no more than opening in place, and
    /// a packet that waits in a queue then does not pin a link's whole read buffer.
    pub fn open(&self, counter: u64, sealed: &[u8]) -> Option<Vec<u8>> {
        let (tag, text) = sealed.split_first_chunk()?;
        let mut plain = vec![0; text.len()];
        crypto_box_open_detached_afternm(&mut plain, text, tag, &nonce(counter), &self.0).ok()?;
        Some(plain)
    }
}

fn nonce(counter: u64) -> [u8; 24] {
    let mut nonce = [0; 24];
    nonce[16..].copy_from_slice(&counter.to_be_bytes());
    nonce
}
