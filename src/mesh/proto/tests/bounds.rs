use std::time::Instant;

use rand::RngExt;

use super::super::Protocol;
use super::super::backlog::{self, Backlog};
use super::super::endpoint::MAX_REMOTES;
use super::super::queue::{FairQueue, FlowId};
use super::super::ratchet::{DATA, OwnKeys};
use super::super::record::{Record, Request};
use super::super::records::{MAX_RECORDS, Records};
use super::super::remote::Remote;
use super::super::search::{MAX_SEARCHES, Searches};
use super::network::{Network, Quality};
use super::puppet::Puppet;
use super::{identities, ms, secs};
use crate::identity::PeerId;

fn numbered_key(number: usize) -> PeerId {
    let mut key = PeerId([0x55; 32]);
    key.0[8..16].copy_from_slice(&(number as u64).to_le_bytes());
    key
}

#[test]
fn a_full_queue_drops_the_oldest_of_the_fattest_flow_and_flows_take_turns() {
    let [fat, thin] = [1, 2].map(|it| FlowId::between(&numbered_key(it), &numbered_key(0)));
    let mut queue = FairQueue::new(100_000, 0x9e37_79b9_7f4a_7c15);
    (0..100).for_each(|index| queue.push(fat, index, 10_000));
    queue.push(thin, -1, 100);
    (100..200).for_each(|index| queue.push(fat, index, 10_000));
    assert!(queue.bytes() <= 100_000);
    let order: Vec<i32> = std::iter::from_fn(|| Some(queue.pop()?.0)).collect();
    assert_eq!(order, [191, 192, -1, 193, 194, 195, 196, 197, 198, 199]);
    assert_eq!(queue.bytes(), 0);
}

#[test]
fn a_peer_that_stops_reading_ties_up_little() {
    let mut net = Network::chain(&[0, 1], Quality::LAN);
    net.deliver(0, 1, secs(1));
    let (now, peer) = (net.now, net.id(1));
    let node = &mut net.hosts[0].node;
    let (link, mut batch) = (node.router.peers[&peer].links[0], Vec::new());
    node.send(now, peer, Protocol::Sapwood, b"never written");
    node.transmit(now, link, &mut batch);
    let later = now + secs(2);
    (0..100).for_each(|_| node.send(later, peer, Protocol::Sapwood, &[0; 16_000]));
    (0..100).for_each(|_| node.transmit(later, link, &mut batch));
    assert!((200_000..300_000).contains(&batch.concat().len()));
}

#[test]
fn held_packets_are_bounded_per_key_and_in_all() {
    let (now, mut backlog) = (Instant::now(), Backlog::default());
    let drain = |backlog: &mut Backlog, key| -> Vec<_> {
        std::iter::from_fn(|| backlog.pop(&numbered_key(key))).collect()
    };
    (0..1000u16).for_each(|it| backlog.push(now, numbered_key(0), it.to_be_bytes().into()));
    for key in 1..=20 {
        (0..40).for_each(|_| backlog.push(now, numbered_key(key), vec![0; 60_000]));
    }
    let newest = (744..1000u16).map(u16::to_be_bytes);
    assert!(drain(&mut backlog, 0).into_iter().eq(newest));
    let large: usize = (1..=20).map(|key| drain(&mut backlog, key).len()).sum();
    assert_eq!(large, backlog::MAX_BYTES / 60_000);
}

#[test]
fn a_packet_is_not_held_for_ever() {
    let mut net = Network::new(2, 0);
    net.send(0, 1, b"stale");
    net.run(secs(6));
    net.send(0, 1, b"fresh");
    net.run(secs(6));
    net.connect(0, 1, Quality::LAN);
    net.run(ms(50));
    assert_eq!(net.received(1), ["fresh"]);
}

#[test]
fn invented_senders_fill_no_table_and_displace_no_real_session() {
    let mut puppet = Puppet::parent();
    let keys = OwnKeys::generate(&mut puppet.own.rng).public();
    puppet.feed_handshake(true, keys, 1);
    for _ in 0..2000 {
        let invented = PeerId(puppet.own.rng.random());
        puppet.feed_traffic(invented, &[DATA; 60]);
    }
    assert_eq!(puppet.node.endpoint.remotes.len(), 1 + 256);
    assert!(puppet.traffic().len() <= 1 + 256);

    let stranger = |number| {
        (
            numbered_key(number),
            Box::new(Remote::new(puppet.now + ms(1))),
        )
    };
    (puppet.node.endpoint.remotes).extend((1 + 256..MAX_REMOTES).map(stranger));
    (puppet.node).send(puppet.now, PeerId([9; 32]), Protocol::Sapwood, b"");
    let remotes = &puppet.node.endpoint.remotes;
    assert!(remotes.len() <= MAX_REMOTES);
    assert!(remotes.contains_key(&puppet.own.id) && remotes.contains_key(&PeerId([9; 32])));
}

#[test]
fn searches_are_bounded() {
    let (now, mut searches) = (Instant::now(), Searches::default());
    (0..=MAX_SEARCHES).for_each(|it| searches.want(now, numbered_key(it)));
    assert_eq!(
        searches.is_answered(&numbered_key(MAX_SEARCHES - 1)),
        Some(false)
    );
    assert_eq!(searches.is_answered(&numbered_key(MAX_SEARCHES)), None);
}

#[test]
fn a_full_table_of_records_keeps_every_ancestry_in_use() {
    let ([identity], now) = (identities(), Instant::now());
    let template = Record::root(&identity, Request { seq: 1, nonce: 1 });
    let record = |node, parent| Record {
        node: numbered_key(node),
        parent: numbered_key(parent),
        ..template
    };
    let mut records = Records::new(Record {
        parent: numbered_key(1),
        ..template
    });
    for number in 0..2 * MAX_RECORDS {
        if records.is_full() {
            records.make_room([numbered_key(2)].iter(), &[numbered_key(4)].into());
        }
        records.insert(now + ms(number as u64), record(number, 0));
    }
    assert!(records.iter().count() <= MAX_RECORDS + 1);
    for key in [identity.id(), numbered_key(2)] {
        assert_eq!(records.ancestry(&key).root(), Some(numbered_key(0)));
    }
    assert!(records.get(&numbered_key(3)).is_none());
    assert!(records.get(&numbered_key(4)).is_some());
}
