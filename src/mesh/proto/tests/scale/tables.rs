//! What a node holds, and what it has reason to hold.

use std::collections::BTreeSet;

use super::super::super::Node;
use crate::identity::PeerId;

/// The entries in each of a node's tables.
#[derive(Debug)]
pub struct Tables {
    pub links: usize,
    pub peers: usize,
    pub records: usize,
    /// Notes that a peer has a record.
    pub marks: usize,
    pub remotes: usize,
    pub searches: usize,
    pub alarms: usize,
    pub queued_bytes: usize,
}

impl Tables {
    pub fn of(node: &Node) -> Self {
        let (router, endpoint) = (&node.router, &node.endpoint);
        let queued: usize = router.links.iter().map(|link| link.queued_bytes()).sum();
        Self {
            links: router.links.iter().count(),
            peers: router.peers.len(),
            records: node.records().count(),
            marks: router.peers.values().map(|peer| peer.has.len()).sum(),
            remotes: endpoint.remotes.len(),
            searches: endpoint.searches.len(),
            alarms: router.links.alarms.len()
                + endpoint.alarms.len()
                + endpoint.searches.alarms.len(),
            queued_bytes: queued + endpoint.backlog.bytes(),
        }
    }

    /// Whether they fit a node with this many wires, which has talked with this many others.
    pub fn are_bounded(&self, wires: usize, partners: usize) -> bool {
        // A link that the other end has replaced may linger beside the new one.
        self.links <= 2 * wires
            && self.peers <= wires
            && self.marks <= self.peers * self.records
            && self.remotes.max(self.searches) <= partners
            && self.alarms <= self.links + self.remotes + self.searches
            && self.queued_bytes <= 64 << 10
    }
}

/// The records that a node cannot do without: its own ancestry, and those of its peers.
pub fn needed_records(node: &Node) -> BTreeSet<PeerId> {
    let records = &node.router.tree.records;
    let keys = node.peers().chain([records.own().node]);
    keys.flat_map(|key| records.ancestry(&key).0)
        .map(|record| record.node)
        .collect()
}
