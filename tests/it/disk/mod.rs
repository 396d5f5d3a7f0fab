//! Nodes whose disk fills up, and has room again.

mod bridge;
#[cfg(feature = "platform")]
mod platform;
#[cfg(feature = "sandbox")]
mod sandbox;
#[cfg(feature = "terminals")]
mod terminals;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

/// A file system in memory, which only this thread and its children can see.
struct Disk(TempDir);

impl Disk {
    #[allow(unsafe_code)]
    fn new() -> Self {
        // SAFETY: the call takes no pointer, and changes only this thread's view of mounts.
        let outcome = unsafe { libc::unshare(libc::CLONE_NEWNS) };
        assert_eq!(outcome, 0, "a mount namespace needs root");
        mount("--make-rprivate", Path::new("/"));
        let disk = Self(TempDir::new().unwrap());
        mount("-t tmpfs -o size=1g,mode=700 tmpfs", disk.0.path());
        disk
    }

    fn state(&self) -> PathBuf {
        self.0.path().join("state")
    }

    fn under(&self, spec: Spec) -> Spec {
        spec.set("state_dir", self.state())
    }

    /// Takes every byte that is free. The node has had plenty until now, and gets no warning.
    fn fill(&self) {
        mount("-o remount,size=96m", self.0.path());
        let mut options = File::options();
        let ballast = options.create(true).append(true).open(self.ballast());
        let (mut ballast, block) = (ballast.unwrap(), vec![0; MIB]);
        let refusal = std::iter::repeat_with(|| ballast.write_all(&block)).find_map(Result::err);
        assert_eq!(refusal.unwrap().kind(), io::ErrorKind::StorageFull);
    }

    fn clear(&self) {
        fs::remove_file(self.ballast()).unwrap();
    }

    fn ballast(&self) -> PathBuf {
        self.0.path().join("ballast")
    }

    fn free(&self) -> usize {
        let facts = rustix::fs::statvfs(self.0.path()).unwrap();
        (facts.f_bavail * facts.f_frsize) as usize
    }

    /// For a node that has been killed.
    fn assert_sound(&self, node: &Node) {
        let log = node.process.log();
        let complaints = log.lines().filter(|line| !line.contains("INFO"));
        assert!(complaints.count() <= 4, "{log}");
        for entry in fs::read_dir(self.state().join(node.id.to_string())).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|it| it == "db") {
                let db = rusqlite::Connection::open(&path).unwrap();
                let verdict = db.query_row("PRAGMA integrity_check", [], |row| row.get(0));
                assert_eq!(verdict, Ok("ok".to_owned()), "{path:?}");
            }
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Terminals' holders end when their folders go.
        let _ = fs::remove_dir_all(self.state());
        let _ = Command::new("umount").arg("-l").arg(self.0.path()).status();
    }
}

fn mount(options: &str, at: &Path) {
    let status = Command::new("mount")
        .args(options.split(' '))
        .arg(at)
        .status();
    assert!(status.expect("needs `mount`").success(), "mount {options}");
}

/// Repeats a write until the room that the node has set aside is used up. Gives the number that
/// succeeded, and the refusal.
async fn until_refused(mut write: impl AsyncFnMut(usize) -> Reply) -> (usize, Reply) {
    for count in 0..20_000 {
        let reply = write(count).await;
        if reply.status >= 300 {
            assert_full(&reply);
            return (count, reply);
        }
    }
    panic!("the disk never filled");
}

#[track_caller]
fn assert_full(reply: &Reply) {
    let text = reply.assert_status(507).text();
    assert!(text.contains("disk is full"), "{text}");
}

/// Stops the node as a service manager would, and starts it on a disk that has filled meanwhile.
async fn stop_fill_and_start(disk: &Disk, node: &mut Node) {
    let pid = rustix::process::Pid::from_raw(node.process.pid() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    let stat = format!("/proc/{}/stat", node.process.pid());
    let has_ended = async || fs::read_to_string(&stat).unwrap().contains(") Z");
    eventually("the node to stop", async || has_ended().await.then_some(())).await;
    disk.fill();
    node.restart().await;
}
