//! The built-in router, services in the config, and an external router.

use serde_json::{Value, json};

use crate::support::*;

async fn route(node: &Node, service: &str, request: Value) -> Reply {
    let call = json!({"service": service, "request": request, "from_peer_id": absent_peer()});
    node.post("/route").json(&call).fetch().await
}

#[tokio::test]
async fn a_registration_is_listed_and_lasts_until_removed() {
    let backend = Backend::mcp().await;
    let mut node = sapwood().start().await;
    assert_eq!(node.get_json("/services").await, json!({}));
    node.register("echo", &backend).await;
    let listed = node.get_json("/services").await;
    assert_eq!(listed["echo"]["endpoint"], backend.url("/mcp"));
    assert_eq!(listed["echo"]["healthy"], true);
    let registered_at = listed["echo"]["registered_at"].as_str().unwrap();
    chrono::DateTime::parse_from_rfc3339(registered_at).unwrap();

    node.restart().await;
    assert_eq!(node.get_json("/services").await, listed);
    let health = node.get_json("/health").await;
    assert_eq!(health, json!({"status": "ok", "service_count": 1}));
    node.call_echo(node.id, "after a restart").await;

    let removed = node.delete("/register/echo").fetch().await;
    let expected = json!({"status": "deregistered", "service": "echo"});
    assert_eq!(removed.assert_status(200).json(), expected);
    let again = node.delete("/register/echo").fetch().await;
    assert!(again.assert_status(404).json()["error"].is_string());
    node.restart().await;
    assert_eq!(node.get_json("/services").await, json!({}));
}

#[tokio::test]
async fn bad_registrations_are_refused() {
    let node = sapwood().start().await;
    for body in [
        "{not json",
        r#"{"service": "x"}"#,
        r#"{"service": "", "endpoint": "http://127.0.0.1:1/"}"#,
        r#"{"service": "x", "endpoint": "nowhere"}"#,
        r#"{"service": "x", "endpoint": "http://127.0.0.1:1/", "allow": ["abc"]}"#,
        r#"{"service": "x", "command": "true"}"#,
    ] {
        let reply = node.post("/register").body(body).fetch().await;
        assert_eq!(reply.status, 400, "{body}");
        assert!(reply.json()["error"].is_string(), "{body}");
    }
    assert_eq!(node.get_json("/services").await, json!({}));
}

#[tokio::test]
async fn route_answers_as_axls_router_does() {
    let (backend, closed) = (Backend::mcp().await, Port::claim());
    let node = sapwood().start().await;
    node.register("echo", &backend).await;
    let endpoint = format!("http://{}/mcp", closed.address());
    node.register_with(json!({"service": "down", "endpoint": endpoint}))
        .await;

    let answer = route(&node, "echo", echo("hello"))
        .await
        .assert_status(200)
        .json();
    assert_eq!(answer["response"]["result"]["content"][0]["text"], "hello");
    assert_eq!(answer.get("error"), Some(&Value::Null));

    let notified = route(&node, "echo", notification("notifications/initialized")).await;
    let nothing = json!({"response": null, "error": null});
    assert_eq!(notified.assert_status(200).json(), nothing);

    for (service, status) in [("nothing", 404), ("down", 502)] {
        let failure = route(&node, service, tools_list()).await;
        let failure = failure.assert_status(status).json();
        assert_eq!(failure.get("response"), Some(&Value::Null));
        assert!(failure["error"].is_string());
    }
    assert_eq!(node.get_json("/services").await["down"]["healthy"], false);
    node.post("/route")
        .body("{")
        .fetch()
        .await
        .assert_status(400);
}

#[tokio::test]
async fn allow_lists_admit_only_their_peers() {
    let backend = Backend::mcp().await;
    let (url, friend) = (backend.url("/mcp"), sapwood());
    let services = json!({
        "configured": {"url": url, "allow": [friend.id()]},
        "public": {"url": url, "allow": ["*"]},
    });
    let far = sapwood().set("services", services);
    let [friend, mut far, stranger] = line([friend, far, sapwood()]).await;
    far.register_with(json!({"service": "registered", "endpoint": url, "allow": [friend.id]}))
        .await;
    far.register_with(json!({"service": "private", "endpoint": url, "allow": []}))
        .await;
    far.restart().await;

    let call = async |from: &Node, service| from.mcp(far.id, service, &tools_list()).await;
    for service in ["configured", "registered", "private"] {
        call(&stranger, service).await.internal_error(403);
    }
    call(&friend, "private").await.internal_error(403);
    backend.assert_never_called();

    call(&friend, "configured").await.result();
    call(&friend, "registered").await.result();
    call(&stranger, "public").await.result();
    call(&far, "private").await.result();
}

#[tokio::test]
async fn a_service_cannot_point_at_the_node_itself() {
    let [near, far] = pair().await;
    let own = json!({"service": "loop", "endpoint": far.url("/register")});
    far.post("/register").json(&own).fetch().await;
    let planted = json!({
        "jsonrpc": "2.0", "id": 1, "method": "ping",
        "service": "planted", "endpoint": "http://127.0.0.1:1/",
    });
    let reply = near.mcp(far.id, "loop", &planted).await;
    assert!(reply.json().get("error").is_some(), "{reply:?}");
    assert_eq!(far.get_json("/services").await.get("planted"), None);
}

#[tokio::test]
async fn an_external_router_gets_the_services_not_registered_here() {
    let (router, backend) = (Backend::router().await, Backend::mcp().await);
    let [near, far] = line([sapwood(), sapwood().router(&router)]).await;
    far.register("here", &backend).await;
    near.mcp(far.id, "here", &tools_list()).await.result();
    router.assert_never_called();

    near.call_echo(far.id, "routed").await;
    let seen = router.last_request();
    let expected = json!({"service": "echo", "request": echo("routed"), "from_peer_id": near.id});
    assert_eq!((seen.json(), seen.target), (expected, "/route".into()));

    let initialized = notification("notifications/initialized");
    near.mcp(far.id, "echo", &initialized)
        .await
        .assert_status(202);
    let unknown = near.mcp(far.id, "nothing", &tools_list()).await;
    assert!(unknown.internal_error(200).contains("nothing"));
}

#[tokio::test]
async fn router_allow_admits_only_its_peers() {
    let (router, friend) = (Backend::router().await, sapwood());
    let far = sapwood().router(&router).set("router_allow", [friend.id()]);
    let [friend, far, stranger] = line([friend, far, sapwood()]).await;
    let refusal = stranger.mcp(far.id, "echo", &tools_list()).await;
    refusal.internal_error(403);
    router.assert_never_called();
    friend.call_echo(far.id, "allowed").await;
}

#[tokio::test]
async fn a_router_that_is_down_or_talks_nonsense_gives_502() {
    let (nonsense, closed) = (Backend::fixed("<html>").await, Port::claim());
    let [confused, near, down] = line([
        sapwood().router(&nonsense),
        sapwood(),
        sapwood().router_port(closed.number),
    ])
    .await;
    for far in [confused.id, down.id] {
        near.mcp(far, "echo", &tools_list())
            .await
            .internal_error(502);
    }
}
