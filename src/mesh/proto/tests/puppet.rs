//! One node, and a peer that a test plays frame by frame.

use std::time::{Duration, Instant};

use super::super::frame::{Cargo, Frame, Routed};
use super::super::handshake::{Handshake, PublicKeys};
use super::super::local::Local;
use super::super::record::{Offer, Record, Request};
use super::super::wire::Path;
use super::super::{Event, LinkError, LinkId, Node};
use super::{clock_at, identities};
use crate::identity::{Identity, PeerId};

pub struct Puppet {
    pub now: Instant,
    pub node: Node,
    pub node_identity: Identity,
    /// The played peer. Its key is lower than the node's.
    pub own: Local,
    pub link: LinkId,
    /// The signature request with which the node opened the link.
    pub request: Request,
}

impl Puppet {
    pub fn new() -> Self {
        let (now, [own, node_identity]) = (Instant::now(), identities());
        let mut node = Node::new(&node_identity, "{}".into(), clock_at(now), [0; 32]);
        let link = node.add_link(now, own.id(), 0);
        let request = node.router.peers[&own.id()].request;
        let mut puppet = Self {
            now,
            node,
            node_identity,
            own: Local::new(&own, clock_at(now), [1; 32]),
            link,
            request,
        };
        puppet.output();
        puppet
    }

    /// A puppet that is the root, with the node as its child at port 1.
    pub fn parent() -> Self {
        let mut puppet = Self::new();
        puppet.offer_to_be_parent(1);
        puppet.output();
        puppet.feed(Frame::KeepAlive);
        puppet
    }

    pub fn offer_to_be_parent(&mut self, port: u64) {
        let (own, node) = (self.own.identity.clone(), self.node_id());
        let root = Record::root(&own, Request { seq: 1, nonce: 0 });
        self.feed(Frame::Announce(root));
        self.feed(Frame::SigRes(Offer::new(&own, &node, self.request, port)));
    }

    pub fn node_id(&self) -> PeerId {
        self.node_identity.id()
    }

    pub fn feed(&mut self, frame: Frame<'_>) {
        self.node.receive(self.now, self.link, &frame.encode());
    }

    pub fn feed_traffic(&mut self, source: PeerId, payload: &[u8]) {
        self.feed(Frame::Routed(Routed {
            to: Path::default(),
            watermark: 0,
            source,
            dest: self.node_id(),
            cargo: Cargo::Traffic {
                from: Path::default(),
                payload,
            },
        }));
    }

    pub fn feed_handshake(&mut self, is_init: bool, keys: PublicKeys, stamp: u64) {
        let handshake = Handshake {
            is_init,
            keys,
            stamp,
        };
        let node = self.node_id();
        let message = handshake.seal(&mut self.own, &node).unwrap();
        self.feed_traffic(self.own.id, &message);
    }

    /// Lets time pass. Nothing is read from the node meanwhile.
    pub fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(at) = self.node.deadline().filter(|at| *at <= end) {
            self.now = self.now.max(at);
            self.node.handle_timeout(self.now);
        }
        self.now = end;
    }

    /// All that the node has to write.
    pub fn output(&mut self) -> Vec<u8> {
        let mut batch = Vec::new();
        loop {
            let before = batch.len();
            self.node.transmit(self.now, self.link, &mut batch);
            if batch.len() == before {
                return batch.concat();
            }
        }
    }

    /// The payloads of the Traffic that the node has to write.
    pub fn traffic(&mut self) -> Vec<Vec<u8>> {
        let output = self.output();
        let payload = |frame| match frame {
            Frame::Routed(Routed {
                cargo: Cargo::Traffic { payload, .. },
                ..
            }) => Some(payload.to_vec()),
            _ => None,
        };
        frames(&output).into_iter().filter_map(payload).collect()
    }

    pub fn handshakes(&mut self) -> Vec<Handshake> {
        let (traffic, node) = (self.traffic(), self.node_id());
        let open = |message: &Vec<u8>| Handshake::open(&self.own, &node, message).ok();
        traffic.iter().filter_map(open).collect()
    }

    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.node.poll_event()).collect()
    }

    pub fn closed(&mut self) -> Option<LinkError> {
        self.events().into_iter().find_map(|event| match event {
            Event::Closed(_, error) => Some(error),
            _ => None,
        })
    }
}

pub fn frames(mut bytes: &[u8]) -> Vec<Frame<'_>> {
    std::iter::from_fn(|| Frame::take(&mut bytes).unwrap()).collect()
}
