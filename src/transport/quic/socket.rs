//! The mesh, dressed as a UDP socket.

use std::fmt;
use std::io::{self, IoSliceMut};
use std::net::{Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::{Mutex, MutexGuard};
use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, UdpPoller};

use super::addresses::Addresses;
use super::padding;
use crate::mesh::{Datagrams, Mesh, Protocol};

pub struct MeshSocket {
    mesh: Mesh,
    packets: Mutex<Datagrams>,
    addresses: Mutex<Addresses>,
}

impl MeshSocket {
    pub fn new(mesh: Mesh, packets: Datagrams) -> Self {
        Self {
            mesh,
            packets: Mutex::new(packets),
            addresses: Mutex::default(),
        }
    }

    pub fn addresses(&self) -> MutexGuard<'_, Addresses> {
        self.addresses.lock()
    }
}

impl AsyncUdpSocket for MeshSocket {
    fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
        let peer = self.addresses().peer_at(transmit.destination);
        if let Some(peer) = peer {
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
                && let Some(addr) = self.addresses().of(peer)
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
