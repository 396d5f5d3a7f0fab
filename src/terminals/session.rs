//! An open session: its record, its turns, and the last word from its holder.

use std::path::Path;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};

use super::agent::Agent;
use super::error::{Error, Result};
use super::holder::Link;
use super::holder::wire::{Face, Status};
use super::id::{Owner, SessionId};
use super::ledger::Ledger;
use super::record::{Activity, Progress, Record, epoch};
use super::store::{self, Store};
use super::turn::{Phase, Tracked, TurnState};

pub struct Session {
    pub id: SessionId,
    pub owner: Owner,
    pub agent: Agent,
    pub link: Link,
    state: Mutex<State>,
    /// Held while the process is started or stopped, and for each step of the driver.
    pub life: tokio::sync::Mutex<()>,
    /// Has the driver take a step.
    pub wake: Notify,
    /// Changes after each save.
    pub changed: watch::Sender<()>,
}

pub struct State {
    pub record: Record,
    pub ledger: Ledger,
    /// `None` while there is no holder.
    pub status: Option<Status>,
    /// Whether the holder has yet to give its first status.
    pub is_unheard: bool,
    /// Whether a result is waiting for room among the turns.
    pub is_owed: bool,
    /// Counts holders, so that the driver of one that has gone leaves the next alone.
    pub generation: u64,
    /// `None` if the rest of the record has changed too.
    saved: Option<Progress>,
}

impl Session {
    pub fn new(record: Record, turns: Vec<Tracked>, folder: &Path) -> Self {
        let agent = record.recipe.agent;
        Self {
            id: record.id.clone(),
            owner: record.owner,
            agent,
            link: Link::new(folder.join("sessions").join(record.id.as_str())),
            state: Mutex::new(State {
                ledger: Ledger::new(agent, turns, record.progress.last_serial),
                record,
                status: None,
                is_unheard: false,
                is_owed: false,
                generation: 0,
                saved: None,
            }),
            life: Default::default(),
            wake: Notify::new(),
            changed: watch::Sender::new(()),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the record, unless the change cannot be stored.
    pub async fn edit(&self, store: &Store, change: impl FnOnce(&mut Record)) -> Result<()> {
        let saved = store.with(|db| {
            let mut state = self.state();
            let before = state.record.clone();
            change(&mut state.record);
            state.saved = None;
            state.save(db).inspect_err(|_| state.record = before)
        });
        let saved = saved.await;
        self.changed.send_replace(());
        saved
    }

    /// Writes what has changed, and tells those who wait.
    pub async fn save(&self, store: &Store) -> Result<()> {
        let saved = store.with(|db| self.state().save(db)).await;
        self.changed.send_replace(());
        saved
    }
}

impl State {
    fn save(&mut self, db: &mut rusqlite::Connection) -> rusqlite::Result<()> {
        let (progress, turns) = (&mut self.record.progress, &mut self.ledger.turns);
        progress.last_serial = self.ledger.last_serial;
        for Tracked { turn, serial, .. } in turns.iter() {
            if *serial == progress.last_serial {
                progress.turn_state = turn.state;
            }
            if turn.started_at.is_some() {
                progress.last_completed_at = progress.last_completed_at.max(turn.ended_at);
            }
        }
        if self.saved.as_ref() != Some(progress) || turns.iter().any(|it| it.unsaved) {
            store::save(db, &self.record, turns.iter().filter(|it| it.unsaved))?;
            self.saved = Some(self.record.progress.clone());
            turns.retain(|it| it.phase != Phase::Over);
            turns.iter_mut().for_each(|it| it.unsaved = false);
        }
        Ok(())
    }

    pub fn check_open(&self) -> Result<()> {
        match self.record.closed_at {
            Some(_) => Err(Error::not_found("the session has been closed")),
            None => Ok(()),
        }
    }

    pub fn needs_attention(&self) -> bool {
        let asks = |status: &Status| status.face == Face::Dialog && status.exit_code.is_none();
        self.status.as_ref().is_some_and(asks)
    }

    pub fn activity(&self) -> Activity {
        let (is_held, has_exited) = (
            self.status.is_some(),
            self.record.progress.exit_code.is_some(),
        );
        let foremost = self.ledger.open().next().map(|it| &it.turn);
        let under_way = foremost.filter(|turn| {
            self.record.recipe.agent != Agent::None && turn.state != TurnState::NeedsAttention
        });
        let active_at = self.status.as_ref().and_then(|status| status.active_at);
        Activity {
            running: is_held && !has_exited,
            dormant: !is_held && !has_exited,
            processing: under_way.is_some(),
            processing_since: under_way.map(|it| epoch(it.started_at.unwrap_or(it.submitted_at))),
            needs_attention: self.needs_attention(),
            last_activity_at: active_at.map(|seconds| seconds as f64),
        }
    }
}
