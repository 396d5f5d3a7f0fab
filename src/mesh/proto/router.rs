//! The half of a node that deals with its peers: links, the tree, and forwarding.

use std::time::{Duration, Instant};

use rand::RngExt;

use super::bloom::{Bloom, Item};
use super::filters;
use super::frame::{Cargo, Frame, Lookup, Routed};
use super::link::{Link, LinkError, LinkId, Links};
use super::local::Local;
use super::peer::{Peer, Peers};
use super::queue::FlowId;
use super::record::Offer;
use super::timing::{Alarm, RateLimit};
use super::tree::Tree;
use super::wire::Path;
use crate::identity::PeerId;

/// Settling is put off in proportion to its work beyond this, so that neither many peers nor a deep
/// tree lets it take more than a small share of the time.
const RECORDS_PER_SETTLING: usize = 4096;

/// Where a routed frame goes next, and the watermark that it leaves with.
#[derive(Clone, Copy)]
pub struct Hop {
    pub link: LinkId,
    pub watermark: u64,
}

pub struct Router {
    pub links: Links,
    pub peers: Peers,
    pub tree: Tree,
    /// When the tree and the filters are next brought up to date.
    pub alarm: Alarm,
    /// Changes are passed on at once when they are few, and in batches when they are many.
    settling: RateLimit,
    own_filter: Bloom,
    id: PeerId,
}

impl Router {
    pub fn new(now: Instant, local: &mut Local) -> Self {
        Self {
            links: Links::default(),
            peers: Peers::new(),
            tree: Tree::new(now, local),
            alarm: Alarm::default(),
            settling: RateLimit::new(32, Duration::from_millis(50)),
            own_filter: Bloom::of(Item::of(&local.id)),
            id: local.id,
        }
    }

    pub fn coords(&self) -> Path<'_> {
        self.tree.place.coords.path()
    }

    pub fn add_link(
        &mut self,
        now: Instant,
        local: &mut Local,
        key: PeerId,
        priority: u8,
    ) -> LinkId {
        let id = self.links.add(now, key, priority, local.rng.random());
        let port = self.free_port();
        let peer = (self.peers.entry(key))
            .or_insert_with(|| Peer::new(now, port, self.tree.request(local)));
        peer.links.push(id);
        // The peer may have restarted, while its old link has not yet been found dead.
        for record in peer.has.iter().filter_map(|key| self.tree.records.get(key)) {
            self.links.send_control(id, &Frame::Announce(*record));
        }
        peer.ask(now, &mut self.links, id);
        let filter = Frame::Bloom(peer.filters.sent.clone());
        self.links.send_control(id, &filter);
        self.alarm.set(now);
        id
    }

    fn free_port(&self) -> u64 {
        let mut taken: Vec<u64> = self.peers.values().map(|peer| peer.port).collect();
        taken.sort_unstable();
        let unbroken = taken.iter().zip(1..).take_while(|(a, b)| *a == b);
        unbroken.count() as u64 + 1
    }

    pub fn remove_link(&mut self, now: Instant, id: LinkId) {
        let Some(link) = self.links.remove(id) else {
            return;
        };
        if let Some(peer) = self.peers.get_mut(&link.peer) {
            peer.links.retain(|other| *other != id);
            peer.send_on_all(&mut self.links, &Frame::Bloom(peer.filters.sent.clone()));
            if peer.links.is_empty() {
                self.peers.remove(&link.peer);
            }
        }
        self.alarm.set(now);
    }

    /// Takes in a frame about the tree or the filters.
    pub fn handle_control(
        &mut self,
        now: Instant,
        local: &mut Local,
        id: LinkId,
        frame: Frame<'_>,
    ) -> Result<(), LinkError> {
        let Some(link) = self.links.get_mut(id) else {
            return Ok(());
        };
        let key = link.peer;
        let Some(peer) = self.peers.get_mut(&key) else {
            return Ok(());
        };
        match frame {
            Frame::SigReq(request) => {
                let offer = Offer::new(&local.identity, &key, request, peer.port);
                self.links.send_control(id, &Frame::SigRes(offer));
                return Ok(());
            }
            Frame::SigRes(offer) if !offer.is_valid(&local.id, &key) => {
                return Err(LinkError::Forged);
            }
            // Our peers would hang up on a record made from an offer of port 0.
            Frame::SigRes(offer) if offer.request == peer.request && offer.port != 0 => {
                link.measure(now);
                // The latest counts: a peer that has restarted may now give us another port.
                peer.offer = Some(offer);
            }
            Frame::Announce(record) => {
                let neighbours = (&mut self.peers, &mut self.links);
                (self.tree).handle_announce(now, local, neighbours, (id, key), record)?;
            }
            Frame::Bloom(filter) => peer.filters.received = filter,
            _ => return Ok(()),
        }
        self.alarm.set(now);
        Ok(())
    }

    /// Acts on what has changed, if anything has and damping allows. Returns whether it did.
    pub fn settle(&mut self, now: Instant, local: &mut Local) -> bool {
        if !self.alarm.rings(now) {
            return false;
        }
        if let Err(later) = self.settling.admit(now) {
            self.alarm.set(later);
            return false;
        }
        let (peers, links) = (&mut self.peers, &mut self.links);
        let visited = (self.tree).settle(now, local, (peers, links), &mut self.alarm);
        (self.settling).surcharge((visited / RECORDS_PER_SETTLING) as u32);
        filters::update(now, &self.own_filter, peers, links, &mut self.alarm);
        true
    }

    /// Passes a lookup to each peer on the tree that may lead to its key, except the one that it
    /// came from. Returns whether there was any.
    pub fn spread(&mut self, now: Instant, lookup: Lookup<'_>, came_by: Option<LinkId>) -> bool {
        let item = Item::of(&lookup.dest);
        let flow = FlowId::between(&lookup.source, &lookup.dest).sibling();
        let came_from = came_by.and_then(|id| Some(self.links.get(id)?.peer));
        let surplus = self.links.is_surplus(now, came_by);
        let mut sent = false;
        for (key, peer) in &self.peers {
            if peer.on_tree
                && came_from != Some(*key)
                && peer.filters.received.contains(item)
                && let Some((link, _)) = peer.best_link(&self.links)
                && (!surplus || self.links.takes_surplus(now, link))
            {
                (self.links).send_routed(now, link, flow, Frame::Lookup(lookup).encode());
                sent = true;
            }
        }
        sent
    }

    /// The link to `key`, if it is a peer and has shown that it holds that key.
    pub fn direct_link(&self, key: &PeerId) -> Option<(LinkId, &Link)> {
        let best = self.peers.get(key)?.best_link(&self.links);
        best.filter(|(_, link)| link.round_trip.is_some())
    }

    /// The way to `target`, believed to be at `to`.
    ///
    /// A direct link needs no coordinates, and so works while the tree is changing: with a
    /// watermark of 0 the peer cannot forward the frame, and finds that it is its own.
    pub fn next_hop(&self, target: &PeerId, to: Option<Path<'_>>, watermark: u64) -> Option<Hop> {
        let closer = || self.closer_hop(to?, watermark);
        let direct = |link| Hop { link, watermark: 0 };
        match self.direct_link(target) {
            Some((id, link)) if link.stalled => closer().or(Some(direct(id))),
            Some((id, _)) => Some(direct(id)),
            None => closer(),
        }
    }

    fn closer_hop(&self, to: Path<'_>, watermark: u64) -> Option<Hop> {
        let own_distance = Some(self.coords().distance(to)).filter(|own| *own < watermark)?;
        let closer = self.peers.values().filter_map(|peer| {
            let place = peer.place.as_ref()?;
            let distance = place.coords.path().distance(to);
            if distance >= own_distance || place.root != self.tree.place.root {
                return None;
            }
            let (id, link) = peer.best_link(&self.links)?;
            Some((link.stalled, link.cost() * distance, distance, id))
        });
        closer.min().map(|(.., link)| Hop {
            link,
            watermark: own_distance,
        })
    }

    /// Sends a frame one hop on. Traffic that has nowhere to go is reported to its source.
    pub fn forward(&mut self, now: Instant, mut frame: Routed<'_>, came_by: Option<LinkId>) {
        let flow = FlowId::between(&frame.source, &frame.dest);
        let hop = self.next_hop(&frame.target(), Some(frame.to), frame.watermark);
        match (hop, frame.cargo) {
            (Some(hop), cargo) => {
                let surplus = frame.is_costly() && self.links.is_surplus(now, came_by);
                if surplus && !self.links.takes_surplus(now, hop.link) {
                    return;
                }
                frame.watermark = hop.watermark;
                let flow = match cargo {
                    Cargo::Traffic { .. } => flow,
                    _ => flow.sibling(),
                };
                (self.links).send_routed(now, hop.link, flow, Frame::Routed(frame).encode());
            }
            (None, Cargo::Traffic { from, .. }) if frame.source != self.id => {
                (frame.to, frame.watermark, frame.cargo) = (from, u64::MAX, Cargo::Broken);
                self.forward(now, frame, None);
            }
            (None, _) => {}
        }
    }
}
