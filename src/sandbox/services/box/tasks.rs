//! Tasks on files.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::{Call, Id, USUAL, nullable, word};
use super::error::{Error, Result};
use super::item::{Item, Kind};
use super::tables::TASKS;
use super::view;
use crate::sandbox::rows::{Fields, Row, fields};
use crate::sandbox::service::Response;
use crate::sandbox::time::Time;

#[derive(Deserialize)]
struct Settings {
    /// Only a new task has one.
    item: Option<Subject>,
    message: Option<String>,
    action: Option<Action>,
    #[serde(default, deserialize_with = "nullable")]
    due_at: Option<Option<Time>>,
    completion_rule: Option<CompletionRule>,
    /// Box derives this from assignments, which the replica does not have.
    is_completed: Option<bool>,
}

#[derive(Deserialize)]
struct Subject {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    id: Id,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Review,
    Complete,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum CompletionRule {
    AllAssignees,
    AnyAssignee,
}

impl Settings {
    fn into_fields(self) -> Fields {
        let mut fields = Fields::new();
        fields.set_some("message", self.message);
        fields.set_some("action", self.action.map(word));
        fields.set_some("due_at", self.due_at);
        fields.set_some("completion_rule", self.completion_rule.map(word));
        fields.set_some("is_completed", self.is_completed);
        fields
    }
}

pub fn create(call: &mut Call) -> Result<Response> {
    let mut settings: Settings = call.body()?;
    let subject = settings.item.take().ok_or_else(|| Error::missing("item"))?;
    if subject.kind == Some(Kind::Folder) {
        return Err(Error::bad_request("a task's item must be a file"));
    }
    let mut task = fields! {
        "item_id" => Item::find(call.tx, Kind::File, &subject.id)?.id(),
        "item_type" => "file",
        "created_by_id" => call.actor(),
        "created_at" => Utc::now(),
    };
    task.extend(settings.into_fields());
    let task = call.insert(&TASKS, task);
    call.created(view(call, &task))
}

pub fn get(call: &Call, id: &str) -> Result<Response> {
    call.ok(view(call, &call.row(&TASKS, id)?))
}

pub fn update(call: &mut Call, id: &str) -> Result<Response> {
    let task = call.row(&TASKS, id)?;
    let changes = call.body::<Settings>()?.into_fields();
    let task = call.tx.update(&task, changes);
    call.ok(view(call, &task))
}

pub fn list(call: &Call, file_id: &str) -> Result<Response> {
    let tasks = Item::find(call.tx, Kind::File, file_id)?.attached(call.tx, &TASKS);
    let page = call.page(&tasks, USUAL, |task| view(call, task))?;
    Ok(Response::ok(&page))
}

fn view(call: &Call, task: &Row) -> Value {
    let columns = [
        "message",
        "action",
        "is_completed",
        "completion_rule",
        "due_at",
        "created_at",
    ];
    let others = json!({
        "item": Item::named_by(call.tx, task).map(|file| file.mini(call.tx)),
        "created_by": view::user(call.tx, task, "created_by_id"),
        "task_assignment_collection": { "total_count": 0, "entries": [] },
    });
    view::object(task, &columns, others)
}
