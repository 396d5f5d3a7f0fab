//! A task's state, and its row.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TaskId;
use super::brief::{Brief, SessionMode};
use crate::platform::agents::AgentId;
use crate::platform::api::{Error, Owner, OwnerType, Result, Time, new_id};
use crate::platform::db::{Json, Params, Sql, Transaction};
use crate::platform::scheduler::{Job, Kind, Next, Status, job};
use crate::platform::sessions::SessionId;
use crate::platform::workflows::ExecutionId;

const SUMMARY_LENGTH: usize = 500;

/// What callers see.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub(super) task_id: TaskId,
    pub(super) agent_id: AgentId,
    pub(super) session_id: SessionId,
    #[serde(flatten)]
    pub(super) brief: Brief,
    #[serde(flatten)]
    pub(super) state: State,
    pub(super) created_by: String,
    pub(super) created_by_type: OwnerType,
    pub(super) created_at: Time,
    pub(super) updated_at: Time,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub status: Status,
    pub progress: u8,
    pub next_run_at: Option<Time>,
    pub last_run_at: Option<Time>,
    pub actual_start: Option<Time>,
    pub actual_end: Option<Time>,
    pub result_content: Value,
    pub summary: Option<String>,
    pub error_message: Option<String>,
    /// Of its latest run, if that is a workflow's.
    pub execution_id: Option<ExecutionId>,
}

#[derive(Deserialize, Serialize)]
pub struct Record {
    pub task: Task,
    pub owner: Owner,
    pub has_completed: bool,
    /// The id of the run that `next_run_at` is for.
    pub next_run: String,
    pub run: Option<Run>,
    /// A recurring task can be running again before a watcher looks. This tells that a run ended.
    pub last_end: Option<End>,
}

/// The run in progress.
#[derive(Clone, Deserialize, Serialize)]
pub struct Run {
    pub id: String,
    /// When it was due, unless it was executed sooner.
    pub slot: Option<Time>,
    /// How many sub-tasks are done.
    pub done: usize,
    pub spent_ms: u64,
    pub wants_new_session: bool,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct End {
    pub run: String,
    pub status: Status,
    pub duration_ms: u64,
}

/// How a run ended.
pub struct Verdict {
    pub status: Status,
    pub result: Value,
    /// The result as text.
    pub text: Option<String>,
    pub error: Option<String>,
}

impl Verdict {
    pub fn unfinished(status: Status, error: impl ToString) -> Self {
        Self {
            status,
            result: Value::Null,
            text: None,
            error: Some(error.to_string()),
        }
    }
}

impl Record {
    pub async fn find(db: &impl Sql, id: &TaskId) -> Result<Self> {
        Self::read(db, "SELECT details FROM tasks WHERE id = $1", id).await
    }

    /// `transaction` must already have locked the task's job, if it has one.
    pub async fn lock(transaction: &Transaction, id: &TaskId) -> Result<Self> {
        Self::read(
            transaction,
            "SELECT details FROM tasks WHERE id = $1 FOR UPDATE",
            id,
        )
        .await
    }

    async fn read(db: &impl Sql, query: &str, id: &TaskId) -> Result<Self> {
        let found: Option<Json<Self>> = db.first(query, &[&id]).await?;
        found
            .map(|it| it.0)
            .ok_or_else(|| Error::not_found("task", id))
    }

    pub async fn save(&mut self, transaction: &Transaction) -> Result<()> {
        self.task.updated_at = Time::now();
        let save = "
            INSERT INTO tasks VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO UPDATE
            SET session_id = $4, next_run_at = $5, has_completed = $6, details = $7";
        let Task {
            task_id,
            agent_id,
            session_id,
            state,
            ..
        } = &self.task;
        let (owner, details) = (&self.owner.key(), &Json(&*self));
        let row: Params = &[
            task_id,
            agent_id,
            owner,
            session_id,
            &state.next_run_at,
            &self.has_completed,
            details,
        ];
        transaction.execute(save, row).await.map(drop)
    }

    pub async fn queue(&self, transaction: &Transaction, due_at: Time) -> Result<()> {
        let job = Job {
            id: &self.task.task_id,
            kind: Kind::Task,
            agent: Some(&self.task.agent_id),
            owner: &self.owner,
            priority: self.task.brief.priority.unwrap_or(0),
        };
        job.queue(transaction, due_at).await
    }

    pub fn next(&self) -> Next {
        self.task.state.next_run_at.map_or(Next::Never, Next::At)
    }

    /// Uses up the queued start of a one-off task, and every slot of a recurring one up to now.
    pub fn begin_run(&mut self) {
        let (Task { brief, state, .. }, now) = (&mut self.task, Time::now());
        let is_fresh = brief.recurring_session_mode == Some(SessionMode::New);
        self.run = Some(Run {
            id: std::mem::replace(&mut self.next_run, new_id()),
            slot: state.next_run_at.filter(|&at| at <= now),
            done: 0,
            spent_ms: 0,
            wants_new_session: is_fresh && state.last_run_at.is_some(),
        });
        let later = state.next_run_at.filter(|&at| brief.recurs() && at > now);
        let started = State {
            status: Status::Running,
            next_run_at: later.or_else(|| brief.slot_after(now)),
            last_run_at: Some(now),
            actual_start: Some(now),
            ..State::default()
        };
        let before = std::mem::replace(state, started);
        if brief.recurs() {
            state.result_content = before.result_content;
            (state.summary, state.error_message) = (before.summary, before.error_message);
        }
    }

    pub fn end_run(&mut self, verdict: Verdict) {
        let (state, now) = (&mut self.task.state, Time::now());
        let duration = state
            .actual_start
            .map(|start| now.since(start))
            .unwrap_or_default();
        self.last_end = Some(End {
            run: self.run.take().map_or_else(new_id, |run| run.id),
            status: verdict.status,
            duration_ms: duration.as_millis() as u64,
        });
        if verdict.status == Status::Completed {
            (self.has_completed, state.progress) = (true, 100);
        }
        (state.status, state.actual_end) = (verdict.status, Some(now));
        state.summary = verdict
            .text
            .map(|text| text.chars().take(SUMMARY_LENGTH).collect());
        (state.result_content, state.error_message) = (verdict.result, verdict.error);
    }

    /// A task that it depends on and that has never completed, and whether that still exists.
    pub async fn unmet_need(&self, db: &impl Sql) -> Result<Option<(TaskId, bool)>> {
        if self.task.brief.needs().is_empty() {
            return Ok(None);
        }
        let find = "
            SELECT n.needed_id, t.id IS NOT NULL AS is_there
            FROM task_needs n LEFT JOIN tasks t ON t.id = n.needed_id
            WHERE n.task_id = $1 AND coalesce(t.has_completed, 0) = 0 ORDER BY is_there LIMIT 1";
        db.first(find, &[&self.task.task_id]).await
    }

    /// For when it has completed or is being deleted. A task depends only on older ones, so taking
    /// them oldest first keeps to one order of locks.
    pub async fn poke_dependants(&self, transaction: &Transaction) -> Result<()> {
        let id = &self.task.task_id;
        let find = "SELECT task_id FROM task_needs WHERE needed_id = $1 ORDER BY task_id";
        for dependant in transaction.all::<TaskId>(find, &[id]).await? {
            job::poke(transaction, &dependant).await?;
        }
        if self.has_completed {
            let met = "DELETE FROM task_needs WHERE needed_id = $1";
            transaction.execute(met, &[id]).await?;
        }
        Ok(())
    }
}
