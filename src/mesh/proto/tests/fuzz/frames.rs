use crate::fuzz::{Input, Parser, chunks, step};
use crate::identity::Identity;
use crate::mesh::proto::bloom::{Bloom, Item};
use crate::mesh::proto::frame::{Cargo, Frame, Lookup, Notify, Routed};
use crate::mesh::proto::record::{Offer, Record, Request};
use crate::mesh::proto::tests::puppet::Puppet;
use crate::mesh::proto::tests::{identities, ms};
use crate::mesh::proto::wire::Coords;
use crate::mesh::proto::{Event, LinkError, Protocol};

/// A frame is taken whole or not at all, and reads the same when it has been written again.
pub const FRAMES: Parser = Parser {
    check: |mut rest| {
        while let (before, Ok(Some(frame))) = (rest, Frame::take(&mut rest)) {
            let taken = &before[..before.len() - rest.len()];
            for len in 0..taken.len() {
                let mut part = &taken[..len];
                assert_eq!((Frame::take(&mut part), part.len()), (Ok(None), len));
            }
            let written = frame.encode();
            assert!(written.len() <= taken.len());
            assert_eq!(whole_frames(&written), [frame]);
        }
    },
    seeds: one_of_each,
    words: "",
};

/// Bytes at worst end their link, for the same cause however they are cut. They deliver nothing.
pub const LINK: Parser = Parser {
    check: |bytes| {
        let cuts = bytes.last().copied().unwrap_or(0);
        assert_eq!(feed([bytes].into_iter()), feed(chunks(bytes, cuts)));
    },
    seeds: one_of_each,
    words: "",
};

/// No order of validly signed frames ends the link, and the node passes on only valid records.
pub const SIGNED_FRAMES: Parser = Parser {
    check: |bytes| {
        let mut puppet = Puppet::new();
        let strangers = [2, 3, 4, 5].map(|seed| Identity::from_seed([seed; 32]));
        let others = [&[puppet.own.identity.clone()], &strangers[..]].concat();
        for (action, input) in Input(bytes).steps().take(32) {
            act(&mut puppet, &others, action, input);
            for frame in whole_frames(&puppet.output()) {
                match frame {
                    Frame::Announce(record) => assert!(record.is_valid()),
                    Frame::SigReq(request) => puppet.request = request,
                    _ => {}
                }
            }
            assert_eq!(puppet.closed(), None);
        }
    },
    seeds: || {
        let rooted = [step(0, &[0, 0, 1]), step(1, &[1]), step(6, &[99])].concat();
        let more = |action| [&rooted[..], &step(5, &[1]), &step(action, &[1, 0, 1, 1, 1])].concat();
        (0..7).map(more).collect()
    },
    words: "",
};

fn act(puppet: &mut Puppet, others: &[Identity], action: u8, mut input: Input<'_>) {
    let (node, own) = (puppet.node_id(), puppet.own.identity.clone());
    let coords = |input: Input<'_>| Coords::from_iter(input.0.iter().map(|&it| 1 + u64::from(it)));
    match action % 7 {
        0 => {
            let all = [others, std::slice::from_ref(&puppet.node_identity)].concat();
            let (child, parent) = (input.choose(others), input.choose(&all));
            let (seq, nonce) = (input.number(), input.number());
            let port = input.number().max((child.id() != parent.id()).into());
            let offer = Offer::new(parent, &child.id(), Request { seq, nonce }, port);
            let record = Record::countersign(child, parent.id(), offer);
            puppet.feed(Frame::Announce(record));
        }
        1 => {
            let offer = Offer::new(&own, &node, puppet.request, input.number());
            puppet.feed(Frame::SigRes(offer));
        }
        2 => {
            let (source, seq, at) = (input.choose(others), input.number(), coords(input));
            puppet.feed(Frame::Routed(Routed {
                to: Coords::default().path(),
                watermark: u64::MAX,
                source: source.id(),
                dest: node,
                cargo: Cargo::Notify(Notify::new(source, seq, at.path())),
            }));
        }
        3 => puppet.feed(Frame::Lookup(Lookup {
            source: input.choose(others).id(),
            dest: node,
            from: coords(input).path(),
        })),
        4 => {
            let key = input.choose(others).id();
            puppet.feed(Frame::Bloom(Bloom::of(Item::of(&key))));
        }
        5 => {
            let to = input.choose(others).id();
            (puppet.node).send(puppet.now, to, Protocol::Sapwood, input.0);
        }
        _ => {
            puppet.wait(ms(40) * input.byte().into());
            puppet.feed(Frame::KeepAlive);
        }
    }
}

/// Why the link ended, if it did.
fn feed<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Option<LinkError> {
    let (mut puppet, mut buffer) = (Puppet::parent(), Vec::new());
    for chunk in chunks {
        buffer.extend(chunk);
        while puppet.node.link(puppet.link).is_some() {
            let progress = puppet.node.receive(puppet.now, puppet.link, &buffer);
            buffer.drain(..progress.consumed);
            if !progress.paused {
                break;
            }
        }
    }
    puppet.wait(ms(1000));
    whole_frames(&puppet.output());
    let closed = (puppet.events().into_iter()).fold(None, |closed, event| match event {
        Event::Closed(_, error) => Some(error),
        Event::Datagram { .. } | Event::SessionStarted(_) => panic!("{event:?}"),
        _ => closed,
    });
    assert_eq!(closed.is_some(), puppet.node.link(puppet.link).is_none());
    closed
}

fn whole_frames(mut bytes: &[u8]) -> Vec<Frame<'_>> {
    let frames = std::iter::from_fn(|| Frame::take(&mut bytes).unwrap()).collect();
    assert!(bytes.is_empty());
    frames
}

/// Each kind of frame, from the puppet to its node, and then all of them in a row.
fn one_of_each() -> Vec<Vec<u8>> {
    let [own, node] = identities();
    let (source, dest, coords) = (own.id(), node.id(), Coords::from_iter([1, 300]));
    let (from, request) = (coords.path(), Request { seq: 2, nonce: 9 });
    let routed = |cargo| {
        Frame::Routed(Routed {
            to: from,
            watermark: u64::MAX,
            source,
            dest,
            cargo,
        })
    };
    let payload = &[3, 1, 1, 1, 0];
    let frames = [
        Frame::KeepAlive,
        Frame::SigReq(request),
        Frame::SigRes(Offer::new(&own, &dest, request, 1)),
        Frame::Announce(Record::root(&own, request)),
        Frame::Bloom(Bloom::of(Item::of(&source))),
        Frame::Lookup(Lookup { source, dest, from }),
        routed(Cargo::Notify(Notify::new(&own, 1, from))),
        routed(Cargo::Broken),
        routed(Cargo::Traffic { from, payload }),
    ];
    let mut seeds = Vec::from_iter(frames.iter().map(Frame::encode));
    seeds.push(seeds.concat());
    seeds
}
