//! The outside programs that the scripts install in `tests/sdk`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Port, Process, eventually};

pub fn installed(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/sdk")
        .join(path);
    assert!(path.exists(), "no {path:?}: run its script in scripts/");
    path
}

/// A program that uses the MCP or A2A SDK.
pub fn python(program: &str) -> Command {
    let mut command = Command::new(installed(".venv/bin/python"));
    command.arg(installed(program));
    command.env("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false");
    command
}

pub async fn listening(command: &mut Command, port: &Port) -> Process {
    let mut server = Process::spawn(command);
    eventually("the server to listen", async || {
        server.assert_running();
        port.is_open().then_some(())
    })
    .await;
    server
}
