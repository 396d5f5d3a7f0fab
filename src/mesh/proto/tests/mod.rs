//! The protocol in virtual time: whole networks in memory, and one node facing a scripted peer.

mod bounds;
mod floods;
mod forwarding;
pub mod fuzz;
mod links;
mod network;
mod parsers;
mod plaintext;
mod puppet;
mod recovery;
mod scale;
mod sessions;
mod tree;
mod vectors;

use std::cell::RefCell;
use std::collections::HashMap;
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

/// Thousands of simulated nodes check the same signatures, and the first one's verdict does for all.
pub fn check_once(parts: [&[u8]; 3], check: impl FnOnce() -> bool) -> bool {
    thread_local!(static VERDICTS: RefCell<HashMap<Vec<u8>, bool>> = RefCell::default());
    VERDICTS.with_borrow_mut(|verdicts| {
        if verdicts.len() >= 100_000 {
            verdicts.clear();
        }
        *verdicts.entry(parts.concat()).or_insert_with(check)
    })
}

/// Fixed identities, lowest key first.
fn identities<const N: usize>() -> [Identity; N] {
    let mut all = std::array::from_fn(|index| Identity::from_seed([index as u8; 32]));
    all.sort_by_key(Identity::id);
    all
}
