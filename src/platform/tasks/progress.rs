//! Following a task: as a stream, and as the caller of `execute`, who waits.

use std::collections::HashSet;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::TaskId;
use super::task::{End, Record, State, Task};
use crate::platform::Platform;
use crate::platform::api::{Result, Time, stream};
use crate::platform::scheduler::Status;
use crate::platform::scheduler::watch::{Reporter, Watch};
use crate::platform::workflows::{self, ExecutionId, Pause, WorkflowId};

/// What is needed to answer an approval that a task's workflow waits for.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AwaitedApproval")]
pub struct Awaited {
    #[serde(skip_serializing_if = "Option::is_none")]
    workflow_id: Option<WorkflowId>,
    execution_id: ExecutionId,
    #[serde(flatten)]
    pause: Pause,
}

pub async fn awaited(platform: &Platform, task: &Task) -> Result<Vec<Awaited>> {
    let (Some(execution), Status::Running) = (&task.state.execution_id, task.state.status) else {
        return Ok(Vec::new());
    };
    let pauses = workflows::pauses(platform, &task.task_id, execution).await?;
    let awaited = |pause| Awaited {
        workflow_id: task.brief.workflow_id.clone(),
        execution_id: execution.clone(),
        pause,
    };
    Ok(pauses.into_iter().map(awaited).collect())
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ExecutedTask")]
pub struct Executed {
    success: bool,
    data: Report,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "TaskReport")]
struct Report {
    task_id: TaskId,
    status: Status,
    result_content: Value,
    result: Value,
    summary: Option<String>,
    error_message: Option<String>,
    /// In milliseconds.
    duration: u64,
    #[serde(flatten)]
    awaited: Option<Awaited>,
}

/// Waits until the run after `earlier` has ended, or has paused for approval.
pub async fn wait(platform: &Platform, id: &TaskId, earlier: Option<End>) -> Result<Executed> {
    let mut watch = Watch::new(platform, id);
    loop {
        let Record { task, last_end, .. } = Record::find(&platform.db, id).await?;
        let end = last_end.filter(|end| Some(end) != earlier.as_ref());
        let awaited = awaited(platform, &task).await?.into_iter().next();
        if end.is_none() && awaited.is_none() {
            watch.changed().await;
            continue;
        }
        let state = task.state;
        let so_far = Time::now().since(state.actual_start.unwrap_or(task.created_at));
        let (status, duration) = end.map_or((state.status, so_far.as_millis() as u64), |end| {
            (end.status, end.duration_ms)
        });
        let data = Report {
            task_id: task.task_id,
            status,
            result: state.result_content.clone(),
            result_content: state.result_content,
            summary: state.summary,
            error_message: state.error_message,
            duration,
            awaited,
        };
        let success = status == Status::Completed;
        return Ok(Executed { success, data });
    }
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Event<'a> {
    Status {
        status: Status,
        progress: u8,
    },
    AwaitingApproval(&'a Awaited),
    Completed {
        result_content: &'a Value,
        result: &'a Value,
        summary: Option<&'a str>,
    },
    Failed(Complaint<'a>),
    Cancelled(Complaint<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Complaint<'a> {
    error_message: Option<&'a str>,
    message: Option<&'a str>,
}

/// The events of one stream.
pub struct Commentary {
    id: TaskId,
    earlier: Option<End>,
    told: Option<(Status, u8)>,
    told_tokens: HashSet<String>,
}

impl Commentary {
    pub fn new(record: Record) -> Self {
        Self {
            id: record.task.task_id,
            earlier: record.last_end,
            told: None,
            told_tokens: HashSet::new(),
        }
    }
}

impl Reporter for Commentary {
    async fn report(&mut self, platform: &Platform, events: &mut Vec<Bytes>) -> Result<bool> {
        let Record { task, last_end, .. } = Record::find(&platform.db, &self.id).await?;
        let awaited = awaited(platform, &task).await?;
        let State {
            result_content,
            summary,
            error_message,
            ..
        } = &task.state;
        let end = last_end.filter(|end| Some(end) != self.earlier.as_ref());
        let status = end.map_or(task.state.status, |end| end.status);
        let progress = if status == Status::Completed {
            100
        } else {
            task.state.progress
        };

        let mut tell = |event: Event| events.push(stream::event(&event));
        if self.told.replace((status, progress)) != self.told {
            tell(Event::Status { status, progress });
        }
        for approval in &awaited {
            if self
                .told_tokens
                .insert(approval.pause.approval_token.clone())
            {
                tell(Event::AwaitingApproval(approval));
            }
        }
        let complaint = Complaint {
            error_message: error_message.as_deref(),
            message: error_message.as_deref(),
        };
        tell(match status {
            Status::Completed => Event::Completed {
                result_content,
                result: result_content,
                summary: summary.as_deref(),
            },
            Status::Failed => Event::Failed(complaint),
            Status::Cancelled => Event::Cancelled(complaint),
            _ => return Ok(false),
        });
        Ok(true)
    }
}
