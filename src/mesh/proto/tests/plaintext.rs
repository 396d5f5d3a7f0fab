use smoltcp::wire::{Icmpv6Message, Icmpv6Packet, Ipv6Packet};

use super::super::address::address_of;
use super::super::ipv6::{self, MTU, Verdict};
use super::super::plaintext::{Action, interpret};
use super::super::{Event, Protocol};
use super::network::{Network, Quality};
use super::puppet::Puppet;
use super::{identities, secs};
use crate::identity::PeerId;

const PING: &[u8] = b"\0\0\0\0\x12\x34\0\x01payload";

fn packet(from: &PeerId, to: &PeerId, kind: Icmpv6Message) -> Vec<u8> {
    ipv6::icmp(address_of(from), address_of(to), kind, PING)
}

#[test]
fn a_ping_is_answered_and_not_delivered() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    let (near, far) = (net.id(1), net.id(2));
    let ping = packet(&near, &far, Icmpv6Message::EchoRequest);
    net.with(1, |node, now| node.send(now, far, Protocol::Ipv6, &ping));
    net.run(secs(1));
    assert_eq!(
        net.received(1),
        [packet(&far, &near, Icmpv6Message::EchoReply)]
    );
    assert!(net.received(2).is_empty());
}

#[test]
fn packets_with_another_nodes_address_neither_leave_nor_enter() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    let [other, near, far] = [0, 1, 2].map(|host| net.id(host));
    for (from, to) in [(other, far), (near, other)] {
        let packet = packet(&from, &to, Icmpv6Message::EchoReply);
        assert_eq!(ipv6::inspect(&packet, &near, &far), Verdict::Drop);
        net.with(1, |node, now| node.send(now, far, Protocol::Ipv6, &packet));
    }
    assert!(net.hosts[1].node.endpoint.remotes.is_empty());
}

#[test]
fn an_oversized_packet_draws_packet_too_big() {
    let [ours, theirs] = identities().map(|identity| identity.id());
    let mut oversized = packet(&theirs, &ours, Icmpv6Message::EchoReply);
    oversized.resize(MTU, 7);
    assert_eq!(ipv6::inspect(&oversized, &theirs, &ours), Verdict::Deliver);
    oversized.push(7);
    let Verdict::Reply(reply) = ipv6::inspect(&oversized, &theirs, &ours) else {
        panic!("no reply");
    };
    let header = Ipv6Packet::new_checked(&reply).unwrap();
    let message = Icmpv6Packet::new_checked(header.payload()).unwrap();
    assert_eq!((reply.len(), header.hop_limit()), (560, 255));
    assert!(ipv6::is_between(&reply, &ours, &theirs));
    assert!(message.verify_checksum(&header.src_addr(), &header.dst_addr()));
    assert_eq!(message.msg_type(), Icmpv6Message::PktTooBig);
    assert_eq!(message.pkt_too_big_mtu(), 65_535);
    assert_eq!(message.payload(), &oversized[..512]);
}

#[test]
fn node_info_crosses_the_mesh() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    let from = net.id(2);
    net.with(1, |node, now| node.request_node_info(now, from));
    net.run(secs(1));
    let json = "{}".into();
    assert!(
        net.hosts[1]
            .events
            .contains(&Event::NodeInfo { from, json })
    );
}

#[test]
fn debug_requests_are_answered_and_unknown_types_ignored() {
    let puppet = Puppet::parent();
    let (node, peer) = (puppet.node_id(), puppet.own.id);
    let ask = |request: &'static [u8]| match interpret(
        peer,
        request.into(),
        &puppet.node.router,
        &"{}".into(),
    ) {
        Action::Reply(head, body) => Some([head, &body].concat()),
        Action::Ignore => None,
        Action::Report(event) => panic!("{event:?}"),
    };
    let reply = |kind: u8, body: &[u8]| Some([&[2, 0xff, kind], body].concat());
    let json = format!(r#"{{"key":"{node}","routing_entries":"2"}}"#);
    assert_eq!(ask(&[2, 0xff, 1]), reply(2, json.as_bytes()));
    assert_eq!(ask(&[2, 0xff, 3]), reply(4, &peer.0));
    assert_eq!(ask(&[2, 0xff, 5]), reply(6, &[node.0, peer.0].concat()));
    for unknown in [&[][..], &[0], &[1], &[2], &[2, 0xff, 6], &[9, 9]] {
        assert_eq!(ask(unknown), None);
    }
}
