//! Other accounts on the node's machine.

use std::net::TcpListener;

use crate::support::*;

#[tokio::test]
#[ignore = "needs root"]
async fn a_command_sends_nothing_to_another_account_on_the_nodes_port() {
    let mut node = sapwood().start().await;
    node.kill();
    let squatter = TcpListener::bind(node.url("").trim_start_matches("http://")).unwrap();
    std::os::unix::fs::fchown(&squatter, Some(65534), None).unwrap();
    squatter.set_nonblocking(true).unwrap();

    let status = run(node.command().arg("status")).await;
    assert!(status.failure().contains("another account"));
    let doctor = run(node.command().arg("doctor")).await;
    assert!(doctor.stdout.contains("another account"));
    assert!(squatter.accept().is_err());
}
