//! An execution as callers see it, put together from its row, its journal and its approvals.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::engine::{Entry, NodeResult};
use super::{Execution, Pause, pauses};
use crate::platform::api::{Error, Result, Time, stream};
use crate::platform::db::{Json, Sql};
use crate::platform::scheduler::Status;
use crate::platform::scheduler::watch::Reporter;
use crate::platform::{Platform, offload};

type NodeResults = IndexMap<String, NodeResult>;

#[derive(JsonSchema)]
#[schemars(with = "Reply<'static>")]
pub struct View {
    execution: Execution,
    results: NodeResults,
    current_node: Option<String>,
    pauses: Vec<Pause>,
    /// Of the last journal entry read.
    seq: u32,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Execution")]
struct Reply<'a> {
    execution_id: &'a str,
    workflow_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scheduled_for: Option<Time>,
    status: Status,
    started_at: Time,
    completed_at: Option<Time>,
    current_node: Option<&'a str>,
    output_data: Option<&'a Value>,
    result: Option<&'a Value>,
    #[schemars(with = "BTreeMap<String, NodeResult>")]
    node_results: &'a NodeResults,
    #[schemars(with = "BTreeMap<String, NodeResult>")]
    step_results: &'a NodeResults,
    error_message: Option<&'a str>,
    error: Option<&'a str>,
    #[serde(flatten)]
    pause: Option<&'a Pause>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pending_approvals: &'a [Pause],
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
        current_node: Option<&'a str>,
        node_results: &'a NodeResults,
    },
    AwaitingApproval(&'a Pause),
    Completed {
        output_data: &'a Value,
        node_results: &'a NodeResults,
    },
    Failed {
        error_message: Option<&'a str>,
    },
    Cancelled {
        error_message: Option<&'a str>,
    },
}

impl View {
    /// As it is before its first step.
    pub fn new(execution: Execution) -> Self {
        Self {
            results: NodeResults::new(),
            current_node: execution.first_node.clone(),
            pauses: Vec::new(),
            seq: 0,
            execution,
        }
    }

    pub async fn of(platform: &Platform, execution: Execution) -> Result<Self> {
        let mut view = Self::new(execution);
        view.catch_up(platform).await.map(|()| view)
    }

    /// The journal is read last, so it holds all that led to the ending or the pauses shown.
    async fn catch_up(&mut self, platform: &Platform) -> Result<()> {
        let Execution {
            id, job, ending, ..
        } = &self.execution;
        self.pauses = match ending {
            None => pauses(platform, job, id).await?,
            Some(_) => Vec::new(),
        };
        let find = "SELECT seq, entry FROM steps
                    WHERE execution_id = $1 AND seq > $2 AND is_result = 1 ORDER BY seq";
        for (seq, Json(entry)) in platform.db.all(find, &[id, &self.seq]).await? {
            if let Entry::Finished {
                result,
                skipped,
                current,
            } = entry
            {
                let results = [result]
                    .into_iter()
                    .chain(skipped.into_iter().map(NodeResult::skipped));
                self.results
                    .extend(results.map(|result| (result.node_id.clone(), result)));
                (self.seq, self.current_node) = (seq, current);
            }
        }
        Ok(())
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        let outputs = self.results.values().flat_map(|result| &result.output);
        let prompts = self.pauses.iter().map(|pause| pause.prompt.len());
        let errors = self.results.values().flat_map(|result| &result.error);
        let texts = outputs
            .map(|it| it.get().len())
            .chain(errors.map(String::len));
        texts.chain(prompts).sum()
    }

    fn status(&self) -> Status {
        match &self.execution.ending {
            Some(ending) => ending.status,
            None if self.pauses.is_empty() => Status::Running,
            None => Status::AwaitingApproval,
        }
    }

    fn current_node(&self) -> Option<&str> {
        let paused = self.pauses.first().map(|pause| &*pause.paused_at_node);
        paused.or(self.current_node.as_deref())
    }
}

impl Serialize for View {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let ending = self.execution.ending.as_ref();
        let output = ending.map(|ending| &ending.output);
        let error = ending.and_then(|ending| ending.error.as_deref());
        let reply = Reply {
            execution_id: &self.execution.id,
            workflow_id: &self.execution.launch.workflow,
            task_id: self.execution.launch.task.as_deref(),
            scheduled_for: self.execution.launch.slot,
            status: self.status(),
            started_at: self.execution.started_at,
            completed_at: ending.and_then(|ending| ending.at),
            current_node: self.current_node(),
            output_data: output,
            result: output,
            node_results: &self.results,
            step_results: &self.results,
            error_message: error,
            error,
            pause: self.pauses.first(),
            pending_approvals: &self.pauses,
        };
        reply.serialize(to)
    }
}

/// The events of one stream.
pub struct Commentary {
    view: View,
    told: Option<(Status, u32)>,
    told_tokens: HashSet<String>,
}

impl Commentary {
    pub fn new(execution: Execution) -> Self {
        Self {
            view: View::new(execution),
            told: None,
            told_tokens: HashSet::new(),
        }
    }
}

impl Reporter for Commentary {
    async fn report(&mut self, platform: &Platform, events: &mut Vec<Bytes>) -> Result<bool> {
        let view = &mut self.view;
        let found = Execution::find(&platform.db, &view.execution.id).await?;
        view.execution = found.ok_or_else(|| Error::not_found("execution", &view.execution.id))?;
        view.catch_up(platform).await?;
        offload::take_in(view.size()).await;
        let mut tell = |event: Event| events.push(stream::event(&event));
        let (status, node_results) = (view.status(), &view.results);
        if self.told.replace((status, view.seq)) != self.told {
            let current_node = view.current_node();
            tell(Event::Status {
                status,
                current_node,
                node_results,
            });
        }
        for pause in &view.pauses {
            if self.told_tokens.insert(pause.approval_token.clone()) {
                tell(Event::AwaitingApproval(pause));
            }
        }
        let Some(ending) = &view.execution.ending else {
            return Ok(false);
        };
        let (output_data, error_message) = (&ending.output, ending.error.as_deref());
        tell(match status {
            Status::Completed => Event::Completed {
                output_data,
                node_results,
            },
            Status::Cancelled => Event::Cancelled { error_message },
            _ => Event::Failed { error_message },
        });
        Ok(true)
    }
}
