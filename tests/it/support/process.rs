//! Child processes that never outlive their test.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::{client, eventually};

const LOG_LINES_SHOWN: usize = 60;

/// The path in an environment variable. A test that lacks its outside program fails; it never skips.
pub fn outside_path(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} must be set"));
    std::fs::canonicalize(&path).unwrap_or_else(|error| panic!("{variable}={path:?}: {error}"))
}

/// The binary under test (`SAPWOOD_BIN`, else Cargo's), with `dir` as its working and home folder.
pub fn sapwood_command(dir: &Path) -> Command {
    let mut command = Command::new(match std::env::var_os("SAPWOOD_BIN") {
        Some(_) => outside_path("SAPWOOD_BIN"),
        None => env!("CARGO_BIN_EXE_sapwood").into(),
    });
    command
        .current_dir(dir)
        .env("HOME", dir)
        .env_remove("XDG_CACHE_HOME")
        .env_remove("XDG_DATA_HOME")
        .env_remove("XDG_STATE_HOME");
    // A test must never reach a real provider with the developer's key.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().ends_with(b"_API_KEY") {
            command.env_remove(name);
        }
    }
    command
}

/// A running program. Dropping it kills it, and prints its log if the test is failing.
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// What a program left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program to its end.
pub async fn run(command: &mut Command) -> Finished {
    Process::spawn(command).finish().await
}

impl Finished {
    /// The output of a program that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// The complaint of a program that must have failed, and not by a panic or a signal.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.status.code(), Some(1..100)), "{self:#?}");
        self.stderr
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let open = |file: &NamedTempFile| Stdio::from(file.reopen().unwrap());
        #[cfg(target_os = "linux")]
        die_with_parent(command);
        let name = format!("{command:?}");
        let child = command
            .stdin(Stdio::null())
            .stdout(open(&stdout))
            .stderr(open(&stderr))
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self {
            name,
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Everything written so far, to both streams.
    pub fn log(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    /// Waits until the program has written `text`, and returns its log.
    pub async fn wait_for_log(&mut self, text: &str) -> String {
        eventually(&format!("{text:?} in the log"), async || {
            self.assert_running();
            Some(self.log()).filter(|log| log.contains(text))
        })
        .await
    }

    /// Waits until a node that was started by hand answers on `port`, and returns its `/topology`.
    pub async fn topology_at(&mut self, port: u16) -> serde_json::Value {
        let url = format!("http://127.0.0.1:{port}/topology");
        eventually("the node to start", async || {
            self.assert_running();
            client().get(&url).send().await.ok()?.json().await.ok()
        })
        .await
    }

    pub fn assert_running(&mut self) {
        let status = self.child.try_wait().unwrap();
        assert!(status.is_none(), "{} ended: {status:?}", self.name);
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub fn kill(&mut self) {
        // Both calls fail only if the process has already been reaped.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub async fn finish(mut self) -> Finished {
        let what = format!("the end of {}", self.name);
        let status = eventually(&what, async || self.child.try_wait().unwrap()).await;
        Finished {
            status,
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("\n--- {}\n{}", self.name, tail.join("\n"));
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}

/// Covers what `Drop` cannot: a test process that is itself killed.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    use std::os::unix::process::CommandExt;

    // SAFETY: the hook makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}
