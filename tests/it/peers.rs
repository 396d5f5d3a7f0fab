//! Peers that are added, removed, retried and pinged on a running node.

use serde_json::{Value, json};

use crate::support::*;

async fn add(node: &Node, uri: &str) -> Reply {
    node.post("/links").json(&json!({"uri": uri})).fetch().await
}

fn selecting(route: &str, uri: &str) -> String {
    let encoded: String = url::form_urlencoded::byte_serialize(uri.as_bytes()).collect();
    format!("{route}?uri={encoded}")
}

async fn remove(node: &Node, uri: &str) -> Reply {
    node.delete(&selecting("/links", uri)).fetch().await
}

async fn unlinked(node: &Node) {
    let is_alone = async || node.linked().await.is_empty().then_some(());
    eventually("the link to close", is_alone).await;
}

pub async fn ping(node: &Node, peer: &Node) -> Value {
    let pong = node.get_json(&format!("/ping/{}", peer.id)).await;
    assert_eq!(pong["public_key"], json!(peer.id));
    assert!(pong["rtt_ms"].as_f64().unwrap() > 0.0, "{pong}");
    pong
}

#[tokio::test]
async fn an_added_peer_is_remembered_until_it_is_removed() {
    let port = Port::claim();
    let place = format!("tls://{}", port.address());
    let uri = format!("{place}?password=hunter2");
    let far = sapwood().set("Listen", [&uri]).start().await;
    let mut node = sapwood().start().await;

    for uri in [&format!("{place}?password=hunter2-wrong"), &uri] {
        let reply = add(&node, uri).await;
        assert_eq!(reply.assert_status(200).json(), json!({"uri": place}));
    }
    node.deliver(&far, "added").await;
    assert!(!node.process.log().contains("hunter2"));
    node.restart().await;
    node.deliver(&far, "remembered").await;
    assert_eq!(node.topology().await["peers"].as_array().unwrap().len(), 1);

    let with_other_options = format!("{place}?any=thing");
    remove(&node, &with_other_options).await.assert_status(200);
    unlinked(&far).await;
    remove(&node, &place).await.assert_status(404);
    node.restart().await;
    assert_eq!(node.topology().await["peers"], json!([]));
}

#[tokio::test]
async fn a_peer_of_the_config_is_changed_only_there() {
    let [far, node] = line([sapwood(), sapwood()]).await;
    add(&node, &far.uri).await.assert_status(200);
    let changed = add(&node, &format!("{}?priority=1", far.uri)).await;
    for reply in [changed, remove(&node, &far.uri).await] {
        assert!(reply.assert_status(409).text().contains("`Peers`"));
    }
    assert_eq!(node.linked().await, [far.id]);
}

#[tokio::test]
async fn bad_requests_are_refused_without_showing_the_password() {
    let node = sapwood().start().await;
    let not_an_object = node
        .post("/links")
        .json("tls://127.0.0.1:1?password=hunter2");
    for reply in [
        add(&node, "tls://127.0.0.1?password=hunter2").await,
        add(&node, "tls://127.0.0.1:1?pasword=hunter2").await,
        remove(&node, "tls://me:hunter2@127.0.0.1:1").await,
        not_an_object.fetch().await,
        node.delete("/links").fetch().await,
        node.get("/ping/nobody").fetch().await,
    ] {
        assert!(!reply.assert_status(400).text().contains("hunter2"));
    }
    assert_eq!(node.topology().await["peers"], json!([]));
}

#[tokio::test]
async fn retrying_redials_only_the_peers_that_are_down() {
    let [up, node] = line([sapwood(), sapwood()]).await;
    let port = Port::claim();
    let down = format!("tcp://{}", port.address());
    add(&node, &down).await.assert_status(200);
    let retry = async |uri: &str| node.post(&selecting("/links/retry", uri)).fetch().await;

    let all = node.post("/links/retry").fetch().await;
    assert_eq!(all.json(), json!({"retried": 1}));
    assert_eq!(retry(&down).await.json(), json!({"retried": 1}));
    assert_eq!(retry(&up.uri).await.json(), json!({"retried": 0}));
    retry(&down.replace("tcp", "tls")).await.assert_status(404);
    assert_eq!(node.linked().await, [up.id]);
}

#[tokio::test]
async fn a_ping_crosses_a_relay_or_fails_within_ten_seconds() {
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood()]).await;
    assert_eq!(ping(&near, &far).await["kind"], "sapwood");
    let own = near.get_json(&format!("/ping/{}", near.id)).await;
    assert_eq!(own["kind"], "sapwood");
    let lost = near.get(&format!("/ping/{}", absent_peer())).fetch();
    let lost = within(seconds(10), "the failure", lost).await;
    lost.assert_status(502);
}

#[tokio::test]
async fn a_ping_is_answered_during_a_bulk_transfer() {
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood()]).await;
    let (data, delivered) = (noise(8 * MIB, 1), std::cell::Cell::new(0));
    let bulk = async || loop {
        near.send(far.id, data.clone()).await;
        far.recv().await;
        delivered.set(delivered.get() + 1);
    };
    let pings = async {
        while delivered.get() < 6 {
            ping(&near, &far).await;
        }
    };
    tokio::select! {
        _ = async { tokio::join!(bulk(), bulk()) } => {}
        () = pings => {}
    }
}
