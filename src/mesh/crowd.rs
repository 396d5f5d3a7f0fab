//! Who gives way when connections or links have filled their room: the source that has the most.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

/// Where a connection comes from, as finely as one party cannot multiply it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Source(Option<IpAddr>);

impl From<SocketAddr> for Source {
    fn from(address: SocketAddr) -> Self {
        Self(Some(match address.ip().to_canonical() {
            // A host has a whole /64 to choose from.
            IpAddr::V6(ip) if !ip.is_unicast_link_local() => {
                Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()
            }
            ip => ip,
        }))
    }
}

/// What holds a place.
#[derive(Clone, Copy)]
pub struct Occupant {
    pub source: Source,
    /// Whether it has signed something fresh, and so is no mere replay of a hello.
    pub proven: bool,
}

/// Which of `occupants`, oldest first, must make room for a newcomer. `None` refuses the newcomer.
///
/// It is one from the source with the most: the oldest that is unproven, or else the newest. A
/// proven one yields only to a source that would still have fewer, so that no two take turns.
pub fn gives_way(occupants: &[Occupant], newcomer: Source) -> Option<usize> {
    let mut counts = HashMap::from([(newcomer, 1)]);
    for occupant in occupants {
        *counts.entry(occupant.source).or_insert(0) += 1;
    }
    let ranks = occupants.iter().enumerate().filter_map(|(index, it)| {
        let count = counts[&it.source];
        let unproven = (!it.proven).then_some(Reverse(index));
        (count >= counts[&newcomer] + usize::from(it.proven)).then_some((count, unproven, index))
    });
    ranks.max().map(|(.., index)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(address: &str) -> Source {
        SocketAddr::new(address.parse().unwrap(), 1).into()
    }

    #[test]
    fn the_source_with_the_most_gives_way() {
        // A letter is a source, and a capital one a proven link from it.
        let source_of = |letter: u8| source(&format!("192.0.2.{}", letter.to_ascii_lowercase()));
        for (occupants, newcomer, expected) in [
            ("baaa", b'a', Some(1)),
            ("bAAA", b'c', Some(3)),
            ("bAaA", b'c', Some(2)),
            ("bAAA", b'a', None),
            ("AAaA", b'a', Some(2)),
            ("ABC", b'd', None),
            ("AAB", b'b', None),
            ("Abc", b'd', Some(1)),
        ] {
            let occupant = |letter: u8| Occupant {
                source: source_of(letter),
                proven: letter.is_ascii_uppercase(),
            };
            let all: Vec<_> = occupants.bytes().map(occupant).collect();
            assert_eq!(
                gives_way(&all, source_of(newcomer)),
                expected,
                "{occupants}"
            );
        }
    }

    #[test]
    fn a_source_is_an_ipv4_address_an_ipv6_network_or_a_neighbour() {
        assert_eq!(source("2001:db8::1"), source("2001:db8::2"));
        assert_ne!(source("2001:db8::1"), source("2001:db8:0:1::1"));
        assert_ne!(source("::ffff:192.0.2.1"), source("::ffff:192.0.2.2"));
        assert_ne!(source("fe80::1"), source("fe80::2"));
    }
}
