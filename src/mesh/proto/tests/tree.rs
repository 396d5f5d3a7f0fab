use super::super::LinkError;
use super::super::frame::Frame;
use super::super::record::{Offer, Record, Request};
use super::network::{Network, Quality, Shape};
use super::puppet::{Puppet, frames};
use super::{identities, ms, secs};
use crate::identity::PeerId;

fn all_under(net: &Network, root: usize, hosts: impl IntoIterator<Item = usize>) -> bool {
    hosts.into_iter().all(|it| net.root_of(it) == Some(root))
}

fn own_record(net: &Network, host: usize) -> Record {
    *net.hosts[host].node.router.tree.records.own()
}

#[test]
fn a_fresh_line_carries_a_packet_within_tens_of_milliseconds() {
    for order in [[0, 1, 2], [1, 0, 2], [2, 1, 0], [0, 2, 1], [1, 2, 0]] {
        let mut net = Network::chain(&order, Quality::LAN);
        net.deliver(order[0], order[2], ms(30));
        assert!(all_under(&net, 0, 0..3));
    }
}

#[test]
fn random_networks_converge_and_then_fall_silent() {
    for seed in 0..3 {
        let mut net = Network::shaped(Shape::Sparse, 40, seed);
        net.run(secs(3));
        assert!(all_under(&net, 0, 0..40));
        net.run(secs(30));
        let activity = |net: &Network| {
            let wakeups: usize = net.hosts.iter().map(|host| host.wakeups).sum();
            (net.bytes_carried(), wakeups)
        };
        let before = activity(&net);
        net.run(secs(180));
        assert_eq!(activity(&net), before);
        for host in 1..40 {
            net.deliver(host, host / 2, secs(3));
        }
    }
}

#[test]
fn the_next_lowest_key_takes_over_from_a_lost_root() {
    let mut net = Network::new(12, 1);
    for host in 1..12 {
        net.connect(host, host % 11 + 1, Quality::with_delay(ms(10)));
    }
    let to_root = [3, 6, 9].map(|host| net.connect(0, host, Quality::LAN));
    net.run(secs(5));
    to_root.into_iter().for_each(|wire| net.cut(wire));
    net.run(secs(2));
    assert!(all_under(&net, 1, 1..12));
    net.reconnect(to_root[0]);
    net.run(secs(2));
    assert!(all_under(&net, 0, 0..12));
}

#[test]
fn records_are_refreshed_and_those_of_the_departed_expire() {
    let mut net = Network::chain(&[0, 1, 2], Quality::LAN);
    net.run(secs(1));
    let (first, departed) = (own_record(&net, 1), net.id(2));
    net.cut(1);
    let knows = |net: &Network, key: PeerId| net.hosts[1].node.records().any(|it| it.node == key);
    net.run(secs(290));
    assert!(knows(&net, departed));
    net.run(secs(610));
    assert!(!knows(&net, departed));
    assert_eq!(own_record(&net, 1).seq(), first.seq() + 3);
    assert_eq!(net.root_of(1), Some(0));
    assert!(net.is_up(0));
    net.deliver(0, 1, ms(10));
}

#[test]
fn a_much_better_parent_is_taken_at_the_next_refresh() {
    let mut net = Network::new(3, 0);
    net.connect(0, 2, Quality::with_delay(ms(100)));
    net.run(secs(1));
    net.connect(0, 1, Quality::LAN);
    net.connect(1, 2, Quality::LAN);
    net.run(secs(200));
    assert_eq!(own_record(&net, 2).parent, net.id(0));
    net.run(secs(60));
    assert_eq!(own_record(&net, 2).parent, net.id(1));
}

#[test]
fn a_flapping_link_cannot_cause_a_storm_of_records() {
    let mut net = Network::chain(&[2, 1, 0], Quality::LAN);
    let mut wire = 1;
    for _ in 0..500 {
        net.run(ms(10));
        net.cut(wire);
        net.run(ms(10));
        wire = net.reconnect(wire);
    }
    assert!(own_record(&net, 1).seq() <= 30);
    net.run(secs(1));
    assert!(all_under(&net, 0, 0..3));
    net.deliver(2, 0, secs(1));
}

#[test]
fn after_a_restart_the_node_carries_on_from_its_old_number() {
    let mut puppet = Puppet::new();
    let old = Record::root(&puppet.node_identity, Request { seq: 41, nonce: 0 });
    puppet.feed(Frame::Announce(old));
    let announced = |frame: &Frame<'_>| matches!(frame, Frame::Announce(it) if it.seq() == 42);
    assert!(frames(&puppet.output()).iter().any(announced));
}

#[test]
fn records_rank_by_number_then_parent_then_nonce() {
    let [low, high, node] = identities();
    let record = |parent, seq, nonce| {
        let offer = Offer::new(parent, &node.id(), Request { seq, nonce }, 1);
        Record::countersign(&node, parent.id(), offer)
    };
    let rising = [(&low, 1, 0), (&high, 2, 0), (&low, 2, 9), (&low, 2, 8)];
    let rising = rising.map(|(parent, seq, nonce)| record(parent, seq, nonce));
    for pair in rising.windows(2) {
        assert!(pair[1].beats(&pair[0]) && !pair[0].beats(&pair[1]) && !pair[0].beats(&pair[0]));
    }
}

#[test]
fn a_worse_record_is_corrected_and_the_same_one_is_not() {
    let mut puppet = Puppet::parent();
    let stored = *puppet.node.router.tree.records.get(&puppet.own.id).unwrap();
    puppet.feed(Frame::Announce(stored));
    assert!(puppet.output().is_empty());
    let worse = Record::root(&puppet.own.identity, Request { seq: 1, nonce: 1 });
    puppet.feed(Frame::Announce(worse));
    assert_eq!(frames(&puppet.output()), [Frame::Announce(stored)]);
}

#[test]
fn an_offer_of_port_zero_is_never_taken() {
    let mut puppet = Puppet::new();
    puppet.offer_to_be_parent(0);
    puppet.wait(secs(2));
    assert!(puppet.node.router.tree.records.own().is_root());
    assert!(!Puppet::parent().node.router.tree.records.own().is_root());
}

#[test]
fn forged_records_and_offers_end_the_link() {
    let [parent, node] = identities();
    let request = Request { seq: 5, nonce: 5 };
    let port_zero = Offer::new(&parent, &node.id(), request, 0);
    let mut unsigned = Record::root(&parent, request);
    unsigned.signature[0] ^= 1;
    for frame in [
        Frame::Announce(unsigned),
        Frame::Announce(Record::countersign(&node, parent.id(), port_zero)),
        Frame::SigRes(Offer {
            port: 2,
            ..port_zero
        }),
    ] {
        let mut puppet = Puppet::new();
        puppet.feed(frame);
        assert_eq!(puppet.closed(), Some(LinkError::Forged));
    }
}

#[test]
fn the_record_of_a_small_order_key_is_ignored_without_ending_the_link() {
    // The neutral point, for which (neutral point, 0) is a signature of anything.
    let (mut key, mut signature) = (PeerId([0; 32]), [0; 64]);
    (key.0[0], signature[0]) = (1, 1);
    let request = Request { seq: 1, nonce: 1 };
    let mut puppet = Puppet::new();
    puppet.feed(Frame::Announce(Record {
        node: key,
        parent: key,
        offer: Offer {
            request,
            port: 0,
            signature,
        },
        signature,
    }));
    assert_eq!(puppet.closed(), None);
    assert_eq!(puppet.node.records().count(), 1);
}
