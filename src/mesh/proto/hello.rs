//! The message that both ends write when a link opens.
//!
//! It has no challenge, so it can be replayed: it shows who a peer claims to be, nothing more.

use blake2::Blake2bMac512;
use blake2::digest::Mac;

use super::crypto;
use super::wire::{Malformed, Reader, Writer};
use crate::identity::{Identity, PeerId};

/// The magic and the length of the body.
pub const HEADER_LEN: usize = 6;
pub const MAX_PASSWORD_LEN: usize = 64;

const MAGIC: &[u8; 4] = b"meta";
pub(super) const VERSION: (u16, u16) = (0, 5);
const MAJOR: u16 = 0;
const MINOR: u16 = 1;
const KEY: u16 = 2;
const PRIORITY: u16 = 3;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum HelloError {
    #[error("the other end does not speak Yggdrasil (check tls:// against tcp://)")]
    Magic,
    #[error("malformed hello")]
    Malformed,
    #[error("the other end speaks Yggdrasil {0}.{1}, not 0.5")]
    Version(u16, u16),
    #[error("the hello's signature is wrong (do both ends have the same password?)")]
    Signature,
    #[error("the hello's key is one that anyone can sign for")]
    WeakKey,
}

impl From<Malformed> for HelloError {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

#[derive(Debug, PartialEq)]
pub struct Hello {
    pub key: PeerId,
    pub priority: u8,
}

pub fn encode(identity: &Identity, priority: u8, password: &[u8]) -> Vec<u8> {
    let key = identity.id();
    let fields: [(u16, &[u8]); 4] = [
        (MAJOR, &VERSION.0.to_be_bytes()),
        (MINOR, &VERSION.1.to_be_bytes()),
        (KEY, &key.0),
        (PRIORITY, &[priority]),
    ];
    let mut body = Vec::new();
    for (tag, value) in fields {
        body.put(&tag.to_be_bytes());
        body.put(&(value.len() as u16).to_be_bytes());
        body.put(value);
    }
    body.put(&crypto::sign(identity, &digest(&key, password)));
    [&MAGIC[..], &(body.len() as u16).to_be_bytes(), &body].concat()
}

pub fn body_len(header: &[u8; HEADER_LEN]) -> Result<usize, HelloError> {
    let len = header.strip_prefix(MAGIC).ok_or(HelloError::Magic)?;
    Ok(Reader(len).u16()?.into())
}

pub fn decode(body: &[u8], password: &[u8]) -> Result<Hello, HelloError> {
    let (fields, signature) = body.split_last_chunk().ok_or(Malformed)?;
    let mut fields = Reader(fields);
    let (mut version, mut key, mut priority) = ((0, 0), None, 0);
    while !fields.0.is_empty() {
        let (tag, len) = (fields.u16()?, fields.u16()?);
        let mut value = Reader(fields.bytes(len.into())?);
        match tag {
            MAJOR => version.0 = value.u16()?,
            MINOR => version.1 = value.u16()?,
            KEY => key = Some(value.key()?),
            PRIORITY => [priority] = value.array()?,
            _ => continue,
        }
        value.finish()?;
    }
    if version != VERSION {
        return Err(HelloError::Version(version.0, version.1));
    }
    let key = key.ok_or(Malformed)?;
    if !crypto::is_sound(&key) {
        return Err(HelloError::WeakKey);
    }
    if !crypto::verify(&key, &digest(&key, password), signature) {
        return Err(HelloError::Signature);
    }
    Ok(Hello { key, priority })
}

pub(super) fn digest(key: &PeerId, password: &[u8]) -> [u8; 64] {
    let password = (!password.is_empty()).then_some(password);
    let mac = Blake2bMac512::new_with_salt_and_personal(password, &[], &[])
        .expect("a password's length is checked when it is read");
    mac.chain_update(key.0).finalize().into_bytes().into()
}
