//! One environment, and the calls to its service.

use std::sync::Arc;
use std::time::Instant;

use http::StatusCode;
use rusqlite::{Row, params};
use tokio::sync::Mutex;

use super::bases::Resident;
use super::id::{EnvironmentId, TemplateId};
use super::memory::Charge;
use super::rows::{Overlay, Transaction, WriteError};
use super::service::{Request, Response, Service};
use super::storage::{self, Sql};
use super::time::Time;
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
    pub template: Arc<Resident>,
    pub overlay: Overlay,
    pub used_at: Instant,
    /// For the overlay.
    charge: Charge,
}

impl State {
    pub fn new(sandbox: &Sandbox, template: Arc<Resident>) -> Self {
        Self {
            template,
            overlay: Overlay::default(),
            used_at: Instant::now(),
            charge: sandbox.memory.charge(0),
        }
    }

    pub fn begin(&mut self) -> Transaction<'_> {
        Transaction::begin(&self.template.base, &mut self.overlay, limits::ENVIRONMENT)
    }

    /// Counts what it holds now, at the cost of idle environments.
    fn recount(&mut self, sandbox: &Sandbox) {
        self.used_at = Instant::now();
        self.charge = sandbox.memory.charge(self.overlay.weight());
        sandbox.relieve_memory(self.template.charge.bytes() + self.charge.bytes());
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
        let is_light = |state: &State| {
            state.overlay.weight() <= BYTES && Arc::strong_count(&state.template) > 1
        };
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
            state.recount(sandbox);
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
        let template = sandbox.base(self.service, self.template);
        let mut state = State::new(sandbox, self.if_stored(sandbox, template)?);
        state.recount(sandbox);
        // One call's changes at a time, so that others get the database in between.
        let next = "SELECT position, content FROM changes WHERE environment = ? AND position > ?
                    ORDER BY position LIMIT 1";
        let mut last = -1_i64;
        loop {
            let found = sandbox
                .storage
                .wait()
                .one(next, (self.id, last), |row| row.try_into())?;
            let Some((position, changes)): Option<(i64, Vec<u8>)> = found else {
                return self.if_stored(sandbox, Ok(state));
            };
            state.overlay.replay(&state.template.base, &changes)?;
            last = position;
        }
    }

    /// What was read counts for nothing if the environment has been deleted meanwhile.
    fn if_stored<T>(&self, sandbox: &Sandbox, read: Result<T>) -> Result<T> {
        let count = "SELECT count(*) FROM environments WHERE id = ?";
        match sandbox.storage.wait().number(count, [self.id])? {
            0 => Err(Error::no_environment()),
            _ => read,
        }
    }
}
