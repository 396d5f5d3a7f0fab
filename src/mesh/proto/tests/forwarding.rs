use std::cell::Cell;
use std::rc::Rc;

use super::super::address::{partial_key_of, subnet_key_of};
use super::super::bloom::{Bloom, Item};
use super::super::frame::{Cargo, Frame, Lookup, Notify, Routed};
use super::super::ratchet::OwnKeys;
use super::super::wire::{Coords, Path};
use super::super::{Event, Protocol};
use super::network::{Network, Quality};
use super::puppet::{Puppet, frames};
use super::{ms, secs};
use crate::identity::{Identity, PeerId};

#[test]
fn a_first_packet_costs_only_the_round_trips() {
    let mut net = Network::chain(&[3, 1, 0, 4, 2], Quality::with_delay(ms(10)));
    net.run(secs(2));
    // A lookup and a handshake, there and back, and then the packet.
    net.deliver(3, 2, ms(5 * 40 + 1));
    net.deliver(2, 3, ms(40 + 1));
}

#[test]
fn an_opening_burst_arrives_whole_and_in_order() {
    let mut net = Network::chain(&[1, 2, 0], Quality::LAN);
    let burst: Vec<_> = (0..200).map(|index| vec![index; 1000]).collect();
    burst.iter().for_each(|packet| net.send(1, 0, packet));
    net.run(secs(1));
    assert_eq!(net.received(0), burst);
}

#[test]
fn a_direct_link_is_preferred_to_a_faster_but_longer_path() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    net.deliver(1, 2, secs(1));
    let direct = net.connect(1, 2, Quality::with_delay(ms(30)));
    net.run(secs(1));
    let before = net.wires[direct].bytes;
    net.send(1, 2, &[0; 10_000]);
    net.run(ms(100));
    assert!(net.wires[direct].bytes > before + 10_000);
}

#[test]
fn a_partial_key_resolves_only_to_the_key_with_that_whole_address() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    let (key, partial) = (net.id(2), partial_key_of(&net.id(2)));
    let mut same_subnet = partial;
    same_subnet.0[12] ^= 1;
    assert_eq!(subnet_key_of(&same_subnet), subnet_key_of(&key));
    let resolve = |net: &mut Network, id| net.with(1, |node, now| node.resolve(now, id));
    for id in [same_subnet, partial] {
        assert_eq!(resolve(&mut net, id), None);
        net.run(secs(1));
    }
    assert_eq!(resolve(&mut net, partial), Some(key));
    assert_eq!(resolve(&mut net, same_subnet), None);
}

#[test]
fn a_key_with_a_wrong_tail_reaches_nobody_and_resolves_nothing() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    let mut wrong = net.id(2);
    wrong.0[31] ^= 1;
    net.with(1, |node, now| {
        node.send(now, wrong, Protocol::Sapwood, b"x")
    });
    net.run(secs(2));
    assert!(net.received(2).is_empty());
    let partial = partial_key_of(&wrong);
    assert_eq!(net.with(1, |node, now| node.resolve(now, partial)), None);
    assert!(net.hosts[1].events.contains(&Event::Unreachable));
}

#[test]
fn a_lost_lookup_is_repeated_without_another_send() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    net.run(secs(2));
    net.tap = Box::new(|_, _, frame| !matches!(frame, Frame::Lookup(_)));
    net.send(1, 2, b"held");
    net.run(secs(4));
    net.tap = Box::new(|_, _, _| true);
    net.run(ms(1100));
    assert_eq!(net.received(2), ["held"]);
}

#[test]
fn a_search_for_nobody_is_slow_and_ends() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    net.run(secs(2));
    let lookups = Rc::new(Cell::new(0));
    let count = lookups.clone();
    net.tap = Box::new(move |_, _, frame| {
        let is_lookup = matches!(frame, Frame::Lookup(_));
        count.set(count.get() + u32::from(is_lookup));
        !is_lookup
    });
    for _ in 0..1000 {
        net.send(1, 2, b"");
        net.run(ms(5));
    }
    assert!((5..10).contains(&lookups.get()), "{}", lookups.get());
    net.run(secs(15));
    let at_the_end = lookups.get();
    net.run(secs(100));
    assert_eq!(lookups.get(), at_the_end);
    assert!(net.hosts[1].node.endpoint.remotes.is_empty());
}

#[test]
fn a_node_that_has_moved_is_found_again() {
    for broken_arrives in [true, false] {
        let mut net = Network::chain(&[5, 1, 2, 0, 3, 4], Quality::LAN);
        net.deliver(1, 4, secs(1));
        // Behind host 5, it is no peer of any node on the old path.
        net.cut(4);
        net.connect(4, 5, Quality::LAN);
        net.tap = Box::new(move |_, _, frame| {
            broken_arrives || !matches!(frame, Frame::Routed(it) if it.cargo == Cargo::Broken)
        });
        let limit = if broken_arrives { ms(300) } else { ms(1300) };
        net.probe(1, 4, ms(50), limit);
    }
}

#[test]
fn a_path_that_keeps_breaking_causes_no_storm_of_lookups() {
    let mut puppet = Puppet::parent();
    let (node, far) = (puppet.node_id(), Identity::from_seed([9; 32]));
    let coords = Coords::from_iter([7]);
    let filter = Bloom::of(Item::of(&far.id()));
    puppet.feed(Frame::Bloom(filter));
    let mut lookups = 0;
    for _ in 0..1000 {
        (puppet.node).send(puppet.now, far.id(), Protocol::Sapwood, b"");
        let output = puppet.output();
        let is_lookup = |frame: &&Frame<'_>| matches!(frame, Frame::Lookup(_));
        lookups += frames(&output).iter().filter(is_lookup).count();
        let notify = Notify::new(&far, 1, coords.path());
        for (source, dest, cargo) in [
            (far.id(), node, Cargo::Notify(notify)),
            (node, far.id(), Cargo::Broken),
        ] {
            let (to, watermark) = (Path::default(), 0);
            puppet.feed(Frame::Routed(Routed {
                to,
                watermark,
                source,
                dest,
                cargo,
            }));
        }
        puppet.wait(ms(5));
    }
    assert!((5..10).contains(&lookups), "{lookups}");
}

#[test]
fn a_node_that_moves_tells_those_it_is_talking_with() {
    let mut puppet = Puppet::new();
    let keys = OwnKeys::generate(&mut puppet.own.rng).public();
    puppet.feed_handshake(true, keys, 1);
    puppet.offer_to_be_parent(7);
    let output = puppet.output();
    let told = frames(&output).into_iter().filter_map(|frame| match frame {
        Frame::Routed(Routed {
            cargo: Cargo::Notify(it),
            ..
        }) => it.coords.ports().next(),
        _ => None,
    });
    assert!(told.eq([7]));
}

#[test]
fn a_dead_end_is_reported_with_the_keys_unswapped() {
    let mut puppet = Puppet::parent();
    let (to, from) = (Coords::from_iter([1, 9]), Coords::from_iter([2]));
    let traffic = Routed {
        to: to.path(),
        watermark: 2,
        source: PeerId([1; 32]),
        dest: PeerId([2; 32]),
        cargo: Cargo::Traffic {
            from: from.path(),
            payload: b"x",
        },
    };
    puppet.feed(Frame::Routed(traffic));
    let broken = Routed {
        to: from.path(),
        cargo: Cargo::Broken,
        ..traffic
    };
    assert_eq!(frames(&puppet.output()), [Frame::Routed(broken)]);
}

#[test]
fn a_frame_moves_on_only_while_its_watermark_falls() {
    let mut puppet = Puppet::parent();
    let to = Coords::from_iter([2]);
    let frame = |watermark| {
        let (source, dest) = (PeerId([1; 32]), PeerId([2; 32]));
        let (to, cargo) = (to.path(), Cargo::Broken);
        Frame::Routed(Routed {
            to,
            watermark,
            source,
            dest,
            cargo,
        })
    };
    puppet.feed(frame(3));
    assert_eq!(frames(&puppet.output()), [frame(2)]);
    puppet.feed(frame(2));
    assert!(puppet.output().is_empty());
}

#[test]
fn lookups_are_answered_only_from_the_tree_and_with_a_sane_path() {
    let (near, absurd) = (Coords::default(), Coords::from_iter(vec![2; 131_000]));
    for (mut puppet, from, answers) in [
        (Puppet::parent(), &near, 1),
        (Puppet::new(), &near, 0),
        (Puppet::parent(), &absurd, 0),
    ] {
        let (source, node) = (puppet.own.id, puppet.node_id());
        let (dest, from) = (subnet_key_of(&node), from.path());
        puppet.feed(Frame::Lookup(Lookup { source, dest, from }));
        let is_answer = |frame: &&Frame<'_>| match frame {
            Frame::Routed(Routed {
                cargo: Cargo::Notify(it),
                ..
            }) => it.is_from(&node),
            _ => false,
        };
        assert_eq!(
            frames(&puppet.output()).iter().filter(is_answer).count(),
            answers
        );
    }
}

#[test]
fn filters_gain_a_key_at_once_and_lose_it_a_second_later() {
    let mut net = Network::chain(&[0, 1, 2], Quality::LAN);
    let leads_to = |net: &Network, host| {
        let filter = &net.hosts[0].node.router.peers[&net.id(1)].filters.received;
        filter.contains(Item::of(&net.id(host)))
    };
    net.run(ms(20));
    assert!(leads_to(&net, 1) && leads_to(&net, 2) && !leads_to(&net, 0));
    net.cut(1);
    net.run(ms(900));
    assert!(leads_to(&net, 2));
    net.run(ms(200));
    assert!(leads_to(&net, 1) && !leads_to(&net, 2));
}
