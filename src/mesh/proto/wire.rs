//! The pieces that frames are made of: varints, keys and paths.

use std::iter;

use crate::identity::PeerId;

const MAX_VARINT_LEN: usize = 10;

/// Input that is cut short, too long or otherwise not what its type requires.
#[derive(Debug, PartialEq)]
pub struct Malformed;

/// Takes fields off the front of a byte string.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Malformed)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.bytes(N)?.try_into().map_err(|_| Malformed)
    }

    pub fn key(&mut self) -> Result<PeerId, Malformed> {
        self.array().map(PeerId)
    }

    pub fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn varint(&mut self) -> Result<u64, Malformed> {
        self.partial_varint()?.ok_or(Malformed)
    }

    /// Like [`Self::varint`], but takes nothing and returns `None` if more input could complete it.
    pub fn partial_varint(&mut self) -> Result<Option<u64>, Malformed> {
        let mut value = 0;
        for (index, &byte) in self.0.iter().enumerate() {
            if index == MAX_VARINT_LEN - 1 && byte > 1 {
                return Err(Malformed);
            }
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub fn path(&mut self) -> Result<Path<'a>, Malformed> {
        let start = self.0;
        let mut len = 0;
        while self.varint()? != 0 {
            len = start.len() - self.0.len();
        }
        Ok(Path(&start[..len]))
    }

    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    pub fn finish(self) -> Result<(), Malformed> {
        self.0.is_empty().then_some(()).ok_or(Malformed)
    }
}

/// Somewhere to put fields.
pub trait Writer {
    fn put(&mut self, bytes: &[u8]);

    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.put(&[value as u8]);
    }

    fn put_path(&mut self, path: Path<'_>) {
        self.put(path.0);
        self.put(&[0]);
    }
}

impl Writer for Vec<u8> {
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Measures an encoding, so that its buffer can be allocated once.
#[derive(Default)]
pub struct Length(pub usize);

impl Writer for Length {
    fn put(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }
}

/// The ports from the root down to a node, still encoded, so that relaying allocates none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Path<'a>(&'a [u8]);

impl Path<'_> {
    pub fn ports(self) -> impl Iterator<Item = u64> {
        let mut reader = Reader(self.0);
        iter::from_fn(move || reader.varint().ok())
    }

    pub fn encoded_len(self) -> usize {
        self.0.len()
    }

    /// The number of tree edges between two nodes.
    pub fn distance(self, other: Path<'_>) -> u64 {
        let pairs = self.ports().zip(other.ports());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        (self.ports().count() + other.ports().count() - 2 * shared) as u64
    }
}

/// An owned [`Path`], in the shortest encoding, which is the one that is signed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coords(Vec<u8>);

impl Coords {
    pub fn path(&self) -> Path<'_> {
        Path(&self.0)
    }
}

impl FromIterator<u64> for Coords {
    fn from_iter<I: IntoIterator<Item = u64>>(ports: I) -> Self {
        let mut bytes = Vec::new();
        ports.into_iter().for_each(|port| bytes.put_varint(port));
        Self(bytes)
    }
}
