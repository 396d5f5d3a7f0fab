//! The everyday commands, run as a user would.

mod call;
mod messages;
mod node;
mod peers;

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::{Command, Stdio};
use std::ptr::null_mut;

use serde_json::{Value, json};

use crate::support::*;

/// Clears the screen, sets the title, returns the cursor and reverses what follows.
const HOSTILE: &str = "\x1b[2J\x1b]0;x\x07\u{9b}1m\r\u{202e}";

impl Node {
    fn invoke(&self, line: &str) -> Command {
        let mut command = self.command();
        command.args(line.split(' '));
        command
    }

    async fn cli(&self, line: &str) -> Finished {
        run(&mut self.invoke(line)).await
    }

    async fn ok(&self, line: &str) -> String {
        self.cli(line).await.success()
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json")).await).unwrap()
    }

    async fn alias(&self, name: &str, peer: &Node) {
        self.ok(&format!("alias set {name} {}", peer.id)).await;
    }

    /// Runs a command on these streams, and gives its exit code and stderr.
    async fn piped(&self, line: &str, input: Stdio, output: Stdio) -> (Option<i32>, String) {
        let mut command = tokio::process::Command::from(self.invoke(line));
        command.stdin(input).stdout(output).stderr(Stdio::piped());
        let child = command.kill_on_drop(true).spawn().unwrap();
        let ended = within(PATIENCE, line, child.wait_with_output()).await;
        let ended = ended.unwrap();
        (
            ended.status.code(),
            String::from_utf8(ended.stderr).unwrap(),
        )
    }

    /// What a command that succeeds shows on a terminal. It must fit the terminal's buffer.
    async fn on_terminal(&self, line: &str) -> String {
        let (mut screen, device) = terminal();
        let (code, complaint) = self.piped(line, Stdio::null(), device.into()).await;
        assert_eq!(code, Some(0), "{complaint}");
        let mut shown = Vec::new();
        // Linux ends the output with an error.
        let _ = screen.read_to_end(&mut shown);
        String::from_utf8(shown).unwrap().replace("\r\n", "\n")
    }
}

impl Finished {
    /// The complaint of a command that must have ended with this code.
    #[track_caller]
    fn exits(self, code: i32) -> String {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self.stderr
    }
}

#[allow(unsafe_code)]
fn terminal() -> (File, File) {
    let (mut screen, mut device) = (0, 0);
    // SAFETY: the null arguments are optional, and nothing else owns the two new descriptors.
    let ends = unsafe {
        let status = libc::openpty(&mut screen, &mut device, null_mut(), null_mut(), null_mut());
        assert_eq!(status, 0);
        (File::from_raw_fd(screen), File::from_raw_fd(device))
    };
    // Another test's child may inherit the device, so reading must not wait for its end.
    rustix::io::ioctl_fionbio(&ends.0, true).unwrap();
    ends
}

fn closed_pipe() -> Stdio {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    // Unlike a close, this holds even if a child that is starting has a copy of our end.
    theirs.shutdown(std::net::Shutdown::Write).unwrap();
    drop(ours);
    std::os::fd::OwnedFd::from(theirs).into()
}

#[track_caller]
fn assert_harmless(shown: &str) {
    let steers = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
    assert!(!shown.contains(steers), "{shown:?}");
}

/// The cell under `heading` in the row that holds `key`, found by its place on the screen.
#[track_caller]
fn cell(table: &str, key: &str, heading: &str) -> String {
    let column = table.lines().find_map(|line| line.find(heading));
    let row = table.lines().find(|line| line.contains(key));
    let (Some(column), Some(row)) = (column, row) else {
        panic!("no {heading} of {key} in\n{table}");
    };
    let rest: String = row.chars().skip(column).collect();
    rest.split("  ").next().unwrap().to_owned()
}
