//! Sharing a database between the node's tasks and threads.

use std::io;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::Context;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::StoreError;
use super::connection::{Connection, Log};

/// The databases that this process has open.
static OPEN: parking_lot::Mutex<Vec<(PathBuf, Weak<Mutex<Connection>>)>> =
    parking_lot::Mutex::new(Vec::new());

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
        let connection = Connection::open(path, format)
            .with_context(|| format!("cannot open {}", path.display()))?;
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
        work: impl FnOnce(&mut rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        Ok(work(&mut *self.hold().await)?)
    }

    /// Runs `work` on a thread of its own. Other work on this database waits, but the node does not.
    /// If it deletes much, the file shrinks.
    pub async fn with_long<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut held = self.hold().await;
        let outcome = tokio::task::spawn_blocking(move || {
            let outcome = work(&mut held);
            if held.connection().has_committed() {
                held.shrink();
            }
            outcome
        });
        Ok(outcome.await.map_err(io::Error::from)??)
    }

    /// Keeps all other work out until the result is dropped.
    pub async fn hold(&self) -> Held {
        let mut connection = self.0.clone().lock_owned().await;
        connection.begin_use();
        Held(Some(connection))
    }

    /// Refuses new work while the disk is full, which leaves the last of the room to work that is
    /// under way, and to deletions.
    pub async fn check_room(&self) -> Result<(), StoreError> {
        match self.hold().await.connection().is_full() {
            true => Err(StoreError::Full),
            false => Ok(()),
        }
    }
}

/// The connection, for one user at a time.
pub struct Held(Option<OwnedMutexGuard<Connection>>);

impl Held {
    fn connection(&self) -> &Connection {
        self.0.as_ref().expect("taken only when dropped")
    }

    fn connection_mut(&mut self) -> &mut Connection {
        self.0.as_mut().expect("taken only when dropped")
    }

    pub fn can_shrink(&self) -> bool {
        self.connection().can_shrink()
    }

    /// Gives the space of deleted rows back to the system, if there is much. It waits for the disk.
    pub fn shrink(&mut self) {
        if self.can_shrink() {
            self.connection_mut().fold(Log::Cut);
        }
    }
}

impl Deref for Held {
    type Target = rusqlite::Connection;

    fn deref(&self) -> &Self::Target {
        &self.connection().sqlite
    }
}

impl DerefMut for Held {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.connection_mut().sqlite
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(mut connection) = self.0.take_if(|it| it.end_use()) {
            tokio::task::spawn_blocking(move || connection.fold(Log::Reused));
        }
    }
}

/// One spelling for each file.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::NODE_FORMAT;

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
        let later = rusqlite::Connection::open(&path).unwrap();
        later.pragma_update(None, "user_version", 999).unwrap();
        drop(later);
        let error = Database::open(&path, NODE_FORMAT).err().unwrap();
        assert!(format!("{error:#}").contains("later release"));
    }
}
