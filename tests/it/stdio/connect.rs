//! `sapwood connect`, driven as an MCP host would.

use std::process::Stdio;

use rustix::process::Signal;
use tempfile::TempDir;
use tokio::io::BufReader;
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::puppet::{Party, ended, signal};
use super::*;

type Host = Party<ChildStdout, ChildStdin>;

/// The process, and the empty folder that is its home.
struct Running(Child, TempDir);

fn connect(port: u16, peer: sapwood::PeerId, service: &str) -> (Host, Running) {
    connect_by(["--node", &format!("127.0.0.1:{port}")], peer, service)
}

fn connect_by(option: [&str; 2], peer: sapwood::PeerId, service: &str) -> (Host, Running) {
    let home = TempDir::new().unwrap();
    let mut command = tokio::process::Command::from(sapwood_command(home.path()));
    command.args(["connect", &peer.to_string(), service]);
    command.args(option);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    let host = Party {
        pid: child.id().unwrap() as i32,
        env: String::new(),
        input: BufReader::new(child.stdout.take().unwrap()),
        output: child.stdin.take().unwrap(),
    };
    (host, Running(child, home))
}

impl Running {
    async fn assert_ends_cleanly(mut self) {
        let status = within(PATIENCE, "connect to end", self.0.wait()).await;
        assert!(status.unwrap().success());
        assert_eq!(self.1.path().read_dir().unwrap().count(), 0);
    }
}

impl Rig {
    fn connect(&self) -> (Host, Running) {
        connect(self.near.api_port, self.far.id, SERVICE)
    }

    async fn handshake(&self, host: &mut Host, version: &str) -> Puppet {
        host.say(initialize()).await;
        host.say(notification("notifications/initialized")).await;
        let mut puppet = self.stage.greet(version).await;
        puppet.expect("notifications/initialized").await;
        assert_eq!(host.hear().await["result"]["protocolVersion"], version);
        puppet
    }
}

#[tokio::test]
async fn a_session_carries_everything_both_ways_and_ends_with_the_input() {
    let rig = Rig::start().await;
    let (mut host, running) = rig.connect();
    let mut puppet = rig.handshake(&mut host, "2025-11-25").await;
    puppet.say(log_line("unprompted")).await;
    assert_eq!(host.hear().await, log_line("unprompted"));

    host.say(with_id(echo("slow"), 9007199254740993u64)).await;
    let slow = puppet.hear().await;
    host.say(with_id(tools_list(), "quick")).await;
    puppet.serve("tools/list", json!({})).await;
    assert_eq!(host.hear().await["id"], "quick");

    puppet.say(rpc("sampling/createMessage", json!({}))).await;
    host.serve("sampling/createMessage", json!("sampled")).await;
    assert_eq!(puppet.hear().await["result"], "sampled");

    host.say(with_id(tools_list(), "unwanted")).await;
    let unwanted = puppet.hear().await;
    host.say(notice("cancelled", json!({"requestId": "unwanted"})))
        .await;
    assert_eq!(puppet.hear().await["params"]["requestId"], unwanted["id"]);

    let Party {
        mut input, output, ..
    } = host;
    drop(output);
    let text = "é".repeat(8 * MIB);
    puppet.answer(&slow, json!(text)).await;
    let mut rest = String::new();
    tokio::io::AsyncReadExt::read_to_string(&mut input, &mut rest)
        .await
        .unwrap();
    assert!(
        rest == format!("{{\"jsonrpc\":\"2.0\",\"id\":9007199254740993,\"result\":\"{text}\"}}\n")
    );
    running.assert_ends_cleanly().await;
    ended(puppet.pid).await;
}

#[tokio::test]
async fn a_dead_session_is_reopened_and_a_signal_ends_it() {
    let rig = Rig::start().await;
    let (mut host, running) = rig.connect();
    let mut puppet = rig.handshake(&mut host, "2025-03-26").await;
    host.say(tools_list()).await;
    puppet.hear().await;
    puppet.crash();
    let failure = host.hear().await;
    assert!(
        failure["id"] == 1 && failure.to_string().contains("exit status: 3"),
        "{failure}"
    );

    host.say(json!([with_id(tools_list(), 2), with_id(tools_list(), 3)]))
        .await;
    let mut puppet = rig.stage.greet("2025-03-26").await;
    puppet.expect("notifications/initialized").await;
    puppet.serve("tools/list", json!("a")).await;
    puppet.serve("tools/list", json!("b")).await;
    let response = |id, result| json!({"jsonrpc": "2.0", "id": id, "result": result});
    assert_eq!(
        host.hear().await,
        json!([response(2, "a"), response(3, "b")])
    );
    puppet.say(log_line("anew")).await;
    assert_eq!(host.hear().await, log_line("anew"));

    signal(host.pid, Signal::TERM);
    running.assert_ends_cleanly().await;
    ended(puppet.pid).await;
}

#[tokio::test]
async fn stateless_calls_get_their_mirror_headers_and_cancel_by_closing() {
    let rig = Rig::start().await;
    let (mut host, running) = rig.connect();
    host.say(stateless(tool_call("find", json!({"region": "é"}))))
        .await;
    let mut puppet = rig.stage.discover().await;
    let call = loop {
        match puppet.hear().await {
            list if list["method"] == "tools/list" => puppet.answer(&list, mirrored_tools()).await,
            call => break call,
        }
    };
    puppet.answer(&call, json!("found")).await;
    assert_eq!(host.hear().await["result"], "found");

    let listen = stateless(rpc("subscriptions/listen", json!({})));
    host.say(&listen).await;
    let seen = puppet.hear().await;
    host.say(notice("cancelled", json!({"requestId": 1}))).await;
    assert_eq!(puppet.hear().await["params"]["requestId"], seen["id"]);

    host.say(with_id(listen, 2)).await;
    puppet.hear().await;
    drop(host.output);
    running.assert_ends_cleanly().await;
    puppet.expect("notifications/cancelled").await;
}

#[tokio::test]
async fn every_failure_is_an_error_with_the_requests_id() {
    let (node, unused) = (sapwood().start().await, Port::claim());
    let page = Backend::fixed((http::StatusCode::BAD_GATEWAY, "<h1>\ndown</h1>")).await;
    node.register("page", &page).await;
    for (port, service, cause) in [
        (unused.number, "any", "no node answers"),
        (node.api_port, "unknown", "Service not found"),
        (node.api_port, "page", "down"),
    ] {
        let (mut host, _running) = connect(port, node.id, service);
        for (line, code) in [("{", -32700), ("7", -32600), ("[]", -32600)] {
            host.say(line).await;
            assert_eq!(host.hear().await["error"]["code"], code);
        }
        host.say(with_id(initialize(), "x")).await;
        let failure = host.hear().await;
        assert!(
            failure["id"] == "x" && failure["error"].to_string().contains(cause),
            "{failure}"
        );
    }
}

#[cfg(feature = "demo")]
#[tokio::test]
async fn a_host_reaches_an_http_server_of_the_official_sdk() {
    let backend = Backend::weather().await;
    let [near, far] = pair_serving(&backend).await;
    let (mut host, running) = connect(near.api_port, far.id, "echo");
    let weather = tool_call("get_weather", json!({"city": "Oslo"}));
    host.say(stateless(weather.clone())).await;
    assert!(host.hear().await["result"].to_string().contains("Oslo"));

    host.say(initialize()).await;
    host.say(notification("notifications/initialized")).await;
    host.say(weather).await;
    assert!(host.hear().await["result"]["protocolVersion"].is_string());
    assert!(host.hear().await["result"].to_string().contains("Oslo"));
    drop(host);
    running.assert_ends_cleanly().await;
    assert!(
        backend
            .requests()
            .iter()
            .any(|seen| seen.method == Method::DELETE)
    );
}

#[tokio::test]
async fn a_server_of_2024_11_05_is_reached_and_reopened() {
    use axum::routing::{get, post};

    // Each stream answers `initialize` and one call, and ends at the next.
    let (requests, _) = tokio::sync::broadcast::channel::<Value>(8);
    let posted = requests.clone();
    let take = async move |axum::Json(message): axum::Json<Value>| {
        if message.get("id").is_some() {
            posted.send(message).unwrap();
        }
        http::StatusCode::ACCEPTED
    };
    let stream = async move || {
        let (mut requests, (events, mut queue)) =
            (requests.subscribe(), tokio::sync::mpsc::channel(8));
        tokio::spawn(async move {
            events
                .send("event: endpoint\ndata: /messages\n\n".to_owned())
                .await
                .unwrap();
            for result in [json!({"protocolVersion": "2024-11-05"}), json!("answered")] {
                let id = requests.recv().await.unwrap()["id"].take();
                let response = json!({"jsonrpc": "2.0", "id": id, "result": result});
                events.send(format!("data: {response}\n\n")).await.unwrap();
            }
            requests.recv().await
        });
        let events = futures_util::stream::poll_fn(move |context| {
            queue
                .poll_recv(context)
                .map(|event| event.map(std::io::Result::Ok))
        });
        (
            [("Content-Type", "text/event-stream")],
            axum::body::Body::from_stream(events),
        )
    };
    let app = axum::Router::new().route("/mcp", get(stream));
    let backend = Backend::serve(app.route("/messages", post(take))).await;
    let [near, far] = pair_serving(&backend).await;
    let (mut host, _running) = connect(near.api_port, far.id, "echo");
    host.say(initialize()).await;
    assert_eq!(host.hear().await["result"]["protocolVersion"], "2024-11-05");
    for _ in 0..2 {
        host.say(tools_list()).await;
        assert_eq!(host.hear().await["result"], "answered");
        host.say(tools_list()).await;
        assert_eq!(host.hear().await["error"]["code"], -32603);
    }
}

#[tokio::test]
async fn a_config_file_with_relative_paths_names_the_node_from_any_folder() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    let file = near.dir().join("config.json");
    let (mut host, running) = connect_by(["--config", file.to_str().unwrap()], far.id, "echo");
    host.say(tools_list()).await;
    assert_eq!(host.hear().await["result"]["tools"][0]["name"], "echo");
    let caller = backend.last_request().header("X-From-Peer-Id");
    assert_eq!(caller.unwrap(), near.id.to_string());
    drop(host);
    running.assert_ends_cleanly().await;
}

#[tokio::test]
async fn a_stream_that_the_server_ends_early_is_resumed() {
    // It hangs up on every POST, and gives the response to a GET that names the last event.
    let server = async |fields: http::HeaderMap| {
        let text = |name| fields.get(name).map(|value| value.to_str().unwrap());
        let response = |result: Value| {
            let response = json!({"jsonrpc": "2.0", "id": 1, "result": result});
            format!("data: {response}\n\n")
        };
        let events = match (text("Mcp-Session-Id"), text("Last-Event-ID")) {
            (None, None) => "id: opening\nretry: 10\ndata:\n\n".into(),
            (Some("s"), Some("opening")) => response(json!({"protocolVersion": "2025-11-25"})),
            (Some("s"), None) => format!("id: 1\nretry: 10\ndata: {}\n\n", log_line("first")),
            (Some("s"), Some("1")) => format!("id: 2\ndata: {}\n\n", log_line("second")),
            (Some("s"), Some("2")) => response(json!("whole")),
            _ => "id:\n\n".into(),
        };
        let head = [
            ("Content-Type", "text/event-stream"),
            ("Mcp-Session-Id", "s"),
        ];
        (head, events)
    };
    let backend = Backend::serve(axum::Router::new().fallback(server)).await;
    let [near, far] = pair_serving(&backend).await;
    let (mut host, _running) = connect(near.api_port, far.id, "echo");
    host.say(initialize()).await;
    assert_eq!(host.hear().await["result"]["protocolVersion"], "2025-11-25");
    host.say(tools_list()).await;
    assert_eq!(host.hear().await, log_line("first"));
    assert_eq!(host.hear().await, log_line("second"));
    assert_eq!(host.hear().await["result"], "whole");

    let requests = backend.requests();
    let posts = requests.iter().filter(|seen| seen.method == Method::POST);
    assert_eq!(posts.count(), 2);
}
