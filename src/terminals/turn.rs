//! One prompt and what became of it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::TurnId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnState {
    /// The state of a session that has had no turn.
    #[default]
    Idle,
    Queued,
    Sent,
    Working,
    NeedsAttention,
    Completed,
    Failed,
    Interrupted,
    Undelivered,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Transcript,
    Hook,
    Heuristic,
}

/// A turn as callers see it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "TerminalTurn")]
pub struct Turn {
    pub turn_id: TurnId,
    pub state: TurnState,
    pub prompt: String,
    pub answer: Option<String>,
    pub error: Option<String>,
    #[schemars(with = "String")]
    pub submitted_at: DateTime<Utc>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<DateTime<Utc>>,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<DateTime<Utc>>,
    pub merged_into: Option<TurnId>,
    pub evidence: Option<Evidence>,
}

/// How far a turn has come, whether or not it waits for a person.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Phase {
    Held,
    Sent,
    Running,
    Over,
}

/// How a prompt is to be delivered.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Delivery {
    /// Whether it waits for the current turn instead of joining it.
    pub waits: bool,
    pub bracketed: bool,
    pub request_id: Option<String>,
}

/// A turn with what is needed to follow it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Tracked {
    pub turn: Turn,
    /// Its place among the session's turns, from 1.
    pub serial: u64,
    pub phase: Phase,
    pub delivery: Delivery,
    /// The agent's own name for it.
    pub key: Option<String>,
    /// The conversation, and the offset of the prompt in its transcript.
    pub place: Option<(String, u64)>,
    /// What the agent said last, and whether it marked that as its answer.
    pub said: Option<(String, bool)>,
    pub interrupted: bool,
    #[serde(skip)]
    pub unsaved: bool,
}
