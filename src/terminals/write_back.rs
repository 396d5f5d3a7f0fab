//! Sending a child's first result to its parent.
//!
//! The result is stored as soon as it is known, so it outlives the child and the node, and waits for
//! as long as the parent has no room.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use super::Terminals;
use super::agent::Agent;
use super::error::Result;
use super::holder::wire::{Picture, Request};
use super::id::{Owner, SessionId, TurnId};
use super::session::Session;
use super::text::MAX_PROMPT;
use super::turn::{Delivery, Phase, TurnState};

const AFTER_FAILURE: Duration = Duration::from_secs(5);

impl Terminals {
    /// Passes the child's result on, if it owes one and has it by now. The caller holds `life`.
    pub async fn post_result(self: &Arc<Self>, child: &Session, is_closing: bool) -> Result<()> {
        let owed = {
            let record = &child.state().record;
            let parties = record.parent.clone().zip(record.launch.turn_id.clone());
            parties.filter(|_| record.write_back)
        };
        let Some((parent, turn)) = owed else {
            return Ok(());
        };
        let Some((succeeded, result)) = self.result_of(child, &turn, is_closing).await? else {
            return Ok(());
        };
        let verdict = if succeeded { "completed" } else { "error" };
        let mut prompt = format!("[TermDeck task {} {verdict}]\n{result}", child.id);
        if prompt.len() > MAX_PROMPT {
            let note = format!(
                "\n[cut: the whole is at /api/sessions/{}/turns/{turn}]",
                child.id
            );
            prompt.truncate(prompt.floor_char_boundary(MAX_PROMPT - note.len()));
            prompt += &note;
        }
        self.store.add_result(&parent, &turn, &prompt).await?;
        self.forward_results(parent);
        child.edit(&self.store, |it| it.write_back = false).await
    }

    /// Whether the turn succeeded, and what it gave.
    async fn result_of(
        &self,
        child: &Session,
        turn: &TurnId,
        is_closing: bool,
    ) -> Result<Option<(bool, String)>> {
        if child.agent == Agent::None {
            // A shell has no answer but what it leaves on the screen.
            let exit_code = child.state().record.progress.exit_code;
            if exit_code.is_none() && !is_closing {
                return Ok(None);
            }
            let picture = child.link.ask::<Picture>(&Request::Screen, b"").await;
            return Ok(Some((
                exit_code == Some(0),
                picture.unwrap_or_default().text,
            )));
        }
        let tracked = self.store.turn(&child.id, turn.as_str()).await?;
        let ended = tracked.filter(|it| it.phase == Phase::Over);
        Ok(ended.map(|it| it.turn).map(|turn| {
            let fallback = (turn.state == TurnState::Interrupted).then(|| "interrupted".into());
            let result = turn.answer.or(turn.error).or(fallback);
            (
                turn.state == TurnState::Completed,
                result.unwrap_or_default(),
            )
        }))
    }

    /// Tries again the results that `parent` had no room for.
    pub fn offer_room(self: &Arc<Self>, parent: &Session) {
        if std::mem::take(&mut parent.state().is_owed) {
            self.forward_results(parent.id.clone());
        }
    }

    /// In a task, as the parent may first have to be started.
    pub fn forward_results(self: &Arc<Self>, parent: SessionId) {
        let terminals = self.clone();
        let forwarding = async move {
            while let Err(error) = terminals.forward(&parent).await {
                if !error.is_disk_full() {
                    tracing::warn!("terminal {parent}: {error}");
                }
                tokio::time::sleep(AFTER_FAILURE).await;
            }
        };
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(forwarding));
    }

    async fn forward(self: &Arc<Self>, id: &SessionId) -> Result<()> {
        while let Some((turn, prompt)) = self.store.oldest_result(id).await? {
            let parent = self.find(Owner::Operator, id.as_str()).ok();
            // A shell would execute it.
            if let Some(parent) = parent.filter(|it| it.agent != Agent::None) {
                let delivery = Delivery {
                    waits: true,
                    bracketed: true,
                    // This makes a second try, after a crash or by another task, harmless.
                    request_id: Some(format!("write-back:{turn}")),
                };
                match self.accept(&parent, prompt, delivery).await {
                    Ok(_) => {}
                    Err(error) if error.status() == StatusCode::TOO_MANY_REQUESTS => {
                        parent.state().is_owed = true;
                        return Ok(());
                    }
                    Err(error) if error.is_disk_full() || parent.state().activity().running => {
                        return Err(error);
                    }
                    // A parent that cannot start would gain an undelivered turn with every try.
                    Err(error) => tracing::warn!("terminal {id} missed a result: {error}"),
                }
            }
            self.store.remove_result(&turn).await?;
        }
        Ok(())
    }
}
