//! Bulk and calls on slow and lossy paths, beside plain TCP.
//!
//! Each path is a [`Cable`](crate::support::Cable) between two namespaces, with a 1,500-byte MTU
//! and a drop-tail buffer of 100 ms. A stock relay, where there is one, stands before the cable.
//!
//! | Column | Method |
//! |---|---|
//! | TCP | iperf3 across the same cable for 8 s, with the system's congestion control, as the receiver counts it |
//! | Bulk | 8 MiB messages, one after another, for at least 8 s from a cold start. Each is read and compared |
//! | Warm call | The median of 15 MCP calls on the idle path, over the cable's round trip |
//! | Beside bulk | MCP calls to the same peer throughout the bulk, each 20 ms after the last answer, over the cable's round trip |

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::plan::{Group, Path, Plan};
use crate::support::{Conditions, Course, Fetch, MIB, iperf, noise, stock};

const PATHS: [(&str, Conditions); 4] = [
    ("50 ms, 100 Mbit/s", Conditions::DELAYED),
    ("10 ms, 100 Mbit/s, 1% loss", Conditions::LOSSY),
    ("10 ms, 20 Mbit/s", Conditions::NARROW),
    (
        "50 ms, 20 Mbit/s, 1% loss",
        Conditions::DELAYED_LOSSY_AND_NARROW,
    ),
];

const LENGTH: Duration = Duration::from_secs(8);
const CALL_PAUSE: Duration = Duration::from_millis(20);

const LEAST_SHARE_OF_TCP: f64 = 0.8;
const MOST_ROUND_TRIPS: f64 = 3.0;

pub async fn measure(plan: &Plan) {
    if !plan.includes(Group::Paths) {
        return;
    }
    println!(
        "\n| Path | Way | TCP | Bulk | Share | Warm call | Beside bulk: median | 95th percentile | Target |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|---|");
    for (name, conditions) in PATHS {
        let tcp = plain_tcp(conditions).await;
        for &path in &plan.path {
            let (way, relay) = match path {
                Path::Direct => ("direct", None),
                Path::Relay => ("stock relay", Some(stock())),
            };
            let course = Course::start(conditions, relay).await;
            let mut idle = Vec::new();
            for _ in 0..15 {
                idle.push(course.time_call().await);
            }
            let (rate, busy) = bulk_and_calls(&course).await;
            let [warm, median, tail] = [(&idle, 50), (&busy, 50), (&busy, 95)]
                .map(|(times, rank)| percentile(times, rank))
                .map(|time| time.div_duration_f64(conditions.round_trip));
            let share = rate / tcp;
            let met = share >= LEAST_SHARE_OF_TCP && warm < 2.0 && tail < MOST_ROUND_TRIPS;
            println!(
                "| {name} | {way} | {tcp:.1} Mbit/s | {rate:.1} Mbit/s | {:.0}% | {warm:.2} | {median:.2} | {tail:.2} | {} |",
                share * 100.0,
                if met { "met" } else { "**missed**" },
            );
        }
    }
    println!("\nCalls are in round trips of the idle path.");
}

/// Megabits a second.
async fn plain_tcp(conditions: Conditions) -> f64 {
    let course = Course::start(conditions, None).await;
    let networks = [&course.near_network, &*course.far_network];
    let far = course.direct.as_ref().unwrap().addresses[1].to_string();
    let totals = iperf(networks, &far, &["--time", &LENGTH.as_secs().to_string()]).await;
    totals["bits_per_second"].as_f64().unwrap() / 1e6
}

/// Megabits a second, and the time of each call.
async fn bulk_and_calls(course: &Course) -> (f64, Vec<Duration>) {
    let message = noise(8 * MIB, 1);
    let (start, sent, done) = (Instant::now(), Cell::new(0), Cell::new(false));
    let bulk = async {
        while start.elapsed() < LENGTH {
            course.near.send(course.far.id, message.clone()).await;
            sent.set(sent.get() + 1);
        }
        done.set(true);
        (sent.get() * message.len() * 8) as f64 / 1e6 / start.elapsed().as_secs_f64()
    };
    let calls = async {
        let mut times = Vec::new();
        while !done.get() {
            times.push(course.time_call().await);
            tokio::time::sleep(CALL_PAUSE).await;
        }
        times
    };
    let figures = tokio::join!(bulk, calls);
    // Afterwards, since this thread also times the calls and answers them.
    for _ in 0..sent.get() {
        let reply = course.far.get("/recv").fetch().await;
        assert!(reply.body == message, "a message was lost or changed");
    }
    course.far.assert_inbox_empty().await;
    figures
}

fn percentile(times: &[Duration], rank: usize) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted[(sorted.len() * rank).div_ceil(100) - 1]
}
