//! Agent-Diff's Python SDK.

use super::support::*;
use crate::support::*;

async fn check(arguments: &[&str]) {
    let printed = run(sdk_program("agent_diff_client.py").args(arguments))
        .await
        .success();
    assert_eq!(printed, "templates\nsuites\nruns\nexecutors\n");
}

#[tokio::test]
#[ignore = "needs the clients that scripts/test-sandbox installs"]
async fn it_works_on_a_node_and_through_a_peer() {
    let (host, guest) = Sandbox::with_guest().await;
    for sandbox in [host, guest].iter() {
        check(&[&sandbox.key, &sandbox.node.url(&sandbox.prefix)]).await;
    }
}

#[tokio::test]
#[ignore = "needs those clients, and the example config's ports"]
async fn its_default_address_reaches_a_node_with_the_example_config() {
    let dir = tempfile::tempdir().unwrap();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/node-config.example.json");
    std::fs::copy(example, dir.path().join("node-config.json")).unwrap();
    let mut node = Process::spawn(&mut sapwood_command(dir.path()));
    node.wait_for_log("public key").await;
    let key = run(sapwood_command(dir.path()).arg("key")).await.success();
    check(&[key.trim()]).await;
}
