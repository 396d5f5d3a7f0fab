//! Replicas of Slack, Box, Calendar and Linear to evaluate agents in. `docs/sandbox.md` is the
//! user's view.
//!
//! A template is cloned into an environment, a run marks a snapshot, an agent calls the
//! environment's [`service`], and the diff of its [`rows`] is scored against [`assertions`].

mod api;
mod assertions;
mod bases;
mod builtin;
mod bundle;
mod environment;
mod environments;
mod error;
mod expiry;
mod id;
mod limits;
mod memory;
mod rows;
mod runs;
mod service;
mod services;
mod storage;
mod suites;
mod templates;
mod time;
mod token;
mod tools;

#[cfg(test)]
pub use self::assertions::fuzz;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::bases::Bases;
use self::environments::Environments;
use self::error::{Error, Result};
use self::memory::Gauge;
use self::storage::Storage;
use crate::access::Class;
use crate::part::{Context, Part};

pub(crate) use self::limits::IMPORT_BYTES;

pub async fn open(context: &Context<'_>) -> anyhow::Result<Part> {
    let lazy = Arc::new(LazySandbox {
        file: context.state.path().join("sandbox.db"),
        history: context.bridge.config().history(),
        stop: context.stop.clone(),
        opened: OnceCell::new(),
    });
    // Environments may have expired while the node was down.
    if lazy.file.exists()
        && let Err(error) = lazy.get().await
        // The first call after there is room opens it.
        && error.status != http::StatusCode::INSUFFICIENT_STORAGE
    {
        return Err(error.into());
    }
    Ok(Part {
        class: Class::Sandbox,
        keys: Some(lazy.clone()),
        routes: Box::new(|| api::routes(lazy)),
        refuse: |problem| axum::response::IntoResponse::into_response(Error::from(problem)),
    })
}

struct Sandbox {
    storage: Storage,
    bases: Bases,
    environments: Environments,
    memory: Gauge,
    /// How long a run outlives its start, once its environment has gone.
    history: Option<Duration>,
}

/// A node that never uses a sandbox has no database for them.
struct LazySandbox {
    file: PathBuf,
    history: Option<Duration>,
    stop: CancellationToken,
    opened: OnceCell<Arc<Sandbox>>,
}

impl LazySandbox {
    async fn get(self: &Arc<Self>) -> Result<Arc<Sandbox>> {
        if let Some(sandbox) = self.opened.get() {
            return Ok(sandbox.clone());
        }
        // In a task, so that a caller who leaves does not abandon a half-opened database.
        let lazy = self.clone();
        tokio::spawn(async move { lazy.opened.get_or_try_init(|| lazy.open()).await.cloned() })
            .await?
    }

    async fn open(&self) -> Result<Arc<Sandbox>> {
        let sandbox = Arc::new(Sandbox {
            storage: Storage::open(self.file.clone()).await?,
            bases: Bases::default(),
            environments: Environments::default(),
            memory: Gauge::default(),
            history: self.history,
        });
        sandbox.work(builtin::install).await?;
        tokio::spawn(
            self.stop
                .clone()
                .run_until_cancelled_owned(expiry::run(sandbox.clone())),
        );
        Ok(sandbox)
    }
}

impl Sandbox {
    /// Runs `job` on a blocking thread. Once started it runs to its end, even if the caller has
    /// left, so memory and storage stay in step.
    async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sandbox, turn) = (self.clone(), self.storage.turn().await);
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            job(&sandbox)
        })
        .await?
    }
}
