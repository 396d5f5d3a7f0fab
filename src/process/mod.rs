//! Programs that the node starts, and that end with it.
//!
//! Each runs in a process group of its own, led by a watchdog: a shell that waits for the end of a
//! pipe from the node, and then kills its own group. That covers a node that is killed outright.
//! The leader starts first and is reaped last, so the program is never unwatched, and the group's
//! id cannot pass to a stranger while it may still be signalled. Whatever leaves the group is found
//! by its [`Mark`].

mod mark;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

pub use self::mark::Mark;

/// All that a program inherits of the node's environment, the rest of which may hold secrets.
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "USER",
];

/// `$1` is the mark. What has left the group ends on SIGKILL, sent twice to cover a fork meanwhile.
const WATCHDOG: &str = r#"
    trap '' HUP INT QUIT TERM
    read _; sleep 0.5; kill -TERM 0; sleep 0.5
    for _ in 1 2; do
        for file in $(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits); do
            file=${file#/proc/}; kill -KILL "${file%/*}"
        done
    done
    kill -KILL 0
"#;

/// How often the bearers of a mark are sought while each search finds new ones.
const MAX_SWEEPS: usize = 16;

/// The watchdog's `$0`. By it any node knows the group as one that is not its operator's.
pub const WATCHDOG_NAME: &str = "sapwood-watchdog";

/// How long a program gets to act on the end of its input, and then on SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The node's own working folder, if none is given.
    pub cwd: Option<PathBuf>,
}

impl Program {
    /// Refuses what no system could run.
    pub fn check(&self) -> Result<(), &'static str> {
        let variables = self.env.iter().flat_map(|(name, value)| [name, value]);
        let mut texts = self.args.iter().chain(variables).chain([&self.command]);
        if self.command.is_empty() {
            Err("the command is empty")
        } else if self
            .env
            .keys()
            .any(|name| name.is_empty() || name.contains('='))
        {
            Err("a variable's name must not be empty or hold `=`")
        } else if texts.any(|text| text.contains('\0')) {
            Err("a command, argument or variable must not hold a NUL")
        } else {
            Ok(())
        }
    }

    /// The file that the command names, as a shell in its folder and with its `PATH` would find it.
    pub fn locate(&self) -> io::Result<PathBuf> {
        let missing = |message: String| io::Error::new(io::ErrorKind::NotFound, message);
        let folder = std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new(".")))?;
        if !folder.is_dir() {
            return Err(missing(format!("{} is not a folder", folder.display())));
        }
        let command = &self.command;
        if command.contains('/') {
            let file = Some(folder.join(command)).filter(|file| is_executable(file));
            return file.ok_or_else(|| missing(format!("{command} is not an executable file")));
        }
        let path = self.env.get("PATH").map(Into::into);
        let path = path.or_else(|| std::env::var_os("PATH"));
        std::env::split_paths(&path.unwrap_or_else(|| "/usr/bin:/bin".into()))
            .map(|entry| folder.join(entry).join(command))
            .find(|file| is_executable(file))
            .ok_or_else(|| missing(format!("command {command} was not found on the PATH")))
    }
}

/// Only the command: arguments and variables may hold secrets.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.command)
    }
}

fn is_executable(file: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let metadata = file.metadata();
    metadata.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// A running program with all that it has started. Dropping this leaves them to the watchdog.
pub struct Process {
    child: Child,
    watchdog: Child,
    mark: Mark,
}

impl Process {
    pub async fn start(program: Program) -> io::Result<(Self, Pipes)> {
        tokio::task::spawn_blocking(move || Self::spawn(&program)).await?
    }

    fn spawn(program: &Program) -> io::Result<(Self, Pipes)> {
        let (file, mark) = (program.locate()?, Mark::generate());
        let inherited =
            || std::env::vars_os().filter(|(name, _)| INHERITED.iter().any(|n| name == n));
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, WATCHDOG_NAME, &mark.to_string()])
            .env_clear()
            .envs(inherited())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = pid(&watchdog).ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(file);
        mark.put_on(&mut command);
        let mut child = command
            .args(&program.args)
            .env_clear()
            .envs(inherited())
            .envs(&program.env)
            .current_dir(program.cwd.as_deref().unwrap_or(Path::new(".")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.as_raw_pid())
            .spawn()?;
        let pipes = Pipes {
            stdin: child.stdin.take().expect("stdin is piped"),
            stdout: child.stdout.take().expect("stdout is piped"),
            stderr: child.stderr.take().expect("stderr is piped"),
        };
        Ok((
            Self {
                child,
                watchdog,
                mark,
            },
            pipes,
        ))
    }

    /// Waits for the program itself, whatever it leaves running.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Ends a program whose input has been closed, and all that it has started.
    pub async fn stop(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
            let (mark, group, child) = (self.mark, pid(&self.watchdog), pid(&self.child));
            // The group comes last: its watchdog takes over if the node dies meanwhile.
            let strays = move || signal_strays(mark, group, child, signal);
            let _ = tokio::task::spawn_blocking(strays).await;
            if let Some(group) = group {
                let _ = kill_process_group(group, signal);
            }
        }
        let _ = self.child.wait().await;
        let _ = self.watchdog.wait().await;
    }
}

/// Signals, once each, the processes that have left `group`. Where nothing bears a mark, only the
/// program itself and a group that it leads are within reach.
fn signal_strays(mark: Mark, group: Option<Pid>, program: Option<Pid>, signal: Signal) {
    let group_of = |pid| rustix::process::getpgid(Some(pid)).ok();
    let moved = program.filter(|&program| group_of(program) != group);
    if let Some(program) = moved {
        let _ = kill_process_group(program, signal).or_else(|_| kill_process(program, signal));
    }
    let mut seen = HashSet::new();
    for _ in 0..MAX_SWEEPS {
        let mut strays = mark.bearers();
        strays.retain(|&pid| ![group, moved].contains(&group_of(pid)) && seen.insert(pid));
        for &pid in &strays {
            let _ = kill_process(pid, signal);
        }
        if strays.is_empty() || signal != Signal::KILL {
            return;
        }
    }
}

/// `None` once the process has been reaped, and its id may be another's.
fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}
