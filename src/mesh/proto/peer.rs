//! A directly connected key, which may have several links.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::filters::Filters;
use super::frame::Frame;
use super::link::{Link, LinkId, Links};
use super::record::{Offer, Request};
use super::records::Place;
use crate::identity::PeerId;

pub type Peers = BTreeMap<PeerId, Peer>;

pub struct Peer {
    /// The last of its coordinates, should it take us as its parent.
    pub port: u64,
    /// Never empty.
    pub links: Vec<LinkId>,
    pub request: Request,
    pub asked_at: Instant,
    /// Its answer to `request`.
    pub offer: Option<Offer>,
    /// The nodes whose current records it is known to have.
    pub has: BTreeSet<PeerId>,
    /// `None` while its ancestry has a gap or a loop.
    pub place: Option<Place>,
    /// Whether it is our parent or our child.
    pub on_tree: bool,
    pub filters: Filters,
}

impl Peer {
    pub fn new(now: Instant, port: u64, request: Request) -> Self {
        Self {
            port,
            links: Vec::new(),
            request,
            asked_at: now,
            offer: None,
            has: BTreeSet::new(),
            place: None,
            on_tree: false,
            filters: Filters::new(now),
        }
    }

    /// The one link that carries its traffic: spread over several, a session would be reordered.
    /// Among equals it is the newest, since an older one may be left over from before a restart.
    pub fn best_link<'a>(&self, links: &'a Links) -> Option<(LinkId, &'a Link)> {
        let all = self.links.iter();
        all.filter_map(|&id| Some((id, links.get(id)?)))
            .min_by_key(|(id, link)| {
                let unproven = link.round_trip.is_none();
                (link.stalled, unproven, link.priority, Reverse(*id))
            })
    }

    pub fn send_on_all(&self, links: &mut Links, frame: &Frame<'_>) {
        for &id in &self.links {
            links.send_control(id, frame);
        }
    }

    /// Sends the outstanding request on one link, and starts timing it.
    pub fn ask(&self, now: Instant, links: &mut Links, id: LinkId) {
        links.send_control(id, &Frame::SigReq(self.request));
        if let Some(link) = links.get_mut(id) {
            link.asked_at = Some(now);
        }
    }
}
