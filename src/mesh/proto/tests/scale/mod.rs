//! Whole meshes under churn, partitions and restarts. `docs/scale.md` describes the runs.

mod heap;
mod report;
mod tables;
mod world;

use std::hash::Hasher;

use rand::RngExt;

use self::world::World;
use super::network::Shape;
use super::{ms, secs};

/// Hosts and wires come and go for 20 s, and the root is away for half of that.
fn churn(world: &mut World) {
    let hosts = world.net.hosts.len();
    for step in 0..20 * 10 {
        if step == 50 {
            world.take_down(0, secs(10));
        }
        let rng = &mut world.net.rng;
        let (host, away) = (rng.random_range(0..hosts), ms(rng.random_range(0..5000)));
        let edge = rng.random_range(0..world.edges.len());
        // Each second 1% of the hosts or wires are hit, and at least two.
        match rng
            .random_bool((hosts as f64 / 1000.0).clamp(0.2, 1.0))
            .then_some(step % 3)
        {
            Some(0) => world.take_down(host, away),
            Some(1) => world.cut(edge, away),
            Some(_) => world.darken(edge, away),
            None => {}
        }
        world.run(ms(100));
    }
}

/// Takes a mesh through every fault in turn, and returns the digest of all that it sent.
fn ordeal(shape: Shape, hosts: usize, seed: u64) -> u64 {
    let mut world = World::new(shape, hosts, seed);
    world.expect_recovery("start");

    churn(&mut world);
    world.expect_recovery("churn");

    for edge in world.border() {
        world.cut(edge, secs(15));
    }
    world.run(secs(10));
    world.expect_trees("the two sides of a partition");
    world.expect_recovery("partition");

    // One ends before any link is given up, one in TCP's longest pauses, and one long after.
    for seconds in [4, 7, 30] {
        for edge in world.border() {
            world.darken(edge, secs(seconds));
        }
        world.expect_recovery(&format!("black hole, {seconds} s"));
    }

    for host in 0..hosts {
        if host == 0 || world.net.rng.random_bool(0.2) {
            world.take_down(host, ms(0));
        }
    }
    world.expect_recovery("restart of a fifth");

    world.remove(0);
    world.expect_recovery("loss of the root");

    world.expect_tables_to_shrink();
    world.net.trace.finish()
}

#[test]
fn a_sparse_mesh_recovers_from_every_fault() {
    ordeal(Shape::Sparse, 50, 1);
}

#[test]
fn a_mesh_of_hubs_recovers_from_every_fault() {
    ordeal(Shape::Hubs, 50, 1);
}

#[test]
fn a_ring_recovers_from_every_fault() {
    ordeal(Shape::Ring, 50, 1);
}

#[test]
fn a_seed_repeats_a_run_exactly() {
    let [first, again, other] = [1, 1, 2].map(|seed| ordeal(Shape::Sparse, 10, seed));
    assert_eq!(first, again);
    assert_ne!(first, other);
}

/// The numbers in an environment variable, separated by commas.
fn numbers(variable: &str, default: &str) -> Vec<u64> {
    let text = std::env::var(variable).unwrap_or(default.into());
    text.split(',')
        .map(|it| it.parse().expect(variable))
        .collect()
}

fn large_ordeal(shape: Shape) {
    for hosts in numbers("SIM_NODES", "1000") {
        for seed in numbers("SIM_SEEDS", "1") {
            println!("digest {:016x}", ordeal(shape, hosts as usize, seed));
        }
    }
}

#[test]
#[ignore = "needs a minute"]
fn a_thousand_nodes_in_a_sparse_mesh() {
    large_ordeal(Shape::Sparse);
}

#[test]
#[ignore = "needs a minute"]
fn a_thousand_nodes_around_hubs() {
    large_ordeal(Shape::Hubs);
}

#[test]
#[ignore = "needs a minute"]
fn a_thousand_nodes_in_a_ring() {
    large_ordeal(Shape::Ring);
}
