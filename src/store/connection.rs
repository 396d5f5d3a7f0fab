//! A connection to SQLite: its settings, its format, and the folding of its log.

use std::cell::Cell;
use std::path::Path;

use anyhow::ensure;
use rusqlite::config::DbConfig;

use super::StoreError;
use super::room::{PAGE, Room};

/// The size of the log, in pages, at which it is folded into the database.
const FOLD_AT: u64 = 4096;
const FOLD_AT_WHEN_FULL: u64 = 64;

/// Fewer free pages than this are left for the next rows.
const SPARE_PAGES: u64 = 256;

thread_local! {
    /// The log's size after the last commit on this thread. SQLite's hook takes no closure.
    static LOGGED: Cell<Option<u64>> = const { Cell::new(None) };
}

pub struct Connection {
    pub sqlite: rusqlite::Connection,
    room: Room,
    /// Nothing has been committed since the last attempt to fold the log.
    is_folded: bool,
}

/// What becomes of the log's file once it has been folded in.
#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    Reused,
    Cut,
}

impl Connection {
    /// It writes nothing to a database that is up to date, so a node can start on a full disk.
    pub fn open(path: &Path, format: &[impl AsRef<str>]) -> anyhow::Result<Self> {
        let mut sqlite = rusqlite::Connection::open(path)?;
        sqlite.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        // The room that the log has set aside must be there for the next start.
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let version = number(&sqlite, "user_version")? as usize;
        ensure!(
            version <= format.len(),
            "its format, version {version}, is from a later release of Sapwood"
        );
        if version == 0 {
            sqlite.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        sqlite.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL;
             PRAGMA journal_size_limit = 33554432;",
        )?;
        sqlite.set_prepared_statement_cache_capacity(256);
        for (done, migration) in format.iter().enumerate().skip(version) {
            let transaction = sqlite.transaction()?;
            transaction.execute_batch(migration.as_ref())?;
            transaction.pragma_update(None, "user_version", done + 1)?;
            transaction.commit()?;
        }
        // Setting a hook also turns SQLite's own checkpoints off.
        sqlite.wal_hook(Some(|_, pages| {
            LOGGED.set(Some(pages.unsigned_abs().into()));
            Ok(())
        }));
        let mut room = Room::open(path)?;
        room.review(&sqlite)?;
        Ok(Self {
            sqlite,
            room,
            is_folded: false,
        })
    }

    pub fn is_full(&self) -> bool {
        self.room.is_full()
    }

    pub fn begin_use(&mut self) {
        self.room.review_if_due(&self.sqlite);
    }

    /// Whether this thread has committed since the last use ended.
    pub fn has_committed(&self) -> bool {
        LOGGED.get().is_some()
    }

    /// Undoes what has not been committed, and says whether the log is due to be folded.
    pub fn end_use(&mut self) -> bool {
        if !self.sqlite.is_autocommit()
            && let Err(error) = self.sqlite.execute_batch("ROLLBACK")
        {
            tracing::error!("cannot roll back: {error}");
        }
        let logged = LOGGED.take();
        if let Some(logged) = logged {
            (self.room.logged, self.is_folded) = (logged, false);
            self.room.review_if_due(&self.sqlite);
        }
        let would_help = || self.room.logged >= FOLD_AT_WHEN_FULL || self.can_shrink();
        logged >= Some(FOLD_AT) || self.is_full() && !self.is_folded && would_help()
    }

    pub fn can_shrink(&self) -> bool {
        number(&self.sqlite, "freelist_count").is_ok_and(|free| free > SPARE_PAGES)
    }

    /// Gives free pages back to the system, and empties the log. It waits for the disk.
    pub fn fold(&mut self, log: Log) {
        let folded = self.try_fold(log);
        self.is_folded = true;
        self.room.logged = LOGGED.take().unwrap_or(self.room.logged);
        if let Err(error) = folded {
            error.log();
        }
    }

    fn try_fold(&mut self, log: Log) -> Result<(), StoreError> {
        self.room.review(&self.sqlite)?;
        if self.is_full() {
            self.checkpoint(log)?;
        }
        loop {
            // Each page that is moved takes a few of the log's.
            let batch = (self.room.free / PAGE / 8).clamp(32, 1 << 20);
            let freed = self.vacuum(batch);
            self.checkpoint(log)?;
            if freed? < batch {
                break;
            }
        }
        // The first write after a checkpoint syncs the log's header: let that be this one.
        let version = number(&self.sqlite, "user_version")?;
        Ok(self.sqlite.pragma_update(None, "user_version", version)?)
    }

    /// Gives the number of pages freed.
    fn vacuum(&self, most: u64) -> rusqlite::Result<u64> {
        let mut vacuum = (self.sqlite).prepare(&format!("PRAGMA incremental_vacuum({most})"))?;
        vacuum.query_map([], |_| Ok(1_u64))?.sum()
    }

    fn checkpoint(&mut self, log: Log) -> Result<(), StoreError> {
        // On a full disk, room that the log gave up might not come back.
        let mode = match log == Log::Cut && !self.is_full() {
            true => "TRUNCATE",
            false => "RESTART",
        };
        self.sqlite.pragma_update(None, "wal_checkpoint", mode)?;
        self.room.logged = 0;
        self.room.review(&self.sqlite)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let reviewed = self.room.review(&self.sqlite);
        if let Err(error) = reviewed.and_then(|()| self.checkpoint(Log::Cut)) {
            error.log();
        }
    }
}

fn number(sqlite: &rusqlite::Connection, pragma: &str) -> rusqlite::Result<u64> {
    let mut statement = sqlite.prepare_cached(&format!("PRAGMA {pragma}"))?;
    statement.query_row([], |row| row.get(0))
}
