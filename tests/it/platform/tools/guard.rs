//! Every target here is a server of the test's own. `access::reach` tests the classes of address.

use super::*;

/// Checks that no way of naming a URL gets through to `base`.
async fn assert_refused(user: &User, base: &str, cause: &str) {
    let url = format!("{base}/topology");
    let tool = make(user, at(&url, &url)).await;
    let server = json!({ "name": "s", "transportType": "http", "url": url });
    let server = text(&user.post("/v1/mcp/servers", server).await["serverId"]);
    let agent =
        json!({ "name": "a", "modelProvider": "custom", "modelId": "m", "modelBaseUrl": url });
    let agent = text(&user.post("/v1/agents", agent).await["agentId"]);
    for (path, body) in [
        (format!("/v1/tools/{tool}/invoke"), NONE),
        (
            "/v1/tools/web_scraper/invoke".into(),
            json!({ "input": { "url": url } }),
        ),
        (format!("/v1/mcp/servers/{server}/sync"), NONE),
        ("/v1/agents/run".into(), run_body(&agent, "hello")),
    ] {
        let message = user.refused(502, "POST", &path, body).await;
        assert!(message.contains(cause), "{path} for {base}: {message}");
    }
}

#[tokio::test]
async fn loopback_is_refused_in_every_spelling() {
    let (_node, operator, _) = start_with(platform().set("outbound_allow", NONE)).await;
    let server = mirror().await;
    for host in [
        "127.0.0.1",
        "localhost",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
    ] {
        let base = format!("http://{host}:{}", server.port);
        assert_refused(&operator, &base, "outbound_allow").await;
    }
    server.assert_never_called();
}

#[tokio::test]
async fn an_allowed_server_cannot_redirect_to_one_that_is_not() {
    let (open, closed) = (mirror().await, mirror().await);
    let allowed = [format!("localhost:{}", open.port)];
    let (_node, _, ada) = start_with(platform().set("outbound_allow", &allowed)).await;
    let base = format!("http://{}", allowed[0]);
    let tool = make(&ada, at("t", &format!("{base}/redirect?to={{{{to}}}}"))).await;
    assert_eq!(
        invoke(&ada, &tool, json!({ "to": "/next" })).await["url"],
        "/next"
    );
    let by_name = format!("http://localhost:{}", closed.port);
    for to in [closed.url(""), by_name, open.url("")] {
        let message = invoke_refused(&ada, 502, &tool, json!({ "to": to })).await;
        assert!(message.contains("outbound_allow"), "{message}");
    }
    closed.assert_never_called();
}

#[tokio::test]
async fn a_model_server_cannot_redirect_elsewhere() {
    let ((_node, _, ada), other) = (start().await, Model::echo().await);
    let to = format!("{}/chat/completions", other.url());
    let first = Backend::fixed(axum::response::Redirect::temporary(&to)).await;
    let agent = ada
        .agent_with(&other, json!({ "modelBaseUrl": first.url("/v1") }))
        .await;
    ada.refused(502, "POST", "/v1/agents/run", run_body(&agent, "hello"))
        .await;
    first.last_request();
    other.backend.assert_never_called();
}

#[tokio::test]
async fn the_node_itself_is_refused_even_where_loopback_is_allowed() {
    let (node, operator, _) = start().await;
    for host in ["127.0.0.1", "localhost"] {
        let base = format!("http://{host}:{}", node.api_port);
        assert_refused(&operator, &base, "own listeners").await;
    }
}

#[tokio::test]
async fn a_connection_made_for_the_operator_serves_no_tool() {
    let (node, _, ada) = start_with(platform().set("outbound_allow", NONE)).await;
    let service = Backend::mcp().await;
    let tool = make(&ada, at("t", &service.url("/mcp"))).await;
    node.register("echo", &service).await;
    node.call_echo(node.id, "keep the connection").await;
    assert!(
        invoke_refused(&ada, 502, &tool, NONE)
            .await
            .contains("outbound_allow")
    );
    assert!(service.requests().iter().all(|it| it.method == "POST"));
}

#[tokio::test]
async fn a_bad_setting_stops_the_start() {
    for (key, value) in [
        ("outbound_allow", json!(["http://localhost"])),
        ("oauth_providers", json!({ "own": { "client_id": "id" } })),
    ] {
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::claim());
        let config = json!({ key: value, "api_port": port.number });
        std::fs::write(folder.path().join("node-config.json"), config.to_string()).unwrap();
        let complaint = run(&mut sapwood_command(folder.path())).await.failure();
        assert!(complaint.contains(key), "{complaint}");
    }
}
