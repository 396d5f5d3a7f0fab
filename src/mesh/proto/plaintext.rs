//! What a session carries: datagrams, NodeInfo, and the debug requests that crawlers make.

use bytes::{Buf, Bytes};

use super::ipv6::{self, Verdict};
use super::node::Event;
use super::router::Router;
use crate::identity::PeerId;

pub const MAX_NODE_INFO: usize = 16_384;
pub const NODE_INFO_REQUEST: &[u8] = &[META, 1];
pub const SUMMARY_REQUEST: &[u8] = &[META, DEBUG, 1];
pub const PEERS_REQUEST: &[u8] = &[META, DEBUG, 3];

const IPV6: u8 = 0x01;
const META: u8 = 0x02;
const SAPWOOD: u8 = 0x53;
const DEBUG: u8 = 0xff;
const MAX_KEYS_IN_REPLY: usize = 65_535 / 32;

/// The kind of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// A whole IPv6 packet, from an address of the sender to an address of the receiver.
    Ipv6,
    /// Anything that Sapwood nodes say to each other. Other nodes ignore it.
    Sapwood,
}

impl Protocol {
    pub(super) fn type_byte(self) -> u8 {
        match self {
            Self::Ipv6 => IPV6,
            Self::Sapwood => SAPWOOD,
        }
    }
}

pub enum Action {
    Report(Event),
    /// Send the two parts, joined, back in the session.
    Reply(&'static [u8], Bytes),
    Ignore,
}

pub fn interpret(from: PeerId, mut plaintext: Bytes, router: &Router, node_info: &Bytes) -> Action {
    let records = &router.tree.records;
    let own = &records.own().node;
    let protocol = match *plaintext {
        [SAPWOOD, ..] => Protocol::Sapwood,
        [IPV6, ref packet @ ..] => match ipv6::inspect(packet, &from, own) {
            Verdict::Deliver => Protocol::Ipv6,
            Verdict::Reply(packet) => return Action::Reply(&[IPV6], packet.into()),
            Verdict::Drop => return Action::Ignore,
        },
        [META, 1, ..] => return Action::Reply(&[META, 2], node_info.clone()),
        [META, 2, ref json @ ..] if json.len() <= MAX_NODE_INFO => {
            let json = plaintext.slice(2..);
            return Action::Report(Event::NodeInfo { from, json });
        }
        [META, DEBUG, 1, ..] => {
            let entries = records.iter().count();
            let json = format!(r#"{{"key":"{own}","routing_entries":"{entries}"}}"#);
            return Action::Reply(&[META, DEBUG, 2], json.into());
        }
        [META, DEBUG, 2, ..] => return Action::Report(Event::Summary(from)),
        [META, DEBUG, 3, ..] => {
            let peers = router.links.iter().map(|link| link.peer);
            return Action::Reply(&[META, DEBUG, 4], join(peers));
        }
        [META, DEBUG, 4, ..] => {
            let keys = plaintext.slice(3..);
            return Action::Report(Event::Peers { from, keys });
        }
        [META, DEBUG, 5, ..] => {
            let nodes = records.iter().map(|record| record.node);
            return Action::Reply(&[META, DEBUG, 6], join(nodes));
        }
        _ => return Action::Ignore,
    };
    plaintext.advance(1);
    Action::Report(Event::Datagram {
        from,
        protocol,
        payload: plaintext,
    })
}

fn join(keys: impl Iterator<Item = PeerId>) -> Bytes {
    keys.take(MAX_KEYS_IN_REPLY).flat_map(|key| key.0).collect()
}
