//! A task's progress, as each kind of stream writes it.

use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::engine::Update;
use super::record::Record;
use crate::platform::api;
use crate::web::a2a::{Artifact, Task, Version};
use crate::web::{jsonrpc, sse};

const STATUS: &str = "TaskStatusUpdateEvent";
const ARTIFACT: &str = "TaskArtifactUpdateEvent";

/// A comment, since A2A clients take every event for a JSON-RPC response.
const KEEPALIVE: Bytes = Bytes::from_static(b": keepalive\n\n");

/// The reply to a streaming method, whose request had this id.
pub fn respond(
    updates: impl Stream<Item = Update> + Send + 'static,
    version: Version,
    id: Option<&RawValue>,
) -> Response {
    let mut writer = Writer {
        version,
        id: id.map(ToOwned::to_owned),
        record: None,
        has_text: false,
    };
    let events = updates.flat_map(move |update| stream::iter(writer.write(update)));
    api::stream::respond_with(KEEPALIVE, events)
}

/// The events of `GET …/tasks/{id}/stream`.
pub fn plain(updates: impl Stream<Item = Update>) -> impl Stream<Item = Bytes> {
    let status = |task: &Task| json!({ "type": STATUS, "taskId": task.id, "status": task.status(Version::V0_1) });
    let write = move |update| match update {
        Update::Began(Record { task, .. }) if !task.is_over() => vec![status(&task)],
        Update::Began(_) | Update::Text(_) => Vec::new(),
        Update::Ended(Record { task, .. }) => {
            let artifacts = task.artifact.as_ref().map(|it| [it.to_json(Version::V0_1)]);
            let artifacts =
                artifacts.map(|it| json!({ "type": ARTIFACT, "taskId": task.id, "artifacts": it }));
            [status(&task)].into_iter().chain(artifacts).collect()
        }
    };
    let events = updates.flat_map(move |update| stream::iter(write(update)));
    events.map(|event| api::stream::event(&event))
}

struct Writer {
    version: Version,
    id: Option<Box<RawValue>>,
    record: Option<Record>,
    has_text: bool,
}

impl Writer {
    fn write(&mut self, update: Update) -> Vec<Bytes> {
        match (update, &self.record) {
            (Update::Began(record), _) => {
                let first = match self.version {
                    Version::V0_1 if record.task.is_over() => None,
                    Version::V0_1 => Some(self.status(&record.task)),
                    version => Some(self.result("task", record.task.to_json(version))),
                };
                self.record = Some(record);
                first.into_iter().collect()
            }
            // The platform's own contract has no appending: each artifact there is whole.
            (Update::Text(text), Some(record)) if self.version != Version::V0_1 => {
                let piece = self.artifact(&record.task, &record.answer(text), self.has_text, false);
                self.has_text = true;
                vec![piece]
            }
            (Update::Text(_), _) => Vec::new(),
            // The whole answer replaces the pieces, which include what was said between tool calls.
            (Update::Ended(Record { task, .. }), _) => {
                let whole =
                    (task.artifact.as_ref()).map(|it| self.artifact(&task, it, false, true));
                whole.into_iter().chain([self.status(&task)]).collect()
            }
        }
    }

    fn status(&self, task: &Task) -> Bytes {
        let mut update = json!({
            "taskId": task.id, "contextId": task.context_id, "status": task.status(self.version),
        });
        if self.version != Version::V1 {
            update["final"] = task.is_over().into();
        }
        match self.version {
            Version::V0_1 => notification(STATUS, update),
            version => self.result("statusUpdate", version.tag("status-update", update)),
        }
    }

    fn artifact(&self, task: &Task, artifact: &Artifact, append: bool, is_last: bool) -> Bytes {
        let mut update = json!({
            "taskId": task.id, "contextId": task.context_id,
            "artifact": artifact.to_json(self.version), "append": append, "lastChunk": is_last,
        });
        if self.version == Version::V0_1 {
            update["final"] = false.into();
            return notification(ARTIFACT, update);
        }
        self.result(
            "artifactUpdate",
            self.version.tag("artifact-update", update),
        )
    }

    fn result(&self, member: &str, object: Value) -> Bytes {
        let response = jsonrpc::result(self.id.as_deref(), &self.version.choice(member, object));
        [b"data: ", &response[..], b"\n\n"].concat().into()
    }
}

fn notification(name: &str, params: Value) -> Bytes {
    let message = json!({ "jsonrpc": "2.0", "method": name, "params": params });
    sse::Event::new(name, &jsonrpc::to_bytes(&message)).0
}
