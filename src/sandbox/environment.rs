//! One environment, and the calls to its service.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::StatusCode;
use rusqlite::{Row, params};
use tokio::sync::Mutex;

use super::id::{EnvironmentId, TemplateId};
use super::rows::{Base, Overlay, Transaction, WriteError};
use super::service::{Request, Response, Service};
use super::storage::{self, Sql, Time};
use super::{Error, Result, Sandbox, limits, token};

pub struct Environment {
    pub id: EnvironmentId,
    pub template: TemplateId,
    pub service: &'static Service,
    pub owner: String,
    /// Who acts inside the service.
    pub user: String,
    pub token_hash: token::Hash,
    pub expires_at: Time,
    /// Empty until it is needed, and again when memory is short: storage has all of it.
    pub state: Arc<Mutex<Option<State>>>,
}

pub struct State {
    pub base: Arc<Base>,
    pub overlay: Overlay,
    /// This overlay's share of `resident`.
    counted: usize,
    resident: Arc<AtomicUsize>,
}

impl State {
    pub fn new(sandbox: &Sandbox, base: Arc<Base>) -> Self {
        let resident = sandbox.environments.resident.clone();
        Self {
            base,
            overlay: Overlay::default(),
            counted: 0,
            resident,
        }
    }

    pub fn begin(&mut self) -> Transaction<'_> {
        Transaction::begin(&self.base, &mut self.overlay, limits::ENVIRONMENT)
    }

    fn recount(&mut self) {
        let weight = self.overlay.weight();
        self.resident.fetch_add(weight, Ordering::Relaxed);
        self.resident.fetch_sub(self.counted, Ordering::Relaxed);
        self.counted = weight;
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.resident.fetch_sub(self.counted, Ordering::Relaxed);
    }
}

impl Environment {
    pub fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            template: row.get("template")?,
            service: row.get("service")?,
            owner: row.get("owner")?,
            user: row.get("user")?,
            token_hash: row.get("token_hash")?,
            expires_at: row.get("expires_at")?,
            state: Arc::default(),
        })
    }

    /// The path of its service.
    pub fn url(&self) -> String {
        format!("/api/env/{}/services/{}", self.id, self.service.name)
    }

    /// Whether deleting it takes less time than waking a worker would.
    pub fn is_light(&self) -> bool {
        const BYTES: usize = 32 << 10;
        let is_light =
            |state: &State| state.overlay.weight() <= BYTES && Arc::strong_count(&state.base) > 1;
        (self.state.try_lock()).is_ok_and(|state| state.as_ref().is_some_and(is_light))
    }

    /// Runs `job` on a worker, alone in this environment.
    pub async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        sandbox: &Arc<Sandbox>,
        job: impl FnOnce(&Sandbox, &Self, &mut State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (environment, mut held) = (self.clone(), self.state.clone().lock_owned().await);
        let job = move |sandbox: &Sandbox| {
            let state = match &mut *held {
                Some(state) => state,
                empty => empty.insert(environment.restore(sandbox)?),
            };
            let outcome = job(sandbox, &environment, state);
            state.recount();
            sandbox.environments.relieve_memory();
            outcome
        };
        sandbox.work(job).await
    }

    /// A snapshot of the present.
    pub async fn position(self: &Arc<Self>, sandbox: &Arc<Sandbox>) -> Result<usize> {
        if let Some(state) = &*self.state.lock().await {
            return Ok(state.overlay.position());
        }
        self.with(sandbox, |_, _, state| Ok(state.overlay.position()))
            .await
    }

    /// Has the service answer a call, whose writes are stored before this returns.
    pub async fn call(
        self: &Arc<Self>,
        sandbox: &Arc<Sandbox>,
        request: Request,
    ) -> Result<Response> {
        self.with(sandbox, move |sandbox, environment, state| {
            let service = environment.service;
            let mut transaction = state.begin();
            let response = (service.handle)(&mut transaction, &request);
            if let Some(error) = transaction.error() {
                let status = match error {
                    WriteError::Full(..) => StatusCode::PAYLOAD_TOO_LARGE,
                    WriteError::Duplicate(_) => StatusCode::CONFLICT,
                    _ => StatusCode::BAD_REQUEST,
                };
                return Ok((service.refuse)(status, &error.to_string()).refused());
            }
            if !response.is_refusal() {
                transaction.commit(|position, changes| {
                    Ok(environment.store(sandbox, position, &changes)?)
                })?;
            }
            Ok(response)
        })
        .await
    }

    fn store(&self, sandbox: &Sandbox, position: usize, changes: &[u8]) -> Result<()> {
        let db = sandbox.storage.wait();
        storage::make_room(&db, &self.owner, changes.len())?;
        let sql = "INSERT INTO changes SELECT id, ?, owner, ? FROM environments WHERE id = ?";
        match db.run(sql, params![position, changes, self.id])? {
            0 => Err(Error::no_environment()),
            _ => Ok(()),
        }
    }

    fn restore(&self, sandbox: &Sandbox) -> Result<State> {
        let stored: Vec<Vec<u8>> = {
            let db = sandbox.storage.wait();
            if db.number("SELECT count(*) FROM environments WHERE id = ?", [self.id])? == 0 {
                return Err(Error::no_environment());
            }
            let sql = "SELECT content FROM changes WHERE environment = ? ORDER BY position";
            db.all(sql, [self.id], |row| row.get(0))?
        };
        let base = sandbox
            .bases
            .load(&sandbox.storage, self.service, self.template)?;
        let mut state = State::new(sandbox, base);
        for changes in stored {
            state.overlay.replay(&state.base, &changes)?;
        }
        Ok(state)
    }
}
