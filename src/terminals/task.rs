//! A session with its transcript.

use schemars::JsonSchema;
use serde::Serialize;

use super::Terminals;
use super::error::Result;
use super::id::SessionId;
use super::record::View;
use super::session::Session;
use super::transcript::{self, Entry, Page};
use super::turn::{Evidence, TurnState};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TerminalTask")]
pub struct Task {
    #[serde(flatten)]
    session: View,
    completed: bool,
    transcript: Page,
    latest_turn: Option<Entry>,
    monitoring_url: String,
}

#[derive(Serialize, JsonSchema)]
pub struct TaskResult {
    session_id: SessionId,
    status: &'static str,
    last_turn: Option<Entry>,
    turn_state: TurnState,
}

impl From<Task> for TaskResult {
    fn from(task: Task) -> Self {
        Self {
            session_id: task.session.session_id,
            status: match task.session.exit_code {
                None => "running",
                Some(0) => "completed",
                Some(_) => "error",
            },
            last_turn: task.latest_turn,
            turn_state: task.session.turn_state,
        }
    }
}

impl Terminals {
    pub async fn task(&self, session: &Session, before: Option<u64>) -> Result<Task> {
        // First, so that a turn which is reported as over has its answer in what is read next.
        let view = self.view(session);
        let transcript = self.page(session, before).await?;
        let newest = match before {
            Some(_) => &self.page(session, None).await?,
            None => &transcript,
        };
        let said = newest.tail.iter().rfind(|entry| entry.role == "assistant");
        // A hook tells of an answer before the transcript has it.
        let ended = self
            .store
            .last_ended_turn(&session.id)
            .await?
            .map(|it| it.turn);
        let told = ended.filter(|turn| {
            let is_older = |entry: &Entry| {
                let is_answer =
                    entry.last == Some(true) && Some(&entry.text) == turn.answer.as_ref();
                !is_answer && entry.timestamp <= turn.ended_at
            };
            turn.evidence == Some(Evidence::Hook) && said.is_none_or(is_older)
        });
        let told = told.and_then(|turn| {
            Some(Entry {
                role: "assistant",
                text: turn.answer?,
                timestamp: turn.ended_at,
                last: Some(true),
                turn_id: Some(turn.turn_id),
                ..Entry::default()
            })
        });
        Ok(Task {
            completed: view.exit_code.is_some(),
            session: view,
            latest_turn: told.or(said.cloned()),
            transcript,
            monitoring_url: format!("/api/sessions/{}/task-result", session.id),
        })
    }

    async fn page(&self, session: &Session, before: Option<u64>) -> Result<Page> {
        let (agent, progress) = (session.agent, session.state().record.progress.clone());
        let Some((file, conversation)) = progress.transcript.zip(progress.conversation) else {
            return Ok(Page::default());
        };
        let read = tokio::task::spawn_blocking(move || transcript::page(agent, &file, before));
        let mut page = match read.await? {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Page::default(),
            page => page?,
        };
        let offsets = page.tail.iter().map(|entry| entry.offset).collect();
        let turns = self
            .store
            .turns_at(&session.id, &conversation, offsets)
            .await?;
        (page.tail.iter_mut().zip(turns)).for_each(|(entry, turn)| entry.turn_id = turn);
        Ok(page)
    }
}
