//! Calls to an MCP server from the official SDK, which insists on a session.

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};

use crate::support::*;

fn get_weather(city: &str) -> Value {
    tool_call("get_weather", json!({"city": city}))
}

fn count_of(method: &str, backend: &Backend) -> usize {
    let requests = backend.requests();
    let posts = requests.iter().filter(|seen| seen.method == Method::POST);
    posts.filter(|seen| seen.json()["method"] == method).count()
}

#[tokio::test]
async fn concurrent_bare_calls_with_one_id_share_a_session_and_get_json() {
    let backend = Backend::weather().await;
    let [near, far] = pair_serving(&backend).await;
    join_all(["Dublin", "Lisbon", "Oslo", "Quito"].map(async |city| {
        let reply = near.mcp(far.id, "echo", &get_weather(city)).await;
        assert!(reply.header("Content-Type").starts_with("application/json"));
        assert!(reply.result().to_string().contains(city), "{reply:?}");
        assert_eq!(reply.json()["id"], 1);
    }))
    .await;
    assert_eq!(count_of("initialize", &backend), 1);
}

#[tokio::test]
async fn a_bare_call_reopens_a_session_that_died() {
    let backend = Backend::weather().await;
    let [near, far] = pair_serving(&backend).await;
    near.mcp(far.id, "echo", &tools_list()).await.result();

    let session = backend.last_request().header("Mcp-Session-Id").unwrap();
    let end = client().delete(backend.url("/mcp"));
    assert!(end.header("Mcp-Session-Id", session).fetch().await.status < 300);

    let tools = near.mcp(far.id, "echo", &tools_list()).await.result();
    assert_eq!(tools["tools"][0]["name"], "get_weather");
    assert_eq!(count_of("initialize", &backend), 2);
}

#[tokio::test]
async fn an_axl_client_that_sends_no_accept_header_gets_json() {
    let backend = Backend::weather().await;
    let [near, far] = pair_serving(&backend).await;
    let opened = near.mcp(far.id, "echo", &initialize()).await;
    assert!(opened.result()["protocolVersion"].is_string());

    let post = |body: &Value| {
        let request = near.post(&format!("/mcp/{}/echo", far.id)).json(body);
        let session = opened.header("Mcp-Session-Id");
        request.header("Mcp-Session-Id", session).fetch()
    };
    let initialized = post(&notification("notifications/initialized")).await;
    initialized.assert_status(202);
    let tools = post(&tools_list()).await.result();
    assert_eq!(tools["tools"][0]["name"], "get_weather");
}

#[tokio::test]
async fn a_session_works_for_the_peer_that_opened_it_until_deleted() {
    let backend = Backend::weather().await;
    let [owner, far, other] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("weather", &backend).await;
    let open = owner.mcp_client(Method::POST, far.id, "weather");
    let opened = open.json(&initialize()).fetch().await;
    let session = opened.assert_status(200).header("Mcp-Session-Id");
    let request = |node: &Node, method| {
        let request = node.mcp_client(method, far.id, "weather");
        request.header("Mcp-Session-Id", session)
    };
    let post = |node, body: &Value| request(node, Method::POST).json(body).fetch();

    let initialized = post(&owner, &notification("notifications/initialized")).await;
    initialized.assert_status(202);
    let listening = request(&owner, Method::GET).send().await.unwrap();
    assert_eq!(listening.status(), 200);

    post(&other, &tools_list()).await.assert_status(404);
    for method in [Method::GET, Method::DELETE] {
        request(&other, method).fetch().await.assert_status(404);
    }

    let called = post(&owner, &get_weather("Dublin")).await;
    assert_eq!(called.header("Content-Type"), "text/event-stream");
    assert!(called.text().contains("Dublin"), "{called:?}");

    assert!(request(&owner, Method::DELETE).fetch().await.status < 300);
    post(&owner, &tools_list()).await.assert_status(404);
}

#[tokio::test]
async fn the_session_of_lone_calls_is_ended_with_the_credentials_that_opened_it() {
    let backend = Backend::weather().await;
    let [near, far] = pair_serving(&backend).await;
    let call = near
        .post(&format!("/mcp/{}/echo", far.id))
        .bearer_auth("token");
    call.json(&tools_list()).fetch().await.result();
    let session = backend.last_request().header("Mcp-Session-Id");

    far.delete("/register/echo")
        .fetch()
        .await
        .assert_status(200);
    let is_end = async || Some(backend.last_request()).filter(|it| it.method == Method::DELETE);
    let end = eventually("the end of the session", is_end).await;
    assert_eq!(end.header("Mcp-Session-Id"), session);
    assert_eq!(end.header("Authorization").unwrap(), "Bearer token");
    assert_eq!(count_of("notifications/cancelled", &backend), 0);
}
