//! The disk space that a database sets aside, so that it can still delete when the disk is full.
//!
//! Even a deletion is appended to the log, and the log can start over only once it has been folded
//! into the database's file. So both files have blocks allocated beyond their ends, and on a disk
//! that is nearly full the database may grow only as far as its file can follow.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::{StoreError, is_lack_of_room};

pub const PAGE: u64 = 4096;
/// A page in the log.
const FRAME: u64 = PAGE + 24;

/// With less free than this, the disk counts as full. What is left lets work under way finish.
const FULL: u64 = 8 << 20;
/// With less, one transaction could fill it, so the room is reviewed around each.
const LOW: u64 = 512 << 20;

/// Otherwise it is reviewed when the log has moved by this many pages, or after this long.
const STRIDE: u64 = 128;
const STALE: Duration = Duration::from_secs(1);

pub struct Room {
    /// Closing it would drop SQLite's lock, so it must outlive the connection.
    file: File,
    log: File,
    /// How many pages the log holds.
    pub logged: u64,
    /// In bytes, as at the last review.
    pub free: u64,
    reviewed_at: Instant,
    logged_at_review: u64,
}

impl Room {
    /// For a database that has been read, and so has a log. It counts as full until reviewed.
    pub fn open(database: &Path) -> io::Result<Self> {
        let open = |path: &Path| File::options().write(true).open(path);
        let mut name = database.canonicalize()?.into_os_string();
        name.push("-wal");
        let log = open(name.as_ref())?;
        Ok(Self {
            file: open(database)?,
            logged: log.metadata()?.len() / FRAME,
            log,
            free: 0,
            reviewed_at: Instant::now(),
            logged_at_review: 0,
        })
    }

    pub fn is_full(&self) -> bool {
        self.free < FULL
    }

    pub fn review_if_due(&mut self, db: &Connection) {
        let stride = self.logged_at_review..self.logged_at_review + STRIDE;
        let is_due =
            self.free < LOW || !stride.contains(&self.logged) || self.reviewed_at.elapsed() > STALE;
        if is_due && let Err(error) = self.review(db) {
            error.log();
        }
    }

    pub fn review(&mut self, db: &Connection) -> Result<(), StoreError> {
        (self.reviewed_at, self.logged_at_review) = (Instant::now(), self.logged);
        let pages: u64 = db.pragma_query_value(None, "page_count", |row| row.get(0))?;
        let mut free = free_space(&self.file);
        // Deleting much at once takes much of the log.
        let ahead = (pages / 2).clamp(2 * STRIDE, 4096);
        set_aside(&self.log, (self.logged + ahead) * FRAME, &mut free)?;
        let held = set_aside(&self.file, (pages + STRIDE) * PAGE, &mut free)?;
        let ceiling = match (std::mem::replace(&mut self.free, free) < LOW, free < LOW) {
            // A new page is written twice.
            (_, true) => (held + free / 2) / PAGE,
            (true, false) => u64::from(u32::MAX - 1),
            (false, false) => return Ok(()),
        };
        Ok(db.pragma_update(None, "max_page_count", ceiling)?)
    }
}

/// A file system that does not tell is taken to have plenty.
fn free_space(file: &File) -> u64 {
    let facts = rustix::fs::fstatvfs(file).ok().filter(|it| it.f_blocks > 0);
    facts.map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize))
}

/// Has `file` hold `wanted` bytes, as far as `free` allows, and gives how many it holds.
fn set_aside(file: &File, wanted: u64, free: &mut u64) -> io::Result<u64> {
    // The count of blocks includes the few that list the others.
    const INDEX: u64 = 4 * PAGE;
    let held = |facts: &std::fs::Metadata| {
        facts
            .len()
            .max((facts.blocks() * 512).saturating_sub(INDEX))
    };
    let facts = file.metadata()?;
    let before = held(&facts);
    if before >= wanted || *free == 0 {
        return Ok(before);
    }
    let more = (wanted - before + STRIDE * PAGE).min(*free);
    *free = match allocate(file, facts.len(), before + more - facts.len()) {
        Ok(()) => *free - more,
        Err(error) if is_lack_of_room(&error) => 0,
        Err(_unsupported) => *free,
    };
    Ok(held(&file.metadata()?))
}

#[cfg(target_os = "linux")]
fn allocate(file: &File, from: u64, length: u64) -> io::Result<()> {
    let unseen = rustix::fs::FallocateFlags::KEEP_SIZE;
    Ok(rustix::fs::fallocate(file, unseen, from, length)?)
}

#[cfg(not(target_os = "linux"))]
fn allocate(_: &File, _: u64, _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
