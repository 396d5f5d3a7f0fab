//! What every part of the state machine needs to know about this node.

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::crypto::BoxPair;
use super::group::GroupPassword;
use super::timing::Clock;
use crate::identity::{Identity, PeerId};

pub struct Local {
    pub id: PeerId,
    pub identity: Identity,
    pub box_pair: BoxPair,
    pub group: GroupPassword,
    pub clock: Clock,
    pub rng: StdRng,
}

impl Local {
    pub fn new(identity: &Identity, clock: Clock, seed: [u8; 32]) -> Self {
        Self {
            id: identity.id(),
            identity: identity.clone(),
            box_pair: BoxPair::of(identity),
            group: GroupPassword::default(),
            clock,
            rng: StdRng::from_seed(seed),
        }
    }
}
