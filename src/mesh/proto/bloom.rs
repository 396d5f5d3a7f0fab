//! Bloom filters of keys, which steer lookups along the tree.

use std::array;

use super::address::subnet_key_of;
use super::wire::{Malformed, Reader, Writer};
use crate::identity::PeerId;

const WORDS: usize = 128;
const BITS: u64 = WORDS as u64 * 64;

/// The bits that stand for a key. A full key and its partial keys have the same ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item(pub [usize; 8]);

impl Item {
    pub fn of(key: &PeerId) -> Self {
        let mut input = [1; 33];
        input[..32].copy_from_slice(&subnet_key_of(key).0);
        let [(a, b), (c, d)] = [&input[..32], &input[..]].map(|input| {
            let hash = murmur3::murmur3_x64_128_of_slice(input, 0);
            (hash as u64 % BITS, (hash >> 64) as u64 % BITS)
        });
        Self(array::from_fn(|index| {
            let (base, step) = [(a, c), (b, d), (a, d), (b, c)][index % 4];
            ((base + index as u64 * step) % BITS) as usize
        }))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bloom(Box<[u64; WORDS]>);

impl Default for Bloom {
    fn default() -> Self {
        Self(Box::new([0; WORDS]))
    }
}

impl Bloom {
    pub fn of(item: Item) -> Self {
        let mut bloom = Self::default();
        for bit in item.0 {
            bloom.0[bit / 64] |= 1 << (bit % 64);
        }
        bloom
    }

    pub fn contains(&self, item: Item) -> bool {
        let is_set = |bit: &usize| self.0[bit / 64] >> (bit % 64) & 1 == 1;
        item.0.iter().all(is_set)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    fn combine(&self, other: &Self, op: impl Fn(u64, u64) -> u64) -> Self {
        Self(Box::new(array::from_fn(|i| op(self.0[i], other.0[i]))))
    }

    /// Writes a map of the all-zero words, a map of the all-one words, and then the other words.
    pub fn write(&self, out: &mut impl Writer) {
        for uniform in [0, u64::MAX] {
            let flag = |map: u128, word: &u64| map << 1 | u128::from(*word == uniform);
            out.put(&self.0.iter().fold(0, flag).to_be_bytes());
        }
        for word in self.0.iter().filter(|word| !matches!(**word, 0 | u64::MAX)) {
            out.put(&word.to_be_bytes());
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let zeros = u128::from_be_bytes(reader.array()?);
        let ones = u128::from_be_bytes(reader.array()?);
        let mut bloom = Self::default();
        for (word, flag) in bloom.0.iter_mut().zip((0..WORDS).rev()) {
            *word = match (zeros >> flag & 1, ones >> flag & 1) {
                (0, 0) => reader.u64()?,
                (1, 0) => 0,
                (0, 1) => u64::MAX,
                _ => return Err(Malformed),
            };
        }
        Ok(bloom)
    }
}
