//! The protocol in virtual time: whole networks in memory, and one node facing a scripted peer.

mod bounds;
mod forwarding;
pub mod fuzz;
mod links;
mod network;
mod parsers;
mod plaintext;
mod puppet;
mod recovery;
mod sessions;
mod tree;
mod vectors;

use std::time::{Duration, Instant};

use super::Clock;
use crate::identity::Identity;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn clock_at(origin: Instant) -> Clock {
    Clock {
        origin,
        unix_at_origin: secs(1_800_000_000),
    }
}

/// Fixed identities, lowest key first.
fn identities<const N: usize>() -> [Identity; N] {
    let mut all = std::array::from_fn(|index| Identity::from_seed([index as u8; 32]));
    all.sort_by_key(Identity::id);
    all
}
