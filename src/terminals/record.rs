//! What is stored of a session, and how callers see it.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::command::{Opening, Recipe};
use super::id::{Owner, SessionId, TurnId};
use super::turn::TurnState;
use super::worktree::{self, Worktree};

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub id: SessionId,
    pub owner: Owner,
    pub title: String,
    pub description: String,
    pub recipe: Recipe,
    pub opening: Opening,
    pub command: String,
    pub cwd: PathBuf,
    pub project: String,
    pub parent: Option<SessionId>,
    pub output_path: Option<PathBuf>,
    pub worktree: Option<Worktree>,
    pub created_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
    pub launch: Receipt,
    /// Whether the first prompt's result is still owed to the parent.
    pub write_back: bool,
    pub progress: Progress,
}

/// What the reply to a launch said, for a retry.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Receipt {
    pub request_id: Option<String>,
    pub turn_id: Option<TurnId>,
    pub placement: Option<Placement>,
    pub placement_error: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Placement {
    pub after: String,
    pub anchor: String,
    pub token: String,
    pub position: String,
}

/// The part of a record that follows the process. It is saved together with the turns.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Progress {
    /// Records from before this are of another process, or have been applied from another file.
    pub started_at: DateTime<Utc>,
    /// The stamp of the last record that was applied.
    #[serde(default)]
    pub applied_at: DateTime<Utc>,
    pub exit_code: Option<i32>,
    /// The end of the screen of an agent that failed.
    pub last_words: Option<String>,
    pub conversation: Option<String>,
    pub transcript: Option<PathBuf>,
    /// How much of the transcript has been applied to the turns.
    pub offset: u64,
    pub last_serial: u64,
    /// The state of the turn with that serial.
    pub turn_state: TurnState,
    pub last_completed_at: Option<DateTime<Utc>>,
}

impl Progress {
    /// How the process ended, if it has.
    pub fn exit(&self) -> Option<String> {
        let exit = format!("the process exited with code {}", self.exit_code?);
        Some(match &self.last_words {
            Some(words) => format!("{exit}: {words}"),
            None => exit,
        })
    }
}

/// What is known of a session's process at this moment.
#[derive(Default, Serialize, JsonSchema)]
pub struct Activity {
    pub running: bool,
    pub dormant: bool,
    pub processing: bool,
    pub processing_since: Option<f64>,
    pub needs_attention: bool,
    pub last_activity_at: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Terminal")]
pub struct View {
    pub session_id: SessionId,
    title: String,
    description: String,
    command: String,
    cwd: PathBuf,
    project: String,
    agent_kind: Agent,
    agent_session_id: Option<String>,
    spawned_by_session_id: Option<SessionId>,
    output_path: Option<PathBuf>,
    #[serde(flatten)]
    activity: Activity,
    pub exit_code: Option<i32>,
    /// The end of the screen of an agent that failed.
    exit_message: Option<String>,
    last_completed_at: Option<f64>,
    pub turn_state: TurnState,
    termdeck_url: String,
    created_at_est: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_at_est: Option<String>,
    worktree_id: String,
    worktree_managed: bool,
    worktree_path: Option<PathBuf>,
    worktree_repository: Option<PathBuf>,
    worktree_branch: Option<String>,
    worktree_base_ref: Option<String>,
    worktree_base_commit: Option<String>,
}

impl Record {
    pub fn url(&self, node_url: &str) -> String {
        format!("{node_url}/api/sessions/{}", self.id)
    }

    pub fn worktree_id(&self) -> String {
        let worktree = self.worktree.as_ref();
        worktree.map_or(worktree::ROOT.into(), |it| worktree::id_of(&it.path))
    }

    /// The conversation, if the agent has written any of it.
    pub fn resumable(&self) -> Option<String> {
        let Progress {
            conversation,
            transcript,
            ..
        } = &self.progress;
        conversation.clone().filter(|_| transcript.is_some())
    }

    pub fn view(self, node_url: &str, activity: Activity) -> View {
        let worktree = self.worktree.as_ref();
        View {
            termdeck_url: self.url(node_url),
            worktree_id: self.worktree_id(),
            worktree_managed: worktree.is_some_and(|it| it.managed),
            worktree_path: worktree.map(|it| it.path.clone()),
            worktree_repository: worktree.map(|it| it.repository.clone()),
            worktree_branch: worktree.map(|it| it.branch.clone()),
            worktree_base_ref: worktree.map(|it| it.base_ref.clone()),
            worktree_base_commit: worktree.map(|it| it.base_commit.clone()),
            session_id: self.id,
            title: self.title,
            description: self.description,
            command: self.command,
            cwd: self.cwd,
            project: self.project,
            agent_kind: self.recipe.agent,
            agent_session_id: self.progress.conversation,
            spawned_by_session_id: self.parent,
            output_path: self.output_path,
            activity,
            exit_code: self.progress.exit_code,
            exit_message: self.progress.last_words,
            last_completed_at: self.progress.last_completed_at.map(epoch),
            turn_state: self.progress.turn_state,
            created_at_est: eastern(self.created_at),
            closed_at_est: self.closed_at.map(eastern),
        }
    }
}

pub fn epoch(time: DateTime<Utc>) -> f64 {
    time.timestamp_millis() as f64 / 1e3
}

fn eastern(time: DateTime<Utc>) -> String {
    let time = time.with_timezone(&chrono_tz::America::New_York);
    time.naive_local().to_string().chars().take(19).collect()
}
