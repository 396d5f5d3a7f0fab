use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::identity::PeerId;

/// The peers that may use something: a list of ids, or `["*"]`. Local callers always may.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub enum Allow {
    Anyone,
    Only(BTreeSet<PeerId>),
}

impl Allow {
    pub fn admits(&self, caller: Caller) -> bool {
        match (self, caller) {
            (Self::Only(peers), Caller::Peer(peer)) => peers.contains(&peer),
            _ => true,
        }
    }

    /// Whether the list holds this very id.
    pub fn names(&self, peer: &PeerId) -> bool {
        matches!(self, Self::Only(peers) if peers.contains(peer))
    }
}

impl TryFrom<Vec<String>> for Allow {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        if entries.iter().any(|entry| entry == "*") {
            return match entries.len() {
                1 => Ok(Self::Anyone),
                _ => Err("\"*\" allows every peer, so it must stand alone in its list".into()),
            };
        }
        let peers = entries.iter().map(|entry| entry.trim().parse::<PeerId>());
        peers
            .collect::<Result<_, _>>()
            .map(Self::Only)
            .map_err(|error| error.to_string())
    }
}

impl From<Allow> for Vec<String> {
    fn from(allow: Allow) -> Self {
        match allow {
            Allow::Anyone => vec!["*".into()],
            Allow::Only(peers) => peers.iter().map(PeerId::to_string).collect(),
        }
    }
}
