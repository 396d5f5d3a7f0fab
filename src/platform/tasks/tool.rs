//! The built-in tool with which a heartbeat sees its agent's tasks.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::TaskId;
use super::task::Record;
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Result, Time};
use crate::platform::db::{Json, Sql};
use crate::platform::scheduler::Status;
use crate::platform::tools::{Builtin, Invocation};

const MAX_SHOWN: u32 = 50;
const MAX_DESCRIPTION: usize = 1000;

pub const LIST_DUE_TASKS: Builtin = Builtin {
    name: "list_due_tasks",
    description: "Lists your tasks that are due or scheduled, soonest first. Each starts by itself \
                  when it is due and the tasks that it depends on have completed.",
    parameters: || json!({"type": "object", "properties": {}}),
    is_offered: |platform, _, agent| Box::pin(has_heartbeat(platform, agent)),
    call: |platform, _, by| Box::pin(list(platform, by)),
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    task_id: TaskId,
    title: String,
    description: Option<String>,
    status: Status,
    next_run_at: Option<Time>,
    is_due: bool,
    depends_on: Option<Vec<TaskId>>,
    last_error: Option<String>,
}

async fn has_heartbeat(platform: &Arc<Platform>, agent: Option<&AgentId>) -> Result<bool> {
    let find = "SELECT 1 FROM heartbeats WHERE agent_id = $1";
    Ok(platform.db.first::<i64>(find, &[&agent]).await?.is_some())
}

async fn list(platform: &Arc<Platform>, by: &Invocation) -> Result<Value> {
    let agent = by.own_agent()?;
    let find = "SELECT details FROM tasks WHERE agent_id = $1 AND next_run_at IS NOT NULL
                ORDER BY next_run_at LIMIT $2";
    let rows: Vec<Json<Record>> = platform.db.all(find, &[agent, &MAX_SHOWN]).await?;
    let now = Time::now();
    let show = |Json(Record { task, .. })| Shown {
        task_id: task.task_id,
        title: task.brief.title,
        description: (task.brief.description).map(|it| it.chars().take(MAX_DESCRIPTION).collect()),
        status: task.state.status,
        next_run_at: task.state.next_run_at,
        is_due: task.state.next_run_at <= Some(now),
        depends_on: task.brief.depends_on,
        last_error: task.state.error_message,
    };
    Ok(json!({ "tasks": Vec::from_iter(rows.into_iter().map(show)) }))
}
