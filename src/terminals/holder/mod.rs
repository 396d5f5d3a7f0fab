//! The holder: a detached copy of this binary that owns one terminal, and outlives the node.
//!
//! It keeps the screen, types prompts, and tells the node over a Unix socket when something worth
//! knowing has changed. The node therefore sees none of a terminal's output unless it is attached.

mod console;
mod face;
mod link;
mod lookout;
mod screen;
mod server;
mod trail;
mod tree;
mod typist;
pub mod wire;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::link::Link;

/// The hidden subcommand. Its first step starts the second and exits, so that no holder is the
/// node's descendant: the guard refuses those.
const SUBCOMMAND: &str = "hold-terminal";
const DETACH: &str = "detach";

/// The files in a session's folder.
const SOCKET: &str = "socket";
const EXIT_CODE: &str = "exit-code";
pub const START_HOOK: &str = "start-hook.json";
pub const STOP_HOOK: &str = "stop-hook.json";

/// The variable that names a process's session.
pub const SESSION_VARIABLE: &str = "TERMDECK_SESSION_ID";

/// False in a program that has the node as a library, and does not know the subcommand.
static CAN_HOLD: AtomicBool = AtomicBool::new(false);

/// Acts as a holder, if this process was started as one.
pub fn run_if_asked() -> Option<ExitCode> {
    CAN_HOLD.store(true, Ordering::Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == SUBCOMMAND)?;
    let outcome = match arguments.next() {
        Some(step) if step == DETACH => command().spawn().map(drop),
        _ => hold(),
    };
    Some(outcome.map_or_else(
        |error| {
            let _ = write!(io::stdout(), "{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn command() -> Command {
    let binary = match CAN_HOLD.load(Ordering::Relaxed) {
        // This names the running binary even after its file has been replaced.
        true if cfg!(target_os = "linux") => PathBuf::from("/proc/self/exe"),
        true => std::env::current_exe().unwrap_or_else(|_| "sapwood".into()),
        false => "sapwood".into(),
    };
    let mut command = Command::new(binary);
    command.arg0("sapwood").arg(SUBCOMMAND);
    command
}

fn hold() -> io::Result<()> {
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    {
        // Orphans then stay in the tree, whatever session they have moved to.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let _ = std::fs::write("/proc/self/comm", "sapwood-holder");
    }
    let spec = serde_json::from_reader(io::stdin().lock())?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, server::run(spec))
}
