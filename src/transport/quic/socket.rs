//! The mesh, dressed as a UDP socket.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, IoSliceMut};
use std::net::{Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, UdpPoller};

use super::padding;
use crate::identity::PeerId;
use crate::mesh::{Datagrams, Mesh, Protocol};

const MAX_ADDRESSES: usize = 16_384;

/// Longer than a connection can live without hearing from its peer.
const ADDRESS_LIFE: Duration = super::IDLE_TIMEOUT.saturating_mul(2);

/// QUIC knows peers by socket address, so each key is given one. It never leaves this process.
pub struct MeshSocket {
    mesh: Mesh,
    packets: Mutex<Datagrams>,
    addresses: Mutex<Addresses>,
}

struct Addresses {
    peers: HashMap<SocketAddr, (PeerId, Instant)>,
    swept_at: Instant,
}

impl MeshSocket {
    pub fn new(mesh: Mesh, packets: Datagrams) -> Self {
        let addresses = Addresses {
            peers: HashMap::new(),
            swept_at: Instant::now(),
        };
        Self {
            mesh,
            packets: Mutex::new(packets),
            addresses: Mutex::new(addresses),
        }
    }

    /// The address of `peer`, unless the table is full or another key has it.
    pub fn address_of(&self, peer: PeerId) -> Option<SocketAddr> {
        let octets: [u8; 16] = std::array::from_fn(|i| if i == 0 { 0xfd } else { peer.0[i + 8] });
        let address = SocketAddr::new(Ipv6Addr::from(octets).into(), 1);
        let now = Instant::now();
        let mut addresses = self.addresses.lock();
        if now - addresses.swept_at > ADDRESS_LIFE {
            addresses.swept_at = now;
            addresses
                .peers
                .retain(|_, (_, used_at)| now - *used_at < ADDRESS_LIFE);
        }
        if addresses.peers.len() >= MAX_ADDRESSES && !addresses.peers.contains_key(&address) {
            return None;
        }
        let (holder, used_at) = addresses.peers.entry(address).or_insert((peer, now));
        *used_at = now;
        (*holder == peer).then_some(address)
    }

    pub fn peer_at(&self, address: SocketAddr) -> Option<PeerId> {
        Some(self.addresses.lock().peers.get(&address)?.0)
    }
}

impl AsyncUdpSocket for MeshSocket {
    fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
        if let Some(peer) = self.peer_at(transmit.destination) {
            let packet = padding::strip(transmit.contents);
            self.mesh.send(peer, Protocol::Sapwood, &packet);
        }
        Ok(())
    }

    fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        // One packet a call costs no more than a batch, and keeps a single buffer in use.
        loop {
            let (peer, packet) = ready!(self.packets.lock().poll_recv(cx));
            if let Some(len @ 1..) = padding::restore(&packet, &mut buffers[0])
                && let Some(addr) = self.address_of(peer)
            {
                metas[0] = RecvMeta {
                    addr,
                    len,
                    stride: len,
                    ..RecvMeta::default()
                };
                return Poll::Ready(Ok(1));
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(SocketAddr::new(Ipv6Addr::UNSPECIFIED.into(), 1))
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(AlwaysWritable)
    }
}

impl fmt::Debug for MeshSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MeshSocket")
    }
}

/// The mesh never blocks a sender: it drops, and congestion control takes the hint.
#[derive(Debug)]
struct AlwaysWritable;

impl UdpPoller for AlwaysWritable {
    fn poll_writable(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
