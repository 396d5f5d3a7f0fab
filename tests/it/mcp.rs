//! `/mcp/{peer}/{service}`: the exchange crosses the mesh unchanged.

use axum::Router;
use futures_util::future::join_all;
use http::{Method, StatusCode};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_call_crosses_a_relay_and_names_its_caller() {
    let backend = Backend::mcp().await;
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("echo", &backend).await;
    let reply = (near.post(&format!("/mcp/{}/echo", far.id)))
        .header("X-From-Peer-Id", absent_peer().to_string())
        .header("X-Service", "forged")
        .json(&tools_list())
        .fetch()
        .await;
    assert_eq!(reply.result()["tools"][0]["name"], "echo");
    assert_eq!(reply.json()["id"], 1);
    assert!(reply.header("Content-Type").starts_with("application/json"));

    let seen = backend.last_request();
    assert_eq!(seen.header("X-From-Peer-Id").unwrap(), near.id.to_string());
    assert_eq!(seen.header("X-Service").unwrap(), "echo");
    assert_eq!(
        seen.header("Host").unwrap(),
        format!("127.0.0.1:{}", backend.port)
    );
    let accept = seen.header("Accept").unwrap();
    assert!(accept.contains("application/json") && accept.contains("text/event-stream"));
    far.assert_inbox_empty().await;
}

#[tokio::test]
async fn own_and_partial_ids_are_peers() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    far.call_echo(far.id, "own").await;
    near.call_echo(partial_key(far.id), "partial").await;
}

#[tokio::test]
async fn concurrent_and_large_calls_get_their_own_answers() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    let texts = (0..300).map(|number| number.to_string());
    let texts = texts.chain(["x".repeat(4 * MIB)]);
    join_all(texts.map(async |text| near.call_echo(far.id, &text).await)).await;
    assert_eq!(backend.requests().len(), 301);
}

#[tokio::test]
async fn headers_query_status_and_bytes_cross_unchanged() {
    const CALL: &str = r#"{ "jsonrpc":"2.0", "id":9007199254740993, "method":"tools/call",
        "params":{"name":"n","arguments":{"big":123456789012345678901234567890,"f":1.50}} }"#;
    const ANSWER: &str = r#"{"id": 9007199254740993, "error": {"code": -32022, "x": 1.0e2}}"#;
    let headers = [("WWW-Authenticate", "Bearer"), ("X-Custom", "back")];
    let backend = Backend::fixed((StatusCode::UNAUTHORIZED, headers, ANSWER)).await;
    let [near, far] = pair_serving(&backend).await;

    let reply = (near.mcp_client(Method::POST, far.id, "echo?a=b%20c"))
        .header("Authorization", "Bearer for-the-backend")
        .header("Mcp-Param-City", "=?base64?RHVibGlu?=")
        .header("Connection", "X-Hop")
        .header("X-Hop", "only to the near node")
        .body(CALL)
        .fetch()
        .await;
    assert_eq!(reply.assert_status(401).body, ANSWER);
    for (name, value) in headers {
        assert_eq!(reply.header(name), value);
    }

    let seen = backend.last_request();
    assert_eq!(seen.body, CALL);
    assert_eq!(seen.target, "/mcp?a=b%20c");
    assert_eq!(
        seen.header("Authorization").unwrap(),
        "Bearer for-the-backend"
    );
    assert_eq!(
        seen.header("Mcp-Param-City").unwrap(),
        "=?base64?RHVibGlu?="
    );
    assert_eq!(seen.header("X-Hop"), None);
}

#[tokio::test]
async fn bare_calls_keep_ids_of_every_kind() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    for id in [json!(0), json!("one"), json!(9_007_199_254_740_993_u64)] {
        let mut call = tools_list();
        call["id"] = id.clone();
        assert_eq!(near.mcp(far.id, "echo", &call).await.json()["id"], id);
    }
}

#[tokio::test]
async fn a_notification_reaches_the_backend_and_gets_202() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    let initialized = notification("notifications/initialized");
    let reply = near.mcp(far.id, "echo", &initialized).await;
    assert_eq!(reply.assert_status(202).body, "");
    assert_eq!(backend.last_request().json(), initialized);
}

#[tokio::test]
async fn a_stream_is_passed_on_chunk_by_chunk() {
    let (backend, events) = Backend::events().await;
    let [near, far] = pair_serving(&backend).await;
    // The head must arrive although the backend has sent no body yet.
    let mut stream = near.open_events(far.id).await;
    assert_eq!(stream.headers()["Content-Type"], "text/event-stream");
    for chunk in [
        ": comment\n\n",
        "id: 1\nretry: 500\ndata:\n\n",
        "data: {}\n\n",
    ] {
        events.send(chunk.into()).await.unwrap();
        assert_eq!(stream.chunk().await.unwrap().unwrap(), chunk);
    }
    drop(events);
    assert_eq!(stream.chunk().await.unwrap(), None);
}

#[tokio::test]
async fn closing_a_silent_stream_closes_the_backends() {
    let (backend, events) = Backend::events().await;
    let [near, far] = pair_serving(&backend).await;
    drop(near.open_events(far.id).await);
    within(seconds(5), "the backend's stream to close", events.closed()).await;
}

#[tokio::test]
async fn a_stream_that_nobody_reads_blocks_no_other_call() {
    let ((stream_backend, events), backend) = (Backend::events().await, Backend::mcp().await);
    let [near, far] = pair_serving(&stream_backend).await;
    let _unread = near.open_events(far.id).await;
    let (chunk, mut buffered) = (noise(MIB, 1), 0);
    while events.send_timeout(chunk.clone(), seconds(1)).await.is_ok() {
        buffered += 1;
        assert!(buffered < 200, "the nodes buffer without a bound");
    }
    far.register("other", &backend).await;
    near.mcp(far.id, "other", &tools_list()).await.result();
    near.deliver(&far, noise(MIB, 2)).await;
}

#[tokio::test]
async fn a_redirect_is_mapped_to_the_callers_url_and_not_followed() {
    let port = Port::claim();
    let location = format!("http://{}/mcp/", port.address());
    let redirect = async move || axum::response::Redirect::temporary(&location);
    let backend = Backend::serve_on(port, Router::new().fallback(redirect)).await;
    let [near, far] = pair_serving(&backend).await;

    let request = near.mcp_client(Method::POST, far.id, "echo");
    let reply = request.json(&tools_list()).fetch().await;
    let called = url::Url::parse(&near.url(&format!("/mcp/{}/echo", far.id))).unwrap();
    let target = called.join(reply.assert_status(307).header("Location"));
    assert_eq!(target.unwrap().as_str(), format!("{called}/"));
    assert_eq!(backend.requests().len(), 1);
}

#[tokio::test]
async fn failures_are_json_rpc_errors_that_name_the_cause() {
    let [near, far] = pair().await;
    let unknown = near.mcp(far.id, "nothing", &tools_list()).await;
    assert!(unknown.internal_error(200).contains("nothing"));
    assert_eq!(unknown.json()["id"], 1);

    let closed = Port::claim();
    let endpoint = format!("http://{}/mcp", closed.address());
    far.register_with(json!({"service": "down", "endpoint": endpoint}))
        .await;
    let down = near.mcp(far.id, "down", &tools_list()).await;
    down.internal_error(502);
    assert_eq!(down.json()["id"], 1);

    let path = format!("/mcp/{}/down", far.id);
    for (request, status) in [
        (near.post("/mcp/abc/down").json(&tools_list()), 400),
        (near.post(&path).body("{not json"), 400),
        (near.request(Method::PUT, &path).json(&tools_list()), 405),
    ] {
        let reply = request.fetch().await;
        let error = &reply.assert_status(status).json()["error"];
        assert!(error["code"].is_i64() && error["message"].is_string());
    }
}

#[tokio::test]
async fn a_backend_that_takes_only_the_stateless_revision_gets_its_metadata() {
    let handler = async |headers: http::HeaderMap,
                         axum::Json(call): axum::Json<serde_json::Value>| {
        let version = &call["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
        let mirrors = |name, value| headers.get(name).is_some_and(|header| header == value);
        let method = call["method"].as_str().unwrap();
        let (status, field, value) = if version != "2026-07-28" {
            (400, "error", json!({"code": -32022, "message": "version"}))
        } else if !mirrors("MCP-Protocol-Version", "2026-07-28") || !mirrors("Mcp-Method", method) {
            (400, "error", json!({"code": -32020, "message": "header"}))
        } else if method == "tools/list" {
            let city = json!({"type": "string", "x-mcp-header": "City"});
            let schema = json!({"type": "object", "properties": {"city": city}});
            (
                200,
                "result",
                json!({"tools": [{"name": "visit", "inputSchema": schema}]}),
            )
        } else if !mirrors("Mcp-Name", "visit") || !mirrors("Mcp-Param-City", "Dublin") {
            (400, "error", json!({"code": -32020, "message": "header"}))
        } else {
            (200, "result", json!({"content": []}))
        };
        let response = json!({"jsonrpc": "2.0", "id": call["id"], field: value});
        (StatusCode::from_u16(status).unwrap(), axum::Json(response))
    };
    let backend = Backend::serve(Router::new().fallback(handler)).await;
    let [near, far] = pair_serving(&backend).await;
    let call = tool_call("visit", json!({"city": "Dublin"}));
    let reply = near.mcp(far.id, "echo", &call).await;
    assert_eq!(reply.result(), json!({"content": []}));
    assert_eq!(reply.json()["id"], 1);
}
