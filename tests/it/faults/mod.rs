//! Real processes on bad paths: slow, lossy and cut cables, and relays that die.

mod ledger;
mod relays;

use tokio::time::sleep;

use self::ledger::with_messages;
use crate::support::*;

/// Directly, and through a stock relay.
fn both_ways() -> [Option<Spec>; 2] {
    [None, Some(stock())]
}

async fn carry_on(conditions: Conditions) {
    for relay in both_ways() {
        let course = Course::start(conditions, relay).await;
        let calls = async {
            for _ in 0..10 {
                sleep(seconds(1) / 5).await;
                course.time_call().await;
            }
        };
        let refused = with_messages(&course.near, &course.far, calls).await;
        assert_eq!(refused, 0);
    }
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn messages_arrive_once_and_in_order_with_50_ms_of_delay() {
    carry_on(Conditions::DELAYED).await;
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn messages_arrive_once_and_in_order_with_1_percent_loss() {
    carry_on(Conditions::LOSSY).await;
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn messages_arrive_once_and_in_order_at_20_megabits() {
    carry_on(Conditions::NARROW).await;
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn messages_arrive_once_and_in_order_with_delay_loss_and_a_bottleneck() {
    carry_on(Conditions::DELAYED_LOSSY_AND_NARROW).await;
}

/// Cuts the way to the far node for `length` seconds, and returns how many messages were refused.
async fn partition(relay: Option<Spec>, length: u64) -> usize {
    let course = Course::start(Conditions::NARROW, relay).await;
    let cable = course.direct.as_ref();
    let cable = cable.unwrap_or_else(|| &course.relays[0].cables[1]);
    let fault = async {
        cable.cut();
        sleep(seconds(length)).await;
        cable.mend();
        let calls = call_until_answered(&course.near, &course.far);
        within(seconds(10), "a call after the partition", calls).await;
    };
    with_messages(&course.near, &course.far, fault).await
}

async fn call_until_answered(near: &Node, far: &Node) {
    eventually("an answer", async || {
        let reply = near.mcp(far.id, "echo", &echo("again")).await;
        (reply.status == 200).then(|| reply.result())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn a_short_partition_fails_no_message() {
    for relay in both_ways() {
        assert_eq!(partition(relay, 2).await, 0);
    }
}

/// Long enough for the connection and then the link to be given up.
#[tokio::test]
#[ignore = "needs root"]
async fn a_long_partition_heals_and_loses_no_accepted_message() {
    assert_ne!(partition(None, 23).await, 0);
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn a_long_partition_behind_a_stock_relay_heals_and_loses_no_accepted_message() {
    assert_ne!(partition(Some(stock()), 12).await, 0);
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn a_warm_call_and_a_message_cost_one_round_trip() {
    let round_trip = seconds(1) / 4;
    let conditions = Conditions {
        round_trip,
        ..Conditions::SOUND
    };
    for relay in both_ways() {
        let course = Course::start(conditions, relay).await;
        let (mut calls, mut messages) = (Vec::new(), Vec::new());
        for _ in 0..5 {
            calls.push(course.time_call().await);
            let start = std::time::Instant::now();
            course.near.send(course.far.id, "small").await;
            messages.push(start.elapsed());
        }
        for mut times in [calls, messages] {
            times.sort();
            let round_trips = times[2].div_duration_f64(round_trip);
            assert_eq!(round_trips.floor(), 1.0, "{times:?}");
        }
    }
}
