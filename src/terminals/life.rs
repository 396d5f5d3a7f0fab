//! Starting, stopping, closing and reopening a session's process.

use std::sync::Arc;

use chrono::Utc;
use futures_util::future::join_all;
use tokio::sync::MutexGuard;

use super::agent::{self, Agent};
use super::command::{Opening, quote};
use super::error::{Error, Result};
use super::holder::SESSION_VARIABLE;
use super::holder::wire::Spec;
use super::id::{Owner, SessionId};
use super::record::Record;
use super::roster::{Claim, Claimed};
use super::session::{Session, State};
use super::turn::Phase;
use super::{Terminals, store, text};

impl Terminals {
    /// Takes up the sessions that were open when the node last ran.
    pub async fn restore(self: &Arc<Self>) -> Result<()> {
        for record in self.store.open_sessions().await? {
            let turns = self.store.open_turns(&record.id).await?;
            let session = Arc::new(Session::new(record, turns, &self.folder));
            self.sessions.lock().push(session);
        }
        let sessions = self.sessions.lock().clone();
        let reconnect = async |session: &Arc<Session>| {
            let _life = session.life.lock().await;
            if !self.connect(session).await? {
                self.settle(session, "the terminal's process was lost")
                    .await?;
                self.post_result(session, false).await?;
            }
            Ok::<_, Error>(())
        };
        let outcomes = join_all(Vec::from_iter(sessions.iter().map(reconnect))).await;
        for (session, outcome) in sessions.iter().zip(outcomes) {
            if let Err(error) = outcome {
                tracing::warn!("terminal {}: {error}", session.id);
            }
        }
        for parent in self.store.owed_parents().await? {
            self.forward_results(parent);
        }
        Ok(())
    }

    /// Stores a session as open, and lists it after `anchor`, or last, in place of its seat.
    pub async fn enlist(
        &self,
        session: &Arc<Session>,
        anchor: Option<&SessionId>,
        _seat: Claimed<'_>,
    ) -> Result<()> {
        session.save(&self.store).await?;
        self.store
            .with(|db| store::place(db, &session.id, anchor))
            .await?;
        let mut sessions = self.sessions.lock();
        let anchor = sessions.iter().position(|it| Some(&it.id) == anchor);
        let index = anchor.map_or(sessions.len(), |index| index + 1);
        sessions.insert(index, session.clone());
        Ok(())
    }

    pub fn delist(&self, session: &Session) {
        self.sessions.lock().retain(|it| it.id != session.id);
    }

    /// Starts the process of a dormant session.
    pub async fn rouse(self: &Arc<Self>, session: &Arc<Session>) -> Result<()> {
        if !session.state().activity().dormant {
            return Ok(());
        }
        let _life = session.life.lock().await;
        session.state().check_open()?;
        if !session.state().activity().dormant || self.connect(session).await? {
            return Ok(());
        }
        session.agent.require_installed().await?;
        self.start(session).await
    }

    /// The caller holds `life`.
    pub async fn start(self: &Arc<Self>, session: &Arc<Session>) -> Result<()> {
        let spec = self.prepare(session, &mut session.state())?;
        session.save(&self.store).await?;
        session.link.start(&spec).await?;
        match self.connect(session).await? {
            true => Ok(()),
            false => Err(std::io::Error::other("its holder ended at once").into()),
        }
    }

    fn prepare(&self, session: &Session, state: &mut State) -> Result<Spec> {
        let State { record, ledger, .. } = state;
        if !record.cwd.is_dir() {
            let cwd = record.cwd.display();
            return Err(Error::conflict(format_args!(
                "the session's folder, {cwd}, is gone"
            )));
        }
        let opening = record
            .resumable()
            .map_or(record.opening.clone(), Opening::Resume);
        record.progress.started_at = Utc::now();
        let first = ledger.turns.first().filter(|it| it.phase == Phase::Held);
        let first_prompt = (first
            .map(|it| (it.serial, text::typed(session.agent, &it.turn.prompt))))
        .filter(|(_, typed)| record.recipe.takes_as_argument(typed));
        let mut line = record
            .recipe
            .line(&record.title, &opening, session.link.folder());
        if let Some((_, typed)) = &first_prompt {
            ledger.mark_sent(0);
            line = format!("{line} -- {}", quote(typed));
        }
        let args = match session.agent {
            Agent::None => vec!["-il".into()],
            agent => vec!["-ilc".into(), path_assignment(agent) + &line],
        };
        let cwd = record.cwd.to_string_lossy();
        let env = [
            (SESSION_VARIABLE, record.id.as_str()),
            ("TERMDECK_SESSION_NAME", &record.title),
            ("TERMDECK_PROJECT", &record.project),
            ("TERMDECK_CWD", &cwd),
            ("TERMDECK_SESSION_URL", &record.url(&self.url)),
            ("SAPWOOD_URL", &self.url),
            ("PWD", &cwd),
            ("TERM", "xterm-256color"),
            ("COLORTERM", "truecolor"),
        ];
        Ok(Spec {
            agent: session.agent,
            shell: agent::shell(),
            args,
            cwd: record.cwd.clone(),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            output: record.output_path.clone(),
            conversation: opening.conversation(session.agent),
            first_prompt,
        })
    }

    /// Ends every process of the session, which is then dormant. None starts while the result lives.
    pub async fn halt<'a>(&self, session: &'a Session) -> Result<MutexGuard<'a, ()>> {
        let life = session.life.lock().await;
        session.state().check_open()?;
        let stopped = session.link.stop(session.id.as_str()).await;
        let refuse = |why| Error::conflict(format_args!("the session could not be stopped: {why}"));
        let left = stopped.map_err(|error| refuse(error.to_string()))?;
        if !left.is_empty() {
            return Err(refuse(format!("the processes {left:?} would not end")));
        }
        self.settle(session, "the session was closed").await?;
        Ok(life)
    }

    pub async fn close(self: &Arc<Self>, session: &Session) -> Result<()> {
        let _alone = self
            .roster
            .claim(Claim::Session(session.id.to_string()))
            .await;
        let _life = self.halt(session).await?;
        self.shelve(session).await
    }

    /// Moves a session that has been halted to the closed ones. The caller holds `life`.
    pub async fn shelve(self: &Arc<Self>, session: &Session) -> Result<()> {
        self.post_result(session, true).await?;
        session
            .edit(&self.store, |it| it.closed_at = Some(Utc::now()))
            .await?;
        self.delist(session);
        let _ = std::fs::remove_dir_all(session.link.folder());
        self.offer_room(session);
        Ok(())
    }

    /// Forgets the sessions that were closed long ago, but for those that still have a worktree of
    /// their own.
    pub async fn forget_old(&self) -> Result<()> {
        let Some(history) = self.history else {
            return Ok(());
        };
        for record in self.store.closed_before(Utc::now() - history).await? {
            if !(record.worktree).is_some_and(|it| it.managed && it.path.exists()) {
                // It may have been reopened meanwhile. If not, the next launch tries again.
                let _ = self.forget(Owner::Operator, record.id.as_str()).await;
            }
        }
        Ok(())
    }

    async fn closed(&self, asker: Owner, id: &str) -> Result<Record> {
        let record = self.store.session(asker, id).await?;
        (record.filter(|record| record.closed_at.is_some()))
            .ok_or_else(|| Error::not_found(format_args!("no closed session {id:?}")))
    }

    pub async fn reopen(self: &Arc<Self>, asker: Owner, id: &str) -> Result<Arc<Session>> {
        let _alone = self.roster.claim(Claim::Session(id.into())).await;
        let mut record = self.closed(asker, id).await?;
        let seat = self.claim_seat(&record.id, &record.cwd)?;
        record.recipe.agent.require_installed().await?;
        let closed_at = record.closed_at.take();
        (record.progress.exit_code, record.progress.last_words) = (None, None);
        let parent = record
            .parent
            .clone()
            .filter(|id| self.find(asker, id.as_str()).is_ok());
        let session = Arc::new(Session::new(record, Vec::new(), &self.folder));
        let life = session.life.lock().await;
        self.enlist(&session, parent.as_ref(), seat).await?;
        if let Err(error) = self.start(&session).await {
            self.delist(&session);
            let _ = std::fs::remove_dir_all(session.link.folder());
            session
                .edit(&self.store, |it| it.closed_at = closed_at)
                .await?;
            return Err(error);
        }
        drop(life);
        Ok(session)
    }

    pub async fn forget(&self, asker: Owner, id: &str) -> Result<()> {
        let _alone = self.roster.claim(Claim::Session(id.into())).await;
        self.store.forget(&self.closed(asker, id).await?.id).await
    }
}

/// Some systems' login shells reset `PATH`, so the node's own is added behind the user's.
fn path_assignment(agent: Agent) -> String {
    let path = std::env::var("PATH").ok().filter(|_| agent.is_on_path());
    path.map_or(String::new(), |path| {
        format!("PATH=\"$PATH\":{} ", quote(&path))
    })
}
