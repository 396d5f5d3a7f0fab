//! The built-in agent's tasks. Each is finished by the time that its caller sees it.

use std::collections::VecDeque;
use std::sync::Arc;

use chrono::{DateTime, SecondsFormat, Utc};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::identity::PeerId;

const MAX_KEPT: usize = 256;
const MAX_KEPT_BYTES: usize = 4 << 20;

/// The two spellings of the same objects.
#[derive(Clone, Copy)]
pub enum Version {
    V0_3,
    V1,
}

pub struct Task {
    pub id: String,
    pub owner: PeerId,
    pub context_id: String,
    /// The id and the text of the caller's message.
    pub request: (String, String),
    /// The MCP response, or why there is none.
    pub outcome: Result<String, String>,
    pub finished_at: DateTime<Utc>,
}

impl Task {
    pub fn to_json(&self, version: Version) -> Value {
        let spell = |prefix: &str, name: &str| match version {
            Version::V0_3 => name.to_owned(),
            Version::V1 => format!("{prefix}_{}", name.to_uppercase()),
        };
        let tagged = |kind: &str, mut object: Value| {
            if let Version::V0_3 = version {
                object["kind"] = kind.into();
            }
            object
        };
        let parts = |text: &str| [tagged("text", json!({ "text": text }))];
        let message = |id: &str, role, text| {
            let message = json!({
                "messageId": id, "contextId": self.context_id, "taskId": self.id,
                "role": spell("ROLE", role), "parts": parts(text),
            });
            tagged("message", message)
        };
        let state = if self.outcome.is_ok() {
            "completed"
        } else {
            "failed"
        };
        let mut task = json!({
            "id": self.id,
            "contextId": self.context_id,
            "status": {
                "state": spell("TASK_STATE", state),
                "timestamp": self.finished_at.to_rfc3339_opts(SecondsFormat::Millis, true),
            },
            "history": [message(&self.request.0, "user", &self.request.1)],
        });
        let answer_id = format!("{}-answer", self.id);
        match &self.outcome {
            Ok(text) => {
                task["artifacts"] = json!([{ "artifactId": answer_id, "name": "mcp_response", "parts": parts(text) }]);
            }
            Err(reason) => task["status"]["message"] = message(&answer_id, "agent", reason),
        }
        tagged("task", task)
    }

    fn size(&self) -> usize {
        let (Ok(answer) | Err(answer)) = &self.outcome;
        self.context_id.len() + self.request.0.len() + self.request.1.len() + answer.len()
    }
}

/// The latest tasks, for callers that ask again. Each is shown only to its owner.
#[derive(Default)]
pub struct Tasks(Mutex<VecDeque<Arc<Task>>>);

impl Tasks {
    pub fn keep(&self, task: Arc<Task>) {
        if task.size() > MAX_KEPT_BYTES {
            return;
        }
        let mut kept = self.0.lock();
        kept.push_front(task);
        let mut bytes = 0;
        let fitting = kept.iter().take(MAX_KEPT).take_while(|task| {
            bytes += task.size();
            bytes <= MAX_KEPT_BYTES
        });
        let fitting = fitting.count();
        kept.truncate(fitting);
    }

    pub fn find(&self, owner: PeerId, id: &str) -> Option<Arc<Task>> {
        let kept = self.0.lock();
        kept.iter()
            .find(|task| task.owner == owner && task.id == id)
            .cloned()
    }
}
