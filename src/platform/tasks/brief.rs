//! What a task is to do, and when.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TaskId;
use crate::platform::api::{Error, Result, Time};
use crate::platform::scheduler::{Cron, time_limit};
use crate::platform::workflows::{WorkflowId, weigh};

const MAX_TITLE: usize = 1024;
const MAX_LIST: usize = 100;
const MAX_BYTES: usize = 1 << 20;

/// Long enough for the caller to execute, change or cancel the task first.
const START_DELAY: Duration = Duration::from_secs(5);
const MAX_LATENESS: Duration = Duration::from_secs(60);

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Brief {
    pub title: String,
    pub description: Option<String>,
    pub execution_mode: Option<Mode>,
    pub workflow_id: Option<WorkflowId>,
    pub workflow_inputs: Option<Value>,
    pub sub_tasks: Option<Vec<SubTask>>,
    pub cron_expression: Option<String>,
    pub timezone: Option<String>,
    pub is_recurring: Option<bool>,
    pub scheduled_for: Option<Time>,
    pub depends_on: Option<Vec<TaskId>>,
    pub priority: Option<i64>,
    pub timeout_ms: Option<u64>,
    pub estimated_duration: Option<u64>,
    pub tools: Option<Vec<String>>,
    pub tool_constraint_type: Option<Constraint>,
    pub tool_instructions: Option<String>,
    pub recurring_session_mode: Option<SessionMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ExecutionMode")]
pub enum Mode {
    Single,
    Workflow,
    Sequential,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ToolConstraint")]
pub enum Constraint {
    Hard,
    Soft,
    None,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SessionMode {
    Same,
    New,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct SubTask {
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

impl Brief {
    pub fn fill_defaults(&mut self) {
        self.cron_expression.take_if(|cron| cron.trim().is_empty());
        let mode = self
            .workflow_id
            .as_ref()
            .map_or(Mode::Single, |_| Mode::Workflow);
        self.execution_mode.get_or_insert(mode);
        self.is_recurring.get_or_insert(false);
        self.priority.get_or_insert(0);
        self.tool_constraint_type.get_or_insert(Constraint::None);
        self.recurring_session_mode.get_or_insert(SessionMode::Same);
    }

    pub fn validate(&self) -> Result<()> {
        let refuse = |fault: std::fmt::Arguments| Err(Error::bad_request(fault));
        let sub_tasks = self.sub_tasks.as_deref().unwrap_or_default();
        let mut titles = sub_tasks.iter().map(|it| &it.title).chain([&self.title]);
        if titles.any(|title| title.trim().is_empty() || title.len() > MAX_TITLE) {
            return refuse(format_args!(
                "title must be 1 to {MAX_TITLE} bytes, and not blank"
            ));
        }
        if sub_tasks.len().max(self.needs().len()) > MAX_LIST {
            return refuse(format_args!(
                "subTasks and dependsOn may have at most {MAX_LIST} entries"
            ));
        }
        if self.execution_mode == Some(Mode::Workflow) && self.workflow_id.is_none() {
            return refuse(format_args!(
                "workflowId is required when executionMode is workflow"
            ));
        }
        let whole = serde_json::json!(self);
        if whole.to_string().len() > MAX_BYTES {
            return refuse(format_args!(
                "a task, with its description and workflowInputs, must be at most 1 MiB"
            ));
        }
        weigh(&whole)?;
        self.timezone.as_deref().map(Cron::zone).transpose()?;
        self.cron()?
            .map(|cron| cron.after(Time::now()))
            .transpose()?;
        time_limit(self.timeout_ms).map(drop)
    }

    pub fn needs(&self) -> &[TaskId] {
        self.depends_on.as_deref().unwrap_or_default()
    }

    pub fn workflow(&self) -> Option<&WorkflowId> {
        let is_workflow = self.execution_mode == Some(Mode::Workflow);
        self.workflow_id.as_ref().filter(|_| is_workflow)
    }

    pub fn recurs(&self) -> bool {
        self.is_recurring == Some(true) && self.cron_expression.is_some()
    }

    fn cron(&self) -> Result<Option<Cron>> {
        let parse = |expression| Cron::parse(expression, self.timezone.as_deref());
        self.cron_expression.as_deref().map(parse).transpose()
    }

    /// None unless it recurs.
    pub fn slot_after(&self, time: Time) -> Option<Time> {
        self.cron()
            .ok()?
            .filter(|_| self.recurs())?
            .after(time)
            .ok()
    }

    pub fn first_start(&self, now: Time) -> Result<Time> {
        let earliest = self
            .scheduled_for
            .map_or(now, |time| now.max(Time(time.0 - 1)));
        match (self.slot_after(earliest), self.scheduled_for) {
            (Some(slot), _) => Ok(slot),
            (None, Some(time)) => not_past(time),
            (None, None) => Ok(now + START_DELAY),
        }
    }

    /// The title and description of each run, in order.
    pub fn steps(&self) -> Vec<(&str, Option<&str>)> {
        match (self.execution_mode, self.sub_tasks.as_deref()) {
            (Some(Mode::Sequential), Some(list @ [_, ..])) => list
                .iter()
                .map(|it| (&*it.title, it.description.as_deref()))
                .collect(),
            _ => vec![(self.title.as_str(), self.description.as_deref())],
        }
    }

    /// The user message for one of [`Self::steps`].
    pub fn message(&self, (title, description): (&str, Option<&str>)) -> String {
        let tools = self.tools.as_deref().unwrap_or_default().join(", ");
        let is_advised = self.tool_constraint_type == Some(Constraint::Soft) && !tools.is_empty();
        let advice = is_advised.then(|| format!("Prefer these tools: {tools}."));
        let parts = [
            Some(title),
            description,
            advice.as_deref(),
            self.tool_instructions.as_deref(),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
    }

    pub fn only_tools(&self) -> Option<Vec<String>> {
        let is_hard = self.tool_constraint_type == Some(Constraint::Hard);
        is_hard.then(|| self.tools.clone().unwrap_or_default())
    }
}

pub fn not_past(time: Time) -> Result<Time> {
    match time < Time::now() - MAX_LATENESS {
        true => Err(Error::bad_request(
            "scheduledFor is more than 60 s in the past",
        )),
        false => Ok(time),
    }
}
