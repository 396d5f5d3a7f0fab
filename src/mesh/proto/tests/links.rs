use super::super::frame::Frame;
use super::super::record::{Offer, Request};
use super::super::{LinkError, Protocol};
use super::network::{Network, Quality};
use super::puppet::{Puppet, frames};
use super::{ms, secs};

const SIG_REQ: Frame<'_> = Frame::SigReq(Request { seq: 1, nonce: 1 });

#[test]
fn an_active_frame_is_answered_within_a_second_and_a_keepalive_is_not() {
    let mut puppet = Puppet::parent();
    puppet.feed(Frame::Bloom(Default::default()));
    puppet.wait(ms(900));
    assert_eq!(puppet.output(), [1, 1]);
    puppet.feed(Frame::KeepAlive);
    puppet.wait(secs(200));
    assert!(puppet.output().is_empty());
    assert_eq!(puppet.closed(), None);
}

#[test]
fn a_silent_peer_is_dropped_however_much_we_send() {
    let mut puppet = Puppet::parent();
    for second in 1..=8 {
        assert_eq!(puppet.closed(), None, "after {second} s");
        (puppet.node).send(puppet.now, puppet.own.id, Protocol::Sapwood, b"");
        puppet.output();
        puppet.wait(secs(1));
    }
    assert_eq!(puppet.closed(), Some(LinkError::Silent));
}

#[test]
fn part_of_a_frame_counts_as_life_and_is_answered() {
    let mut puppet = Puppet::new();
    let frame = Frame::KeepAlive.encode_start(60);
    for len in 1..60 {
        let part = [&frame[..], &vec![0; len]].concat();
        puppet.node.receive(puppet.now, puppet.link, &part);
        puppet.wait(ms(900));
        assert!(!puppet.output().is_empty());
    }
    assert_eq!(puppet.closed(), None);
}

#[test]
fn a_slow_and_lossy_link_stays_up_under_load() {
    let quality = Quality {
        delay: ms(300),
        bytes_per_sec: 8_000,
        loss: 0.05,
    };
    let mut net = Network::chain(&[0, 1], quality);
    for _ in 0..60 {
        net.send(0, 1, &[0; 60_000]);
        net.send(1, 0, &[0; 60_000]);
        net.run(secs(10));
    }
    assert!(net.is_up(0));
    assert!(net.received(0).len() >= 55 && net.received(1).len() >= 55);
}

#[test]
fn an_offer_overtakes_queued_traffic() {
    let mut net = Network::chain(&[0, 1], Quality::LAN);
    net.deliver(0, 1, secs(1));
    net.run(secs(1));
    let (now, peer) = (net.now, net.id(1));
    let node = &mut net.hosts[0].node;
    let link = node.router.peers[&peer].links[0];
    (0..100).for_each(|_| node.send(now, peer, Protocol::Sapwood, &[0; 16_000]));
    node.receive(now, link, &SIG_REQ.encode());
    let mut batch = Vec::new();
    node.transmit(now, link, &mut batch);
    assert!(matches!(frames(&batch[0])[..], [Frame::SigRes(_)]));
}

#[test]
fn a_fast_link_takes_a_four_megabyte_burst() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    net.deliver(1, 2, secs(1));
    (0..=255).for_each(|index| net.send(1, 2, &[index; 16_000]));
    net.run(secs(1));
    let firsts = net.received(2).into_iter().map(|packet| packet[0]);
    assert!(firsts.eq(0..=255));
}

#[test]
fn a_flood_into_a_slow_link_builds_little_delay_and_starves_nobody() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    let slow = Quality {
        bytes_per_sec: 1_000_000,
        ..Quality::LAN
    };
    net.cut(1);
    net.connect(0, 2, slow);
    net.deliver(1, 2, secs(1));
    net.deliver(0, 2, secs(1));
    for _ in 0..20 {
        (0..40).for_each(|_| net.send(1, 2, &[0; 16_000]));
        let took = net.deliver(0, 2, ms(100));
        net.run(ms(100) - took);
    }
    net.deliver(1, 2, ms(250));
    assert!(net.received(2).len() > 110);
}

#[test]
fn traffic_takes_the_link_of_lowest_priority_number() {
    let mut puppet = Puppet::parent();
    let (peer, node) = (puppet.own.id, puppet.node_id());
    let backup = puppet.node.add_link(puppet.now, peer, 1);
    let request = puppet.node.router.peers[&peer].request;
    let offer = Frame::SigRes(Offer::new(&puppet.own.identity, &node, request, 1));
    puppet.node.receive(puppet.now, backup, &offer.encode());
    puppet.node.send(puppet.now, peer, Protocol::Sapwood, b"");
    assert_eq!(puppet.handshakes().len(), 1);

    // The new link began with all that the peer was known to have.
    puppet.link = backup;
    let output = puppet.output();
    use Frame::{Announce, Bloom, SigReq};
    assert!(matches!(
        frames(&output)[..],
        [Announce(_), Announce(_), SigReq(_), Bloom(_)]
    ));
}

#[test]
fn a_peer_that_asks_but_never_reads_is_dropped() {
    let mut puppet = Puppet::new();
    let flood = SIG_REQ.encode().repeat(20_000);
    let mut rest = &flood[..];
    while puppet.node.link(puppet.link).is_some() {
        let progress = puppet.node.receive(puppet.now, puppet.link, rest);
        assert!(progress.consumed <= 64);
        puppet.now = progress.wait_until.unwrap_or(puppet.now);
        rest = &rest[progress.consumed..];
    }
    assert_eq!(puppet.closed(), Some(LinkError::Clogged));
}
