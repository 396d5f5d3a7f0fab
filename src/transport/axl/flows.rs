//! Sorting inbound IPv6 packets by TCP connection.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use smoltcp::wire::{IpProtocol, Ipv6Packet, TcpPacket};
use tokio::sync::mpsc;

use crate::identity::PeerId;
use crate::mesh::Mesh;

/// More packets than a connection's window lets a peer send.
const QUEUE: usize = 512;

/// A connection is known by its peer's full key, which an address alone would not give.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FlowId {
    pub peer: PeerId,
    pub remote_port: u16,
    pub local_port: u16,
}

pub struct Flows {
    mesh: Mesh,
    open: Mutex<HashMap<FlowId, mpsc::Sender<Bytes>>>,
}

/// The packets of one connection.
pub struct Flow {
    pub id: FlowId,
    pub packets: mpsc::Receiver<Bytes>,
    flows: Arc<Flows>,
}

/// A TCP segment that belongs to no connection.
pub struct Stray {
    pub id: FlowId,
    pub is_syn: bool,
    pub packet: Bytes,
}

impl Flows {
    pub fn new(mesh: Mesh) -> Self {
        Self {
            mesh,
            open: Mutex::default(),
        }
    }

    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// `None` if the flow exists.
    pub fn open(self: &Arc<Self>, id: FlowId) -> Option<Flow> {
        let mut open = self.open.lock();
        let Entry::Vacant(entry) = open.entry(id) else {
            return None;
        };
        let (sender, packets) = mpsc::channel(QUEUE);
        entry.insert(sender);
        Some(Flow {
            id,
            packets,
            flows: self.clone(),
        })
    }

    /// Hands `packet` to its flow, or back if it is TCP and has none.
    pub fn deliver(&self, peer: PeerId, packet: Bytes) -> Option<Stray> {
        let ip = Ipv6Packet::new_checked(&packet[..]).ok()?;
        let is_tcp = ip.next_header() == IpProtocol::Tcp;
        let tcp = TcpPacket::new_checked(ip.payload())
            .ok()
            .filter(|_| is_tcp)?;
        let id = FlowId {
            peer,
            remote_port: tcp.src_port(),
            local_port: tcp.dst_port(),
        };
        let is_syn = tcp.syn() && !tcp.ack();
        match self.open.lock().get(&id) {
            Some(flow) => {
                let _ = flow.try_send(packet);
                None
            }
            None => Some(Stray { id, is_syn, packet }),
        }
    }
}

impl Flow {
    pub fn mesh(&self) -> &Mesh {
        self.flows.mesh()
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        self.flows.open.lock().remove(&self.id);
    }
}
