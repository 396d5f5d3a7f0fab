//! The password that closes a group of nodes to all others.

use std::fmt;

use ring::digest::{SHA256, digest};
use serde::Deserialize;

/// Sessions form only between nodes with the same one. Empty text means none.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "String")]
pub struct GroupPassword(Vec<u8>);

impl From<String> for GroupPassword {
    fn from(password: String) -> Self {
        if password.is_empty() {
            return Self::default();
        }
        let salted = format!("ironwood/encrypted\0{password}");
        Self(digest(&SHA256, salted.as_bytes()).as_ref().to_vec())
    }
}

impl GroupPassword {
    /// What comes before the bytes that a handshake signs. It is never sent.
    pub(super) fn prefix(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for GroupPassword {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GroupPassword")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `printf 'ironwood/encrypted\0secret' | sha256sum`.
    #[test]
    fn the_prefix_is_yggdrasils() {
        assert_eq!(
            hex::encode(GroupPassword::from("secret".to_owned()).prefix()),
            "89b40ad30653951ebd4a6e9158611209fd8654821f2db788a18f20456be964a3"
        );
        assert_eq!(GroupPassword::from(String::new()).prefix(), b"");
    }
}
