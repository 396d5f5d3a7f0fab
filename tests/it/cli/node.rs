//! `id`, `status`, and what all commands do when something is amiss.

use tempfile::TempDir;

use super::*;

fn folder_with(config: Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("node-config.json"), config.to_string()).unwrap();
    folder
}

async fn run_in(folder: &TempDir, line: &str) -> Finished {
    run(sapwood_command(folder.path()).args(line.split(' '))).await
}

#[track_caller]
fn assert_only_the_config_is_in(folder: &TempDir) {
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn id_needs_no_node_and_is_the_one_that_the_node_then_has() {
    let port = Port::claim();
    let folder = folder_with(json!({"api_port": port.number}));
    let first = run_in(&folder, "id").await;
    assert!(first.stderr.contains("new identity"));
    let again = run_in(&folder, "id --json").await;
    assert_eq!(again.stderr, "");

    let mut node = Process::spawn(&mut sapwood_command(folder.path()));
    let topology = node.topology_at(port.number).await;
    assert_eq!(topology["our_public_key"], first.success().trim_end());
    let expected = json!({"public_key": topology["our_public_key"], "ipv6": topology["our_ipv6"]});
    assert_eq!(again.success(), format!("{expected}\n"));
    run_in(&folder, "status").await.success();
}

#[tokio::test]
async fn with_no_node_every_command_says_so_and_creates_nothing() {
    let port = Port::claim();
    let folder = folder_with(json!({"api_port": port.number}));
    for line in [
        "status",
        "send bob hello",
        "recv",
        "call bob echo",
        "discover",
        "ping bob",
        "publish news hello",
        "subscribe news",
        "inbox list",
        "peer list",
        "alias list",
        "grants",
        "revoke bob",
        "unserve echo",
    ] {
        let complaint = run_in(&folder, line).await.exits(3);
        assert!(complaint.contains("no node answers"), "{line}: {complaint}");
        assert!(complaint.contains(&port.number.to_string()));
    }
    assert_only_the_config_is_in(&folder);
}

#[tokio::test]
async fn another_folder_reaches_the_node_unless_it_has_an_identity_of_its_own() {
    let node = sapwood().start().await;
    let folder = folder_with(json!({"api_port": node.api_port}));
    node.send(node.id, "hello").await;
    assert_eq!(run_in(&folder, "recv").await.success(), "hello");
    assert_only_the_config_is_in(&folder);

    node.send(node.id, "kept").await;
    let other = run_in(&folder, "id").await.success();
    let complaint = run_in(&folder, "inbox purge --all").await.exits(1);
    for named in [&node.id.to_string(), other.trim_end(), "--config"] {
        assert!(complaint.contains(named), "{complaint}");
    }
    assert_eq!(node.recv().await.body, "kept");
}

#[tokio::test]
async fn a_node_that_wants_a_key_is_explained() {
    let guarded = Backend::fixed(http::StatusCode::UNAUTHORIZED).await;
    let folder = folder_with(json!({"api_port": guarded.port}));
    assert!(
        run_in(&folder, "status")
            .await
            .exits(1)
            .contains("--config")
    );
    assert_only_the_config_is_in(&folder);
}

#[tokio::test]
async fn a_lone_nodes_status_says_what_to_do_next() {
    let node = sapwood().start().await;
    let status = node.ok("status").await;
    let (id, address) = (node.id.to_string(), node.address().await);
    for shown in [&id, &address, &node.url(""), "empty", "sapwood peer add"] {
        assert!(status.contains(shown), "{shown} in\n{status}");
    }
}

#[tokio::test]
async fn status_shows_links_services_and_the_inbox() {
    let (backend, closed) = (Backend::mcp().await, Port::claim());
    let dead = format!("tcp://{}", closed.address());
    let [bob, node] = line([sapwood(), sapwood().dial_uri(dead.clone())]).await;
    node.alias("bob", &bob).await;
    let url = backend.url("/mcp?key=hush").replace("//", "//me:hush@");
    node.ok(&format!("serve echo --allow bob --url {url}"))
        .await;
    bob.send(node.id, noise(2048, 1)).await;

    let status = eventually("a latency and an error", async || {
        let status = node.ok("status").await;
        let timed = cell(&status, &bob.uri, "LATENCY").ends_with(" ms");
        (timed && cell(&status, &dead, "LAST ERROR").contains("refused")).then_some(status)
    })
    .await;
    assert_eq!(cell(&status, &bob.uri, "PEER"), "bob");
    assert!(cell(&status, &bob.uri, "STATE").starts_with("up "));
    assert!(cell(&status, &bob.uri, "RECEIVED").ends_with("KiB"));
    assert_eq!(cell(&status, &dead, "STATE"), "down");
    assert_eq!(cell(&status, "echo", "ALLOW LIST"), "bob");
    assert_eq!(cell(&status, "echo", "ENDPOINT"), backend.url("/mcp"));
    assert!(status.contains("1 message, 2.0 KiB"), "{status}");

    let status = node.json("status").await;
    assert_eq!(status["public_key"], json!(node.id));
    assert_eq!(status["peers"][1]["public_key"], json!(bob.id));
    assert_eq!(status["services"]["echo"]["allow"], json!([bob.id]));
    assert_eq!(status["inbox"][0]["bytes"], 2048);
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let node = sapwood().start().await;
    node.alias("me", &node).await;
    for line in ["id", "key", "status", "alias list", "grants --json"] {
        let ending = node.piped(line, Stdio::null(), closed_pipe()).await;
        assert_eq!(ending, (Some(141), String::new()), "{line}");
    }
}

#[tokio::test]
async fn a_mistake_in_a_listener_does_not_show_its_password() {
    let node = sapwood().start().await;
    let refused = node.cli("--listen tls://127.0.0.1?password=hunter2").await;
    let complaint = refused.exits(2);
    assert!(complaint.contains("the port is missing"), "{complaint}");
    assert!(!complaint.contains("hunter2"), "{complaint}");
}
