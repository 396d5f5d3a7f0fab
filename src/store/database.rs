use std::cell::Cell;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use http::StatusCode;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::Mutex;

use crate::web::Problem;

/// Entry `n` takes the format from version `n` to `n + 1`. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// The size of the write-ahead log, in pages, at which it is folded into the database.
const CHECKPOINT_PAGES: i32 = 4096;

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

/// The node's SQLite database.
///
/// A commit only appends to the log in the page cache, which outlives the process and takes less
/// time than waking another thread, so statements run in place. Checkpoints wait for the disk, so
/// they run on a thread of their own.
#[derive(Clone)]
pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let connection =
            connect(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// Runs `work`, which must be short. Once it has started, it cannot be cancelled.
    pub async fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let mut connection = self.0.clone().lock_owned().await;
        let outcome = work(&mut connection);
        if LOG_PAGES.take() >= CHECKPOINT_PAGES {
            tokio::task::spawn_blocking(move || {
                if let Err(error) = checkpoint(&connection) {
                    tracing::error!("cannot checkpoint the database: {error}");
                }
            });
        }
        Ok(outcome?)
    }
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE;
         PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA journal_size_limit = 33554432;",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= MIGRATIONS.len(),
        "its format, version {version}, is from a later release of Sapwood"
    );
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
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
    connection.pragma_update(None, "user_version", MIGRATIONS.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_log_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&folder.path().join("db")).unwrap();
        for _ in 0..100 {
            let churn = "INSERT INTO messages VALUES (1, '', x'', 0, 0, zeroblob(1000000));
                         DELETE FROM messages";
            database.with(|db| db.execute_batch(churn)).await.unwrap();
        }
        let log = folder.path().join("db-wal").metadata().unwrap();
        assert!(log.len() < 40 << 20, "{}", log.len());
    }

    #[test]
    fn a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let later = Connection::open(&path).unwrap();
        later.pragma_update(None, "user_version", 999).unwrap();
        drop(later);
        let error = Database::open(&path).err().unwrap();
        assert!(format!("{error:#}").contains("later release"));
    }
}
