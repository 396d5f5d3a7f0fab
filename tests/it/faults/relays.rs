//! One of two relays dies.

use rustix::process::{Pid, Signal, kill_process};

use super::call_until_answered;
use super::ledger::with_messages;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Death {
    /// Its connections are closed.
    Killed,
    /// Its kernel goes on acknowledging.
    Frozen,
    /// Its packets vanish.
    BlackHoled,
}

/// Two relays of one kind, of which the first or else the far node is the root.
async fn two_paths(kind: Kind, relay_is_root: bool) -> Course {
    let (mut first, mut far) = (Spec::new(kind), sapwood());
    match relay_is_root {
        true => first = first.root(),
        false => far = far.root(),
    }
    let relays = [first, Spec::new(kind)];
    let course = Course::between([sapwood(), far], Conditions::NARROW, relays).await;
    for end in [&course.near, &course.far] {
        let both = async || (end.linked().await.len() == 2).then_some(());
        eventually("links to both relays", both).await;
    }
    course
}

/// Ends the relay that has carried the most, and waits for a call to take the other.
async fn fail_over(course: &Course, death: Death) {
    let relays = course.relays.iter();
    let relay = relays.max_by_key(|it| it.cables[1].carried()).unwrap();
    let pid = Pid::from_raw(relay.node.process.pid() as i32).unwrap();
    match death {
        Death::Killed => kill_process(pid, Signal::KILL).unwrap(),
        Death::Frozen => kill_process(pid, Signal::STOP).unwrap(),
        Death::BlackHoled => relay.cables.iter().for_each(Cable::cut),
    }
    // Its silence takes 2.5 s to notice, and the other relay learns a new tree in one-second ticks.
    let was_root = relay.node.id < course.far.id.min(course.near.id);
    let is_stock_root = was_root && relay.node.kind == Kind::Stock;
    let limit = match death {
        Death::Frozen | Death::BlackHoled if is_stock_root => 8,
        _ => 5,
    };
    let calls = call_until_answered(&course.near, &course.far);
    within(seconds(limit), "a call by the other relay", calls).await;
}

async fn die_during_a_transfer(kind: Kind, death: Death) {
    for relay_is_root in [true, false] {
        let course = two_paths(kind, relay_is_root).await;
        let refused = with_messages(&course.near, &course.far, fail_over(&course, death)).await;
        assert_eq!(refused, 0);
    }
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn calls_resume_within_5_s_of_a_stock_relay_being_killed() {
    die_during_a_transfer(Kind::Stock, Death::Killed).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn calls_resume_within_5_s_of_a_sapwood_relay_being_killed() {
    die_during_a_transfer(Kind::Sapwood, Death::Killed).await;
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn calls_resume_after_a_stock_relay_goes_silent() {
    die_during_a_transfer(Kind::Stock, Death::BlackHoled).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn calls_resume_within_5_s_of_a_sapwood_relay_going_silent() {
    die_during_a_transfer(Kind::Sapwood, Death::Frozen).await;
}

/// The far node has sent nothing, so it has no reason of its own to doubt the relay.
#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn calls_resume_after_a_relay_goes_silent_at_rest() {
    for kind in [Kind::Stock, Kind::Sapwood] {
        for relay_is_root in [true, false] {
            let course = two_paths(kind, relay_is_root).await;
            course.near.deliver(&course.far, noise(MIB / 8, 1)).await;
            tokio::time::sleep(seconds(2)).await;
            fail_over(&course, Death::Frozen).await;
        }
    }
}
