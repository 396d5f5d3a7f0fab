//! `/a2a/{peer}`: the built-in agent, and the relay to an external one.

use serde_json::{Value, json};

use crate::support::*;

fn skills(card: &Value) -> Vec<&str> {
    let skills = card["skills"].as_array().unwrap().iter();
    let mut ids: Vec<_> = skills.map(|skill| skill["id"].as_str().unwrap()).collect();
    ids.sort();
    ids
}

/// The reason in a failed task.
fn failure(reply: &Reply) -> String {
    let status = &reply.result()["task"]["status"];
    assert_eq!(status["state"], "TASK_STATE_FAILED", "{reply:?}");
    status["message"]["parts"][0]["text"]
        .as_str()
        .unwrap()
        .into()
}

async fn pair_with_agent(agent: &Backend) -> [Node; 2] {
    line([sapwood(), sapwood().a2a_server(agent)]).await
}

#[tokio::test]
async fn the_built_in_agent_calls_a_service_as_the_caller() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    let reply = near.a2a(far.id, &skill_call("echo", &echo("hello"))).await;
    assert_eq!(
        reply.mcp_artifact()["result"]["content"][0]["text"],
        "hello"
    );
    assert_eq!(reply.json()["id"], 1);
    let caller = backend.last_request().header("X-From-Peer-Id");
    assert_eq!(caller.unwrap(), near.id.to_string());

    let own = far.a2a(far.id, &skill_call("echo", &tools_list())).await;
    assert_eq!(own.mcp_artifact()["result"]["tools"][0]["name"], "echo");
}

#[tokio::test]
async fn the_built_in_agent_reports_failures() {
    let backend = Backend::mcp().await;
    let [near, far] = pair().await;
    far.register_with(json!({"service": "private", "endpoint": backend.url("/mcp"), "allow": []}))
        .await;
    for service in ["nothing", "private"] {
        let reply = near.a2a(far.id, &skill_call(service, &tools_list())).await;
        assert!(failure(&reply).contains(service), "{reply:?}");
    }
    let chat = near.a2a(far.id, &send_message("good morning")).await;
    assert!(failure(&chat).contains("service"), "{chat:?}");
    backend.assert_never_called();

    let unknown = near.a2a(far.id, &rpc("Dance", json!({}))).await;
    assert_eq!(unknown.assert_status(200).json()["error"]["code"], -32601);
    let not_json = near
        .post(&format!("/a2a/{}", far.id))
        .body("{")
        .fetch()
        .await;
    assert!(not_json.assert_status(400).json()["error"].is_object());
    let bad_id = near.a2a("abc", &send_message("hello")).await;
    assert!(bad_id.assert_status(400).json()["error"].is_object());
}

#[tokio::test]
async fn the_built_in_card_follows_what_the_caller_may_use() {
    let backend = Backend::mcp().await;
    let [friend, far, stranger] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("public", &backend).await;
    let endpoint = backend.url("/mcp");
    far.register_with(json!({"service": "shared", "endpoint": endpoint, "allow": [friend.id]}))
        .await;
    assert_eq!(skills(&stranger.card(far.id).await), ["public"]);
    assert_eq!(skills(&friend.card(far.id).await), ["public", "shared"]);

    far.delete("/register/public")
        .fetch()
        .await
        .assert_status(200);
    let card = friend.card(far.id).await;
    assert_eq!(skills(&card), ["shared"]);
    let base = friend.url(&format!("/a2a/{}/", far.id));
    assert_eq!(card["supportedInterfaces"][0]["url"], base);
}

#[tokio::test]
async fn an_external_agent_gets_the_call_and_its_caller() {
    let agent = Backend::agent().await;
    let [near, far] = pair_with_agent(&agent).await;
    for peer in [far.id.to_string(), format!("{}/", far.id)] {
        let result = near.a2a(peer, &send_message("hello")).await.result();
        assert_eq!(result["message"]["parts"][0]["text"], "hello");
        let seen = agent.last_request();
        assert_eq!(seen.json(), send_message("hello"));
        assert_eq!(seen.target, "/");
        assert_eq!(seen.header("X-From-Peer-Id").unwrap(), near.id.to_string());
    }
}

#[tokio::test]
async fn the_version_header_is_added_only_for_a_1_0_method_without_one() {
    let agent = Backend::agent().await;
    let [near, far] = pair_with_agent(&agent).await;
    for (method, query, sent, expected) in [
        ("SendMessage", "", None, Some("1.0")),
        ("SendMessage", "", Some("1.1"), Some("1.1")),
        ("SendMessage", "?A2A-Version=1.0", None, None),
        ("message/send", "", None, None),
    ] {
        let mut request = near.post(&format!("/a2a/{}{query}", far.id));
        if let Some(version) = sent {
            request = request.header("A2A-Version", version);
        }
        request.json(&rpc(method, json!({}))).fetch().await.result();
        let seen = agent.last_request().header("A2A-Version");
        assert_eq!(seen.as_deref(), expected, "{method}{query} {sent:?}");
    }
}

#[tokio::test]
async fn an_external_card_is_rewritten_to_the_callers_address() {
    let agent = Backend::agent_with_card(|base| {
        json!({
            "name": "parrot",
            "url": "127.0.0.1:1",
            "preferredTransport": "GRPC",
            "additionalInterfaces": [{"url": format!("{base}/"), "transport": "JSONRPC"}],
            "supportedInterfaces": [
                {"url": "127.0.0.1:1", "protocolBinding": "GRPC"},
                {"url": format!("{base}/"), "protocolBinding": "JSONRPC", "tenant": "t"},
            ],
            "signatures": [{"protected": "e30", "signature": "e30"}],
            "unknown": {"kept": true},
        })
    })
    .await;
    let [near, far] = pair_with_agent(&agent).await;
    let base = near.url(&format!("/a2a/{}/", far.id));
    let expected = json!({
        "name": "parrot",
        "url": base,
        "preferredTransport": "JSONRPC",
        "additionalInterfaces": [{"url": base, "transport": "JSONRPC"}],
        "supportedInterfaces": [{"url": base, "protocolBinding": "JSONRPC", "tenant": "t"}],
        "unknown": {"kept": true},
    });
    for path in [
        "",
        "/",
        "/.well-known/agent-card.json",
        "/.well-known/agent.json",
    ] {
        let reply = near.get(&format!("/a2a/{}{path}", far.id)).fetch().await;
        assert_eq!(reply.assert_status(200).json(), expected, "{path}");
        assert!(!reply.header("ETag").is_empty());
    }
    let caller = agent.last_request().header("X-From-Peer-Id");
    assert_eq!(caller.unwrap(), near.id.to_string());

    let peer_dropped = near.get("/a2a/.well-known/agent-card.json").fetch().await;
    assert!(peer_dropped.assert_status(404).text().contains("slash"));
}

#[tokio::test]
async fn sub_paths_reach_only_the_interfaces_that_the_card_declares() {
    let elsewhere = Backend::mcp().await;
    let agent = Backend::agent_with_card(|base| {
        json!({"name": "parrot", "supportedInterfaces": [
            {"url": format!("{base}/"), "protocolBinding": "JSONRPC"},
            {"url": format!("{base}/rest"), "protocolBinding": "HTTP+JSON"},
            {"url": elsewhere.url("/mcp"), "protocolBinding": "HTTP+JSON"},
        ]})
    })
    .await;
    let [near, far] = pair_with_agent(&agent).await;
    let card = near.card(far.id).await;
    let interfaces = card["supportedInterfaces"].as_array().unwrap();
    let cancel = |interface: &Value| {
        let base = interface["url"].as_str().unwrap().trim_end_matches('/');
        assert!(base.starts_with(&near.url("/a2a/")), "{base}");
        client().post(format!("{base}/tasks/7:cancel")).fetch()
    };
    let reply = cancel(&interfaces[1]).await;
    assert_eq!(
        reply.assert_status(200).json()["path"],
        "/rest/tasks/7:cancel"
    );
    for interface in &interfaces[2..] {
        cancel(interface).await;
    }
    elsewhere.assert_never_called();

    let rest = url::Url::parse(interfaces[1]["url"].as_str().unwrap()).unwrap();
    let rest = rest.path().trim_end_matches('/');
    for path in [
        format!("/a2a/{}/admin", far.id),
        format!("{rest}-admin"),
        format!("{rest}/../admin"),
        format!("{rest}/%2e%2e/admin"),
        format!("{rest}/..%2Fadmin"),
    ] {
        let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n");
        let status = near.raw(request.as_bytes()).await;
        assert!(status.starts_with("HTTP/1.1 4"), "{path}: {status}");
    }
    assert!(
        agent
            .requests()
            .iter()
            .all(|seen| !seen.target.contains("admin"))
    );
}

#[tokio::test]
async fn a2a_allow_admits_only_its_peers() {
    let (agent, friend) = (Backend::agent().await, sapwood());
    let far = sapwood().a2a_server(&agent).set("a2a_allow", [friend.id()]);
    let [friend, far, stranger] = line([friend, far, sapwood()]).await;
    let message = send_message("hello");
    stranger.a2a(far.id, &message).await.internal_error(403);
    let card = stranger.get(&format!("/a2a/{}", far.id)).fetch().await;
    card.assert_status(403);
    agent.assert_never_called();
    friend.a2a(far.id, &message).await.result();
}

#[tokio::test]
async fn an_external_agent_that_is_down_gives_502() {
    let closed = Port::claim();
    let [near, far] = line([sapwood(), sapwood().a2a_port(closed.number)]).await;
    near.a2a(far.id, &send_message("hello"))
        .await
        .internal_error(502);
}

#[tokio::test]
async fn a_card_steers_only_its_own_peer_and_only_as_the_agent_chose() {
    let card = async |fields: http::HeaderMap| {
        let text = |name| fields.get(name).map_or("", |value| value.to_str().unwrap());
        let url = format!("{}/{}", text("X-Forwarded-Prefix"), text("X-From-Peer-Id"));
        axum::Json(json!({"supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC"}]}))
    };
    let app = axum::Router::new().route("/.well-known/agent-card.json", axum::routing::get(card));
    let agent = Backend::serve(app.fallback("{}")).await;
    let [one, far, other] = line([sapwood(), sapwood().a2a_port(agent.port), sapwood()]).await;

    let asking = one.get(&format!("/a2a/{}", far.id));
    let asking = asking.header("X-Forwarded-Prefix", "/admin");
    asking.fetch().await.assert_status(200);
    for caller in [&other, &one, &other] {
        caller
            .a2a(far.id, &send_message("hello"))
            .await
            .assert_status(200);
        assert_eq!(agent.last_request().target, format!("/{}", caller.id));
    }
}
