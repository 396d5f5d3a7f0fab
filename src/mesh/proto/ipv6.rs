//! The checks on IPv6 packets, and the two ICMPv6 messages that a node sends by itself.

use std::net::Ipv6Addr;

use smoltcp::wire::{
    IPV6_HEADER_LEN, Icmpv6Message, Icmpv6Packet, IpProtocol, Ipv6Packet, Ipv6Repr,
};

use super::address::owns;
use crate::identity::PeerId;

pub const MTU: usize = 65_535;
/// How much of an oversized packet its refusal quotes.
const QUOTED_LEN: usize = 512;
const ICMP_HEADER_LEN: usize = 8;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Deliver,
    Reply(Vec<u8>),
    Drop,
}

/// Whether `packet` is IPv6, from an address of `source` to an address of `dest`.
pub fn is_between(packet: &[u8], source: &PeerId, dest: &PeerId) -> bool {
    let header = Ipv6Packet::new_unchecked(packet);
    packet.len() >= IPV6_HEADER_LEN
        && header.version() == 6
        && owns(source, header.src_addr())
        && owns(dest, header.dst_addr())
}

/// Decides on a packet that came in the session with `source`.
pub fn inspect(packet: &[u8], source: &PeerId, own: &PeerId) -> Verdict {
    if !is_between(packet, source, own) {
        return Verdict::Drop;
    }
    let header = Ipv6Packet::new_unchecked(packet);
    let (theirs, ours) = (header.src_addr(), header.dst_addr());
    if packet.len() > MTU {
        let mut message = [&[0; ICMP_HEADER_LEN], &packet[..QUOTED_LEN]].concat();
        Icmpv6Packet::new_unchecked(&mut message).set_pkt_too_big_mtu(MTU as u32);
        return Verdict::Reply(icmp(ours, theirs, Icmpv6Message::PktTooBig, &message));
    }
    let payload = &packet[IPV6_HEADER_LEN..];
    let is_ping = header.next_header() == IpProtocol::Icmpv6
        && payload.first() == Some(&Icmpv6Message::EchoRequest.into());
    if !is_ping {
        return Verdict::Deliver;
    }
    match payload.get(..header.payload_len().into()) {
        Some(ping)
            if ping.len() >= ICMP_HEADER_LEN
                && Icmpv6Packet::new_unchecked(ping).verify_checksum(&theirs, &ours) =>
        {
            Verdict::Reply(icmp(ours, theirs, Icmpv6Message::EchoReply, ping))
        }
        _ => Verdict::Drop,
    }
}

/// Wraps `message` in an IPv6 packet, and fills in its type, code and checksum.
pub fn icmp(
    src_addr: Ipv6Addr,
    dst_addr: Ipv6Addr,
    kind: Icmpv6Message,
    message: &[u8],
) -> Vec<u8> {
    let mut packet = [&[0; IPV6_HEADER_LEN], message].concat();
    let header = Ipv6Repr {
        src_addr,
        dst_addr,
        next_header: IpProtocol::Icmpv6,
        payload_len: message.len(),
        hop_limit: 255,
    };
    header.emit(&mut Ipv6Packet::new_unchecked(&mut packet));
    let mut message = Icmpv6Packet::new_unchecked(&mut packet[IPV6_HEADER_LEN..]);
    message.set_msg_type(kind);
    message.set_msg_code(0);
    message.fill_checksum(&src_addr, &dst_addr);
    packet
}
