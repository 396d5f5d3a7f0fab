//! Who a node is: its ed25519 key pair, and the public key that others call it by.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A node's ed25519 public key. Ids order as big-endian numbers, as Yggdrasil's tree requires.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String", extend("pattern" = "^[0-9a-fA-F]{64}$"))]
pub struct PeerId(pub [u8; 32]);

impl PeerId {
    /// The id in lower-case hex, without an allocation.
    pub fn hex(&self) -> [u8; 64] {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).expect("32 bytes make 64 digits");
        digits
    }
}

/// Text that is not 64 hex digits.
#[derive(Debug, thiserror::Error)]
#[error("invalid peer id {0:?}: expected 64 hex digits")]
pub struct InvalidPeerId(String);

impl FromStr for PeerId {
    type Err = InvalidPeerId;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut key = [0; 32];
        hex::decode_to_slice(text, &mut key)
            .map_err(|_| InvalidPeerId(text.chars().take(80).collect()))?;
        Ok(Self(key))
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(str::from_utf8(&self.hex()).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

impl Serialize for PeerId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PeerId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

/// A private key that cannot be used. The messages never quote the key.
#[derive(Debug, thiserror::Error)]
pub enum InvalidKey {
    #[error("not an ed25519 key in PEM form, as from `openssl genpkey -algorithm ed25519`")]
    Pem,
    #[error("expected 128 hex digits: the seed, then the public key")]
    Hex,
    #[error("its second half is not the public key of its first")]
    Halves,
}

/// A node's key pair.
#[derive(Clone)]
pub struct Identity(SigningKey);

impl Identity {
    pub fn generate() -> Self {
        Self::from_seed(rand::random())
    }

    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// Reads a PKCS#8 `PRIVATE KEY` block.
    pub fn from_pem(text: &str) -> Result<Self, InvalidKey> {
        SigningKey::from_pkcs8_pem(text.trim())
            .map(Self)
            .map_err(|_| InvalidKey::Pem)
    }

    /// Reads Yggdrasil's `PrivateKey` form.
    pub fn from_hex(text: &str) -> Result<Self, InvalidKey> {
        let mut pair = [0; 64];
        hex::decode_to_slice(text.trim(), &mut pair).map_err(|_| InvalidKey::Hex)?;
        SigningKey::from_keypair_bytes(&pair)
            .map(Self)
            .map_err(|_| InvalidKey::Halves)
    }

    /// Writes the seed alone (PKCS#8 version 1), the form that OpenSSL and Yggdrasil read.
    pub fn to_pem(&self) -> String {
        let seed_only = KeypairBytes {
            secret_key: self.0.to_bytes(),
            public_key: None,
        };
        seed_only
            .to_pkcs8_pem(LineEnding::LF)
            .expect("a seed always encodes")
            .to_string()
    }

    pub fn id(&self) -> PeerId {
        PeerId(self.0.verifying_key().to_bytes())
    }

    pub fn signing_key(&self) -> &SigningKey {
        &self.0
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Identity({:?})", self.id())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // RFC 8032, section 7.1, test 1.
    const SEED: &str = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
    const KEY: &str = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";

    #[test]
    fn hex_and_pem_give_the_same_key() {
        let identity = Identity::from_hex(&format!("{SEED}{KEY}")).unwrap();
        assert_eq!(identity.id().to_string(), KEY);
        let saved_on_windows = identity.to_pem().replace('\n', "\r\n") + "\r\n";
        assert_eq!(
            Identity::from_pem(&saved_on_windows).unwrap().id(),
            identity.id()
        );
    }

    #[test]
    fn bad_hex_keys_are_told_apart() {
        assert!(matches!(Identity::from_hex(SEED), Err(InvalidKey::Hex)));
        assert!(matches!(
            Identity::from_hex(&format!("{SEED}{SEED}")),
            Err(InvalidKey::Halves)
        ));
    }

    #[test]
    fn ids_parse_in_either_case() {
        let id: PeerId = KEY.to_uppercase().parse().unwrap();
        assert_eq!(id.to_string(), KEY);
        assert!(KEY[1..].parse::<PeerId>().is_err());
    }
}
