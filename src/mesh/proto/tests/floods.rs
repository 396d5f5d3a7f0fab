//! A linked peer that floods or stops reading, and what that does to everybody else.

use rand::RngExt;

use super::super::Event;
use super::super::bloom::{Bloom, Item};
use super::super::endpoint::MAX_REMOTES;
use super::super::frame::{Cargo, Frame, Lookup, Notify, Routed};
use super::super::handshake::{Handshake, INIT};
use super::super::local::Local;
use super::super::ratchet::{DATA, OwnKeys};
use super::super::record::{Offer, Record, Request};
use super::super::records::MAX_RECORDS;
use super::super::wire::Path;
use super::network::{Network, Quality};
use super::puppet::{Puppet, frames};
use super::{clock_at, identities, ms, secs};
use crate::identity::{Identity, PeerId};

const HUB: usize = 0;
const FLOODER: usize = 1;
const RELAY: usize = 2;
const VICTIM: usize = 3;
const CALLERS: std::ops::Range<usize> = 4..14;
/// The flooder's end of its wire.
const HOSE: (usize, usize) = (0, 0);

/// The flooder and the callers are linked to the hub, and the victim lies two links beyond it.
fn mesh() -> Network {
    let mut net = Network::new(CALLERS.end, 0);
    for host in [FLOODER, RELAY].into_iter().chain(CALLERS) {
        net.connect(host, HUB, Quality::LAN);
    }
    net.connect(VICTIM, RELAY, Quality::LAN);
    net.run(secs(2));
    net
}

/// Sends 20,000 frames a second. After the first second, each caller in turn must reach the victim,
/// with no time for a retry.
fn flood_while_others_call(net: &mut Network, mut frame: impl FnMut(&mut Network) -> Vec<u8>) {
    let mut flood = |net: &mut Network, millis| {
        for _ in 0..millis {
            let burst: Vec<_> = (0..20).map(|_| frame(net)).collect();
            net.inject(HOSE, &burst.concat());
            net.run(ms(1));
        }
    };
    flood(net, 1000);
    for caller in CALLERS {
        net.send(caller, VICTIM, b"hello");
        flood(net, 50);
        assert_eq!(net.received(VICTIM), ["hello"], "from {caller}");
    }
}

/// A frame for the victim from an invented key.
fn to_victim(net: &mut Network, cargo: Cargo<'_>) -> Vec<u8> {
    let routed = Routed {
        source: PeerId(net.rng.random()),
        dest: net.id(VICTIM),
        to: net.hosts[VICTIM].node.router.coords(),
        watermark: u64::MAX,
        cargo,
    };
    Frame::Routed(routed).encode()
}

fn traffic(payload: &[u8]) -> Cargo<'_> {
    let from = Path::default();
    Cargo::Traffic { from, payload }
}

#[test]
fn a_flood_of_tree_frames_is_read_slowly_and_delays_nobody() {
    let request = Request { seq: 1, nonce: 1 };
    let record = Record::root(&Identity::from_seed([9; 32]), request);
    let filter = Bloom::of(Item::of(&record.node));
    for frame in [
        Frame::SigReq(request),
        Frame::Announce(record),
        Frame::Bloom(filter),
    ] {
        let (mut net, frame) = (mesh(), frame.encode());
        let link = net.wires[0].links[1].unwrap();
        let read = |net: &Network| net.hosts[HUB].node.link(link).unwrap().0.bytes_received;
        let before = read(&net);
        // The flooder's own node would hang up on answers that it has not asked for.
        net.tap = Box::new(|_, to, _| to != FLOODER);
        flood_while_others_call(&mut net, |_| frame.clone());
        let frames_read = (read(&net) - before) as usize / frame.len();
        assert!((2400..2600).contains(&frames_read), "{frames_read}");
    }
}

#[test]
fn a_flood_of_lookups_keeps_nobody_from_finding_its_target() {
    flood_while_others_call(&mut mesh(), |net| {
        let (source, dest, from) = (PeerId(net.rng.random()), net.id(VICTIM), Path::default());
        Frame::Lookup(Lookup { source, dest, from }).encode()
    });
}

#[test]
fn a_flood_of_routed_frames_keeps_nobody_from_opening_a_session() {
    let notify = Notify::new(&Identity::from_seed([9; 32]), 1, Path::default());
    for cargo in [
        traffic(&[INIT; 60]),
        traffic(&[DATA; 60]),
        Cargo::Notify(notify),
    ] {
        flood_while_others_call(&mut mesh(), |net| to_victim(net, cargo));
    }
}

/// Yggdrasil relays a flood at full rate.
#[test]
fn one_source_cannot_use_up_the_handshakes_of_a_link() {
    let mut puppet = Puppet::parent();
    (0..5000).for_each(|_| puppet.feed_traffic(PeerId([7; 32]), &[INIT; 60]));
    let keys = OwnKeys::generate(&mut puppet.own.rng).public();
    puppet.feed_handshake(true, keys, 1);
    assert_eq!(puppet.handshakes().len(), 1);
}

#[test]
fn handshakes_from_endless_keys_displace_no_session_in_use() {
    let mut net = mesh();
    net.deliver(CALLERS.start, VICTIM, secs(1));
    let keys = OwnKeys::generate(&mut net.rng).public();
    for _ in 0..MAX_REMOTES + 100 {
        let identity = Identity::from_seed(net.rng.random());
        let mut sender = Local::new(&identity, clock_at(net.now), [0; 32]);
        let init = Handshake {
            is_init: true,
            keys,
            stamp: 1,
        };
        let init = init.seal(&mut sender, &net.id(VICTIM)).unwrap();
        let frame = to_victim(&mut net, traffic(&init));
        let [Frame::Routed(routed)] = frames(&frame)[..] else {
            unreachable!()
        };
        let source = sender.id;
        net.inject(HOSE, &Frame::Routed(Routed { source, ..routed }).encode());
        net.run(ms(1));
    }
    let remotes = net.hosts[VICTIM].node.endpoint.remotes.len();
    assert!((MAX_REMOTES * 7 / 8..=MAX_REMOTES).contains(&remotes));
    net.deliver(CALLERS.start, VICTIM, ms(4));
}

#[test]
fn records_of_endless_keys_displace_only_each_other() {
    let mut net = mesh();
    // The hub has no use for this record now, but the relay would never repeat it.
    let bystander = Record::root(&Identity::from_seed([9; 32]), Request { seq: 1, nonce: 1 });
    net.inject((1, 0), &Frame::Announce(bystander).encode());
    net.run(ms(10));
    for _ in 0..MAX_RECORDS + 100 {
        let record = Record::root(
            &Identity::from_seed(net.rng.random()),
            bystander.offer.request,
        );
        net.inject(HOSE, &Frame::Announce(record).encode());
    }
    net.run(secs(10));
    let hub = &net.hosts[HUB].node;
    assert!((MAX_RECORDS / 2..MAX_RECORDS).contains(&hub.records().count()));
    assert!(hub.records().any(|record| *record == bystander));
    net.deliver(CALLERS.start, VICTIM, ms(50));
}

#[test]
fn many_deep_peers_make_the_tree_settle_less_often() {
    let (mut puppet, request) = (Puppet::parent(), Request { seq: 1, nonce: 1 });
    let mut parent = puppet.own.identity.clone();
    let taken = [puppet.own.id, puppet.node_id()];
    let others = identities::<252>()
        .into_iter()
        .filter(|it| !taken.contains(&it.id()));
    // A chain of 120, with the rest at its end and linked to the node.
    for (index, child) in others.enumerate() {
        let offer = Offer::new(&parent, &child.id(), request, index as u64 + 2);
        puppet.feed(Frame::Announce(Record::countersign(
            &child,
            parent.id(),
            offer,
        )));
        match index < 120 {
            true => parent = child,
            false => drop(puppet.node.add_link(puppet.now, child.id(), 0)),
        }
    }
    puppet.events();
    for _ in 0..200 {
        puppet.feed(Frame::Bloom(Bloom::default()));
        puppet.wait(ms(10));
    }
    let settled = puppet
        .events()
        .into_iter()
        .filter(|it| *it == Event::KeysLearned);
    // With a few peers it would be 40 times.
    assert!((9..=11).contains(&settled.count()));
}

#[test]
fn a_peer_that_stops_reading_holds_up_no_other_link() {
    let mut net = mesh();
    net.deliver(VICTIM, FLOODER, secs(1));
    net.wires[0].jammed[1] = true;
    for caller in CALLERS {
        (0..50).for_each(|_| net.send(VICTIM, FLOODER, &[0; 16_000]));
        net.inject(HOSE, &Frame::KeepAlive.encode());
        net.deliver(caller, VICTIM, ms(50));
        net.run(ms(200));
    }
    let links = &net.hosts[HUB].node.router.links;
    let queued: usize = links.iter().map(|link| link.queued_bytes()).sum();
    assert!((200_000..300_000).contains(&queued), "{queued}");
}
