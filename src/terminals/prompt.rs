//! Accepting prompts, and waiting for turns.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::error::{Error, Result};
use super::holder::wire::Request;
use super::id::{Owner, SessionId, TurnId};
use super::session::{Session, State};
use super::turn::{Delivery, Phase, Turn, TurnState};
use super::{Terminals, text};

/// What one session may hold of prompts that are not over.
const MAX_OPEN_TURNS: usize = 1000;
const MAX_OPEN_BYTES: usize = 16 << 20;

/// How long a call waits for its prompt to be typed, before it reports it as queued.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(20);

pub const MAX_REQUEST_ID: usize = 200;

#[derive(Serialize, JsonSchema)]
pub struct Submitted {
    pub prompt_submitted: bool,
    /// Why it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_error: Option<String>,
    pub queued: bool,
    pub turn_id: TurnId,
}

impl Terminals {
    /// Stores a prompt, unless its request has been seen before.
    pub async fn accept(
        self: &Arc<Self>,
        session: &Arc<Session>,
        prompt: String,
        delivery: Delivery,
    ) -> Result<TurnId> {
        // Held until the turn is stored, so that a retry finds it. It is fair, and keeps the order.
        let _life = session.life.lock().await;
        if let Some(request) = &delivery.request_id
            && let Some(first) = self.store.turn_by_request(&session.id, request).await?
        {
            return Ok(first.turn.turn_id);
        }
        session.state().check_takes(&prompt)?;
        let is_dormant = session.state().status.is_none() && !self.connect(session).await?;
        if is_dormant {
            session.agent.require_installed().await?;
        }
        let id = session
            .state()
            .ledger
            .add(prompt, delivery)
            .turn
            .turn_id
            .clone();
        let stored = match is_dormant {
            true => self.start(session).await,
            false => session.save(&self.store).await,
        };
        if let Err(error) = stored {
            session.state().ledger.withdraw(&id, &error.to_string());
            let _ = session.save(&self.store).await;
            return Err(error);
        }
        session.wake.notify_one();
        Ok(id)
    }

    /// Waits until a prompt has been typed, or is known to wait for a turn or a person.
    pub async fn delivery(&self, session: &SessionId, turn_id: TurnId) -> Result<Submitted> {
        let is_decided = |state: &State| {
            let typed = state.status.as_ref().map_or(0, |status| status.typed);
            let tracked = state.ledger.open().find(|it| it.turn.turn_id == turn_id);
            tracked.is_none_or(|it| {
                let is_typed =
                    it.phase == Phase::Running || it.phase == Phase::Sent && it.serial <= typed;
                is_typed || state.needs_attention() || state.ledger.must_wait(it.serial)
            })
        };
        self.wait_until(session, DELIVERY_PATIENCE, is_decided)
            .await;
        let tracked = self.store.turn(session, turn_id.as_str()).await?;
        let queued = tracked.as_ref().is_some_and(|it| it.phase == Phase::Held);
        let undelivered = tracked.filter(|it| it.turn.state == TurnState::Undelivered);
        Ok(Submitted {
            prompt_submitted: undelivered.is_none(),
            prompt_error: undelivered.and_then(|it| it.turn.error),
            queued,
            turn_id,
        })
    }

    /// Gives a turn once it is over or has come to need a person, or as it is after `patience`.
    pub async fn turn(&self, session: &SessionId, id: &str, patience: Duration) -> Result<Turn> {
        let stored = async || {
            let tracked = self.store.turn(session, id).await?;
            tracked.ok_or_else(|| Error::not_found(format_args!("no turn {id:?} in this session")))
        };
        // A caller who has answered a dialog, or left it to another, is waiting for what follows.
        let mut was_stuck = stored().await?.turn.state == TurnState::NeedsAttention;
        let has_news = |state: &State| {
            let tracked = state
                .ledger
                .turns
                .iter()
                .find(|it| it.turn.turn_id.as_str() == id);
            tracked.is_none_or(|it| {
                let is_stuck = it.turn.state == TurnState::NeedsAttention;
                !it.unsaved && !std::mem::replace(&mut was_stuck, is_stuck) && is_stuck
            })
        };
        self.wait_until(session, patience, has_news).await;
        Ok(stored().await?.turn)
    }

    async fn wait_until(
        &self,
        id: &SessionId,
        patience: Duration,
        mut is_met: impl FnMut(&State) -> bool,
    ) {
        let Ok(session) = self.find(Owner::Operator, id.as_str()) else {
            return;
        };
        let mut changed = session.changed.subscribe();
        let met = changed.wait_for(|()| is_met(&session.state()));
        let _ = tokio::time::timeout(patience, met).await;
    }

    pub async fn press(self: &Arc<Self>, session: &Arc<Session>, keys: &[u8]) -> Result<()> {
        self.rouse(session).await?;
        session.state().check_running()?;
        match session.link.ask(&Request::Input, keys).await? {
            true => Ok(()),
            false => Err(too_many("the terminal is not reading its input")),
        }
    }
}

impl State {
    pub fn check_running(&self) -> Result<()> {
        self.check_open()?;
        match self.record.progress.exit() {
            Some(exit) => Err(Error::conflict(exit)),
            None => Ok(()),
        }
    }

    fn check_takes(&self, prompt: &str) -> Result<()> {
        self.check_running()?;
        let sizes = || self.ledger.open().map(|it| it.turn.prompt.len());
        if sizes().count() >= MAX_OPEN_TURNS
            || sizes().sum::<usize>() + prompt.len() > MAX_OPEN_BYTES
        {
            return Err(too_many(&format!(
                "a terminal holds at most {MAX_OPEN_TURNS} open turns, of {MAX_OPEN_BYTES} bytes in all"
            )));
        }
        Ok(())
    }
}

pub fn check(prompt: &str, delivery: &Delivery) -> Result<()> {
    text::check_field("request_id", delivery.request_id.as_deref(), MAX_REQUEST_ID)?;
    text::check_prompt(prompt)
}

fn too_many(message: &str) -> Error {
    Error::new(StatusCode::TOO_MANY_REQUESTS, message)
}
