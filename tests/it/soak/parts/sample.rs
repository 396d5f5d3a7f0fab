//! What a node holds at one moment.

use std::fmt;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::support::*;

/// A database's log is folded in at 16 MiB, and cut back to this.
const MAX_LOG_KIB: u64 = 32 << 10;

#[derive(Clone, Copy, Default)]
pub struct Sample {
    /// Not counting the program's own pages.
    memory_kib: u64,
    descriptors: u64,
    threads: u64,
    /// Stdio servers, terminals' holders and their shells.
    children: u64,
    files: u64,
    /// Of files, and of databases as they would be with their logs folded in.
    state_kib: u64,
    largest_log_kib: u64,
    cpu_ms: u64,
}

impl Sample {
    pub const HEADING: &str =
        "second node  memory KiB  fds threads children files state KiB log KiB  CPU ms";

    pub fn of(node: &Node) -> Self {
        let process = Path::new("/proc").join(node.process.pid().to_string());
        let read = |name| fs::read_to_string(process.join(name)).unwrap();
        let (status, stat) = (read("status"), read("stat"));
        let field = |name| -> u64 {
            let (_, rest) = status.split_once(name).unwrap();
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11);
        let mut sample = Self {
            memory_kib: field("RssAnon:"),
            descriptors: fs::read_dir(process.join("fd")).unwrap().count() as u64,
            threads: field("Threads:"),
            children: children(node),
            // Its own, and those of the children that have ended.
            cpu_ms: ticks
                .take(4)
                .map(|it| 10 * it.parse::<u64>().unwrap())
                .sum(),
            ..Self::default()
        };
        sample.add_folder(&node.dir().join("state"));
        sample
    }

    fn add_folder(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, size) = (entry.path(), entry.metadata().map_or(0, |it| it.len()));
            self.files += 1;
            match path.extension().and_then(|it| it.to_str()) {
                _ if path.is_dir() => self.add_folder(&path),
                Some("db-wal") => self.largest_log_kib = self.largest_log_kib.max(size >> 10),
                Some("db") => self.state_kib += size_by_log(&path).unwrap_or(size) >> 10,
                _ => self.state_kib += size >> 10,
            }
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = [
            (self.memory_kib, 11),
            (self.descriptors, 5),
            (self.threads, 8),
            (self.children, 9),
            (self.files, 6),
            (self.state_kib, 10),
            (self.largest_log_kib, 8),
            (self.cpu_ms, 8),
        ];
        (columns.iter()).try_for_each(|(value, width)| write!(f, "{value:>width$}"))
    }
}

/// Holders are detached, so they are known by their folder. The dead have none, but a parent.
fn children(node: &Node) -> u64 {
    let (own, home) = (node.process.pid(), node.dir().canonicalize().unwrap());
    let is_child = |process: &fs::DirEntry| {
        let status = fs::read_to_string(process.path().join("status")).unwrap_or_default();
        let folder = fs::read_link(process.path().join("cwd")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{own}\n"))
            || folder.starts_with(&home) && !status.contains(&format!("\nPid:\t{own}\n"))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.filter(is_child).count() as u64
}

/// The database's size as its last commit states it: <https://sqlite.org/fileformat.html#walformat>.
fn size_by_log(database: &Path) -> Option<u64> {
    let log = File::open(database.with_extension("db-wal")).ok()?;
    let word = |at: u64| {
        let mut bytes = [0; 4];
        log.read_exact_at(&mut bytes, at).ok()?;
        Some(u64::from(u32::from_be_bytes(bytes)))
    };
    let (page, salt) = (word(8)?, word(16)?);
    let frames = (32..).step_by(24 + page as usize);
    let current = frames.take_while(|at| word(at + 8) == Some(salt));
    let commits = current.filter_map(|at| word(at + 4).filter(|pages| *pages > 0));
    Some(commits.last()? * page)
}

/// The first quarter is for warming up. The last quarter must at some time be within a margin of
/// the second's peak: what is only in use comes back down, and what has leaked does not.
pub fn assert_flat(node: &str, samples: &[Sample]) {
    type Measure = fn(&Sample) -> u64;
    let margins: [(&str, Measure, u64); 6] = [
        ("memory", |it| it.memory_kib, 3 << 10),
        ("descriptors", |it| it.descriptors, 4),
        ("threads", |it| it.threads, 2),
        ("children", |it| it.children, 0),
        ("files", |it| it.files, 0),
        ("state", |it| it.state_kib, 256),
    ];
    let quarters = Vec::from_iter(samples.chunks(samples.len() / 4));
    for (name, measure, margin) in margins {
        let early = quarters[1].iter().map(measure).max().unwrap();
        let late = quarters[3].iter().map(measure).min().unwrap();
        assert!(late <= early + margin, "{node}: {name}: {early} to {late}");
    }
    assert!(samples.iter().all(|it| it.largest_log_kib <= MAX_LOG_KIB));
}
