//! The two ways in which a server names a URL: a redirect, and the `endpoint` event of MCP's
//! HTTP+SSE transport. Neither may lead a client away from the service.

use axum::Router;
use axum::extract::RawQuery;
use axum::response::Redirect;
use axum::routing::post;
use http::Method;
use serde_json::json;

use crate::support::*;

const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;

#[tokio::test]
async fn a_redirect_stays_inside_its_service_or_fails() {
    let to_query = async |RawQuery(to): RawQuery| Redirect::temporary(&to.unwrap());
    let backend = Backend::serve(Router::new().fallback(to_query)).await;
    let [near, far] = pair().await;
    far.register("a:b", &backend).await;

    let direct = format!("/mcp/{}/a:b", far.id);
    let tunnelled = format!("/peer/{}/mesh/mcp/a%3Ab", far.id);
    for base in [direct, tunnelled] {
        let redirect = async |to: &str| near.get(&format!("{base}?{to}")).fetch().await;
        for inside in ["/mcp/more?x=1", &backend.url("/mcp/more?x=1")] {
            let reply = redirect(inside).await;
            let location = reply.assert_status(307).header("Location");
            assert_eq!(location, format!("{base}/more?x=1"));
        }
        for outside in ["/admin", "/mcp/../recv", &near.url("/recv")] {
            let reply = redirect(outside).await;
            assert!(reply.internal_error(502).contains("redirects"));
            assert!(!reply.headers.contains_key("Location"));
        }
    }
}

#[tokio::test]
async fn a_lone_call_follows_a_redirect_that_only_adds_a_slash() {
    let app = Router::new()
        .route("/mcp", post(async || Redirect::temporary("/mcp/")))
        .route("/mcp/", post(ANSWER));
    let backend = Backend::serve(app).await;
    let [near, far] = pair_serving(&backend).await;
    for _ in 0..2 {
        near.mcp(far.id, "echo", &tools_list()).await.result();
    }
    let targets = backend.requests().into_iter().map(|seen| seen.target);
    assert_eq!(targets.collect::<Vec<_>>(), ["/mcp", "/mcp/", "/mcp/"]);
}

#[tokio::test]
async fn one_callers_stray_slash_misleads_no_other() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    let stray = near.mcp(far.id, "echo/", &tools_list()).await;
    stray.assert_status(404);
    near.call_echo(far.id, "still there").await;
}

#[tokio::test]
async fn an_endpoint_works_for_its_peer_while_its_stream_is_open() {
    let endpoint = async || {
        let event = futures_util::stream::iter([std::io::Result::Ok(
            "event: endpoint\ndata: /messages?session=secret\n\n",
        )]);
        let events = futures_util::StreamExt::chain(event, futures_util::stream::pending());
        let kind = [("Content-Type", "text/event-stream")];
        (kind, axum::body::Body::from_stream(events))
    };
    let app = Router::new().route("/messages", post(ANSWER));
    let backend = Backend::serve(app.fallback(endpoint)).await;
    let [owner, far, other] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("echo", &backend).await;

    let opening = owner.mcp_client(Method::GET, far.id, "echo").send();
    let mut stream = opening.await.unwrap();
    let event = String::from_utf8(stream.chunk().await.unwrap().unwrap().into()).unwrap();
    let query = event.strip_prefix("event: endpoint\ndata: ").unwrap();
    assert!(query.starts_with('?') && !query.contains("secret"));
    let (target, list) = (format!("echo{}", query.trim_end()), tools_list());

    other.mcp(far.id, &target, &list).await.internal_error(410);
    owner.mcp(far.id, &target, &list).await.result();
    assert_eq!(backend.last_request().target, "/messages?session=secret");
    let borrowed = owner.mcp_client(Method::POST, far.id, &target);
    let borrowed = borrowed.header("Mcp-Session-Id", "of-another-peer");
    borrowed.json(&list).fetch().await.result();
    assert_eq!(backend.last_request().header("Mcp-Session-Id"), None);
    drop(stream);
    eventually("the endpoint to lapse", async || {
        (owner.mcp(far.id, &target, &list).await.status == 410).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_endpoint_cannot_name_a_route_of_the_callers_node() {
    let [near, far] = pair().await;
    // The far node rewrites only a stream of the proper type, so the near node must catch the other.
    for (kind, url) in [
        ("text/event-stream", near.url("/send")),
        ("text/event-stream2", "/send".to_owned()),
    ] {
        let event = format!("event: endpoint\ndata: {url}\n\n");
        let backend = Backend::fixed(([("Content-Type", kind)], event)).await;
        far.register_with(json!({"service": "echo", "endpoint": backend.url("/sse")}))
            .await;
        let opening = near.mcp_client(Method::GET, far.id, "echo").send();
        if let Ok(response) = opening.await {
            let (status, text) = (response.status(), response.text().await);
            assert!(status == 502 || text.is_err(), "{kind}: {text:?}");
        }
        assert_eq!(backend.requests().len(), 1);
    }
}
