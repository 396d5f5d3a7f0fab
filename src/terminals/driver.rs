//! The task that follows one holder: it reads the transcript, moves the turns, and sends prompts.
//!
//! It runs when the holder reports a change or a prompt is added, and keeps time only while a turn
//! is under way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::agent::Agent;
use super::error::Result;
use super::holder::wire::{Request, Status, Wire};
use super::holder::{Link, STOP_HOOK};
use super::session::{Session, State};
use super::transcript::{self, claude};
use super::turn::{Phase, TurnState};
use super::{Terminals, text};

const TICK: Duration = Duration::from_millis(250);

impl Terminals {
    /// Starts following the session's holder. Gives false if it has none. The caller holds `life`.
    pub async fn connect(self: &Arc<Self>, session: &Arc<Session>) -> Result<bool> {
        let mut wire = match session.link.open(&Request::Watch, b"").await {
            Err(error) if Link::is_absence(&error) => return Ok(false),
            opened => opened?,
        };
        // A holder that has been suspended must not hold up the node's start.
        let first = tokio::time::timeout(Duration::from_secs(2), wire.reader.next()).await;
        let first = match first.ok().transpose() {
            Err(error) if Link::is_absence(&error) => return Ok(false),
            first => first?,
        };
        let generation = {
            let mut state = session.state();
            state.generation += 1;
            (state.status, state.is_unheard) = (Some(Status::default()), true);
            if let Some((status, _)) = first {
                state.hear(status);
            }
            state.generation
        };
        let driving = self.clone().drive(session.clone(), wire, generation);
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(driving));
        Ok(true)
    }

    async fn drive(self: Arc<Self>, session: Arc<Session>, mut wire: Wire, generation: u64) {
        let (mut is_held, mut has_news) = (true, true);
        loop {
            let life = session.life.lock().await;
            if session.state().generation != generation {
                return;
            }
            let stepped = match is_held {
                true => self.step(&session, has_news).await,
                false => {
                    self.settle(&session, "the terminal's process was lost")
                        .await
                }
            };
            let stepped = stepped.and(self.post_result(&session, false).await);
            drop(life);
            self.offer_room(&session);
            if let Err(error) = &stepped
                && !error.is_disk_full()
            {
                tracing::warn!("terminal {}: {error}", session.id);
            }
            if !is_held {
                return;
            }
            let keeps_time = stepped.is_err() || session.state().is_timed();
            has_news = tokio::select! {
                heard = wire.reader.next() => match heard {
                    Ok((status, _)) => {
                        let mut state = session.state();
                        state.generation == generation && state.hear(status)
                    }
                    Err(_) => std::mem::take(&mut is_held),
                },
                () = session.wake.notified() => false,
                () = tokio::time::sleep(TICK), if keeps_time => true,
            };
        }
    }

    async fn step(&self, session: &Session, has_news: bool) -> Result<()> {
        let Some(status) = session.state().status.clone() else {
            return Ok(());
        };
        if has_news {
            self.catch_up(session).await?;
        }
        let next = {
            let state = &mut *session.state();
            state.ledger.observe(&status, Instant::now());
            let progress = &mut state.record.progress;
            if status.exit_code.is_some() {
                progress.exit_code = status.exit_code;
                progress.last_words.clone_from(&status.last_words);
            }
            if let Some(reason) = progress.exit() {
                state.ledger.end_all(TurnState::Failed, &reason);
            }
            state.ledger.take_next(&status).map(|it| {
                let (serial, bracketed) = (it.serial, it.delivery.bracketed);
                (
                    Request::Prompt { serial, bracketed },
                    text::typed(session.agent, &it.turn.prompt),
                )
            })
        };
        // The turn is stored as sent before it is, and the holder takes no serial twice.
        let sent = async {
            session.save(&self.store).await?;
            if let Some((request, text)) = &next {
                session.link.ask::<()>(request, text.as_bytes()).await?;
            }
            Ok(())
        };
        let sent: Result<()> = sent.await;
        if sent.is_err() && next.is_some() {
            session.state().ledger.recall(status.taken);
        }
        sent
    }

    /// Ends the turns of a session that has no holder, or none any more. The caller holds `life`.
    pub async fn settle(&self, session: &Session, reason: &str) -> Result<()> {
        let caught_up = self.catch_up(session).await;
        {
            let state = &mut *session.state();
            (state.status, state.generation) = (None, state.generation + 1);
            let progress = &mut state.record.progress;
            progress.exit_code = progress.exit_code.or(session.link.exit_code());
            state.ledger.end_all(TurnState::Interrupted, reason);
        }
        caught_up.and(session.save(&self.store).await)
    }

    /// Applies what the agent has recorded since the last time.
    async fn catch_up(&self, session: &Session) -> Result<()> {
        let agent = session.agent;
        loop {
            let progress = session.state().record.progress.clone();
            let (Some(file), Some(conversation)) = (progress.transcript, progress.conversation)
            else {
                return Ok(());
            };
            let (hook, path) = (session.link.folder().join(STOP_HOOK), file.clone());
            let read = move || {
                let stop = std::fs::read(hook).unwrap_or_default();
                let stop = serde_json::from_slice::<claude::Stop>(&stop).ok();
                (stop, transcript::follow(agent, &path, progress.offset))
            };
            let (stop, followed) = tokio::task::spawn_blocking(read).await?;
            let (events, offset) = match followed {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
                followed => followed?,
            };
            let state = &mut *session.state();
            // The stamps of agy may be whole seconds.
            let slack = Duration::from_millis(if agent == Agent::Agy { 1000 } else { 1 });
            let is_new = |time| time + slack >= progress.started_at;
            for located in events.into_iter().filter(|it| it.time.is_none_or(is_new)) {
                let applied_at = &mut state.record.progress.applied_at;
                *applied_at = located.time.unwrap_or(*applied_at);
                state.ledger.apply(&conversation, located);
            }
            state.record.progress.offset = offset;
            if offset == progress.offset {
                stop.into_iter()
                    .for_each(|stop| state.ledger.apply_stop(stop));
                return Ok(());
            }
        }
    }
}

impl State {
    /// Takes a status in, and gives whether the agent may have recorded something.
    fn hear(&mut self, status: Status) -> bool {
        // Only the holder knows which prompts reached it.
        if std::mem::take(&mut self.is_unheard) {
            self.ledger.recall(status.taken);
        }
        let progress = &mut self.record.progress;
        if status.conversation.is_some() && status.conversation != progress.conversation {
            progress.conversation.clone_from(&status.conversation);
            progress.transcript = None;
        }
        if status.transcript.is_some() && status.transcript != progress.transcript {
            progress.transcript.clone_from(&status.transcript);
            progress.offset = 0;
            // An agent can return to a conversation, or copy it, with the records already applied.
            let unseen = progress.applied_at + Duration::from_millis(2);
            progress.started_at = progress.started_at.max(unseen);
        }
        let stamp = status.stamp;
        let has_exited = status.exit_code.is_some();
        self.status
            .replace(status)
            .is_none_or(|old| old.stamp != stamp)
            || has_exited
    }

    /// Whether a turn may have to be ended with no word from the holder.
    fn is_timed(&self) -> bool {
        let mut under_way = self.ledger.open().filter(|it| it.phase != Phase::Held);
        self.record.recipe.agent != Agent::None
            && !self.needs_attention()
            && under_way.next().is_some()
    }
}
