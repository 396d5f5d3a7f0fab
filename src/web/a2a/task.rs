//! A task, and how each version writes it.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Version;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Task {
    pub id: String,
    pub context_id: String,
    pub state: State,
    pub changed_at: DateTime<Utc>,
    /// What the agent says of the state.
    pub remark: Option<Turn>,
    pub history: Vec<Turn>,
    pub artifact: Option<Artifact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Working,
    Completed,
    Failed,
    Canceled,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Agent,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Turn {
    pub id: String,
    pub role: Role,
    pub text: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Artifact {
    pub id: String,
    pub name: String,
    pub text: String,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
        }
    }
}

impl Version {
    fn spell(self, prefix: &str, name: &str) -> String {
        match self {
            Self::V0_1 | Self::V0_3 => name.to_owned(),
            Self::V1 => format!("{prefix}_{}", name.to_uppercase()),
        }
    }

    /// 0.3 has each object say what it is.
    pub fn tag(self, kind: &str, mut object: Value) -> Value {
        if self == Self::V0_3 {
            object["kind"] = kind.into();
        }
        object
    }

    /// 1.0 says it around the object, where a reply could be one of several.
    pub fn choice(self, member: &str, object: Value) -> Value {
        match self {
            Self::V1 => json!({ member: object }),
            Self::V0_1 | Self::V0_3 => object,
        }
    }

    fn parts(self, text: &str) -> Value {
        match self {
            Self::V0_1 => json!([{ "type": "text", "text": text }]),
            Self::V0_3 | Self::V1 => json!([self.tag("text", json!({ "text": text }))]),
        }
    }
}

impl Artifact {
    pub fn to_json(&self, version: Version) -> Value {
        json!({ "artifactId": self.id, "name": self.name, "parts": version.parts(&self.text) })
    }
}

impl Task {
    pub fn is_over(&self) -> bool {
        self.state != State::Working
    }

    pub fn to_json(&self, version: Version) -> Value {
        let history = self.history.iter().map(|turn| self.message(turn, version));
        let mut task = json!({
            "id": self.id,
            "contextId": self.context_id,
            "status": self.status(version),
            "history": history.collect::<Value>(),
        });
        if version == Version::V0_1 {
            task["sessionId"] = self.context_id.as_str().into();
        }
        if let Some(artifact) = &self.artifact {
            task["artifacts"] = json!([artifact.to_json(version)]);
        }
        version.tag("task", task)
    }

    pub fn status(&self, version: Version) -> Value {
        let mut status = json!({
            "state": version.spell("TASK_STATE", self.state.name()),
            "timestamp": self.changed_at.to_rfc3339_opts(SecondsFormat::Millis, true),
        });
        if let Some(remark) = &self.remark {
            status["message"] = self.message(remark, version);
        }
        status
    }

    /// Keeps only the latest turns, if a caller has asked for that.
    pub fn shortened(mut self, turns: Option<usize>) -> Self {
        let excess = (self.history.len()).saturating_sub(turns.unwrap_or(usize::MAX));
        self.history.drain(..excess);
        self
    }

    fn message(&self, turn: &Turn, version: Version) -> Value {
        let role = match turn.role {
            Role::User => "user",
            Role::Agent => "agent",
        };
        let message = json!({
            "messageId": turn.id, "contextId": self.context_id, "taskId": self.id,
            "role": version.spell("ROLE", role), "parts": version.parts(&turn.text),
        });
        version.tag("message", message)
    }
}
