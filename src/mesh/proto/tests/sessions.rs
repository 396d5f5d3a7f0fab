use std::cell::RefCell;
use std::rc::Rc;

use super::super::frame::{Cargo, Frame};
use super::super::handshake::{ACK, INIT};
use super::super::ratchet::{DATA, OwnKeys, Ratchet, Rejected};
use super::super::{Event, Protocol};
use super::network::{Network, Quality};
use super::puppet::Puppet;
use super::{ms, secs};

fn payload<'a>(frame: &Frame<'a>) -> Option<&'a [u8]> {
    match frame {
        Frame::Routed(routed) => match routed.cargo {
            Cargo::Traffic { payload, .. } => Some(payload),
            _ => None,
        },
        _ => None,
    }
}

/// The first four bytes of every session packet from now on.
fn record_headers(net: &mut Network) -> Rc<RefCell<Vec<[u8; 4]>>> {
    let headers = Rc::new(RefCell::new(Vec::new()));
    let log = headers.clone();
    net.tap = Box::new(move |_, _, frame| {
        let header = payload(frame).and_then(<[u8]>::first_chunk::<4>);
        log.borrow_mut().extend(header);
        true
    });
    headers
}

fn seal(ratchet: &mut Ratchet, plaintext: &[u8]) -> Vec<u8> {
    ratchet.seal((plaintext, &[]), Vec::with_capacity).unwrap()
}

/// Opens a session from the puppet's side, and returns the puppet's half.
fn open_session(puppet: &mut Puppet, stamp: u64) -> Ratchet {
    let keys = OwnKeys::generate(&mut puppet.own.rng);
    puppet.feed_handshake(true, keys.public(), stamp);
    let ack = puppet.handshakes()[0];
    Ratchet::new(keys, ack.keys, &mut puppet.own.rng)
}

fn datagrams(puppet: &mut Puppet) -> usize {
    let is_datagram = |event: &&Event| matches!(event, Event::Datagram { .. });
    puppet.events().iter().filter(is_datagram).count()
}

#[test]
fn key_numbers_follow_the_same_course_as_yggdrasils() {
    let mut net = Network::chain(&[0, 1], Quality::LAN);
    net.run(secs(1));
    let headers = record_headers(&mut net);
    for pause in [0, 0, 31, 31] {
        net.run(secs(pause));
        net.deliver(0, 1, ms(10));
        net.deliver(1, 0, ms(10));
    }
    let headers = headers.borrow();
    assert_eq!([headers[0][0], headers[1][0]], [INIT, ACK]);
    let data: Vec<_> = headers[2..].iter().map(|it| &it[1..]).collect();
    let start = [
        [1, 1, 1],
        [2, 1, 1],
        [2, 2, 1],
        [2, 1, 2],
        [2, 2, 2],
        [2, 1, 3],
    ];
    assert_eq!(data[..6], start);
    assert_eq!(data[6..], [[2, 2, 3], [3, 2, 1]]);
}

#[test]
fn ten_minutes_of_ratchets_lose_nothing_even_if_both_sides_open_at_once() {
    for both_open in [false, true] {
        let mut net = Network::chain(&[0, 1], Quality::with_delay(ms(150)));
        net.run(secs(2));
        if !both_open {
            net.deliver(0, 1, secs(1));
        }
        let headers = record_headers(&mut net);
        let sent: Vec<_> = (0..6000u32).map(|it| it.to_be_bytes().to_vec()).collect();
        for packet in &sent {
            net.send(0, 1, packet);
            net.send(1, 0, packet);
            net.run(ms(100));
        }
        net.run(secs(1));
        assert!(net.received(0) == sent && net.received(1) == sent);
        let headers = headers.borrow();
        assert!(headers.last().unwrap()[1] >= 10);
        assert!(headers.iter().filter(|it| it[0] != DATA).count() <= 4);
    }
}

#[test]
fn crossed_handshakes_lose_nothing_even_if_one_side_then_ratchets_alone() {
    let mut net = Network::chain(&[0, 1], Quality::with_delay(ms(20)));
    net.run(secs(1));
    net.send(0, 1, b"");
    net.send(1, 0, b"");
    for _ in 0..8 {
        net.run(secs(25));
        net.deliver(0, 1, ms(21));
        net.deliver(1, 0, ms(21));
    }
}

#[test]
fn no_packet_is_lost_to_a_session_that_expired() {
    let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
    for (round, idle) in [0, 50, 54, 56, 59, 61, 69, 71, 400].into_iter().enumerate() {
        net.run(secs(idle));
        net.deliver(1 + round % 2, 2 - round % 2, ms(50));
    }
}

#[test]
fn lost_handshakes_are_made_up_for() {
    for lost in [INIT, ACK] {
        let mut net = Network::chain(&[1, 0, 2], Quality::LAN);
        let mut to_lose = 2;
        net.tap = Box::new(move |_, _, frame| {
            let loses = to_lose > 0 && payload(frame).is_some_and(|it| it[0] == lost);
            to_lose -= u8::from(loses);
            !loses
        });
        net.deliver(1, 2, ms(1100));
        net.deliver(2, 1, ms(10));
    }
}

#[test]
fn a_path_slower_than_the_retries_loses_nothing() {
    let mut net = Network::chain(&[1, 0, 2], Quality::with_delay(ms(600)));
    net.run(secs(10));
    for _ in 0..100 {
        net.send(1, 2, b"x");
        net.run(ms(100));
    }
    net.deliver(2, 1, secs(2));
    net.run(secs(2));
    assert_eq!(net.received(2).len(), 100);
}

#[test]
fn a_repeated_init_draws_the_very_same_ack() {
    let mut puppet = Puppet::parent();
    let keys = OwnKeys::generate(&mut puppet.own.rng).public();
    puppet.feed_handshake(true, keys, 100);
    let first = puppet.handshakes();
    puppet.wait(secs(2));
    puppet.feed_handshake(true, keys, 100);
    assert_eq!(puppet.handshakes(), first);
    assert!(matches!(first[..], [ack] if !ack.is_init && ack.keys.seq == 1));
}

#[test]
fn an_old_init_does_not_disturb_a_session_in_use() {
    let mut puppet = Puppet::parent();
    let mut ratchet = open_session(&mut puppet, 100);
    let old = OwnKeys::generate(&mut puppet.own.rng).public();
    for _ in 0..20 {
        puppet.feed_traffic(puppet.own.id, &seal(&mut ratchet, b"S"));
        puppet.wait(ms(200));
        puppet.feed_handshake(true, old, 99);
    }
    assert!(puppet.handshakes().is_empty());
    assert_eq!(datagrams(&mut puppet), 20);
}

#[test]
fn repeated_overtaken_and_altered_packets_are_dropped() {
    let mut puppet = Puppet::parent();
    let mut ratchet = open_session(&mut puppet, 100);
    let [first, second, third] = [(); 3].map(|()| seal(&mut ratchet, b"S"));
    let mut altered = third.clone();
    *altered.last_mut().unwrap() ^= 1;
    for (packet, delivered) in [
        (&second, 1),
        (&second, 0),
        (&first, 0),
        (&altered, 0),
        (&third, 1),
    ] {
        puppet.feed_traffic(puppet.own.id, packet);
        assert_eq!(datagrams(&mut puppet), delivered);
    }
}

#[test]
fn a_change_of_keys_lets_no_packet_be_replayed_or_reflected() {
    let Puppet { now, mut own, .. } = Puppet::new();
    let rng = &mut own.rng;
    let [ours, theirs] = [(); 2].map(|()| OwnKeys::generate(rng));
    let mut us = Ratchet::new(ours, theirs.public(), rng);
    let mut them = Ratchet::new(theirs, us.public(), rng);
    let mut incoming = seal(&mut them, b"in");
    us.open(now, &incoming, rng).unwrap();
    let mut outgoing = seal(&mut us, b"out");

    let mut renumbered = them.public();
    renumbered.seq = 50;
    us.take(renumbered, rng);
    for seqs in [[1, 1], [50, 1], [50, 2], [51, 2], [51, 3]] {
        for packet in [&mut incoming, &mut outgoing] {
            packet[1..3].copy_from_slice(&seqs);
            assert!(us.open(now, packet, rng).is_err());
        }
    }
    outgoing[1..3].copy_from_slice(&[50, 2]);
    assert_eq!(us.open(now, &outgoing, rng), Err(Rejected::Ignored));
}

#[test]
fn data_without_a_session_draws_a_few_inits() {
    let mut puppet = Puppet::parent();
    for _ in 0..100 {
        puppet.feed_traffic(puppet.own.id, &[DATA; 60]);
        puppet.wait(ms(1));
    }
    assert!(matches!(puppet.handshakes()[..], [init] if init.is_init && init.keys.seq == 0));
    puppet.wait(secs(7));
    assert_eq!(puppet.handshakes().len(), 3);
}

/// A restarted Yggdrasil node answers each Data with an Init of throwaway keys, and our Ack with
/// an Ack of its real ones. All of them may bear one stamp.
#[test]
fn a_restarted_yggdrasil_node_is_followed_within_one_second() {
    let mut puppet = Puppet::parent();
    open_session(&mut puppet, 100);
    puppet.wait(secs(5));
    for _ in 0..10 {
        let throwaway = OwnKeys::generate(&mut puppet.own.rng).public();
        puppet.feed_handshake(true, throwaway, 105);
    }
    let [ack] = puppet.handshakes()[..] else {
        panic!("only the first Init may be answered");
    };
    let real = OwnKeys::generate(&mut puppet.own.rng);
    let mut ratchet = Ratchet::new(real, ack.keys, &mut puppet.own.rng);
    puppet.feed_handshake(false, ratchet.public(), 105);

    (puppet.node).send(puppet.now, puppet.own.id, Protocol::Sapwood, b"!");
    let packet = &puppet.traffic()[0];
    assert_eq!(
        ratchet
            .open(puppet.now, packet, &mut puppet.own.rng)
            .unwrap(),
        "S!"
    );
}

/// Yggdrasil takes no handshake whose stamp is below one that it has seen.
#[test]
fn stamps_leap_only_for_a_live_node_that_ignores_them() {
    for alive in [false, true] {
        let mut puppet = Puppet::parent();
        let (start, mut stamps) = (puppet.own.clock.unix_secs(puppet.now), Vec::new());
        for _ in 0..100 {
            match alive {
                true => puppet.feed_traffic(puppet.own.id, &[DATA; 60]),
                false => puppet.feed(Frame::KeepAlive),
            }
            (puppet.node).send(puppet.now, puppet.own.id, Protocol::Sapwood, b"");
            puppet.wait(ms(100));
            stamps.extend(puppet.handshakes().iter().map(|init| init.stamp - start));
        }
        assert_eq!(stamps[..3], [0, 1, 2]);
        assert_eq!(stamps[3] > 3600, alive);
        assert_eq!(*stamps.last().unwrap() > 86_400, alive);
    }
}
