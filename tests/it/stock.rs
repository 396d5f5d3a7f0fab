//! One mesh with stock Yggdrasil.

mod link_kinds;

use serde_json::{Value, json};

use crate::support::*;

/// Sends a request in a session from a stock node, and returns what `target` answered.
async fn ask(stock: &Node, request: &str, target: &Node) -> Value {
    let answers = stock.admin(request, json!({"key": target.id})).await;
    answers
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
        .clone()
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn links_work_in_both_directions_over_tls_and_tcp() {
    for scheme in ["tls", "tcp"] {
        let [theirs, ours] = line([stock().scheme(scheme).root(), sapwood()]).await;
        assert_linked(&ours, &theirs).await;

        let [ours, theirs] = line([sapwood().scheme(scheme).root(), stock()]).await;
        assert_linked(&ours, &theirs).await;
    }
}

async fn assert_linked(ours: &Node, theirs: &Node) {
    assert_eq!(ours.linked().await, [theirs.id]);
    assert_eq!(theirs.linked().await, [ours.id]);
    let peers = theirs.admin("getPeers", json!({})).await;
    assert_eq!(peers["peers"][0]["address"], ours.address().await);
    let answer = ask(theirs, "debug_remoteGetSelf", ours).await;
    assert_eq!(answer["key"], ours.id.to_string());
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn a_link_password_is_understood() {
    let port = Port::claim();
    let uri = format!("tls://{}?password=secret", port.address());
    let theirs = stock().set("Listen", [&uri]).start().await;
    let ours = sapwood().dial_uri(uri).start().await;
    converge([&ours, &theirs]).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn stock_can_inspect_a_sapwood_node() {
    let [theirs, ours, other] = line([stock(), sapwood(), sapwood()]).await;
    assert!(ask(&theirs, "getNodeInfo", &other).await.is_object());
    for request in ["debug_remoteGetPeers", "debug_remoteGetTree"] {
        let keys = ask(&theirs, request, &ours).await["keys"].to_string();
        for node in [&theirs, &other] {
            assert!(keys.contains(&node.id.to_string()), "{request}: {keys}");
        }
    }
}

/// Carries calls, 100 MB of messages and a 100 MB stream, none of which may stall for a second.
async fn carry_through_stock(specs: [Spec; 3]) {
    let backend = Backend::mcp().await;
    let [near, relay, far] = line(specs).await;
    far.register("echo", &backend).await;
    near.call_echo(far.id, "through stock").await;
    let task = near.a2a(far.id, &skill_call("echo", &tools_list())).await;
    assert_eq!(task.mcp_artifact()["result"]["tools"][0]["name"], "echo");

    let data = noise(100_000_000, 1);
    let pieces = data.chunks(2_000_000).map(|piece| data.slice_ref(piece));
    for piece in pieces.clone() {
        within(seconds(1), "a message", near.deliver(&far, piece)).await;
    }

    let (streamer, events) = Backend::events().await;
    far.register("echo", &streamer).await;
    let mut stream = near.open_events(far.id).await;
    let writing = async move {
        for piece in pieces {
            events.send(piece).await.unwrap();
        }
    };
    let reading = async {
        let mut rest = &data[..];
        while let Some(chunk) = within(seconds(1), "more bytes", stream.chunk())
            .await
            .unwrap()
        {
            rest = rest.strip_prefix(&chunk[..]).expect("the bytes differ");
        }
        assert_eq!(rest.len(), 0);
    };
    tokio::join!(writing, reading);

    // Stock 0.5.12 would no longer answer had it been sent any IPv6.
    let observer = stock().dial(&relay).start().await;
    assert!(ask(&observer, "getNodeInfo", &relay).await.is_object());
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn stock_relays_calls_and_100_mb_as_the_root() {
    carry_through_stock([sapwood(), stock().root(), sapwood()]).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn stock_relays_calls_and_100_mb_under_a_sapwood_root() {
    carry_through_stock([sapwood().root(), stock(), sapwood()]).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn sapwood_relays_between_stock_nodes_under_either_root() {
    for specs in [
        [stock(), sapwood().root(), stock()],
        [stock().root(), sapwood(), stock()],
    ] {
        let [a, _relay, b] = line(specs).await;
        for (from, to) in [(&a, &b), (&b, &a)] {
            let answer = ask(from, "debug_remoteGetSelf", to).await;
            assert_eq!(answer["key"], to.id.to_string());
        }
    }
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn a_long_mixed_line_carries_messages() {
    let specs = [
        sapwood(),
        stock(),
        sapwood(),
        stock().root(),
        stock(),
        sapwood(),
    ];
    let [first, .., last] = &line(specs).await;
    first.deliver(last, noise(MIB, 1)).await;
    last.deliver(first, noise(MIB, 2)).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn a_restarted_stock_relay_is_usable_within_five_seconds() {
    let mut relay = stock().start().await;
    let near = sapwood().dial(&relay).start().await;
    let far = sapwood().dial(&relay).start().await;
    near.deliver(&far, "before").await;
    relay.restart().await;
    within(seconds(5), "recovery", near.deliver(&far, "after")).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn a_peer_restarted_behind_stock_is_usable_within_five_seconds() {
    let [near, _relay, mut far] = line([sapwood(), stock(), sapwood()]).await;
    near.deliver(&far, "before").await;
    far.restart().await;
    within(seconds(5), "recovery", near.deliver(&far, "after")).await;
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn a_stock_node_has_no_inbox() {
    let [ours, theirs] = line([sapwood(), stock()]).await;
    let reply = within(seconds(10), "the refusal", ours.try_send(theirs.id, "x")).await;
    reply.assert_status(502);
}

#[tokio::test]
#[ignore = "needs YGGDRASIL_BIN"]
async fn nodes_joined_only_by_two_stock_relays_find_each_other() {
    let nodes = link_up([sapwood(), stock(), stock(), sapwood()]).await;
    let [near, first, second, far] = &nodes[..] else {
        unreachable!()
    };
    let found = async { tokio::join!(near.sees(far, &[]), far.sees(near, &[])) };
    within(seconds(15), "the nodes to find each other", found).await;
    assert_eq!(near.discover("").await.len(), 1);

    let mut subscription = far.subscribe("news").await;
    near.publish("news", "hello").await;
    subscription.expect(near.id, "hello").await;
    // One IPv6 packet would have silenced it.
    assert!(ask(first, "getNodeInfo", second).await.is_object());
}
