//! `/discover`.

use ed25519_dalek::Signer;
use futures_util::future::join_all;
use sapwood::identity::Identity;
use serde_json::json;

use crate::support::*;

/// Publishes a service to all and another to one, and checks who sees which.
pub async fn services_show_to_those_who_may_call_them(nodes: &[Node]) {
    let [server, allowed, others @ ..] = nodes else {
        panic!("too few nodes")
    };
    let backend = Backend::mcp().await;
    all_listed(nodes).await;

    server.register("open", &backend).await;
    let all = nodes[1..].iter().map(|node| node.sees(server, &["open"]));
    within(seconds(3), "a new service to show", join_all(all)).await;

    let endpoint = backend.url("/mcp");
    let private = json!({"service": "private", "endpoint": endpoint, "allow": [allowed.id]});
    server.register_with(private).await;
    let shown = allowed.sees(server, &["open", "private"]);
    within(seconds(3), "a private service to show", shown).await;

    // Whoever shows this has had every earlier change.
    server.register("third", &backend).await;
    for node in others {
        node.sees(server, &["open", "third"]).await;
        assert!(node.discover("?service=private").await.is_empty());
    }
    let found = allowed.discover("?service=private").await;
    assert!(found.keys().eq([&server.id]));
}

pub async fn the_last_node_dies_and_leaves_the_list(mut nodes: Vec<Node>) {
    all_listed(&nodes).await;
    nodes.pop().unwrap().kill();
    tokio::time::sleep(seconds(20)).await;
    within(seconds(40), "a dead node to leave", all_listed(&nodes)).await;
}

#[tokio::test]
async fn an_entry_has_the_fields_of_the_contract() {
    let name = format!("barn\n{}", "é".repeat(100));
    let [near, far] = line([sapwood(), sapwood().set("name", name)]).await;
    near.sees(&far, &[]).await;

    let mut reply = near.get_json("/discover").await;
    let seen = reply["nodes"][0]["last_seen"].take();
    let seen = chrono::DateTime::parse_from_rfc3339(seen.as_str().unwrap()).unwrap();
    assert!((chrono::Utc::now() - seen.to_utc()).num_seconds() < 60);
    let name = format!("barn {}", "é".repeat(61));
    let entry = json!({"public_key": far.id, "name": name, "services": [], "agents": [], "last_seen": null});
    assert_eq!(reply, json!({"nodes": [entry]}));
}

#[tokio::test]
async fn a_node_with_no_links_lists_nobody() {
    let node = sapwood().start().await;
    assert_eq!(node.get_json("/discover").await, json!({"nodes": []}));
}

#[tokio::test]
async fn a_service_shows_only_to_those_who_may_call_it() {
    services_show_to_those_who_may_call_them(&crowd(5).await).await;
}

#[tokio::test]
async fn a_dead_node_leaves_the_list_within_a_minute() {
    the_last_node_dies_and_leaves_the_list(crowd(3).await).await;
}

#[tokio::test]
async fn grants_revocations_and_withdrawals_show_within_three_seconds() {
    let backend = Backend::mcp().await;
    let services = json!({"private": {"url": backend.url("/mcp"), "allow": []}});
    let [server, other, peer] =
        line([sapwood().set("services", services), sapwood(), sapwood()]).await;
    server.register("open", &backend).await;
    peer.sees(&server, &["open"]).await;

    for (verb, scope, expected) in [
        ("grant", "service:private", &["open", "private"][..]),
        ("revoke", "service:open", &["private"]),
        ("revoke", "service:private", &[]),
    ] {
        let id = peer.id.to_string();
        run(server.command().args([verb, &id, scope]))
            .await
            .success();
        within(seconds(3), verb, peer.sees(&server, expected)).await;
        other.sees(&server, &["open"]).await;
    }
    let withdrawn = server.delete("/register/open").fetch().await;
    withdrawn.assert_status(200);
    within(seconds(3), "a withdrawal", other.sees(&server, &[])).await;
}

#[tokio::test]
async fn a_private_name_is_in_no_record() {
    let backend = Backend::mcp().await;
    let [server, allowed, other] = line([sapwood(), sapwood(), sapwood()]).await;
    let endpoint = backend.url("/mcp");
    let private = json!({"service": "hush-hush", "endpoint": endpoint, "allow": [allowed.id]});
    server.register_with(private).await;
    server.register("for-all", &backend).await;
    allowed.sees(&server, &["for-all", "hush-hush"]).await;

    for holder in [&server, &allowed] {
        // No versions held and no records offered, which draws every record.
        let records = eventually("the newest record", async || {
            let request = other.post(&format!("/peer/{}/mesh/directory", holder.id));
            let reply = request.body(vec![0, 0]).fetch().await;
            Some(reply.assert_status(200).text()).filter(|text| text.contains("for-all"))
        });
        assert!(!records.await.contains("hush-hush"));
    }
}

/// The age and signed record of a node that is not running.
pub fn record_of_nobody() -> (u32, Vec<u8>) {
    let (author, nothing) = (Identity::generate(), Vec::<u8>::new());
    let (version, listing) = ((1u64, 0u32), Some(("", &nothing, &nothing)));
    let record = postcard::to_stdvec(&(version, listing, false, &nothing)).unwrap();
    let covered = [&b"sapwood gossip 1\0"[..], &[0; 32], &record].concat();
    let signature = author.signing_key().sign(&covered).to_bytes();
    (0, [&author.id().0[..], &signature, &record].concat())
}

#[tokio::test]
async fn records_of_dead_nodes_do_not_delay_news_of_a_live_one() {
    let ([server, reader], backend) = (pair().await, Backend::mcp().await);
    reader.sees(&server, &[]).await;
    let dead: Vec<_> = (0..500).map(|_| record_of_nobody()).collect();
    let sync = |records: &[_]| {
        let request = server.post(&format!("/peer/{}/mesh/directory", reader.id));
        request.body(postcard::to_stdvec(&(0u8, records)).unwrap())
    };
    let held = sync(&dead).fetch().await;
    assert!(held.assert_status(200).body.len() > 500 * 96);
    reader.sees(&server, &[]).await;

    let endpoint = backend.url("/mcp");
    let private = json!({"service": "private", "endpoint": endpoint, "allow": [reader.id]});
    server.register_with(private).await;
    let shown = reader.sees(&server, &["private"]);
    within(seconds(3), "a private service to show", shown).await;
}

#[tokio::test]
async fn more_services_than_a_record_holds_all_show() {
    let names: Vec<_> = (0..100).map(|number| format!("{number:0128}")).collect();
    let ([near, far], backend) = (pair().await, Backend::mcp().await);
    for name in &names {
        far.register(name, &backend).await;
    }
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    near.sees(&far, &names).await;
}

#[tokio::test]
async fn a_hidden_node_is_not_listed_but_discovers_and_uses_topics() {
    let hidden = sapwood().set("discoverable", false);
    let [left, hidden, right] = line([sapwood(), hidden, sapwood()]).await;
    hidden.register("echo", &Backend::mcp().await).await;
    hidden.sees(&left, &[]).await;
    hidden.sees(&right, &[]).await;

    let mut subscription = hidden.subscribe("news").await;
    left.publish("news", "hello").await;
    subscription.expect(left.id, "hello").await;
    all_listed(&[left, right]).await;
}

#[tokio::test]
async fn groups_merge_when_the_node_between_them_comes_back() {
    let backend = Backend::mcp().await;
    let [a, b, mut middle, c, d] = line([(); 5].map(|()| sapwood())).await;
    a.sees(&d, &[]).await;
    let mut subscription = d.subscribe("news").await;
    a.publish("news", "before").await;
    subscription.expect(a.id, "before").await;

    middle.kill();
    a.register("left", &backend).await;
    d.register("right", &backend).await;
    a.publish("news", "lost").await;
    // Long enough for each side to give the other up.
    tokio::time::sleep(seconds(12)).await;
    middle.restart().await;

    b.sees(&d, &["right"]).await;
    c.sees(&a, &["left"]).await;
    let publishing = async {
        loop {
            a.publish("news", "after").await;
            tokio::time::sleep(seconds(1) / 10).await;
        }
    };
    tokio::select! {
        () = subscription.expect(a.id, "after") => {}
        () = publishing => {}
    }
}
