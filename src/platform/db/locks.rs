//! Named locks that hold across all nodes on a database. Those of a node that dies are freed.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_postgres::Client;

use super::postgres::{Server, failure};
use crate::platform::api::Result;

const RETRY: Duration = Duration::from_millis(25);

type Table = Arc<Mutex<HashMap<String, Weak<tokio::sync::Mutex<Entry>>>>>;

pub struct Locks {
    table: Table,
    server: Option<Arc<Server>>,
}

/// Lives while anyone here holds or awaits its lock.
struct Entry {
    name: String,
    table: Table,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        if (table.get(&self.name)).is_some_and(|entry| entry.strong_count() == 0) {
            table.remove(&self.name);
        }
    }
}

/// Released when dropped.
pub struct Lock {
    local: Option<OwnedMutexGuard<Entry>>,
    session: Option<Arc<Client>>,
}

impl Locks {
    pub(super) fn new(server: Option<Arc<Server>>) -> Self {
        Self {
            table: Table::default(),
            server,
        }
    }

    /// On one node, callers get the lock in the order in which they asked.
    pub async fn acquire(&self, name: &str) -> Result<Lock> {
        let mut lock = self.acquire_here(name).await;
        // One connection holds all of this node's locks, so it must never wait for one.
        while !self.extend(&mut lock, name).await? {
            tokio::time::sleep(RETRY).await;
        }
        Ok(lock)
    }

    /// A lock that holds on this node alone.
    pub async fn acquire_here(&self, name: &str) -> Lock {
        Lock::new(self.entry(name).lock_owned().await)
    }

    /// `None` if it is held, here or on another node.
    pub async fn try_acquire(&self, name: &str) -> Result<Option<Lock>> {
        let Ok(mut lock) = self.entry(name).try_lock_owned().map(Lock::new) else {
            return Ok(None);
        };
        Ok(self.extend(&mut lock, name).await?.then_some(lock))
    }

    /// Makes a lock that is held on this node hold on all, unless another has it.
    async fn extend(&self, lock: &mut Lock, name: &str) -> Result<bool> {
        let Some(server) = &self.server else {
            return Ok(true);
        };
        // Set first, so that a caller who leaves in the middle still lets go.
        let session = lock.session.insert(server.session().await?);
        let take = "SELECT pg_try_advisory_lock(hashtextextended($1, 0))";
        let taken = Box::pin(session.query_one(take, &[&name])).await;
        let is_taken: bool = taken.map_err(failure)?.get(0);
        lock.session.take_if(|_| !is_taken);
        Ok(is_taken)
    }

    fn entry(&self, name: &str) -> Arc<tokio::sync::Mutex<Entry>> {
        let mut table = self.table.lock();
        table.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let entry = Arc::new(tokio::sync::Mutex::new(Entry {
                name: name.to_owned(),
                table: self.table.clone(),
            }));
            table.insert(name.to_owned(), Arc::downgrade(&entry));
            entry
        })
    }
}

impl Lock {
    fn new(local: OwnedMutexGuard<Entry>) -> Self {
        Self {
            local: Some(local),
            session: None,
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The next caller here waits until the database has let go too.
        if let (Some(local), Some(session)) = (self.local.take(), self.session.take()) {
            tokio::spawn(async move {
                let release = "SELECT pg_advisory_unlock(hashtextextended($1, 0))";
                let _ = session.execute(release, &[&local.name]).await;
            });
        }
    }
}
