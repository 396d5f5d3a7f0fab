//! Other accounts on the node's machine.

use std::io::Read;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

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

/// A shell that leads a group, and ends when it is dropped.
struct Leader(Child);

impl Leader {
    const SCRIPT: &str = "echo; read _";

    fn watchdog(account: u32, mark: &str) -> Self {
        let words = ["-c", Self::SCRIPT, "sapwood-watchdog", mark];
        Self::start(Command::new("sh").args(words).uid(account))
    }

    fn bearer(account: u32, mark: &str) -> Self {
        let words = [&format!("--locks={mark}:"), "sh", "-c", Self::SCRIPT];
        Self::start(Command::new("prlimit").args(words).uid(account))
    }

    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut shell = command.process_group(0).spawn().unwrap();
        shell.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        Self(shell)
    }

    /// Whether a keyless caller in its group counts as the node's user.
    async fn group_may_operate(&self, node: &Node) -> bool {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", &node.url("/grants")]);
        let asked = run(curl.process_group(self.0.id() as i32)).await;
        asked.status.success()
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn another_accounts_watchdog_or_mark_has_no_say_in_who_is_the_nodes_user() {
    let node = sapwood().start().await;
    let mark = rand::random_range(1u64 << 48..1 << 62).to_string();
    let _watching = Leader::watchdog(0, &mark);
    for (account, may_operate) in [(0, false), (65534, true)] {
        for (role, leader) in [
            ("watchdog", Leader::watchdog(account, &mark)),
            ("bearer", Leader::bearer(account, &mark)),
        ] {
            let found = leader.group_may_operate(&node).await;
            assert_eq!(found, may_operate, "a {role} of account {account}");
        }
    }
}
