use std::cell::Cell;
use std::io;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, ensure};
use http::StatusCode;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::web::Problem;

/// The bridge's database.
pub const NODE_FORMAT: &[&str] = &[include_str!("migrations/1.sql")];

/// The size of the write-ahead log, in pages, at which it is folded into the database.
const CHECKPOINT_PAGES: i32 = 4096;

/// The databases that this process has open.
static OPEN: parking_lot::Mutex<Vec<(PathBuf, Weak<Mutex<Connection>>)>> =
    parking_lot::Mutex::new(Vec::new());

thread_local! {
    /// The log's size after the last commit on this thread. SQLite's hook takes no closure.
    static LOG_PAGES: Cell<i32> = const { Cell::new(0) };
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("storage failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("storage failed: {0}")]
    File(#[from] io::Error),
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        tracing::error!("{error}");
        let full = match &error {
            StoreError::Database(error) => error.sqlite_error_code() == Some(ErrorCode::DiskFull),
            StoreError::File(error) => error.kind() == io::ErrorKind::StorageFull,
        };
        if full {
            Self::new(StatusCode::INSUFFICIENT_STORAGE, error)
        } else {
            Self::internal(error)
        }
    }
}

/// One of the node's SQLite databases.
///
/// A commit only appends to the log in the page cache, which outlives the process and takes less
/// time than waking another thread, so statements run in place. Checkpoints wait for the disk, so
/// they run on a thread of their own.
#[derive(Clone)]
pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    /// Entry `n` of `format` takes a database from version `n` to `n + 1`. A released entry never
    /// changes.
    pub fn open(path: &Path, format: &[impl AsRef<str>]) -> anyhow::Result<Self> {
        let mut open = OPEN.lock();
        let connection =
            connect(path, format).with_context(|| format!("cannot open {}", path.display()))?;
        let connection = Arc::new(Mutex::new(connection));
        open.retain(|(_, connection)| connection.strong_count() > 0);
        open.push((resolved(path), Arc::downgrade(&connection)));
        Ok(Self(connection))
    }

    /// Runs `copy` while nothing in this process changes the files of the database at `path`. It
    /// blocks, and `copy` may be run twice.
    pub fn while_still(path: &Path, copy: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let find = || {
            let open = OPEN.lock();
            let path = resolved(path);
            let mut at_path = open.iter().filter(|(at, _)| *at == path);
            at_path.find_map(|(_, connection)| connection.upgrade())
        };
        // A part opens its database on first use, which may come at any moment.
        if find().is_none() {
            copy()?;
        }
        find().map_or(Ok(()), |connection| {
            let _held = connection.blocking_lock();
            copy()
        })
    }

    /// Runs `work`, which must be short. Once it has started, it cannot be cancelled.
    pub async fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        Ok(work(&mut *self.hold().await)?)
    }

    /// Runs `work` on a thread of its own. Other work on this database waits, but the node does not.
    pub async fn with_long<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut held = self.hold().await;
        let outcome = tokio::task::spawn_blocking(move || work(&mut held)).await;
        Ok(outcome.map_err(io::Error::from)??)
    }

    /// Keeps all other work out until the result is dropped.
    pub async fn hold(&self) -> Held {
        Held(Some(self.0.clone().lock_owned().await))
    }
}

/// The connection, for one user at a time.
pub struct Held(Option<OwnedMutexGuard<Connection>>);

impl Deref for Held {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().expect("taken only when dropped")
    }
}

impl DerefMut for Held {
    fn deref_mut(&mut self) -> &mut Connection {
        self.0.as_mut().expect("taken only when dropped")
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let Some(connection) = self.0.take() else {
            return;
        };
        if !connection.is_autocommit()
            && let Err(error) = connection.execute_batch("ROLLBACK")
        {
            tracing::error!("cannot roll back: {error}");
        }
        if LOG_PAGES.take() >= CHECKPOINT_PAGES {
            tokio::task::spawn_blocking(move || {
                if let Err(error) = checkpoint(&connection) {
                    tracing::error!("cannot checkpoint the database: {error}");
                }
            });
        }
    }
}

/// One spelling for each file.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn connect(path: &Path, format: &[impl AsRef<str>]) -> anyhow::Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE;
         PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA journal_size_limit = 33554432;",
    )?;
    connection.set_prepared_statement_cache_capacity(256);
    let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= format.len(),
        "its format, version {version}, is from a later release of Sapwood"
    );
    for (done, migration) in format.iter().enumerate().skip(version) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration.as_ref())?;
        transaction.pragma_update(None, "user_version", done + 1)?;
        transaction.commit()?;
    }
    // Setting a hook also turns SQLite's own checkpoints off.
    connection.wal_hook(Some(|_, pages| {
        LOG_PAGES.set(pages);
        Ok(())
    }));
    Ok(connection)
}

fn checkpoint(connection: &Connection) -> rusqlite::Result<()> {
    let mut vacuum = connection.prepare("PRAGMA incremental_vacuum")?;
    vacuum
        .query_map([], |_| Ok(()))?
        .try_for_each(|step| step)?;
    connection.execute_batch("PRAGMA wal_checkpoint(RESTART)")?;
    // The first write after a checkpoint syncs the log's header: let that be this one.
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    connection.pragma_update(None, "user_version", version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_log_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&folder.path().join("db"), NODE_FORMAT).unwrap();
        for _ in 0..100 {
            let churn = "INSERT INTO messages VALUES (1, '', x'', 0, 0, zeroblob(1000000));
                         DELETE FROM messages";
            database.with(|db| db.execute_batch(churn)).await.unwrap();
        }
        let log = folder.path().join("db-wal").metadata().unwrap();
        assert!(log.len() < 40 << 20, "{}", log.len());
    }

    #[test]
    fn a_database_is_held_still_under_any_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&folder.path().join("db"), NODE_FORMAT).unwrap();
        std::os::unix::fs::symlink(".", folder.path().join("here")).unwrap();
        let copy = || {
            assert!(database.0.try_lock().is_err());
            Ok(())
        };
        Database::while_still(&folder.path().join("here/db"), copy).unwrap();
    }

    #[test]
    fn a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let later = Connection::open(&path).unwrap();
        later.pragma_update(None, "user_version", 999).unwrap();
        drop(later);
        let error = Database::open(&path, NODE_FORMAT).err().unwrap();
        assert!(format!("{error:#}").contains("later release"));
    }
}
