//! A database that is made when it is first used, so that an unused part costs no file or memory.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::{Database, fault};
use crate::web::Problem;

#[derive(Clone)]
pub struct LazyDatabase(Arc<Inner>);

struct Inner {
    path: PathBuf,
    format: fn() -> Vec<String>,
    opening: Mutex<()>,
    database: SetOnce<Database>,
}

impl LazyDatabase {
    /// `format` gives what [`Database::open`] takes.
    pub fn new(path: PathBuf, format: fn() -> Vec<String>) -> Self {
        Self(Arc::new(Inner {
            path,
            format,
            opening: Mutex::default(),
            database: SetOnce::new(),
        }))
    }

    pub fn exists(&self) -> bool {
        self.0.path.exists()
    }

    pub async fn get(&self) -> Result<&Database, Problem> {
        if let Some(database) = self.0.database.get() {
            return Ok(database);
        }
        // The thread keeps what it has opened, even if this caller has left.
        let inner = self.0.clone();
        let opened = tokio::task::spawn_blocking(move || inner.open()).await;
        opened.map_err(Problem::internal)??;
        Ok(self.when_used().await)
    }

    /// Waits until someone else has opened it.
    pub async fn when_used(&self) -> &Database {
        self.0.database.wait().await
    }
}

impl Inner {
    fn open(&self) -> Result<(), Problem> {
        let _turn = self.opening.lock();
        if !self.database.initialized() {
            let database = Database::open(&self.path, &(self.format)());
            let _ = self.database.set(database.map_err(|error| fault(&error))?);
        }
        Ok(())
    }
}
