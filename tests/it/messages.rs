//! `/send` and `/recv` between Sapwood nodes.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::support::*;

#[tokio::test]
async fn messages_of_every_size_cross_a_relay_both_ways() {
    let [a, relay, b] = line([sapwood(), sapwood(), sapwood()]).await;
    for size in [0, 1, 1500, 70_000, 16 * MIB] {
        a.deliver(&b, noise(size, 1)).await;
        b.deliver(&a, noise(size, 2)).await;
    }
    for node in [a, relay, b] {
        node.assert_inbox_empty().await;
    }
}

#[tokio::test]
async fn ten_thousand_unread_messages_survive_a_kill_in_order() {
    let [sender, mut receiver] = pair().await;
    for number in 0..10_000 {
        sender.send(receiver.id, number.to_string()).await;
    }
    receiver.restart().await;
    for number in 0..10_000 {
        // What was read before a kill must not come back either.
        if number == 5_000 {
            receiver.restart().await;
        }
        let message = receiver.try_recv().await.expect("a message is missing");
        assert_eq!(message.body, number.to_string());
        assert_eq!(message.from, sender.id);
    }
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn large_and_small_messages_survive_a_kill_in_order() {
    let [sender, mut receiver] = pair().await;
    let messages = [9 * MIB, 0, 300, 2 * MIB, 70_000, 5].map(|size| noise(size, size as u64));
    for message in &messages {
        sender.send(receiver.id, message.clone()).await;
    }
    receiver.restart().await;
    for message in &messages {
        assert!(receiver.recv().await.body == message);
    }
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn concurrent_senders_each_keep_their_order() {
    let [sender, receiver] = pair().await;
    join_all((0..16).map(async |lane| {
        for number in 0..50 {
            sender.send(receiver.id, vec![lane, number]).await;
        }
    }))
    .await;
    let mut next = [0; 16];
    while let Some(Message { body, .. }) = receiver.try_recv().await {
        assert_eq!(body[1], next[usize::from(body[0])]);
        next[usize::from(body[0])] += 1;
    }
    assert_eq!(next, [50; 16]);
}

#[tokio::test]
async fn a_message_to_the_nodes_own_id_arrives() {
    let node = sapwood().start().await;
    node.deliver(&node, "note to self").await;
}

#[tokio::test]
async fn partial_and_upper_case_ids_are_destinations() {
    let [a, b] = pair().await;
    for receiver in [&b, &a] {
        let id = receiver.id;
        for name in [partial_key(id).to_string(), id.to_string().to_uppercase()] {
            a.send(&name, name.clone()).await;
            let message = receiver.recv().await;
            assert_eq!((message.from, message.body), (a.id, name.into()));
        }
    }
}

#[tokio::test]
async fn unknown_peers_and_wrong_tails_give_502_within_ten_seconds() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    near.deliver(&far, "the true id works").await;
    let wrong_tail = |mut id: sapwood::identity::PeerId| {
        id.0[31] ^= 1;
        id
    };

    let attempts = [absent_peer(), wrong_tail(far.id), wrong_tail(near.id)].map(async |id| {
        let (list, message) = (tools_list(), send_message("hello"));
        let (sent, mcp, a2a) = tokio::join!(
            near.try_send(id, "lost"),
            near.mcp(id, "echo", &list),
            near.a2a(id, &message),
        );
        assert!(!sent.assert_status(502).text().is_empty());
        for reply in [mcp, a2a] {
            reply.internal_error(502);
            assert_eq!(reply.json()["id"], 1);
        }
    });
    within(seconds(10), "the refusals", join_all(attempts)).await;

    backend.assert_never_called();
    far.assert_inbox_empty().await;
    near.assert_inbox_empty().await;
}

#[tokio::test]
async fn bad_requests_name_their_cause() {
    let node = sapwood().start().await;
    let reply = node.post("/send").body("x").fetch().await;
    assert!(
        reply
            .assert_status(400)
            .text()
            .contains("X-Destination-Peer-Id")
    );
    for id in ["abc".to_owned(), "z".repeat(64), format!("{}00", node.id)] {
        let reply = node.try_send(id, "x").await;
        assert!(reply.assert_status(400).text().contains("hex"), "{reply:?}");
    }
    for wait in ["soon", "-1", "NaN"] {
        let reply = node.get(&format!("/recv?wait={wait}")).fetch().await;
        assert!(
            reply.assert_status(400).text().contains("wait"),
            "{reply:?}"
        );
    }
    node.get("/send").fetch().await.assert_status(405);
    node.post("/recv").fetch().await.assert_status(405);
    node.assert_inbox_empty().await;
}

#[tokio::test]
async fn a_head_request_takes_no_message() {
    let node = sapwood().start().await;
    node.send(node.id, "still here").await;
    node.request(http::Method::HEAD, "/recv").fetch().await;
    assert_eq!(node.try_recv().await.unwrap().body, "still here");
}

#[tokio::test]
async fn oversize_bodies_are_refused() {
    let node = sapwood().set("max_message_size", 1000).start().await;
    let id = node.id;
    let head = |path: &str| {
        format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nX-Destination-Peer-Id: {id}\r\n")
    };
    for path in ["/send", &format!("/mcp/{id}/echo"), &format!("/a2a/{id}")] {
        // No body follows, so the answer can only come from the header.
        let declared = head(path) + "Content-Length: 1001\r\n\r\n";
        let chunk = format!("3e9\r\n{}\r\n0\r\n\r\n", "x".repeat(1001));
        let chunked = head(path) + "Transfer-Encoding: chunked\r\n\r\n" + &chunk;
        for request in [declared, chunked] {
            let status = node.raw(request.as_bytes()).await;
            assert!(status.contains("413"), "{request:.200}: {status}");
        }
    }
    node.deliver(&node, noise(1000, 1)).await;
    node.assert_inbox_empty().await;
}

#[tokio::test]
async fn a_client_can_go_on_after_a_large_body_is_refused() {
    let node = sapwood().set("max_message_size", 1000).start().await;
    for _ in 0..10 {
        let refused = node.try_send(node.id, noise(200_000, 1)).await;
        refused.assert_status(413);
        node.deliver(&node, "next").await;
    }
}

#[tokio::test]
async fn an_oversize_message_is_refused_before_its_peer_is_sought() {
    let node = sapwood().set("max_message_size", 1000).start().await;
    for id in [absent_peer(), partial_key(absent_peer())] {
        node.try_send(id, noise(1001, 1)).await.assert_status(413);
    }
}

#[tokio::test]
async fn a_message_that_may_have_arrived_is_not_reported_as_undelivered() {
    let [sender, mut receiver] = pair().await;
    sender.deliver(&receiver, "warm").await;
    receiver.kill();
    let reply = sender.try_send(receiver.id, "in doubt").await;
    let reason = reply.assert_status(502).text();
    assert!(reason.contains("perhaps after it got"), "{reason}");
}

#[tokio::test]
async fn the_receivers_size_limit_holds_too() {
    let [sender, receiver] = line([sapwood(), sapwood().set("max_message_size", 1000)]).await;
    for size in [1001, 4 * MIB] {
        let reply = sender.try_send(receiver.id, noise(size, 1)).await;
        reply.assert_status(413);
    }
    sender.deliver(&receiver, noise(1000, 1)).await;
}

#[tokio::test]
async fn an_upload_that_breaks_off_delivers_nothing() {
    let [sender, receiver] = pair().await;
    sender.deliver(&receiver, "warm").await;
    let head = format!(
        "POST /send HTTP/1.1\r\nHost: localhost\r\n\
         X-Destination-Peer-Id: {}\r\nContent-Length: {}\r\n\r\n",
        receiver.id,
        2 * MIB
    );
    let half = [head.as_bytes(), &noise(MIB, 1)].concat();
    let upload = timeout(Duration::from_millis(500), sender.raw(&half)).await;
    assert!(upload.is_err(), "{upload:?}");
    sender.deliver(&receiver, "whole").await;
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn a_full_inbox_refuses_and_drops_nothing() {
    let [sender, receiver] = line([sapwood(), sapwood().set("inbox_max_bytes", MIB)]).await;
    let message = |number| noise(MIB / 16, number);
    let mut accepted = 0;
    let refusal = loop {
        let reply = sender.try_send(receiver.id, message(accepted)).await;
        if reply.status != 200 {
            break reply;
        }
        accepted += 1;
        assert!(accepted <= 16, "the inbox has no limit");
    };
    let retry = refusal.assert_status(503).header("Retry-After");
    assert!(retry.parse::<u32>().is_ok() && accepted > 0);

    for number in 0..accepted {
        assert!(receiver.recv().await.body == message(number));
    }
    receiver.assert_inbox_empty().await;
    sender.deliver(&receiver, message(accepted)).await;
}

#[tokio::test]
async fn strangers_cannot_fill_the_room_kept_for_known_peers() {
    let small = sapwood().set("inbox_max_bytes", MIB);
    let [stranger, receiver, friend] = line([sapwood(), small, sapwood()]).await;
    receiver.deliver(&friend, "now we know each other").await;
    let message = noise(MIB / 16, 1);
    for _ in 0..16 {
        stranger.try_send(receiver.id, message.clone()).await;
    }
    let refusal = stranger.try_send(receiver.id, message.clone()).await;
    refusal.assert_status(503);
    friend.send(receiver.id, message).await;
}

#[tokio::test]
async fn a_waiting_reader_gets_the_next_message_or_204() {
    let [sender, receiver] = pair().await;
    let start = Instant::now();
    receiver
        .get("/recv?wait=1")
        .fetch()
        .await
        .assert_status(204);
    assert!(start.elapsed() >= seconds(1));

    let (reply, ()) = tokio::join!(receiver.get("/recv?wait=30").fetch(), async {
        sleep(Duration::from_millis(100)).await;
        sender.send(receiver.id, "awaited").await;
    });
    assert_eq!(reply.assert_status(200).body, "awaited");
    assert_eq!(reply.header("X-From-Peer-Id"), sender.id.to_string());
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn waiting_readers_get_one_message_each() {
    let node = sapwood().start().await;
    let readers = join_all([(); 8].map(|()| node.get("/recv?wait=30").fetch()));
    let (replies, _) = tokio::join!(readers, async {
        sleep(Duration::from_millis(100)).await;
        join_all((0..8).map(|number| node.send(node.id, vec![number]))).await
    });
    let mut numbers: Vec<_> = replies
        .iter()
        .flat_map(|reply| reply.body.clone())
        .collect();
    numbers.sort();
    assert_eq!(numbers, [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[tokio::test]
async fn a_reader_that_hangs_up_while_waiting_takes_nothing() {
    let [sender, receiver] = pair().await;
    let impatient = receiver.get("/recv?wait=30").send();
    assert!(
        timeout(Duration::from_millis(200), impatient)
            .await
            .is_err()
    );
    // The client closes its socket from another task.
    sleep(Duration::from_millis(100)).await;
    sender.deliver(&receiver, "kept").await;
}

#[tokio::test]
async fn an_applications_own_service_field_is_no_envelope() {
    let [sender, receiver] = pair().await;
    let message = json!({"service": "billing", "amount": 3});
    sender.deliver(&receiver, message.to_string()).await;
}

#[tokio::test]
async fn envelopes_never_appear_in_the_inbox() {
    let backend = Backend::mcp().await;
    let [sender, receiver] = pair_serving(&backend).await;
    let envelope = json!({"service": "echo", "request": tools_list()});
    sender.send(receiver.id, envelope.to_string()).await;
    let call = eventually("the call", async || backend.requests().pop()).await;
    assert_eq!(call.json()["method"], "tools/list");
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn inbox_allow_admits_only_its_peers() {
    let friend = sapwood();
    let guarded = sapwood().set("inbox_allow", [friend.id()]);
    let [friend, guarded, stranger] = line([friend, guarded, sapwood()]).await;
    stranger.try_send(guarded.id, "no").await.assert_status(403);
    friend.deliver(&guarded, "yes").await;
    guarded.assert_inbox_empty().await;
}
