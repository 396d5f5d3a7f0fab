//! A snapshot of the node's links and of the part of the tree that it knows.

use std::net::Ipv6Addr;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::address_of;
use super::driver::{State, Unlisted};
use super::proto::{LinkId, Node};
use crate::identity::PeerId;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Topology {
    pub our_ipv6: Ipv6Addr,
    pub our_public_key: PeerId,
    /// The configured peers, up or down, and then the links that came in or were found on a LAN.
    pub peers: Vec<PeerInfo>,
    /// This node, its peers and their ancestors.
    pub tree: Vec<TreeEntry>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct PeerInfo {
    /// Never with a password.
    pub uri: String,
    /// For an entry of `InterfacePeers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    pub up: bool,
    pub inbound: bool,
    #[serde(serialize_with = "hex_or_empty")]
    #[schemars(with = "String")]
    pub public_key: Option<PeerId>,
    #[serde(serialize_with = "hex_or_empty")]
    #[schemars(with = "String")]
    pub root: Option<PeerId>,
    pub port: u64,
    pub coords: Vec<u64>,
    /// The smoothed round trip.
    pub latency_ms: Option<f64>,
    pub bytes_received: u64,
    pub bytes_sent: u64,
    /// Those that were to go out, but found the queue full or waited too long in it.
    pub packets_dropped: u64,
    pub uptime_secs: u64,
    /// Why the last attempt failed or the last link ended. It stays when the peer is up again.
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TreeEntry {
    pub public_key: PeerId,
    pub parent: PeerId,
    pub sequence: u64,
}

/// AXL's clients expect a string even for a peer that is down.
fn hex_or_empty<S: Serializer>(key: &Option<PeerId>, serializer: S) -> Result<S::Ok, S::Error> {
    match key {
        Some(key) => key.serialize(serializer),
        None => serializer.serialize_str(""),
    }
}

impl Topology {
    pub(super) fn of(id: PeerId, state: &State, now: Instant) -> Self {
        let describe = |link| PeerInfo::of(&state.node, link, now);
        let dialled = state.dials.iter().map(|dial| PeerInfo {
            uri: dial.uri.to_string(),
            interface: dial.uri.interface.clone(),
            last_error: dial.last_error.clone(),
            ..dial.link.and_then(describe).unwrap_or_default()
        });
        let unlisted = state.links.iter().filter_map(|(link, slot)| {
            let Unlisted { uri, inbound, .. } = slot.unlisted.clone()?;
            Some(PeerInfo {
                uri,
                inbound,
                ..describe(*link)?
            })
        });
        let tree = state.node.records().map(|record| TreeEntry {
            public_key: record.node,
            parent: record.parent,
            sequence: record.seq(),
        });
        Self {
            our_ipv6: address_of(&id),
            our_public_key: id,
            peers: dialled.chain(unlisted).collect(),
            tree: tree.collect(),
        }
    }
}

impl PeerInfo {
    fn of(node: &Node, link: LinkId, now: Instant) -> Option<Self> {
        let (link, peer) = node.link(link)?;
        let place = peer.place.as_ref();
        Some(Self {
            up: true,
            public_key: Some(link.peer),
            root: place.map(|place| place.root),
            port: peer.port,
            coords: place.map_or_else(Vec::new, |place| place.coords.path().ports().collect()),
            latency_ms: link.round_trip.map(|time| time.as_micros() as f64 / 1e3),
            bytes_received: link.bytes_received,
            bytes_sent: link.bytes_sent,
            packets_dropped: link.packets_dropped(),
            uptime_secs: (now - link.opened_at).as_secs(),
            ..Self::default()
        })
    }
}
