//! A mark that a program hands down to all that it starts, by which those are found that have left
//! its group.
//!
//! It is the soft limit on file locks, which Linux inherits and shows but has long ceased to apply.
//! Unlike a variable it survives `env -i`, and the daemons that write a title over their environment.
//! On other systems nothing bears it.

use std::fmt;

use rustix::process::Pid;
use tokio::process::Command;

#[derive(Clone, Copy, PartialEq)]
pub struct Mark(u64);

impl Mark {
    pub fn generate() -> Self {
        Self(rand::random_range(1 << 48..1 << 62))
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "set any later, it could miss a first fork")]
    pub fn put_on(self, command: &mut Command) {
        use rustix::process::{Resource, getrlimit, setrlimit};

        let mut limit = getrlimit(Resource::Locks);
        limit.current = Some(self.0);
        // Under a lower hard limit the program goes unmarked.
        let set = move || setrlimit(Resource::Locks, limit).or(Ok(()));
        // SAFETY: the hook makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(set) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn put_on(self, _: &mut Command) {}

    pub fn of(pid: u32) -> Option<Self> {
        let limits = std::fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        let (_, values) = limits.split_once("Max file locks")?;
        Self::parse(values.split_whitespace().next()?)
    }

    /// It reads about every process, so it blocks.
    pub fn bearers(self) -> Vec<Pid> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|&pid| Self::of(pid) == Some(self))
            .filter_map(|pid| Pid::from_raw(pid.try_into().ok()?))
            .collect()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
