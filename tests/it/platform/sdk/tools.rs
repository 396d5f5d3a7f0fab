use super::*;

const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";

fn stdio(command: &Command) -> Value {
    let args = Vec::from_iter(command.get_args().map(|word| word.to_str()));
    json!({ "command": command.get_program().to_str(), "args": args })
}

fn url(port: &Port, path: &str) -> Value {
    json!({ "url": format!("http://{}{path}", port.address()) })
}

/// Has the makers' SDK use the server, and then an agent. `rich` ones have resources and prompts.
async fn use_server(kind: &str, settings: Value, rich: bool) {
    let node = platform().start().await;
    let operator = User::operator(&node).await;
    let server = json!({ "kind": kind, "config": settings.to_string(), "rich": rich.to_string() });
    run_program("mcp", &operator, server).await;
    let model = Model::scripted([Turn::call("echo", json!({ "message": "hello" }))]).await;
    operator.run(&operator.agent_on(&model).await, "go").await;
    let results = model.tool_results();
    assert!(results[0].contains("Echo: hello"), "{kind}: {results:?}");
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn tools_and_keys() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await.admit("ada").await;
    let agent = user.agent_on(&model).await;
    run_program("tools", &user, json!({ "agentId": agent })).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn mcp_servers_of_the_python_sdk() {
    use_server("stdio", stdio(python("mcp_server.py").arg("stdio")), false).await;
    for (dialect, kind) in [
        ("stateful", "http"),
        ("stateless", "streamable-http"),
        ("2026", "http"),
        ("sse", "sse"),
    ] {
        let (mut command, port) = (python("mcp_server.py"), Port::claim());
        let _server = listening(command.args([dialect, &port.number.to_string()]), &port).await;
        use_server(kind, url(&port, "/mcp"), false).await;
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn mcp_servers_of_the_typescript_sdk() {
    let everything = |transport| {
        let mut command = Command::new("node");
        command.arg("--import").arg(installed("dist/loopback.js"));
        command.arg(installed(EVERYTHING)).arg(transport);
        command
    };
    use_server("stdio", stdio(&everything("stdio")), true).await;
    for (transport, path) in [("streamableHttp", "/mcp"), ("sse", "/sse")] {
        let (mut command, port) = (everything(transport), Port::claim());
        let _server = listening(command.env("PORT", port.number.to_string()), &port).await;
        // Either name works for either transport, since users mix them up.
        for kind in ["http", "sse"] {
            use_server(kind, url(&port, path), true).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-platform"]
async fn oauth() {
    let (mut command, port) = (Command::new("node"), Port::claim());
    command.arg(installed("platform/node_modules/.bin/oauth2-mock-server"));
    command.args(["-a", "127.0.0.1", "-p", &port.number.to_string()]);
    let _provider = listening(&mut command, &port).await;
    let at = |path| url(&port, path)["url"].take();
    let mock = json!({
        "client_id": "sapwood", "client_secret": "secret", "scopes": ["openid"],
        "auth_url": at("/authorize"), "token_url": at("/token"),
        "revoke_url": at("/revoke"), "userinfo_url": at("/userinfo"),
    });
    let node = platform()
        .set("oauth_providers", json!({ "mock": mock }))
        .start()
        .await;
    let (user, api) = (
        User::operator(&node).await.admit("ada").await,
        Backend::fixed("ok").await,
    );
    run_program("oauth", &user, json!({ "api": api.url("") })).await;
    let sent = api.last_request().header("authorization").unwrap();
    assert!(sent.starts_with("Bearer eyJ"), "{sent}");
}
