//! What a node tells all others about itself.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use crate::bridge::gossip::SwarmId;

/// The most that a signed record may take: room for the largest listing and set of topics.
pub const MAX_RECORD: usize = 16 << 10;
/// A listing that takes more than this is left out of the record, and must be asked for.
pub const MAX_GOSSIPED_LISTING: usize = 4 << 10;

/// Each holder counts this on its own monotonic clock, from the age that the record came with.
pub const LIFETIME: Duration = Duration::from_secs(6 * 3600);
pub const RENEW_AFTER: Duration = Duration::from_secs(2 * 3600);

/// The higher of two versions wins. A node that meets a record of its own which outranks the one
/// it holds, as after a restart with the clock set back, carries on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Version {
    /// Goes up with each change, which is spread at once.
    pub edition: u64,
    /// Goes up to keep an unchanged record alive, which can spread slowly.
    pub renewal: u32,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Record {
    pub version: Version,
    /// What any peer may see. `None` for a hidden node.
    pub listing: Option<Listing>,
    /// Whether some peers see more, so that each must ask the node for its own listing.
    pub partial: bool,
    /// The topics that it subscribes to.
    pub topics: BTreeSet<SwarmId>,
}

/// A signed [`Record`] on its way between nodes.
#[derive(Clone, Deserialize, Serialize)]
pub struct Aged {
    pub age_secs: u32,
    pub signed: Bytes,
}
