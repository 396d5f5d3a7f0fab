//! `sapwood serve`, `unserve`, `grant`, `revoke` and `grants`, on a running node.

use http::Method;

use crate::support::*;

async fn cli(node: &Node, line: &str) -> Finished {
    run(node.command().args(line.split(' '))).await
}

async fn serve(node: &Node, name: &str, allow: impl std::fmt::Display, backend: &Backend) {
    let url = backend.url("/mcp");
    let printed = cli(node, &format!("serve {name} --allow {allow} --url {url}")).await;
    let route = format!("/mcp/{}/{name}", node.id);
    assert!(printed.success().contains(&route));
}

async fn assert_refused(caller: &Node, far: &Node) {
    let reply = caller.mcp(far.id, "echo", &tools_list()).await;
    assert!(reply.internal_error(403).contains("echo"));
}

#[tokio::test]
async fn a_served_url_is_for_its_peers_and_lasts_until_unserved() {
    let backend = Backend::mcp().await;
    let [friend, mut far, stranger] = line([sapwood(), sapwood(), sapwood()]).await;
    serve(&far, "echo", friend.id, &backend).await;
    for _ in 0..2 {
        friend.call_echo(far.id, "hello").await;
        assert_refused(&stranger, &far).await;
        let forged = stranger.post(&format!("/peer/{}/mesh/mcp/echo", far.id));
        let forged = forged.header("X-From-Peer-Id", friend.id.to_string());
        forged.json(&tools_list()).fetch().await.assert_status(403);
        far.restart().await;
    }
    assert_eq!(backend.requests().len(), 2);

    cli(&far, "unserve echo").await.success();
    far.restart().await;
    let gone = friend.mcp(far.id, "echo", &tools_list()).await;
    assert!(gone.internal_error(200).contains("not found"));
    assert!(cli(&far, "unserve echo").await.failure().contains("echo"));
}

#[tokio::test]
async fn grants_and_revocations_outrank_the_list_and_last() {
    let backend = Backend::mcp().await;
    let [listed, mut far, granted] = line([sapwood(), sapwood(), sapwood()]).await;
    serve(&far, "echo", listed.id, &backend).await;
    assert_eq!(cli(&far, "grants").await.success(), "");
    let grant = format!("grant {} service:echo", granted.id);
    let mut decisions = cli(&far, &grant).await.success();
    decisions += &cli(&far, &format!("revoke {}", listed.id)).await.success();
    let expected = format!(
        "granted  {}  service:echo\nrevoked  {}  service:echo\n",
        granted.id, listed.id
    );
    assert_eq!(decisions, expected);

    for _ in 0..2 {
        granted.call_echo(far.id, "hello").await;
        assert_refused(&listed, &far).await;
        let listing = cli(&far, "grants").await.success();
        let mut lines: Vec<_> = listing.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, expected.lines().collect::<Vec<_>>());
        far.restart().await;
    }
    serve(&far, "echo", listed.id, &backend).await;
    listed.call_echo(far.id, "named again").await;
}

#[tokio::test]
async fn a_revocation_ends_that_peers_open_stream() {
    let (backend, events) = Backend::events().await;
    let [near, far] = pair_serving(&backend).await;
    let mut stream = near.open_events(far.id).await;

    let unrelated = format!("revoke {} service:echo", absent_peer());
    cli(&far, &unrelated).await.success();
    events.send("data: 1\n\n".into()).await.unwrap();
    assert_eq!(stream.chunk().await.unwrap().unwrap(), "data: 1\n\n");

    let revoke = format!("revoke {} service:echo", near.id);
    cli(&far, &revoke).await.success();
    let end = within(seconds(5), "the stream to break", stream.chunk()).await;
    assert!(end.is_err(), "it must not look finished: {end:?}");
    within(seconds(5), "the backend's stream to close", events.closed()).await;
}

#[tokio::test]
async fn a_revocation_ends_a_stream_from_an_external_agent_and_a_grant_lifts_it() {
    let silence = async || {
        let events = futures_util::stream::pending::<std::io::Result<bytes::Bytes>>();
        axum::body::Body::from_stream(events)
    };
    let agent = Backend::serve(axum::Router::new().route("/", axum::routing::post(silence))).await;
    let [near, far] = line([sapwood(), sapwood().a2a_server(&agent)]).await;
    let call = || {
        near.post(&format!("/a2a/{}", far.id))
            .json(&send_message(""))
    };
    for scope in ["", " a2a"] {
        let mut stream = call().send().await.unwrap();
        assert_eq!(stream.status(), 200);
        let printed = cli(&far, &format!("revoke {}{scope}", near.id)).await;
        assert!(printed.success().contains("a2a"));
        let end = within(seconds(5), "the stream to break", stream.chunk()).await;
        assert!(end.is_err(), "it must not look finished: {end:?}");
        assert!(call().fetch().await.internal_error(403).contains("revoked"));
        cli(&far, &format!("grant {} a2a", near.id)).await.success();
    }
}

#[tokio::test]
async fn a_revocation_refuses_a_call_that_is_still_waiting() {
    let never = axum::Router::new().fallback(std::future::pending::<()>);
    let backend = Backend::serve(never).await;
    let [near, far] = pair_serving(&backend).await;
    let call = near.mcp_client(Method::POST, far.id, "echo");
    let (reply, _) = tokio::join!(call.json(&tools_list()).fetch(), async {
        eventually("the call", async || backend.requests().pop()).await;
        cli(&far, &format!("revoke {}", near.id)).await.success()
    });
    reply.internal_error(403);
}

#[tokio::test]
async fn revoking_everything_covers_an_external_routers_services() {
    let router = Backend::fixed(r#"{"echo": {}}"#).await;
    let [near, far] = line([sapwood(), sapwood().router(&router)]).await;
    cli(&far, &format!("revoke {}", near.id)).await.success();
    assert_refused(&near, &far).await;
}

#[tokio::test]
async fn mistakes_are_named_and_change_nothing() {
    let node = sapwood().start().await;
    let (peer, url) = (absent_peer(), "http://127.0.0.1:1/mcp");
    for (line, named) in [
        (format!("grant {peer} everything"), "service:NAME"),
        ("grant nobody service:echo".to_owned(), "nobody"),
        (format!("serve echo --url {url}"), "--allow"),
        (format!("serve echo --allow nobody --url {url}"), "64 hex"),
        (format!("serve a/b --allow {peer} --url {url}"), "slash"),
        (format!("serve echo --allow {peer} --url here"), "URL"),
    ] {
        let complaint = cli(&node, &line).await.failure();
        assert!(complaint.contains(named), "{line}: {complaint}");
    }
    assert_eq!(cli(&node, "grants").await.success(), "");
    assert_eq!(node.get_json("/health").await["service_count"], 0);
}
