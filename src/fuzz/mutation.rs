//! A blind, seeded fuzzer, which keeps the targets working between real runs.

use std::panic::catch_unwind;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::Target;

const MUTANTS: usize = 500;

pub fn try_for_a_moment(target: Target) {
    let seeds = Vec::from_iter(target.seeds());
    let words = Vec::from_iter(target.words());
    let rng = &mut StdRng::seed_from_u64(1);
    let mutants = (0..MUTANTS).map(|_| {
        let mut input = seeds.choose(rng).unwrap().clone();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(1..=input.len());
            let end = input.len().min(at + rng.random_range(0..3));
            let insert = match (rng.random_range(0..4), words.choose(rng)) {
                (0, _) => Vec::new(),
                (1, _) => input[rng.random_range(0..at)..at].to_vec(),
                (2, Some(word)) => word.as_bytes().to_vec(),
                _ => vec![rng.random()],
            };
            input.splice(at..end, insert);
        }
        input
    });
    for input in seeds.iter().cloned().chain(mutants) {
        let held = catch_unwind(|| target.check(&input)).is_ok();
        assert!(held, "with the input b\"{}\"", input.escape_ascii());
    }
}
