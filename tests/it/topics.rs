//! `/publish` and `/subscribe`.

use blake2::{Blake2s256, Digest};
use bytes::Bytes;
use ed25519_dalek::Signer;
use futures_util::future::join_all;
use sapwood::identity::{Identity, PeerId};
use serde_json::Value;

use crate::support::*;

fn numbered(label: &str, count: usize) -> Vec<Bytes> {
    (0..count).map(|n| format!("{label} {n}").into()).collect()
}

pub async fn messages_reach_all_before_and_after_a_third_die(mut nodes: Vec<Node>) {
    all_listed(&nodes).await;
    let mut subscriptions = join_all(nodes.iter().map(|node| node.subscribe("news"))).await;
    spread(
        &nodes[0],
        "news",
        &mut subscriptions,
        &numbered("before", 1000),
    )
    .await;

    for index in (2..nodes.len()).step_by(3).rev() {
        nodes.remove(index).kill();
        subscriptions.remove(index);
    }
    let bodies = numbered("after", 20);
    let spreading = spread(&nodes[0], "news", &mut subscriptions, &bodies);
    within(seconds(10), "the survivors to get new messages", spreading).await;
    spread(&nodes[1], "news", &mut subscriptions, &numbered("last", 20)).await;
}

#[tokio::test]
async fn a_thousand_messages_arrive_once_each_and_deaths_do_not_stop_more() {
    messages_reach_all_before_and_after_a_third_die(crowd(6).await).await;
}

#[tokio::test]
async fn a_lone_node_serves_its_own_subscribers() {
    let node = sapwood().start().await;
    node.publish("news", "to nobody").await;
    let subscriptions = [node.subscribe("news").await, node.subscribe("news").await];
    node.publish("other", "elsewhere").await;
    node.publish("news", "").await;
    for mut subscription in subscriptions {
        subscription.expect(node.id, "").await;
    }
}

#[tokio::test]
async fn a_new_subscriber_gets_just_what_follows_and_equal_payloads_count_twice() {
    let [publisher, _relay, subscriber] = line([sapwood(), sapwood(), sapwood()]).await;
    for topic in ["a", "b/c", "d%C3%A9%20f"] {
        publisher.publish(topic, "too early").await;
        let mut subscription = subscriber.subscribe(topic).await;
        for body in ["same", "same", "end"] {
            publisher.publish(topic, body).await;
        }
        for body in ["same", "same", "end"] {
            subscription.expect(publisher.id, body).await;
        }
    }
}

#[tokio::test]
async fn either_end_may_restart() {
    let [mut publisher, mut subscriber] = pair().await;
    let mut subscription = subscriber.subscribe("news").await;
    publisher.publish("news", "first").await;
    subscription.expect(publisher.id, "first").await;

    publisher.restart().await;
    publisher.sees(&subscriber, &[]).await;
    publisher.publish("news", "second").await;
    subscription.expect(publisher.id, "second").await;

    subscriber.restart().await;
    subscriber.sees(&publisher, &[]).await;
    let mut subscription = subscriber.subscribe("news").await;
    publisher.publish("news", "third").await;
    subscription.expect(publisher.id, "third").await;
}

#[tokio::test]
async fn a_burst_larger_than_any_queue_loses_nothing() {
    let nodes = crowd(3).await;
    all_listed(&nodes).await;
    let mut subscriptions = join_all(nodes[1..].iter().map(|node| node.subscribe("news"))).await;
    let bodies: Vec<_> = (0..400).map(|seed| noise(64 << 10, seed)).collect();
    spread(&nodes[0], "news", &mut subscriptions, &bodies).await;
}

#[tokio::test]
async fn a_subscriber_that_falls_behind_is_told_how_much_it_missed() {
    const COUNT: u64 = 400;
    let node = sapwood().start().await;
    let mut subscription = node.subscribe("news").await;
    for _ in 0..COUNT {
        node.publish("news", vec![0; 64 << 10]).await;
    }
    let (mut read, mut missed) = (0, 0);
    while read + missed < COUNT {
        let event = within(PATIENCE, "an event", subscription.event()).await;
        if let Some(json) = event.strip_prefix(b"event: lagged\ndata: ") {
            let notice: Value = serde_json::from_slice(json).unwrap();
            missed += notice["missed"].as_u64().unwrap();
        } else {
            read += 1;
        }
    }
    assert!(missed > 0 && read + missed == COUNT, "{read} and {missed}");
}

#[tokio::test]
async fn bad_requests_are_refused_with_the_cause() {
    let node = sapwood().start().await;
    for name in ["x".repeat(257), "a%0Ab".into(), "%FF".into()] {
        let published = node.post(&format!("/publish/{name}")).fetch().await;
        assert!(published.assert_status(400).text().contains("UTF-8"));
        let subscribed = node.get(&format!("/subscribe/{name}")).fetch().await;
        subscribed.assert_status(400);
    }
    node.get("/publish/news").fetch().await.assert_status(405);
    node.post("/subscribe/news")
        .fetch()
        .await
        .assert_status(405);
    let large = node.post("/publish/news").body(vec![0; (64 << 10) + 1]);
    assert!(
        large
            .fetch()
            .await
            .assert_status(413)
            .text()
            .contains("65536")
    );
}

/// A gossip frame for the topic `news`, written from the description in `docs/discovery.md`.
fn frame(signer: &Identity, from: PeerId, signed_topic: &str, number: u64, data: &str) -> Vec<u8> {
    let post = postcard::to_stdvec(&(7u64, number, data)).unwrap();
    let topic = Blake2s256::digest(signed_topic);
    let covered = [&b"sapwood gossip 1\0"[..], &topic, &post].concat();
    let signature = signer.signing_key().sign(&covered).to_bytes();
    let content = [&from.0[..], &signature, &post].concat();
    let id: [u8; 32] = blake3::hash(&content).into();
    let message = postcard::to_stdvec(&([1u8, 0], id, content, [0u8, 0])).unwrap();
    let news: [u8; 32] = Blake2s256::digest("news").into();
    postcard::to_stdvec(&(news, message)).unwrap()
}

#[tokio::test]
async fn forgeries_and_replays_reach_no_subscriber() {
    let [sender, first, second] = line([sapwood(), sapwood(), sapwood()]).await;
    let mut subscriptions = [
        first.subscribe("news").await,
        second.subscribe("news").await,
    ];
    let (author, forger) = (Identity::generate(), Identity::generate());
    let from = author.id();
    let frames = [
        frame(&forger, from, "news", 1, "under another's name"),
        frame(&author, from, "sport", 1, "for another topic"),
        frame(&author, from, "news", 1, "genuine"),
        frame(&author, from, "news", 1, "genuine"),
        frame(&author, from, "news", 1, "under a used number"),
        frame(&author, from, "news", 2, "end"),
    ];
    let gossip = || sender.post(&format!("/peer/{}/mesh/gossip", first.id));
    gossip().body("nonsense").fetch().await.assert_status(400);
    gossip()
        .body(frames.concat())
        .fetch()
        .await
        .assert_status(200);

    for subscription in &mut subscriptions {
        let bodies = ["genuine", "end"].map(Bytes::from);
        within(PATIENCE, "messages", subscription.expect_all(from, &bodies)).await;
    }
}
