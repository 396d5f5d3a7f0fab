//! A stdio server whose every word the test decides: a shell that joins its pipes to two FIFOs.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;

use crate::support::*;

pub const SCRIPT: &str = r#"
    trap 'echo last words >&2; exit 3' USR1
    mkfifo $$.in $$.out
    env > $$.env
    exec 3<&0
    cat $$.out &
    cat <&3 > $$.in &
    echo $$ >> started
    wait $!
"#;

/// The folder in which puppets run.
pub struct Stage {
    dir: TempDir,
    met: AtomicUsize,
}

impl Stage {
    pub fn new() -> Self {
        Self {
            dir: TempDir::new().unwrap(),
            met: AtomicUsize::new(0),
        }
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn service(&self) -> Value {
        self.service_running(SCRIPT)
    }

    pub fn service_running(&self, script: &str) -> Value {
        json!({"command": "sh", "args": ["-c", script], "cwd": self.dir(), "allow": ["*"]})
    }

    /// The ids that processes have added to the file `started`.
    pub fn started(&self) -> Vec<i32> {
        let text = fs::read_to_string(self.dir().join("started")).unwrap_or_default();
        text.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    /// The next puppet to start.
    pub async fn meet(&self) -> Puppet {
        let index = self.met.fetch_add(1, Ordering::Relaxed);
        let pid = eventually("a child", async || self.started().get(index).copied()).await;
        let base = self.dir().join(pid.to_string());
        let open = move || {
            let input = File::open(base.with_extension("in"))?;
            let output = File::options()
                .write(true)
                .open(base.with_extension("out"))?;
            std::io::Result::Ok((
                input,
                output,
                fs::read_to_string(base.with_extension("env"))?,
            ))
        };
        let (input, output, env) = tokio::task::spawn_blocking(open).await.unwrap().unwrap();
        Puppet {
            pid,
            env,
            input: BufReader::new(pipe::Receiver::from_file(input).unwrap()),
            output: pipe::Sender::from_file(output).unwrap(),
        }
    }

    /// The next puppet, once it has answered `initialize`.
    pub async fn greet(&self, version: &str) -> Puppet {
        let mut puppet = self.meet().await;
        let result = json!({"protocolVersion": version, "capabilities": {}});
        puppet.serve("initialize", result).await;
        puppet
    }

    /// The next puppet, once it has answered the probe as a server of 2026-07-28.
    pub async fn discover(&self) -> Puppet {
        let mut puppet = self.meet().await;
        let result = json!({"supportedVersions": ["2026-07-28"], "capabilities": {}});
        puppet.serve("server/discover", result).await;
        puppet
    }
}

pub type Puppet = Party<pipe::Receiver, pipe::Sender>;

/// The test's end of a conversation in lines of JSON with a process.
pub struct Party<R, W> {
    pub pid: i32,
    pub env: String,
    pub input: BufReader<R>,
    pub output: W,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Party<R, W> {
    /// Empty at the end.
    pub async fn line(&mut self) -> String {
        let mut line = String::new();
        let read = within(PATIENCE, "a line", self.input.read_line(&mut line));
        read.await.unwrap();
        line
    }

    pub async fn hear(&mut self) -> Value {
        let line = self.line().await;
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line:?}"))
    }

    pub async fn expect(&mut self, method: &str) -> Value {
        let message = self.hear().await;
        assert_eq!(message["method"], method, "{message}");
        message
    }

    pub async fn say(&mut self, line: impl std::fmt::Display) {
        let line = format!("{line}\n");
        self.output.write_all(line.as_bytes()).await.unwrap();
    }

    pub async fn answer(&mut self, request: &Value, result: Value) {
        self.say(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
            .await;
    }

    pub async fn refuse(&mut self, request: &Value, code: i32) {
        let error = json!({"code": code, "message": "refused"});
        self.say(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}))
            .await;
    }

    /// Answers the next request, which must be for `method`.
    pub async fn serve(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method).await;
        self.answer(&request, result).await;
        request
    }
}

impl Puppet {
    /// Makes it exit with status 3.
    pub fn crash(&self) {
        signal(self.pid, Signal::USR1);
    }
}

pub fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

/// An orphan that nobody reaps has ended too.
pub fn is_running(pid: i32) -> bool {
    if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
        return stat.is_ok_and(|stat| !stat.contains(") Z "));
    }
    let mut ps = Command::new("ps");
    let state = ps.args(["-o", "stat=", "-p", &pid.to_string()]).output();
    !matches!(state.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
}

pub async fn ended(pid: i32) {
    let what = format!("the end of process {pid}");
    eventually(&what, async || (!is_running(pid)).then_some(())).await;
}
