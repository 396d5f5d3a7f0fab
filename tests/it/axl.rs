//! One mesh with AXL nodes.

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use crate::support::*;

/// Messages, MCP calls, A2A calls and cards, each way between Sapwood and AXL.
async fn exchange_everything(relay: Option<Spec>) {
    let (backend, router) = (Backend::mcp().await, Backend::router().await);
    let agent = Backend::agent().await;
    let specs = [sapwood()].into_iter().chain(relay);
    let nodes = link_up(specs.chain([axl().router(&router).a2a_server(&agent)])).await;
    converge(&nodes).await;
    let (ours, theirs) = (&nodes[0], &nodes[nodes.len() - 1]);
    ours.register("echo", &backend).await;

    for (from, to) in [(ours, theirs), (theirs, ours)] {
        for size in [0, 1, 1300, 70_000, 16 * MIB] {
            from.deliver(to, noise(size, 1)).await;
        }
        from.call_echo(to.id, "small").await;
        from.call_echo(to.id, &"large".repeat(200_000)).await;
        let unknown = from.mcp(to.id, "nothing", &tools_list()).await;
        assert!(unknown.internal_error(200).contains("nothing"));
        to.assert_inbox_empty().await;
    }
    let caller = backend.last_request().header("X-From-Peer-Id").unwrap();
    assert_eq!(caller, theirs.id.to_string());

    let result = ours.a2a(theirs.id, &send_message("hello")).await.result();
    assert_eq!(result["message"]["parts"][0]["text"], "hello");
    let card = ours.card(theirs.id).await;
    assert_eq!(card["name"], "parrot");
    let base = ours.url(&format!("/a2a/{}/", theirs.id));
    assert_eq!(card["supportedInterfaces"][0]["url"], base);

    let task = theirs
        .a2a(ours.id, &skill_call("echo", &tools_list()))
        .await;
    assert_eq!(task.mcp_artifact()["result"]["tools"][0]["name"], "echo");
    assert_eq!(theirs.card(ours.id).await["skills"][0]["id"], "echo");
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn everything_works_directly() {
    exchange_everything(None).await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn everything_works_through_sapwood() {
    exchange_everything(Some(sapwood())).await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn everything_works_through_axl() {
    exchange_everything(Some(axl())).await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn each_kind_relays_for_a_pair_of_the_other() {
    let router = Backend::router().await;
    for (end, relay) in [(Kind::Axl, Kind::Sapwood), (Kind::Sapwood, Kind::Axl)] {
        let far = Spec::new(end).router(&router);
        let [near, relay, far] = line([Spec::new(end), Spec::new(relay).root(), far]).await;
        near.deliver(&far, noise(16 * MIB, 1)).await;
        near.call_echo(far.id, "relayed").await;
        relay.assert_inbox_empty().await;
    }
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn axl_reaches_sapwoods_external_router_and_agent() {
    let (router, agent) = (Backend::router().await, Backend::agent().await);
    let [theirs, ours] = line([axl(), sapwood().router(&router).a2a_server(&agent)]).await;
    theirs.call_echo(ours.id, "routed").await;
    assert_eq!(
        router.last_request().json()["from_peer_id"],
        theirs.id.to_string()
    );
    theirs.a2a(ours.id, &send_message("hello")).await.result();
    assert_eq!(agent.last_request().header("A2A-Version").unwrap(), "1.0");
    assert_eq!(theirs.card(ours.id).await["name"], "parrot");
}

#[cfg(feature = "demo")]
#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn an_mcp_client_behind_axl_can_use_a_server_with_sessions() {
    let backend = Backend::weather().await;
    let [theirs, ours] = line([axl(), sapwood()]).await;
    ours.register("weather", &backend).await;
    let opened = theirs.mcp(ours.id, "weather", &initialize()).await;
    assert!(opened.result()["protocolVersion"].is_string());
    let call = tool_call("get_weather", json!({"city": "Dublin"}));
    let result = theirs.mcp(ours.id, "weather", &call).await.result();
    assert!(result.to_string().contains("Dublin"));
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn notifications_cross_both_ways() {
    let (backend, router) = (Backend::mcp().await, Backend::router().await);
    let [ours, theirs] = line([sapwood(), axl().router(&router)]).await;
    ours.register("echo", &backend).await;
    let changed = notification("notifications/roots/list_changed");
    ours.mcp(theirs.id, "echo", &changed)
        .await
        .assert_status(202);
    let routed = eventually("the notification", async || router.requests().pop()).await;
    assert_eq!(routed.json()["request"], changed);

    // AXL waits for a reply even to a notification, and gives it status 200.
    let reply = within(
        seconds(5),
        "AXL's reply",
        theirs.mcp(ours.id, "echo", &changed),
    )
    .await;
    reply.assert_status(200);
    assert_eq!(backend.last_request().json(), changed);
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn many_calls_at_once_work_both_ways() {
    let (backend, router) = (Backend::mcp().await, Backend::router().await);
    let [ours, theirs] = line([sapwood(), axl().router(&router)]).await;
    ours.register("echo", &backend).await;
    for (from, to) in [(&ours, &theirs), (&theirs, &ours)] {
        join_all((0..32).map(async |lane| {
            for number in 0..20 {
                from.call_echo(to.id, &format!("{lane} {number}")).await;
            }
        }))
        .await;
    }
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn messages_to_axl_keep_their_order() {
    let [ours, theirs] = line([sapwood(), axl()]).await;
    // AXL's inbox holds no more than this.
    let messages: Vec<_> = (0..100)
        .map(|n| noise(1 + n % 3 * 50_000, n as u64))
        .collect();
    for message in &messages {
        ours.send(theirs.id, message.clone()).await;
    }
    for message in &messages {
        assert!(theirs.recv().await.body == message);
    }
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn a_thousand_unread_messages_from_axl_all_arrive() {
    let [ours, theirs] = line([sapwood(), axl()]).await;
    for number in 0..1000 {
        theirs.send(ours.id, number.to_string()).await;
    }
    for number in 0..1000 {
        assert_eq!(ours.recv().await.body, number.to_string());
    }
    ours.assert_inbox_empty().await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn a_full_inbox_holds_axl_back_and_loses_nothing() {
    let [ours, theirs] = line([sapwood().set("inbox_max_bytes", MIB), axl()]).await;
    for number in 0..24 {
        theirs.send(ours.id, vec![number; MIB / 16]).await;
    }
    sleep(seconds(1)).await;
    let mut numbers = Vec::new();
    for _ in 0..24 {
        numbers.push(ours.recv().await.body[0]);
    }
    // Each came on a connection of its own, and those that were held have no order.
    numbers.sort();
    assert!(numbers.into_iter().eq(0..24));
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn a_reply_to_the_partial_key_that_axl_reports_arrives() {
    let [ours, theirs] = line([sapwood(), axl()]).await;
    ours.send(partial_key(theirs.id), "question").await;
    theirs.send(theirs.recv().await.from, "answer").await;
    assert_eq!(ours.recv().await.from, theirs.id);
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn an_axl_id_with_a_wrong_tail_is_refused() {
    let [ours, theirs] = line([sapwood(), axl()]).await;
    ours.deliver(&theirs, "the true id works").await;
    let mut wrong = theirs.id;
    wrong.0[31] ^= 1;
    let reply = within(seconds(10), "the refusal", ours.try_send(wrong, "x")).await;
    reply.assert_status(502);
    theirs.assert_inbox_empty().await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn oversize_messages_and_false_envelopes_do_no_harm() {
    let [ours, theirs] = line([sapwood().set("max_message_size", 1000), axl()]).await;
    theirs.try_send(ours.id, noise(1001, 1)).await;
    for message in [
        r#"{"service":"billing"}"#,
        r#"{"a2a":false}"#,
        r#"{"service":"#,
    ] {
        theirs.deliver(&ours, message).await;
    }
    ours.assert_inbox_empty().await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn allow_lists_hold_for_axl_callers() {
    let backend = Backend::mcp().await;
    let friend = axl();
    let ours = sapwood().set("inbox_allow", [friend.id()]);
    let [friend, ours, stranger] = line([friend, ours, axl()]).await;
    let endpoint = backend.url("/mcp");
    ours.register_with(json!({"service": "echo", "endpoint": endpoint, "allow": [friend.id]}))
        .await;

    stranger.try_send(ours.id, "unwanted").await;
    stranger
        .mcp(ours.id, "echo", &tools_list())
        .await
        .internal_error(200);
    backend.assert_never_called();
    friend.call_echo(ours.id, "allowed").await;
    friend.deliver(&ours, "wanted").await;
    ours.assert_inbox_empty().await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn another_tcp_port_works_when_both_agree() {
    let [ours, theirs] = line([sapwood(), axl()].map(|spec| spec.set("tcp_port", 7123))).await;
    ours.deliver(&theirs, "there").await;
    theirs.deliver(&ours, "and back").await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn either_kind_is_usable_within_five_seconds_of_its_restart() {
    let [mut theirs, mut ours] = line([axl(), sapwood()]).await;
    ours.deliver(&theirs, "before").await;
    // Stock Yggdrasil ignores a second handshake within the same second.
    sleep(seconds(1)).await;
    theirs.restart().await;
    within(seconds(5), "AXL", ours.deliver(&theirs, "after")).await;
    ours.restart().await;
    within(seconds(5), "Sapwood", ours.deliver(&theirs, "after")).await;
    theirs.deliver(&ours, "and back").await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn a_peer_can_change_from_axl_to_sapwood_and_back() {
    let [ours, mut peer] = line([sapwood(), axl()]).await;
    ours.deliver(&peer, "first").await;
    for kind in [Kind::Sapwood, Kind::Axl] {
        sleep(seconds(1)).await;
        // The same config file serves both.
        peer.kind = kind;
        peer.restart().await;
        ours.deliver(&peer, format!("now {kind:?}")).await;
    }
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn a_message_cut_off_by_axls_death_does_not_hold_up_the_next() {
    let [mut theirs, ours] = line([axl(), sapwood()]).await;
    theirs.deliver(&ours, "before").await;
    sleep(seconds(1)).await;
    // This returns with the last part still in AXL's buffer.
    theirs.send(ours.id, noise(16 * MIB, 1)).await;
    theirs.restart().await;

    theirs.send(ours.id, "after").await;
    let arrival = async { while ours.recv().await.body != "after" {} };
    within(seconds(5), "the next message", arrival).await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn nodes_joined_only_by_axl_find_each_other_and_leave_its_inbox_alone() {
    let [near, relay, far] = line([sapwood(), axl(), sapwood()]).await;
    all_listed(&[near, far]).await;
    relay.assert_inbox_empty().await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn a_channel_named_for_an_axl_peer_is_refused_and_nothing_is_sent() {
    let [ours, theirs] = line([sapwood(), axl()]).await;
    let reply = ours.try_send_on("jobs", theirs.id, "lost").await;
    let reason = reply.assert_status(400).text();
    assert!(reason.contains("AXL") && reason.contains("channels"));
    ours.deliver(&theirs, "plain").await;
    theirs.assert_inbox_empty().await;
}

#[tokio::test]
#[ignore = "needs AXL_BIN"]
async fn an_axl_node_answers_pings() {
    let [ours, _relay, theirs] = line([sapwood(), sapwood(), axl()]).await;
    assert_eq!(crate::peers::ping(&ours, &theirs).await["kind"], "other");
}
