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

#[tokio::test]
#[ignore = "needs root"]
async fn another_accounts_watchdog_has_no_say_in_who_is_the_nodes_user() {
    use std::os::unix::process::CommandExt;
    let node = sapwood().start().await;
    for (account, is_refused) in [(0, true), (65534, false)] {
        let mut watchdog = std::process::Command::new("sh");
        watchdog
            .args(["-c", "read _", "sapwood-watchdog"])
            .uid(account)
            .process_group(0);
        let mut watchdog = watchdog
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let mut curl = std::process::Command::new("curl");
        curl.args(["--silent", "--fail", &node.url("/grants")]);
        let asked = run(curl.process_group(watchdog.id() as i32)).await;
        drop(watchdog.stdin.take());
        watchdog.wait().unwrap();
        assert_eq!(!asked.status.success(), is_refused, "account {account}");
    }
}
