//! A bound on a node's resident memory that needs no root.
//!
//! `RLIMIT_AS` and `RLIMIT_DATA` would count the address space that the allocator only reserves.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::Node;

/// Kills a node whose peak passes the cap, as the system would, and fails the test when dropped.
/// It does not follow a restart.
pub struct MemoryCap {
    megabytes: u64,
    stop: mpsc::Sender<()>,
    watcher: Option<JoinHandle<u64>>,
}

impl MemoryCap {
    #[must_use]
    pub fn on(node: &Node, megabytes: u64) -> Self {
        let pid = node.process.pid();
        let (stop, stopped) = mpsc::channel();
        let watcher = thread::spawn(move || {
            let mut peak = 0;
            loop {
                let woken = stopped.recv_timeout(Duration::from_millis(20));
                let Some(now) = peak_megabytes(pid) else {
                    return peak;
                };
                peak = now;
                if peak > megabytes {
                    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
                }
                if peak > megabytes || woken != Err(RecvTimeoutError::Timeout) {
                    return peak;
                }
            }
        });
        Self {
            megabytes,
            stop,
            watcher: Some(watcher),
        }
    }
}

impl Drop for MemoryCap {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let (peak, cap) = (self.watcher.take().unwrap().join().unwrap(), self.megabytes);
        let test = thread::current();
        eprintln!("{}: {peak} of {cap} MB", test.name().unwrap_or_default());
        assert!(
            peak <= cap || thread::panicking(),
            "the node passed its cap of {cap} MB"
        );
    }
}

fn peak_megabytes(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024 / 1_000_000)
}
