//! The datagram with which a node offers links to its LAN.

use super::hello::{VERSION, digest};
use super::wire::Reader;
use crate::identity::PeerId;

pub const LEN: usize = 104;
const HASH_LEN: u16 = 64;

#[derive(Debug, PartialEq)]
pub struct Beacon {
    pub key: PeerId,
    /// Of a `tls` listener at the datagram's source address.
    pub port: u16,
}

impl Beacon {
    pub fn encode(&self, password: &[u8]) -> Vec<u8> {
        let [major, minor, port, hash_len] =
            [VERSION.0, VERSION.1, self.port, HASH_LEN].map(u16::to_be_bytes);
        let hash = digest(&self.key, password);
        [&major[..], &minor, &self.key.0, &port, &hash_len, &hash].concat()
    }

    /// `None` unless it is a beacon of our version, made with this password.
    pub fn decode(datagram: &[u8], password: &[u8]) -> Option<Self> {
        let mut fields = Reader(datagram.get(4..)?);
        let beacon = Self {
            key: fields.key().ok()?,
            port: fields.u16().ok()?,
        };
        (datagram.starts_with(&beacon.encode(password))).then_some(beacon)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_beacon_with_our_password_is_taken() {
        let (key, port) = (PeerId([7; 32]), 0x1234);
        let bytes = Beacon { key, port }.encode(b"lan");
        assert_eq!(bytes.len(), LEN);
        assert_eq!(
            (&bytes[..4], &bytes[36..40]),
            (&[0, 0, 0, 5][..], &[0x12, 0x34, 0, 64][..])
        );
        assert_eq!(Beacon::decode(&bytes, b"lan"), Some(Beacon { key, port }));
        assert_eq!(Beacon::decode(&bytes, b""), None);
        for index in 0..LEN {
            assert_eq!(Beacon::decode(&bytes[..index], b"lan"), None);
            let mut altered = bytes.clone();
            altered[index] ^= 1;
            let is_port = (36..38).contains(&index);
            assert_eq!(Beacon::decode(&altered, b"lan").is_some(), is_port);
        }
    }
}
