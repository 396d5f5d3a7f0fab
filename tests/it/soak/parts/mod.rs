//! Steady work on every part at once, after which no node may hold more than it did early on.
//!
//! It takes 20 minutes, or `SAPWOOD_SOAK_SECS`. `--nocapture` shows the table of samples. The nodes
//! have a `history_secs` of a tenth of that, so that history reaches its full size early.

mod bridge;
mod hosted;
mod rig;
mod sample;

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::{LocalBoxFuture, select_all};
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep, sleep_until};

use self::rig::{Caller, Rig};
use self::sample::Sample;
use crate::support::*;

const SAMPLES: u32 = 20;

/// One round of one kind of work. It checks every answer, and deletes what a user would.
type Chore = for<'a> fn(&'a Rig, &'a Caller, u64) -> LocalBoxFuture<'a, ()>;

macro_rules! chores {
    ($($chore:path => $pause_ms:literal,)*) => {
        &[$((stringify!($chore), $pause_ms, |rig, by, round| Box::pin($chore(rig, by, round))),)*]
    };
}

/// With the pause after each round, in milliseconds.
const CHORES: &[(&str, u64, Chore)] = chores! {
    bridge::small_message => 100,
    bridge::large_message => 2000,
    bridge::lone_calls => 200,
    bridge::http_session => 1000,
    bridge::stdio_session => 2000,
    bridge::topic => 2000,
    bridge::listing => 5000,
    bridge::hang_ups => 1000,
    hosted::agent_run => 500,
    hosted::abandoned_run => 2000,
    hosted::passing_agent => 2000,
    hosted::a2a_task => 1000,
    hosted::task => 2000,
    hosted::schedule => 2000,
    hosted::workflow => 500,
    hosted::evaluation => 1000,
    hosted::terminal => 4000,
};

#[tokio::test]
#[ignore = "needs 20 minutes, or SAPWOOD_SOAK_SECS"]
async fn every_part_stays_flat_under_steady_work() {
    let length = std::env::var("SAPWOOD_SOAK_SECS").map_or(1200, |it| it.parse().unwrap());
    let (length, rig) = (seconds(length), &Rig::start(length.div_ceil(10)).await);
    // Chores share it. Taken alone, it gives a moment with nothing in flight.
    let floor = &RwLock::new(());
    let rounds = Vec::from_iter(CHORES.iter().map(|_| Cell::new(0)));

    let repeat = async |(&(name, pause, chore), done): (&(&str, u64, Chore), &Cell<u64>)| {
        for by in rig.callers.iter().cycle() {
            let shared = floor.read().await;
            within(2 * PATIENCE, name, chore(rig, by, done.get())).await;
            drop(shared);
            done.set(done.get() + 1);
            sleep(Duration::from_millis(pause)).await;
        }
    };
    let work = select_all(CHORES.iter().zip(&rounds).map(|it| Box::pin(repeat(it))));
    let measure = async {
        let (start, mut samples) = (Instant::now(), Vec::new());
        println!("{}", Sample::HEADING);
        for number in 1..=SAMPLES {
            // The direct link goes under load, and calls must find their way through the relay.
            sleep_until(start + length * (2 * number - 1) / (2 * SAMPLES)).await;
            rig.toggle_shortcut(number % 2 == 1).await;
            sleep_until(start + length * number / SAMPLES).await;
            let _alone = floor.write().await;
            sleep(Duration::from_millis(200)).await;
            samples.push(rig.nodes().map(|(name, node)| {
                let sample = Sample::of(node);
                println!("{:>6} {name:<5} {sample}", start.elapsed().as_secs());
                sample
            }));
            if number % 4 == 2 {
                rig.cut_off_and_rejoin().await;
            }
        }
        samples
    };
    let samples = tokio::select! {
        samples = measure => samples,
        _ = work => unreachable!("chores go on for ever"),
    };

    for ((name, ..), done) in CHORES.iter().zip(&rounds) {
        println!("{:>6} rounds of {name}", done.get());
        assert!(done.get() >= rig.callers.len() as u64, "{name}");
    }
    for (at, (name, node)) in rig.nodes().into_iter().enumerate() {
        sample::assert_flat(name, &Vec::from_iter(samples.iter().map(|it| it[at])));
        let log = node.process.log();
        let complaint = |line: &&str| line.contains("ERROR") || line.contains("panicked");
        assert_eq!(log.lines().find(complaint), None, "{name}");
    }
}
