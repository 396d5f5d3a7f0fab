//! Seeded properties of everything that reads outside input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::address::{address_of, partial_key_of, subnet_key_of};
use super::super::bloom::{Bloom, Item};
use super::super::frame::{Cargo, Frame, Lookup, MAX_FRAME_LEN, Notify, Routed};
use super::super::hello::{self, HEADER_LEN, HelloError};
use super::super::record::{Offer, Record, Request};
use super::super::wire::{Coords, Malformed, Reader, Writer};
use super::super::{LinkError, ipv6};
use super::fuzz::{FRAMES, LINK, SESSION};
use super::identities;
use crate::fuzz::step;
use crate::identity::PeerId;

/// Numbers of every encoded length.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

fn coords() -> impl Strategy<Value = Coords> {
    vec(number().prop_map(|port| port.max(1)), 0..6).prop_map(Coords::from_iter)
}

/// Keys with any number of leading zeros.
fn key() -> impl Strategy<Value = PeerId> {
    (any::<[u8; 32]>(), 0..=32usize).prop_map(|(mut key, zeros)| {
        key[..zeros].fill(0);
        PeerId(key)
    })
}

prop_compose! {
    /// Well-formed frames of every kind, encoded. Their signatures are not valid.
    fn frame()(
        kind in 0..9, [source, dest] in [key(), key()], [to, from] in [coords(), coords()],
        [seq, nonce, watermark] in [number(), number(), number()],
        payload in vec(0..4u8, 0..300),
    ) -> Vec<u8> {
        let (to, from, signature) = (to.path(), from.path(), [nonce as u8; 64]);
        let request = Request { seq, nonce };
        let offer = Offer { request, port: watermark, signature };
        let routed = |cargo| Frame::Routed(Routed { to, watermark, source, dest, cargo });
        let frame = match kind {
            0 => Frame::KeepAlive,
            1 => Frame::SigReq(request),
            2 => Frame::SigRes(offer),
            3 => Frame::Announce(Record { node: source, parent: dest, offer, signature }),
            4 => Frame::Bloom(Bloom::of(Item::of(&dest))),
            5 => Frame::Lookup(Lookup { source, dest, from }),
            6 => routed(Cargo::Notify(Notify { seq, coords: from, signature })),
            7 => routed(Cargo::Broken),
            _ => routed(Cargo::Traffic { from, payload: &payload }),
        };
        let bytes = frame.encode();
        assert_eq!(Frame::take(&mut &bytes[..]), Ok(Some(frame)));
        bytes
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_frame_is_taken_whole_or_not_at_all(frame in frame(), next in vec(any::<u8>(), 0..4)) {
        (FRAMES.check)(&frame);
        let stream = [&frame[..], &next].concat();
        let mut rest = &stream[..];
        prop_assert_eq!(Frame::take(&mut rest).unwrap().unwrap().encode(), frame);
        prop_assert_eq!(rest, next);
    }

    #[test]
    fn damaged_frames_at_worst_end_their_link(
        frames in vec(frame(), 1..6),
        damage in vec(any::<(prop::sample::Index, u8)>(), 0..3),
    ) {
        let mut stream = frames.concat();
        for (at, byte) in damage {
            *at.get_mut(&mut stream) = byte;
        }
        (LINK.check)(&stream);
    }

    #[test]
    fn noise_in_a_session_delivers_nothing(kind in 0..5u8, noise in vec(0..3u8, 0..200)) {
        (SESSION.check)(&step(0, &[&[kind], &noise[..]].concat()));
    }

    #[test]
    fn a_filter_survives_encoding(uniform in any::<(u128, u128)>(), words in vec(1..u64::MAX, 128)) {
        let (zeros, ones) = (uniform.0, uniform.1 & !uniform.0);
        let mut body = [zeros.to_be_bytes(), ones.to_be_bytes()].concat();
        let stated = (zeros | ones).count_zeros() as usize;
        body.extend(words[..stated].iter().flat_map(|word| word.to_be_bytes()));
        let mut written = Vec::new();
        Bloom::read(&mut Reader(&body)).unwrap().write(&mut written);
        prop_assert_eq!(written, body);
    }

    #[test]
    fn a_partial_key_keeps_the_address_and_the_filter_bits(key in key()) {
        let partial = partial_key_of(&key);
        prop_assert!(partial >= key);
        prop_assert_eq!(partial_key_of(&partial), partial);
        prop_assert_eq!(address_of(&partial), address_of(&key));
        prop_assert_eq!(subnet_key_of(&partial), subnet_key_of(&key));
    }

    #[test]
    fn only_packets_between_the_two_keys_pass(mut packet in vec(any::<u8>(), 0..80), ping: bool) {
        let [ours, theirs] = identities().map(|identity| identity.id());
        prop_assert_eq!(ipv6::inspect(&packet, &theirs, &ours), ipv6::Verdict::Drop);
        if packet.len() > 40 {
            (packet[0], packet[4], packet[6], packet[40]) = (0x60, 0, 58, 128 + u8::from(!ping));
            packet[8..24].copy_from_slice(&address_of(&theirs).octets());
            packet[24..40].copy_from_slice(&address_of(&ours).octets());
            let delivered = ipv6::inspect(&packet, &theirs, &ours) == ipv6::Verdict::Deliver;
            prop_assert_eq!(delivered, !ping);
        }
    }
}

#[test]
fn varints_may_be_padded_but_not_overflow() {
    let read = |bytes: &[u8]| Reader(bytes).varint();
    assert_eq!(read(&[0x85, 0x80, 0]), Ok(5));
    assert_eq!(read(&[&[0xff; 9][..], &[1]].concat()), Ok(u64::MAX));
    assert_eq!(read(&[&[0xff; 9][..], &[2]].concat()), Err(Malformed));
}

#[test]
fn a_notify_is_verified_over_the_shortest_encoding() {
    let [identity] = identities();
    let coords = Coords::from_iter([5]);
    let padded = Notify {
        coords: Reader(&[0x85, 0, 0x80, 0]).path().unwrap(),
        ..Notify::new(&identity, 1, coords.path())
    };
    assert!(padded.is_from(&identity.id()));
}

#[test]
fn the_watermark_is_second_in_broken_and_last_in_traffic() {
    let (to, from) = (Coords::from_iter([1]), Coords::from_iter([2]));
    let (to, from, keys) = (to.path(), from.path(), [[3; 32], [4; 32]].concat());
    let encode = |cargo| {
        let (source, dest) = (PeerId([3; 32]), PeerId([4; 32]));
        let watermark = 5;
        Frame::Routed(Routed {
            to,
            watermark,
            source,
            dest,
            cargo,
        })
        .encode()
    };
    assert_eq!(
        encode(Cargo::Broken),
        [&[68, 8, 1, 0, 5], &keys[..]].concat()
    );
    assert_eq!(
        encode(Cargo::Traffic {
            from,
            payload: &[6]
        }),
        [&[71, 9, 1, 0, 2, 0], &keys[..], &[5, 6]].concat()
    );
}

#[test]
fn frames_of_a_wrong_length_or_type_are_refused() {
    let take = |body: &[u8]| {
        let mut bytes = Vec::new();
        bytes.put_varint(body.len() as u64);
        bytes.put(body);
        Frame::take(&mut &bytes[..]).map(|frame| frame.is_some())
    };
    assert_eq!(take(&[0; MAX_FRAME_LEN]), Ok(true));
    assert_eq!(take(&[0; MAX_FRAME_LEN + 1]), Err(LinkError::FrameLength));
    assert_eq!(take(&[]), Err(LinkError::FrameLength));
    assert_eq!(take(&[10]), Err(LinkError::Malformed(10)));
    assert_eq!(take(&[2, 1]), Err(LinkError::Malformed(2)));
    assert_eq!(take(&[2, 1, 1, 1]), Err(LinkError::Malformed(2)));
    let in_both_maps = [&[5], &[0xff; 32][..]].concat();
    assert_eq!(take(&in_both_maps), Err(LinkError::Malformed(5)));
}

#[test]
fn hellos_are_refused_with_the_cause() {
    let [identity] = identities();
    let body = hello::encode(&identity, 7, b"").split_off(HEADER_LEN);
    let edited = |at: usize, remove: usize, insert: &[u8]| {
        let mut body = body.clone();
        body.splice(at..at + remove, insert.iter().copied());
        hello::decode(&body, b"").map(|hello| hello.priority)
    };
    assert_eq!(edited(0, 0, &[0, 99, 0, 1, 0]), Ok(7));
    assert_eq!(edited(11, 1, &[4]), Err(HelloError::Version(0, 4)));
    assert_eq!(edited(3, 1, &[3, 0]), Err(HelloError::Malformed));
    assert_eq!(edited(53, 0, &[0, 9]), Err(HelloError::Malformed));
    assert_eq!(edited(16, 32, &[0; 32]), Err(HelloError::WeakKey));
    assert_eq!(hello::decode(&body, b"pw"), Err(HelloError::Signature));
    assert_eq!(hello::body_len(b"GET / "), Err(HelloError::Magic));
}
