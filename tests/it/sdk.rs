//! The official MCP and A2A SDKs at both ends of a mesh with a relay. The programs are in
//! `tests/sdk`, and `scripts/test-sdks` installs what they need.

use std::ffi::OsStr;
use std::process::Command;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

const SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";

/// What `mcp_server.py` can show, and the part of it that server-everything can.
const ALL: &str = "echo,progress,sampling,elicitation,cancellation";
const EVERYTHING: &str = "echo,progress,sampling,elicitation";

fn javascript(program: &str) -> Command {
    let mut command = Command::new("node");
    command.arg("--import").arg(installed("dist/loopback.js"));
    command.arg(installed(program));
    command
}

fn published_server(package: &str) -> Command {
    javascript(&format!(
        "node_modules/@modelcontextprotocol/{package}/dist/index.js"
    ))
}

fn words(command: &Command) -> Vec<&OsStr> {
    let program = [command.get_program()].into_iter();
    program.chain(command.get_args()).collect()
}

/// A server, published as `test` to one peer on the other side of a relay.
struct Published {
    nodes: [Node; 3],
    _server: Option<(Process, Port)>,
}

impl Published {
    async fn start(how: &[&OsStr], server: Option<(Process, Port)>) -> Self {
        let nodes = line([sapwood(), sapwood(), sapwood()]).await;
        let mut serve = nodes[2].command();
        serve.args(["serve", "test", "--allow", &nodes[0].id.to_string()]);
        run(serve.args(how)).await.success();
        Self {
            nodes,
            _server: server,
        }
    }

    async fn http(command: &mut Command, port: Port, path: &str) -> Self {
        let server = listening(command, &port).await;
        let url = format!("--url=http://{}{path}", port.address());
        Self::start(&[url.as_ref()], Some((server, port))).await
    }

    async fn python(kind: &str) -> Self {
        let (mut command, port) = (python("mcp_server.py"), Port::claim());
        command.args([kind, &port.number.to_string()]);
        Self::http(&mut command, port, "/mcp").await
    }

    async fn everything(transport: &str, path: &str) -> Self {
        let (mut command, port) = (published_server("server-everything"), Port::claim());
        command.arg(transport).env("PORT", port.number.to_string());
        Self::http(&mut command, port, path).await
    }

    async fn stdio(command: &Command) -> Self {
        Self::start(&[&["--".as_ref()], &words(command)[..]].concat(), None).await
    }

    /// Runs both clients, which must agree on `version` and pass `checks`. `mode` is `auto`, or
    /// `legacy` for a client that knows only sessions. `transport` is `http`, `sse` or `stdio`.
    async fn check(&self, transport: &str, mode: &str, version: &str, checks: &str) {
        let [near, _, far] = &self.nodes;
        let mut connect = Command::new(near.command().get_program());
        connect.args(near.command().get_args());
        connect.args(["connect", &far.id.to_string(), "test"]);
        let url = near.url(&format!("/mcp/{}/test", far.id));
        for mut client in [python("mcp_client.py"), javascript("dist/mcp_client.js")] {
            client.current_dir(near.dir());
            client.args([mode, checks, transport]);
            match transport {
                "stdio" => client.args(words(&connect)),
                _ => client.arg(&url),
            };
            let printed = run(&mut client).await.success();
            let printed = printed.lines().collect::<Vec<_>>().join(",");
            assert_eq!(printed, format!("{version},{checks}"), "{client:?}");
        }
    }

    /// One call with curl's headers, which must be answered in JSON under its own id.
    async fn lone(&self, mut request: Value, id: Value) -> Value {
        let [near, _, far] = &self.nodes;
        request["id"] = id;
        let reply = near.mcp(far.id, "test", &request).await;
        assert_eq!(reply.json()["id"], request["id"], "{reply:?}");
        assert!(reply.header("Content-Type").starts_with("application/json"));
        reply.result()
    }

    /// Scripts written for AXL open a session, but send no `Accept` and expect JSON.
    async fn check_axl_script(&self) {
        let [near, _, far] = &self.nodes;
        let greeting = near.mcp(far.id, "test", &initialize()).await;
        assert!(greeting.result()["serverInfo"].is_object());
        let post = |message: Value| {
            let request = near.post(&format!("/mcp/{}/test", far.id)).json(&message);
            let session = greeting.header("Mcp-Session-Id");
            request.header("Mcp-Session-Id", session).fetch()
        };
        let initialized = notification("notifications/initialized");
        post(initialized).await.assert_status(202);
        let listed = post(tools_list()).await.result();
        assert_eq!(listed["tools"][0]["name"], "echo");
    }

    async fn check_lone_calls(&self) {
        let listed = self.lone(tools_list(), json!(1)).await;
        assert_eq!(listed["tools"][0]["name"], "echo");

        let ids = [json!(1), json!(1), json!("a"), json!((1u64 << 53) + 1)];
        join_all(ids.into_iter().enumerate().map(async |(n, id)| {
            let message = format!("{n} naïve ☃ 🌳");
            let call = tool_call("echo", json!({"message": message}));
            let result = self.lone(call, id).await;
            assert_eq!(result["content"][0]["text"], format!("Echo: {message}"));
        }))
        .await;

        let pace = json!({"duration": 0.2, "steps": 2});
        let mut slow = tool_call("trigger-long-running-operation", pace);
        slow["params"]["_meta"] = json!({"progressToken": 1});
        for result in join_all([1, 1].map(|id| self.lone(slow.clone(), json!(id)))).await {
            assert!(result.to_string().contains("completed"), "{result}");
        }
    }
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn a_stateful_python_server() {
    let server = Published::python("stateful").await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    server.check("http", "legacy", SESSIONS, ALL).await;
    server.check("http", "auto", STATELESS, ALL).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn a_stateless_python_server() {
    let server = Published::python("stateless").await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    // With no session, the server cannot match a client's answer or cancellation to a call.
    server
        .check("http", "legacy", SESSIONS, "echo,progress")
        .await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn a_python_server_of_the_2026_revision_alone() {
    let server = Published::python("2026").await;
    server.check_lone_calls().await;
    server.check("http", "auto", STATELESS, ALL).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn a_python_server_with_the_sse_transport() {
    let server = Published::python("sse").await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    server.check("sse", "legacy", SESSIONS, ALL).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn server_everything_over_http() {
    let server = Published::everything("streamableHttp", "/mcp").await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    server.check("http", "auto", SESSIONS, EVERYTHING).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn server_everything_with_the_sse_transport() {
    let server = Published::everything("sse", "/sse").await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    server.check("sse", "legacy", SESSIONS, EVERYTHING).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn stdio_a_python_server() {
    let server = Published::stdio(python("mcp_server.py").arg("stdio")).await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    server.check("http", "legacy", SESSIONS, ALL).await;
    server.check("http", "auto", STATELESS, ALL).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn stdio_server_everything() {
    let server = Published::stdio(&published_server("server-everything")).await;
    server.check_axl_script().await;
    server.check_lone_calls().await;
    server.check("http", "auto", SESSIONS, EVERYTHING).await;
    server.check("stdio", "auto", SESSIONS, EVERYTHING).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn stdio_server_filesystem() {
    let folder = tempfile::tempdir().unwrap();
    let server = Published::stdio(published_server("server-filesystem").arg(folder.path())).await;
    server.check("http", "auto", SESSIONS, "files").await;
    let list = tool_call("list_directory", json!({"path": folder.path()}));
    let listed = server.lone(list, json!(1)).await;
    let expected = "[FILE] python.txt\n[FILE] typescript.txt";
    assert_eq!(listed["content"][0]["text"], expected);
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn stdio_clients_reach_an_http_server_through_connect() {
    let server = Published::python("stateful").await;
    server.check("stdio", "legacy", SESSIONS, ALL).await;
    server.check("stdio", "auto", STATELESS, ALL).await;
}

async fn run_a2a_client(near: &Node, far: &Node, subject: &str) -> String {
    let url = near.url(&format!("/a2a/{}/", far.id));
    let printed = run(python("a2a_client.py").args([&url, subject])).await;
    printed.success().trim_end().to_owned()
}

/// Runs the client over both bindings, and returns the answer to `lone`.
async fn check_agent(version: &str, lone: Value) -> Value {
    let (mut agent, port) = (python("a2a_agent.py"), Port::claim());
    let _agent = listening(agent.args([version, &port.number.to_string()]), &port).await;
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood().a2a_port(port.number)]).await;
    let answer = near.a2a(far.id, &lone).await.result();
    for binding in ["JSONRPC", "HTTP+JSON"] {
        assert_eq!(run_a2a_client(&near, &far, binding).await, version);
    }
    answer
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn an_agent_of_a2a_1_0() {
    let answer = check_agent("1.0", send_message("hello")).await;
    assert_eq!(answer["task"]["artifacts"][0]["parts"][0]["text"], "hello");
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn an_agent_of_a2a_0_3() {
    let parts = json!([{"kind": "text", "text": "hello"}]);
    let message = json!({"role": "user", "messageId": "1", "parts": parts});
    let answer = check_agent("0.3", rpc("message/send", json!({"message": message}))).await;
    assert_eq!(answer["artifacts"][0]["parts"], parts);
}

#[tokio::test]
#[ignore = "needs scripts/test-sdks"]
async fn the_built_in_agent() {
    let server = Published::python("stateful").await;
    let [near, _, far] = &server.nodes;
    let response: Value = serde_json::from_str(&run_a2a_client(near, far, "test").await).unwrap();
    assert_eq!(response["result"]["tools"][0]["name"], "echo");
}
