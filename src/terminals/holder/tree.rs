//! Finding and ending a terminal's processes.

use std::collections::HashMap;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// How long processes get to act on SIGTERM, and then on SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// Every process but zombies, with its parent.
fn living() -> impl Iterator<Item = (i32, i32)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (state, parent) = (fields.next()?, fields.next()?.parse().ok()?);
        // A process whose first thread has ended reads as a zombie while the others run.
        (state != "Z" || fields.nth(15)? != "1").then_some((pid, parent))
    })
}

/// This process's descendants, nearest first.
pub fn descendants() -> Vec<i32> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for (pid, parent) in living() {
        children.entry(parent).or_default().push(pid);
    }
    let mut found = children.remove(&getpid().as_raw_pid()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// The other processes that were started with `mark` in their environment.
pub fn marked(mark: &str) -> Vec<i32> {
    let is_marked = |pid: &i32| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let mut variables = variables.split(|&byte| byte == 0);
        *pid != getpid().as_raw_pid() && variables.any(|variable| variable == mark.as_bytes())
    };
    living().map(|(pid, _)| pid).filter(is_marked).collect()
}

/// Signals what `find` finds until it finds nothing, and gives what is left. It blocks.
pub fn end(find: impl Fn() -> Vec<i32>) -> Vec<i32> {
    let started = Instant::now();
    let mut signals: &[Signal] = &[Signal::TERM, Signal::HUP, Signal::CONT];
    loop {
        let (left, waited) = (find(), started.elapsed());
        if left.is_empty() || waited > 2 * GRACE {
            return left;
        }
        if waited > GRACE {
            signals = &[Signal::KILL];
        }
        for &signal in std::mem::take(&mut signals) {
            for pid in left.iter().copied().filter_map(Pid::from_raw) {
                let _ = kill_process(pid, signal);
            }
        }
        std::thread::sleep(Duration::from_millis(5).max(waited / 10));
    }
}
