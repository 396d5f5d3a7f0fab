//! The IPv6 address and subnet of a key, and the parts of the key that they preserve.

use std::net::Ipv6Addr;

use crate::identity::PeerId;

const ADDRESS_PREFIX: u8 = 0x02;
const SUBNET_PREFIX: u8 = 0x03;
/// How many bits after the key's first 1 an address holds.
const ADDRESS_BITS: u32 = 112;
const SUBNET_BITS: u32 = 48;

/// The address in `200::/8` that belongs to a full or partial key.
pub fn address_of(key: &PeerId) -> Ipv6Addr {
    let (high, low) = halves(key);
    let zeros = leading_zeros(key);
    let after_first_one = match zeros + 1 {
        shift @ ..128 => high << shift | low >> (128 - shift),
        shift => !(!low).unbounded_shl(shift - 128),
    };
    let head = u16::from_be_bytes([ADDRESS_PREFIX, zeros as u8]);
    Ipv6Addr::from_bits(u128::from(head) << ADDRESS_BITS | !after_first_one >> 16)
}

/// As much of a key as its address holds, padded with ones. AXL reports senders in this form.
pub fn partial_key_of(key: &PeerId) -> PeerId {
    truncate(key, ADDRESS_BITS)
}

/// As much of a key as its subnet holds, padded with ones. Lookups match on this.
pub fn subnet_key_of(key: &PeerId) -> PeerId {
    truncate(key, SUBNET_BITS)
}

/// Whether `address` is the key's address or lies in its subnet.
pub fn owns(key: &PeerId, address: Ipv6Addr) -> bool {
    let (own, other) = (address_of(key).octets(), address.octets());
    own == other || (other[0] == SUBNET_PREFIX && own[1..8] == other[1..8])
}

fn halves(key: &PeerId) -> (u128, u128) {
    let (halves, _) = key.0.as_chunks();
    (
        u128::from_be_bytes(halves[0]),
        u128::from_be_bytes(halves[1]),
    )
}

fn leading_zeros(key: &PeerId) -> u32 {
    match halves(key) {
        (0, low) => 128 + low.leading_zeros(),
        (high, _) => high.leading_zeros(),
    }
}

fn truncate(key: &PeerId, bits: u32) -> PeerId {
    let kept = leading_zeros(key) + 1 + bits;
    let mut partial = *key;
    for (byte, first_bit) in partial.0.iter_mut().zip((0..).step_by(8)) {
        *byte |= u8::MAX.unbounded_shr(kept.saturating_sub(first_bit));
    }
    partial
}
