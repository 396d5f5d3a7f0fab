//! What only root can set up: a second user, the default port in a private network, and stock
//! Yggdrasil with a TUN device, which brings the kernel's own IPv6 and TCP to the mesh.

mod links;

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const NOBODY: u32 = 65534;

async fn status_for_nobody(url: &str, arguments: &[&str]) -> String {
    let mut curl = Command::new("curl");
    curl.uid(NOBODY).gid(NOBODY).current_dir("/");
    curl.args(["--silent", "--noproxy", "*", "--output", "/dev/null"]);
    curl.args(["--write-out", "%{http_code}", url])
        .args(arguments);
    run(&mut curl).await.success()
}

#[tokio::test]
#[ignore = "needs root"]
async fn another_user_needs_the_operators_key() {
    let node = sapwood().start().await;
    node.send(node.id, "private").await;
    for path in [
        "/topology",
        "/recv",
        "/services",
        &format!("/a2a/{}", node.id),
    ] {
        assert_eq!(
            status_for_nobody(&node.url(path), &[]).await,
            "401",
            "{path}"
        );
    }
    let key = format!("X-API-Key: {}", node.operator_key().await);
    assert_eq!(
        status_for_nobody(&node.url("/recv"), &["--header", &key]).await,
        "200"
    );
}

#[tokio::test]
#[ignore = "needs root"]
async fn trusted_clients_need_no_key() {
    let spec = sapwood().set("trusted_clients", ["127.0.0.2/32"]);
    let node = spec.start().await;
    for (source, status) in [("127.0.0.2", "200"), ("127.0.0.3", "401")] {
        let from = ["--interface", source];
        assert_eq!(
            status_for_nobody(&node.url("/topology"), &from).await,
            status
        );
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn with_no_config_a_node_keeps_its_identity_and_listens_only_on_loopback() {
    let _private = Namespace::new().enter();
    let home = TempDir::new().unwrap();
    let mut ids = Vec::new();
    for _ in 0..2 {
        let elsewhere = TempDir::new().unwrap();
        let mut node = Process::spawn(sapwood_command(home.path()).current_dir(&elsewhere));
        let topology = node.topology_at(9002).await;
        assert_eq!(topology["peers"], json!([]));
        ids.push(topology["our_public_key"].clone());

        let listening = run(Command::new("ss").arg("-Hlntu")).await.success();
        assert_eq!(listening.lines().count(), 1, "{listening}");
        assert!(listening.contains("127.0.0.1:9002"), "{listening}");
    }
    assert_eq!(ids[0], ids[1]);
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_example_config_starts_and_dials_nobody() {
    let _private = Namespace::new().enter();
    let dir = TempDir::new().unwrap();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/node-config.example.json");
    std::fs::copy(example, dir.path().join("node-config.json")).unwrap();
    let mut node = Process::spawn(&mut sapwood_command(dir.path()));
    for port in [9002, 9003, 8000, 8530] {
        assert_eq!(node.topology_at(port).await["peers"], json!([]));
    }
}

#[cfg(feature = "demo")]
#[tokio::test]
#[ignore = "needs root"]
async fn the_lines_that_the_demo_prints_can_be_pasted() {
    let _private = Namespace::new().enter();
    let dir = TempDir::new().unwrap();
    let mut command = sapwood_command(dir.path());
    let mut demo = Process::spawn(command.env("TMPDIR", dir.path()).arg("demo"));
    let output = demo.wait_for_log("Ctrl").await.replace("\\\n", " ");
    let lines = output
        .lines()
        .filter(|line| line.trim().starts_with("curl"));
    let mut answers = String::new();
    for line in lines {
        let mut shell = Command::new("sh");
        answers += &run(shell.env("no_proxy", "*").args(["-c", line]))
            .await
            .success();
    }
    assert!(
        answers.contains("Dublin") && answers.contains("mcp_response"),
        "{answers}"
    );
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn sapwood_relays_a_tunnel_between_stock_nodes() {
    let tunnel = Tunnel::start(Some(sapwood())).await;
    let _inside = tunnel.near.enter();
    converge(&tunnel.nodes).await;
    for direction in [&[][..], &["--reverse"]] {
        let received = tunnel
            .iperf(&[&["--bytes", "100M"], direction].concat())
            .await;
        // iperf3 stops counting once the sender has written everything.
        assert!(
            received["bytes"].as_u64().unwrap() > 50_000_000,
            "{received}"
        );
    }
}

/// Links `ours` with a stock node that has a TUN device, and pings until packets get through.
async fn with_tun(ours: Spec) -> [Node; 2] {
    let nodes = line([ours, stock().set("IfName", "auto")]).await;
    ping(&nodes[0], 56).await;
    nodes
}

async fn ping(node: &Node, size: usize) {
    let mut ping = Command::new("ping");
    ping.args([
        "-c",
        "1",
        "-w",
        "2",
        "-s",
        &size.to_string(),
        &node.address().await,
    ]);
    eventually("an echo", async || {
        run(&mut ping).await.status.success().then_some(())
    })
    .await;
}

/// Writes `bytes` to the node's envelope port, and returns all that comes back before it hangs up.
async fn converse(node: &Node, bytes: &[u8]) -> Vec<u8> {
    let mut stream = connect(node).await.unwrap();
    let mut replies = Vec::new();
    // A refusal may show as a reset at any of these steps.
    let _ = stream.write_all(bytes).await;
    let _ = stream.shutdown().await;
    let _ = within(PATIENCE, "a hang-up", stream.read_to_end(&mut replies)).await;
    replies
}

async fn connect(node: &Node) -> std::io::Result<TcpStream> {
    TcpStream::connect((node.address().await, 7000)).await
}

fn frame(message: impl AsRef<[u8]>) -> Vec<u8> {
    let message = message.as_ref();
    [
        &u32::try_from(message.len()).unwrap().to_be_bytes(),
        message,
    ]
    .concat()
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn a_node_answers_pings_and_envelopes_from_the_kernel() {
    let _private = Namespace::new().enter();
    let backend = Backend::mcp().await;
    let [ours, theirs] = with_tun(sapwood()).await;
    ping(&ours, 1200).await;
    ours.register("echo", &backend).await;

    let call = json!({"service": "echo", "request": echo("hello")}).to_string();
    let large = noise(4 * MIB, 1);
    let reply = converse(
        &ours,
        &[frame("first"), frame(call), frame(&large)].concat(),
    )
    .await;
    assert_eq!(reply, frame(&reply[4..]));
    let reply: Value = serde_json::from_slice(&reply[4..]).unwrap();
    assert_eq!(reply["service"], "echo");
    assert_eq!(reply["response"]["result"]["content"][0]["text"], "hello");
    for expected in ["first".into(), large] {
        let message = ours.recv().await;
        assert!(message.body == expected && message.from == theirs.id);
    }
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn malformed_envelopes_are_refused_and_the_node_stays_up() {
    let _private = Namespace::new().enter();
    let backend = Backend::mcp().await;
    let [ours, _theirs] = with_tun(sapwood().set("max_message_size", 1000)).await;
    ours.register("echo", &backend).await;

    let oversize = [frame(noise(1001, 1)), frame("after the oversize one")].concat();
    for bytes in [
        &[0, 0][..],
        &[0xff; 100],
        &frame("cut short")[..8],
        &oversize,
    ] {
        assert_eq!(converse(&ours, bytes).await, b"");
    }
    for envelope in [
        r#"{"service": "nothing", "request": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}"#,
        r#"{"service": "echo/../../recv", "request": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}"#,
        r#"{"service": "echo\r\nX: y", "request": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}"#,
        r#"{"a2a": true, "request": {"id": 1}}"#,
    ] {
        let reply = converse(&ours, &frame(envelope)).await;
        assert!(
            String::from_utf8_lossy(&reply).contains(r#""error""#),
            "{envelope}"
        );
    }
    backend.assert_never_called();
    ours.assert_inbox_empty().await;
    converse(&ours, &frame("still up")).await;
    assert_eq!(ours.recv().await.body, "still up");
}

#[tokio::test]
#[ignore = "needs root and YGGDRASIL_BIN"]
async fn envelope_connections_are_capped_and_timed_out() {
    let _private = Namespace::new().enter();
    let limits = sapwood().set("max_concurrent_conns", 2);
    let limits = limits.set("conn_read_timeout_secs", 2);
    let [ours, _theirs] = with_tun(limits.set("conn_idle_timeout_secs", 3)).await;

    let mut idle = connect(&ours).await.unwrap();
    idle.write_all(&frame("admitted")).await.unwrap();
    assert_eq!(ours.recv().await.body, "admitted");
    let mut stalled = connect(&ours).await.unwrap();
    let unfinished = frame("never finished");
    stalled.write_all(&unfinished[..8]).await.unwrap();

    let third = tokio::time::timeout(seconds(1), connect(&ours)).await;
    assert!(!matches!(third, Ok(Ok(_))), "a third was admitted");
    for stream in [&mut stalled, &mut idle] {
        assert!(
            within(seconds(5), "a time-out", stream.read_u8())
                .await
                .is_err()
        );
    }
    converse(&ours, &frame("room again")).await;
    assert_eq!(ours.recv().await.body, "room again");
}
