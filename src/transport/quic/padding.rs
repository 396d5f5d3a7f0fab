//! Leaves the padding of handshake packets out of what is sent.
//!
//! QUIC pads them to the MTU against forged source addresses, which a mesh session rules out. At
//! our MTU a handshake would take some 50 KB. A shortened packet is `0 || u16 start || u16 length`
//! and then all but that run of zeros. No QUIC packet starts with 0 while its fixed bit is kept.

use std::borrow::Cow;

const SHORTENED: u8 = 0;
const LONG_HEADER: u8 = 0x80;
const LEAST_WORTHWHILE: usize = 256;

pub fn strip(packet: &[u8]) -> Cow<'_, [u8]> {
    if packet.first().is_none_or(|first| first & LONG_HEADER == 0) {
        return packet.into();
    }
    let Some(start) = memchr::memmem::find(packet, &[0; LEAST_WORTHWHILE]) else {
        return packet.into();
    };
    let (before, rest) = packet.split_at(start);
    let length = rest.iter().take_while(|byte| **byte == 0).count();
    let fields = [start, length].map(|field| (field as u16).to_be_bytes());
    ([&[SHORTENED], fields.as_flattened(), before, &rest[length..]].concat()).into()
}

/// Writes the packet as it was made into `buffer`, if it fits, and returns its length.
pub fn restore(packet: &[u8], buffer: &mut [u8]) -> Option<usize> {
    let &[SHORTENED, a, b, c, d, ref rest @ ..] = packet else {
        buffer.get_mut(..packet.len())?.copy_from_slice(packet);
        return Some(packet.len());
    };
    let [start, length] = [[a, b], [c, d]].map(|field| usize::from(u16::from_be_bytes(field)));
    let (before, after) = rest.split_at_checked(start)?;
    let whole = buffer.get_mut(..rest.len() + length)?;
    whole[..start].copy_from_slice(before);
    whole[start..start + length].fill(0);
    whole[start + length..].copy_from_slice(after);
    Some(whole.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_packet_comes_back_whole_and_noise_does_no_harm(
            first in 0x40u8..,
            noise in prop::collection::vec(0u8..3, 0..40),
            zeros in 0usize..1000,
        ) {
            let packet = [&[first][..], &noise, &vec![0; zeros], &noise].concat();
            let (sent, mut buffer) = (strip(&packet), [1; 2000]);
            let length = restore(&sent, &mut buffer).unwrap();
            prop_assert_eq!(&buffer[..length], &packet[..]);
            prop_assert!(first < LONG_HEADER || sent.len() < 2 * LEAST_WORTHWHILE);
            prop_assert!(restore(&noise, &mut buffer).is_none_or(|length| length <= 2000));
        }
    }
}
