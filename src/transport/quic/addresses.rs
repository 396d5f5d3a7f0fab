//! QUIC knows peers by socket address, so each key is given one. It never leaves this process.

use std::collections::HashMap;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;

use crate::identity::PeerId;

const SWEEP_AT_LEAST: usize = 1024;

/// Its size follows the number of connections. Any other key is remembered only for long enough to
/// answer its packet, so no number of them can fill it.
#[derive(Default)]
pub struct Addresses {
    peers: HashMap<SocketAddr, Arc<PeerId>>,
    sweep_at: usize,
}

/// Keeps a key's address in the table.
pub type Pinned = Arc<PeerId>;

impl Addresses {
    /// The address of `peer`, unless another key has it.
    pub fn of(&mut self, peer: PeerId) -> Option<SocketAddr> {
        let octets: [u8; 16] = std::array::from_fn(|i| if i == 0 { 0xfd } else { peer.0[i + 8] });
        let address = SocketAddr::new(Ipv6Addr::from(octets).into(), 1);
        if self.peers.len() >= self.sweep_at.max(SWEEP_AT_LEAST) {
            self.peers.retain(|_, peer| Arc::strong_count(peer) > 1);
            self.sweep_at = 2 * self.peers.len();
        }
        let holder = self.peers.entry(address).or_insert_with(|| peer.into());
        (**holder == peer).then_some(address)
    }

    pub fn peer_at(&self, address: SocketAddr) -> Option<PeerId> {
        self.peers.get(&address).map(|peer| **peer)
    }

    pub fn pin(&self, address: SocketAddr) -> Option<Pinned> {
        self.peers.get(&address).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_without_end_neither_fill_the_table_nor_displace_a_connection() {
        let mut addresses = Addresses::default();
        let connected = PeerId(rand::random());
        let address = addresses.of(connected).unwrap();
        let _pinned = addresses.pin(address);
        for _ in 0..50_000 {
            let stranger = PeerId(rand::random());
            let address = addresses.of(stranger).unwrap();
            assert_eq!(addresses.peer_at(address), Some(stranger));
        }
        assert_eq!(addresses.peer_at(address), Some(connected));
        assert!(addresses.peers.len() <= SWEEP_AT_LEAST);
    }
}
