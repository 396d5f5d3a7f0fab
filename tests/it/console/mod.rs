//! The web console.

#[cfg(all(feature = "platform", feature = "sandbox", feature = "terminals"))]
mod browser;

use serde_json::json;

use crate::support::*;

/// What `sapwood open` gives the browser.
async fn link(node: &Node) -> String {
    let printed = run(node.command().args(["open", "--print"])).await;
    printed.success().trim().to_owned()
}

#[tokio::test]
async fn the_console_is_served_to_anyone_here_and_cannot_be_framed() {
    let [node, other] = line([sapwood(), sapwood()]).await;
    let stranger = |path| node.get(path).header("X-Forwarded-For", "192.0.2.7");
    let page = stranger("/").fetch().await;
    let policy = page.assert_status(200).header("Content-Security-Policy");
    assert!(policy.contains("frame-ancestors 'none'") && policy.contains("default-src 'self'"));
    stranger("/console/app.js").fetch().await.assert_status(200);
    stranger("/console/none.js")
        .fetch()
        .await
        .assert_status(404);
    let rebound = node.get("/").header("Host", "rebound.example");
    rebound.fetch().await.assert_status(403);
    let from_peer = other.get(&format!("/peer/{}/", node.id));
    from_peer.fetch().await.assert_status(403);
}

#[tokio::test]
async fn a_ticket_gives_the_key_once_and_only_to_the_nodes_user() {
    let node = sapwood().set("trusted_clients", ["127.0.0.1"]);
    let node = node.start().await;
    let (link, key) = (link(&node).await, node.operator_key().await);
    assert!(!link.contains(&key));
    let redeem = |ticket| node.post("/sign-in").json(&json!({ "ticket": ticket }));
    let ticket = link.split_once("#ticket=").unwrap().1;

    redeem("").fetch().await.assert_status(403);
    let stranger = redeem(ticket).header("X-Forwarded-For", "192.0.2.7");
    stranger.fetch().await.assert_status(401);
    assert_eq!(redeem(ticket).fetch().await.json()["key"], key);
    redeem(ticket).fetch().await.assert_status(403);

    node.get("/sign-in")
        .bearer_auth(&key)
        .fetch()
        .await
        .assert_status(204);
    node.get("/sign-in").fetch().await.assert_status(403);
}
