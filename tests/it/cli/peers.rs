//! `alias`, `discover`, `ping` and `peer`.

use super::*;

#[tokio::test]
async fn aliases_are_set_moved_kept_and_removed() {
    let mut node = sapwood().start().await;
    let peer = absent_peer();
    node.alias("bob", &node).await;
    node.ok(&format!("alias set bob {peer}")).await;
    node.alias("gone", &node).await;
    node.ok("alias remove gone").await;
    node.restart().await;
    assert_eq!(node.json("alias list").await, json!({"bob": peer}));
    let table = node.ok("alias list").await;
    assert_eq!(cell(&table, "bob", "PEER"), peer.to_string());

    assert!(
        node.cli("alias remove gone")
            .await
            .exits(1)
            .contains("gone")
    );
    for name in ["*", "\"bob\"", "b\u{43e}b", "7", &"a".repeat(64)] {
        let refused = node.cli(&format!("alias set {name} {peer}")).await;
        assert!(refused.exits(1).contains("letters"), "{name}");
    }
}

#[tokio::test]
async fn grants_take_and_show_aliases_but_stay_with_the_id() {
    let node = sapwood().start().await;
    let peer = absent_peer();
    node.ok(&format!("alias set bob {peer}")).await;
    let granted = node.ok("grant bob service:echo").await;
    assert_eq!(granted, "granted  bob  service:echo\n");
    node.ok("revoke bob").await;
    assert_eq!(node.ok("grants").await, "revoked  bob  service:echo\n");

    node.alias("bob", &node).await;
    let expected = json!([{"peer": peer, "scope": "service:echo", "granted": false}]);
    assert_eq!(node.json("grants").await, expected);
}

#[tokio::test]
async fn a_name_that_a_node_gives_itself_is_no_alias() {
    let backend = Backend::mcp().await;
    let named = |name: &str| sapwood().set("name", name);
    let [liar, node, bob] = line([named("bob"), sapwood(), named("a\u{202e}\"b")]).await;
    bob.register("echo\u{202e}", &backend).await;
    node.sees(&bob, &["echo\u{202e}"]).await;
    node.sees(&liar, &[]).await;
    assert!(node.cli("send bob secret").await.exits(1).contains("alias"));
    liar.assert_inbox_empty().await;

    node.alias("bob", &bob).await;
    let table = node.ok("discover").await;
    assert_harmless(&table);
    let (liar_id, bob_id) = (liar.id.to_string(), bob.id.to_string());
    assert_eq!(cell(&table, &liar_id, "ALIAS"), "-");
    assert_eq!(cell(&table, &liar_id, "CALLS ITSELF"), "\"bob\"");
    assert_eq!(cell(&table, &bob_id, "ALIAS"), "bob");
    assert_eq!(cell(&table, &bob_id, "SERVICES"), r"echo\u{202e}");

    let found = node.json("discover --service echo\u{202e}").await;
    assert_eq!(found["nodes"].as_array().unwrap().len(), 1);
    assert_eq!(found["nodes"][0]["public_key"], bob_id);
    assert_eq!(node.ok("discover --service none").await, "");
}

#[tokio::test]
async fn ping_times_a_peer_and_fails_if_it_never_answers() {
    let [node, _relay, bob] = line([sapwood(), sapwood(), sapwood()]).await;
    node.alias("bob", &bob).await;
    let printed = node.ok("ping bob -c 2").await;
    assert_eq!(printed.matches("bob (sapwood): ").count(), 2, "{printed}");
    assert!(printed.contains("2 of 2 answered"), "{printed}");
    let answer = node.json("ping bob -c 1").await;
    assert_eq!(answer["public_key"], json!(bob.id));
    assert!(answer["rtt_ms"].as_f64().unwrap() > 0.0);

    let silent = node.cli(&format!("ping {} -c 1", absent_peer())).await;
    assert!(silent.exits(4).contains("0 of 1"));
    node.cli("ping bob -c 0").await.exits(2);
}

#[tokio::test]
async fn links_are_added_listed_retried_and_removed() {
    let (node, mut other) = (sapwood().start().await, sapwood().start().await);
    let uri = other.uri.clone();
    let becomes = async |up: bool| {
        let reached = async || (node.json("peer list").await[0]["up"] == up).then_some(());
        eventually("the link to change", reached).await;
    };
    assert!(node.cli("peer list").await.exits(0).contains("peer add"));
    let added = node.ok(&format!("peer add {uri}?priority=1")).await;
    assert!(added.contains(&uri));
    becomes(true).await;
    let table = node.ok("peer list").await;
    assert_eq!(cell(&table, &uri, "PEER"), other.id.to_string());
    assert_eq!(node.json("peer retry").await, json!({"retried": 0}));

    other.kill();
    becomes(false).await;
    assert!(node.ok("status").await.contains("No link is up"));
    let retried = node.ok(&format!("peer retry {uri}")).await;
    assert_eq!(retried, "Retrying 1 link.\n");

    let remove = format!("peer remove {uri}");
    assert_eq!(node.json(&remove).await, json!({"uri": uri}));
    assert_eq!(node.json("peer list").await, json!([]));
    assert!(node.cli(&remove).await.exits(1).contains(&uri));
    let refused = node.cli("peer add nonsense://x?password=hush").await;
    assert!(!refused.exits(1).contains("hush"));
}
