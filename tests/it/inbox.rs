//! The inbox's channels, leases and quotas.

use std::time::Instant;

use bytes::Bytes;
use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

impl Node {
    async fn read(&self, query: &str) -> Reply {
        self.get(&format!("/recv?{query}")).fetch().await
    }

    async fn acknowledge(&self, leased: &Reply) -> u16 {
        let path = format!("/recv/{}", leased.header("X-Message-Id"));
        self.delete(&path).fetch().await.status
    }

    async fn send_on(&self, channel: &str, to: &Node, body: impl Into<Bytes>) {
        let reply = self.try_send_on(channel, to.id, body).await;
        reply.assert_status(200);
    }

    /// Sends `message` until it is refused, and says how many times it was accepted.
    async fn fill(&self, to: &Node, message: &Bytes) -> usize {
        for accepted in 0..100 {
            let reply = self.try_send(to.id, message.clone()).await;
            if reply.status != 200 {
                assert!(reply.assert_status(503).text().contains("full"));
                return accepted;
            }
        }
        panic!("the inbox has no limit");
    }
}

#[tokio::test]
async fn two_programs_each_get_only_their_own_channel() {
    let [sender, receiver] = pair().await;
    let program = async |channel: &str| {
        for number in 0..50 {
            let reply = receiver.read(&format!("channel={channel}&wait=30")).await;
            assert_eq!(reply.assert_status(200).body, format!("{channel} {number}"));
            assert_eq!(reply.header("X-From-Peer-Id"), sender.id.to_string());
        }
        let rest = receiver.read(&format!("channel={channel}")).await;
        rest.assert_status(204);
    };
    let sending = async {
        sender.send(receiver.id, "for neither").await;
        for number in 0..50 {
            for channel in ["red", "grün"] {
                let message = format!("{channel} {number}");
                sender.send_on(channel, &receiver, message).await;
            }
        }
    };
    tokio::join!(program("red"), program("grün"), sending);
    assert_eq!(receiver.recv().await.body, "for neither");
    receiver.assert_inbox_empty().await;
}

#[tokio::test]
async fn a_body_on_a_channel_is_never_inspected() {
    let backend = Backend::mcp().await;
    let [sender, receiver] = pair_serving(&backend).await;
    let envelope = json!({"service": "echo", "request": tools_list()}).to_string();
    for from in [&sender, &receiver] {
        from.send_on("log", &receiver, envelope.clone()).await;
        assert_eq!(receiver.read("channel=log").await.body, envelope);
    }
    backend.assert_never_called();
}

#[tokio::test]
async fn bad_channels_and_leases_are_refused_and_take_nothing() {
    let node = sapwood().start().await;
    node.send(node.id, "kept").await;
    let long = "x".repeat(129);
    let refusal = node.try_send_on(&long, node.id, "lost").await;
    assert!(refusal.assert_status(400).text().contains("128"));
    for query in [
        &format!("channel={long}"),
        "channel=%1b",
        "lease=-1",
        "lease=1e9",
    ] {
        let (name, _) = query.split_once('=').unwrap();
        assert!(
            node.read(query)
                .await
                .assert_status(400)
                .text()
                .contains(name)
        );
    }
    assert_eq!(node.try_recv().await.unwrap().body, "kept");
    assert_eq!(node.get_json("/inbox").await, json!([]));
}

#[tokio::test]
async fn a_leased_message_comes_back_if_its_reader_dies() {
    let [sender, receiver] = pair().await;
    for message in [noise(10, 1), noise(MIB, 2)] {
        sender.send_on("jobs", &receiver, message.clone()).await;
        let start = Instant::now();
        let first = receiver.read("channel=jobs&lease=1").await;
        let second = receiver.read("channel=jobs&lease=600&wait=30").await;
        assert!(start.elapsed() >= seconds(1));
        assert!(first.body == message && second.body == message);
        assert_eq!(first.header("X-Message-Id"), second.header("X-Message-Id"));
        assert_eq!(receiver.acknowledge(&second).await, 204);
    }
    assert_eq!(receiver.get_json("/inbox").await, json!([]));
}

#[tokio::test]
async fn a_restart_ends_leases_and_keeps_acknowledgements() {
    let mut node = sapwood().start().await;
    for message in ["dropped", "done", "unread"] {
        node.send_on("jobs", &node, message).await;
    }
    assert_eq!(node.read("channel=jobs&lease=600").await.body, "dropped");
    let done = node.read("channel=jobs&lease=600").await;
    assert_eq!(node.acknowledge(&done).await, 204);
    assert_eq!(node.acknowledge(&done).await, 404);

    node.restart().await;
    for message in ["dropped", "unread"] {
        assert_eq!(node.read("channel=jobs").await.body, message);
    }
    node.read("channel=jobs").await.assert_status(204);
}

#[tokio::test]
async fn a_late_acknowledgement_still_counts() {
    let node = sapwood().start().await;
    node.send(node.id, "slow job").await;
    let leased = node.read("lease=0").await;
    assert_eq!(node.acknowledge(&leased).await, 204);
    node.assert_inbox_empty().await;
}

#[tokio::test]
async fn a_reader_that_breaks_off_ends_only_its_own_lease() {
    let node = sapwood().start().await;
    node.send(node.id, noise(16 * MIB, 1)).await;
    // The message is too large for the sockets to hold, so an unread response stays unfinished.
    let stall = async |query: &str| {
        let response = node.get(&format!("/recv?{query}")).send().await.unwrap();
        assert_eq!(response.status(), 200);
        response
    };
    drop(stall("lease=600").await);
    let overdue = stall("lease=0.2&wait=30").await;
    let current = node.read("lease=600&wait=30").await;
    drop(overdue);
    node.read("wait=1").await.assert_status(204);
    assert_eq!(node.acknowledge(&current).await, 204);
}

#[tokio::test]
async fn a_leased_message_holds_its_room_until_it_is_acknowledged() {
    let node = sapwood().set("inbox_max_bytes", 1000).start().await;
    let message = noise(1000, 1);
    assert_eq!(node.fill(&node, &message).await, 1);
    let leased = node.read("lease=600").await;
    assert_eq!(node.fill(&node, &message).await, 0);
    node.acknowledge(&leased).await;
    assert_eq!(node.fill(&node, &message).await, 1);
}

#[tokio::test]
async fn strangers_share_three_quarters_and_an_alias_opens_the_rest() {
    let small = sapwood().set("inbox_max_bytes", 16_000);
    let [first, mut receiver, second] = line([sapwood(), small, sapwood()]).await;
    let message = noise(1000, 1);
    let too_large = first.try_send(receiver.id, noise(12_001, 1)).await;
    too_large.assert_status(413);
    assert_eq!(first.fill(&receiver, &message).await, 12);
    assert_eq!(second.fill(&receiver, &message).await, 0);

    receiver.name("friend", &second).await;
    receiver.restart().await;
    assert_eq!(first.fill(&receiver, &message).await, 0);
    assert_eq!(second.fill(&receiver, &message).await, 3);

    let purge = receiver.delete(&format!("/inbox?sender={}", first.id));
    assert_eq!(purge.fetch().await.json(), json!({"purged": 12}));
    assert_eq!(first.fill(&receiver, &message).await, 12);
}

#[tokio::test]
async fn channels_are_capped_with_some_kept_for_known_peers() {
    let [stranger, node] = pair().await;
    for (sender, numbers) in [(&stranger, 0..720), (&node, 720..960)] {
        for number in numbers {
            sender.send_on(&number.to_string(), &node, "").await;
        }
        let refusal = sender.try_send_on("one more", node.id, "").await;
        assert!(refusal.assert_status(503).text().contains("1024"));
    }
    stranger.send_on("0", &node, "an old channel").await;
    stranger.deliver(&node, "the default channel").await;
    node.read("channel=1").await.assert_status(200);
    node.send_on("one more", &node, "").await;
}

#[tokio::test]
async fn competing_readers_lease_each_message_once() {
    let node = sapwood().start().await;
    for number in 0..100 {
        node.send(node.id, vec![number]).await;
    }
    let reader = async |()| {
        let mut seen = Vec::new();
        loop {
            let reply = node.read("lease=600").await;
            if reply.status == 204 {
                return seen;
            }
            seen.extend(reply.assert_status(200).body.clone());
        }
    };
    let mut seen = join_all([(); 8].map(reader)).await.concat();
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..100));
}
