//! Ways to read a fuzzer's bytes as the several things that a check needs.

use std::{array, iter};

/// Takes values off the front of an input. When it runs out, they are zero or empty.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        array::from_fn(|_| self.byte())
    }

    /// A number near one end of the range or the other.
    pub fn number(&mut self) -> u64 {
        i64::from(self.byte().cast_signed()).cast_unsigned()
    }

    pub fn choose<'b, T>(&mut self, among: &'b [T]) -> &'b T {
        &among[usize::from(self.byte()) % among.len()]
    }

    /// A length, and that many bytes.
    pub fn piece(&mut self) -> &'a [u8] {
        let len = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }

    /// A script: what to do, and the bytes to do it with, again and again.
    pub fn steps(mut self) -> impl Iterator<Item = (u8, Self)> {
        iter::from_fn(move || (!self.0.is_empty()).then(|| (self.byte(), Self(self.piece()))))
    }
}

/// One of [`Input::steps`], for a seed.
pub fn step(action: u8, bytes: &[u8]) -> Vec<u8> {
    [&[action, bytes.len().try_into().unwrap()], bytes].concat()
}

/// Texts with a NUL between them.
pub fn texts<const N: usize>(input: &[u8]) -> [String; N] {
    let mut parts = input.splitn(N, |byte| *byte == 0);
    array::from_fn(|_| String::from_utf8_lossy(parts.next().unwrap_or_default()).into())
}

/// Cuts `bytes` into chunks of two lengths in turn, which the halves of `cuts` give.
pub fn chunks(mut bytes: &[u8], cuts: u8) -> impl Iterator<Item = &[u8]> {
    let lengths = [cuts & 15, cuts >> 4].map(|half| 1 + usize::from(half).pow(2));
    let lengths = lengths.into_iter().cycle();
    let chunks = lengths.map_while(move |len| bytes.split_off(..len.min(bytes.len())));
    chunks.take_while(|chunk| !chunk.is_empty())
}
