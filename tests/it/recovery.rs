//! Nodes that die and come back.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::sleep;

use crate::support::*;

/// Restarts one node of a line of three, and expects its ends to talk again within 5 s.
async fn usable_after_restarting(victim: usize, root: usize, down_for: Duration) {
    let backend = Backend::mcp().await;
    let specs = [0, 1, 2].map(|n| {
        if n == root {
            sapwood().root()
        } else {
            sapwood()
        }
    });
    let mut nodes = line(specs).await;
    nodes[2].register("echo", &backend).await;
    let talk = async |[near, _, far]: &[Node; 3]| {
        near.deliver(far, "there").await;
        far.deliver(near, "and back").await;
        near.call_echo(far.id, "call").await;
    };
    talk(&nodes).await;

    nodes[victim].kill();
    sleep(down_for).await;
    nodes[victim].restart().await;
    within(seconds(5), "the mesh to recover", talk(&nodes)).await;
}

#[tokio::test]
async fn a_restarted_caller_is_usable_within_five_seconds() {
    usable_after_restarting(0, 1, Duration::ZERO).await;
}

#[tokio::test]
async fn a_restarted_peer_is_usable_within_five_seconds() {
    usable_after_restarting(2, 0, Duration::ZERO).await;
}

#[tokio::test]
async fn a_restarted_peer_that_is_the_root_is_usable_within_five_seconds() {
    usable_after_restarting(2, 2, Duration::ZERO).await;
}

#[tokio::test]
async fn a_restarted_relay_is_usable_within_five_seconds() {
    usable_after_restarting(1, 0, Duration::ZERO).await;
}

#[tokio::test]
async fn a_restarted_relay_that_is_the_root_is_usable_within_five_seconds() {
    usable_after_restarting(1, 1, Duration::ZERO).await;
}

#[tokio::test]
async fn a_relay_that_was_down_for_a_while_is_usable_within_five_seconds() {
    usable_after_restarting(1, 2, seconds(9)).await;
}

#[tokio::test]
async fn the_first_call_to_a_restarted_peer_succeeds() {
    let backend = Backend::mcp().await;
    let [near, mut far] = pair_serving(&backend).await;
    near.call_echo(far.id, "before").await;
    far.restart().await;
    within(seconds(5), "the call", near.call_echo(far.id, "after")).await;
    assert_eq!(backend.requests().len(), 2);
}

/// Sends numbered messages while `trouble` lasts, and returns how many.
async fn send_through(sender: &Node, to: sapwood::identity::PeerId, trouble: impl Future) -> u32 {
    let over = Cell::new(false);
    let sending = async {
        let mut sent = 0;
        while !over.get() {
            sender.send(to, sent.to_string()).await;
            sent += 1;
        }
        sent
    };
    let trouble = async {
        sleep(Duration::from_millis(200)).await;
        trouble.await;
        over.set(true);
    };
    tokio::join!(sending, trouble).0
}

async fn assert_holds_numbers(receiver: &Node, count: u32) {
    for number in 0..count {
        let message = receiver.try_recv().await.expect("a message is missing");
        assert_eq!(message.body, number.to_string());
    }
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn sending_rides_out_a_change_of_path() {
    let [near, mut first] = pair().await;
    let far = sapwood().dial(&first).start().await;
    near.deliver(&far, "by the only relay").await;
    let second = sapwood().dial(&near).dial(&far).start().await;
    converge([&near, &first, &second, &far]).await;

    let sent = send_through(&near, far.id, async { first.kill() }).await;
    near.send(far.id, sent.to_string()).await;
    assert_holds_numbers(&far, sent + 1).await;
}

#[tokio::test]
async fn sending_rides_out_kills_of_the_receiver_without_duplicates() {
    let [sender, mut receiver] = pair().await;
    sender.deliver(&receiver, "warm").await;
    let sent = send_through(&sender, receiver.id, async {
        for _ in 0..3 {
            receiver.restart().await;
            sleep(Duration::from_millis(2500)).await;
        }
    })
    .await;
    assert_holds_numbers(&receiver, sent).await;
}

#[tokio::test]
async fn a_peer_that_died_gives_502_within_ten_seconds() {
    let backend = Backend::mcp().await;
    let [near, mut far] = pair_serving(&backend).await;
    near.call_echo(far.id, "alive").await;
    far.kill();
    let list = tools_list();
    let attempts =
        async { tokio::join!(near.try_send(far.id, "x"), near.mcp(far.id, "echo", &list)) };
    let (sent, called) = within(seconds(10), "the refusals", attempts).await;
    sent.assert_status(502);
    called.internal_error(502);
}

#[tokio::test]
async fn a_lost_peer_aborts_a_stream_and_the_call_is_not_repeated() {
    let (backend, _events) = Backend::events().await;
    let [near, mut far] = pair_serving(&backend).await;
    let mut stream = near.open_events(far.id).await;
    far.restart().await;
    let end = within(seconds(30), "the stream to break", stream.chunk()).await;
    assert!(end.is_err(), "it must not look finished: {end:?}");
    assert_eq!(backend.requests().len(), 1);
}

#[tokio::test]
async fn an_impatient_sender_leaves_no_half_message_and_holds_up_no_other() {
    let [sender, receiver] = pair().await;
    let large = noise(16 * MIB, 1);
    for patience in [5, 20, 50, 100].map(Duration::from_millis) {
        let _ = tokio::time::timeout(patience, sender.try_send(receiver.id, large.clone())).await;
        within(seconds(5), "the next", sender.send(receiver.id, "next")).await;
    }
    let mut small = 0;
    while let Some(Message { body, .. }) = receiver.try_recv().await {
        small += usize::from(body == "next");
        assert!(body == "next" || body == large, "{} bytes", body.len());
    }
    assert_eq!(small, 4);
}

#[tokio::test]
async fn a_sender_killed_in_mid_message_leaves_no_half_and_can_send_again() {
    let [receiver, mut sender] = pair().await;
    let large = noise(16 * MIB, 1);
    for delay in [20, 60].map(Duration::from_millis) {
        let _ = tokio::time::timeout(delay, sender.try_send(receiver.id, large.clone())).await;
        sender.restart().await;
        within(seconds(5), "the next", sender.send(receiver.id, "next")).await;
        let first = receiver.recv().await.body;
        assert!(first == "next" || first == large && receiver.recv().await.body == "next");
    }
}
