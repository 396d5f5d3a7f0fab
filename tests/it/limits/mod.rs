//! Each stated limit, and ten times the usual size, on a node that may not use much memory.

mod bridge;
mod cli;
#[cfg(any(feature = "sandbox", feature = "terminals"))]
mod ladder;
#[cfg(feature = "platform")]
mod platform;
#[cfg(feature = "sandbox")]
mod sandbox;
#[cfg(feature = "terminals")]
mod terminals;

use crate::support::{MemoryCap, Node, Spec};

/// What the smallest rented machines have.
const MEGABYTES: u64 = 512;

/// Starts a node under the usual cap. [`MemoryCap::on`] caps a node that is running.
async fn capped(spec: Spec) -> (Node, MemoryCap) {
    let node = spec.start().await;
    let cap = MemoryCap::on(&node, MEGABYTES);
    (node, cap)
}

#[tokio::test]
#[should_panic(expected = "passed its cap of 1 MB")]
async fn the_cap_fails_a_node_that_passes_it() {
    let (node, _usual) = capped(crate::support::sapwood()).await;
    drop(MemoryCap::on(&node, 1));
}
