//! The nodes that reach outside the execution: tools, agents, sub-workflows and approvals.

use std::sync::Arc;

use http::StatusCode;
use serde_json::{Value, json};

use super::journal::{Entry, Journal};
use super::{WIDTHS, advance, remote};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{Error, Result, Time};
use crate::platform::scheduler::{Status, errand, time_limit, watch};
use crate::platform::tools::{self, Invocation};
use crate::platform::workflows::approval::{self, State};
use crate::platform::workflows::data::{Allowance, MAX_BYTES, weigh};
use crate::platform::workflows::plan::Plan;
use crate::platform::workflows::{Execution, ExecutionId, Launch, WorkflowId, owner_of};
use crate::platform::{peers, runs};

pub enum Work {
    Tool {
        tool: String,
        arguments: Value,
    },
    Loop {
        tool: String,
        calls: Vec<Value>,
    },
    Agent {
        agent: Option<String>,
        message: String,
    },
    Workflow {
        id: WorkflowId,
        timeout_ms: u64,
        inputs: Value,
    },
    Approval {
        prompt: String,
    },
}

impl Work {
    /// The memory that it takes, roughly.
    pub fn bytes(&self) -> usize {
        let size = |value| weigh(value).unwrap_or(MAX_BYTES);
        match self {
            Self::Tool {
                arguments: value, ..
            }
            | Self::Workflow { inputs: value, .. } => size(value),
            Self::Loop { calls, .. } => calls.iter().map(size).sum(),
            Self::Agent { message: text, .. } | Self::Approval { prompt: text } => text.len(),
        }
    }
}

pub enum Turn {
    Done(Result<Value>),
    /// It is to be run again when the job is poked.
    Paused,
}

/// What the journal holds of a node that has not finished.
#[derive(Default)]
pub struct Progress {
    items: Vec<Value>,
    /// Since the last item.
    failures: u32,
    retry_at: Time,
}

impl Progress {
    pub fn add_item(&mut self, output: Value) {
        self.items.push(output);
        self.failures = 0;
    }

    pub fn add_failure(&mut self, retry_at: Time) {
        self.failures += 1;
        self.retry_at = retry_at;
    }
}

pub struct Step {
    pub journal: Arc<Journal>,
    pub plan: Arc<Plan>,
    pub node: usize,
    pub progress: Progress,
}

pub fn loop_output(results: Vec<Value>) -> Value {
    let count = results.len();
    Value::from_iter([("results", Value::from(results)), ("count", count.into())])
}

impl Step {
    /// An error is a fault of storage. The node's own failure is in the [`Turn`].
    pub async fn run(&mut self, work: &Work) -> Result<Turn> {
        loop {
            let wait = self.progress.retry_at.since(Time::now());
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
                self.journal
                    .confirm_running(&self.journal.platform.db)
                    .await?;
            }
            let turn = self.attempt(work).await?;
            let delay = match &turn {
                Turn::Done(Err(fault)) if fault.is_disk_full() => return Err(fault.clone()),
                Turn::Done(Err(error)) if may_pass(error) => {
                    self.plan.nodes[self.node].delay_after(self.progress.failures + 1)
                }
                _ => None,
            };
            let Some(delay) = delay else { return Ok(turn) };
            let (node, at) = (self.node, Time::now() + delay);
            self.journal.add(&Entry::Retry { node, at }).await?;
            self.progress.add_failure(at);
        }
    }

    async fn attempt(&mut self, work: &Work) -> Result<Turn> {
        Ok(Turn::Done(match work {
            Work::Tool { tool, arguments } => self.call(tool, arguments, self.key()).await,
            Work::Loop { tool, calls } => self.call_each(tool, calls).await?,
            Work::Agent { agent, message } => {
                let text = self.ask(agent.as_deref(), message.trim_start()).await;
                text.map(|text| json!({ "result": text }))
            }
            Work::Workflow {
                id,
                timeout_ms,
                inputs,
            } => {
                return self.descend(id, *timeout_ms, inputs).await;
            }
            Work::Approval { prompt } => return self.seek_approval(prompt).await,
        }))
    }

    /// The same for every attempt, on any node.
    fn key(&self) -> String {
        let Execution { id, launch, .. } = &self.journal.execution;
        format!("{}.{}", launch.key.as_deref().unwrap_or(id), self.node)
    }

    fn invocation(&self, key: String) -> Invocation {
        let launch = &self.journal.execution.launch;
        Invocation {
            agent: launch.agent.clone(),
            session: launch.session.clone(),
            idempotency_key: Some(key),
            ..Invocation::new(launch.owner.clone())
        }
    }

    async fn call(&self, tool: &str, arguments: &Value, key: String) -> Result<Value> {
        let (platform, by) = (&self.journal.platform, &self.invocation(key));
        match remote::is_address(tool) {
            true => remote::call(platform, tool, arguments, by).await,
            false => tools::invoke(platform, tool, arguments.clone(), by).await,
        }
    }

    async fn call_each(&mut self, tool: &str, calls: &[Value]) -> Result<Result<Value>> {
        let mut allowance = Allowance::default();
        (self.progress.items.iter()).try_for_each(|item| allowance.admit(item))?;
        for (index, arguments) in calls.iter().enumerate().skip(self.progress.items.len()) {
            let output = self
                .call(tool, arguments, format!("{}.{index}", self.key()))
                .await;
            let output = match output.and_then(|output| allowance.admit(&output).map(|()| output)) {
                Ok(output) => output,
                Err(error) => {
                    let message = format_args!("item {index}: {error}");
                    return Ok(Err(Error::new(error.status, message)));
                }
            };
            self.progress.add_item(output.clone());
            let node = self.node;
            self.journal.add(&Entry::Item { node, output }).await?;
        }
        Ok(Ok(loop_output(std::mem::take(&mut self.progress.items))))
    }

    async fn ask(&self, agent: Option<&str>, message: &str) -> Result<String> {
        let (platform, launch) = (&self.journal.platform, &self.journal.execution.launch);
        if let Some(address) = agent.filter(|agent| remote::is_address(agent)) {
            return peers::delegate(platform, &self.invocation(self.key()), address, message).await;
        }
        let Some(id) = agent.map(AgentId::from).or_else(|| launch.agent.clone()) else {
            return runs::ask(platform, &launch.owner, message).await;
        };
        let agent = agents::owned(platform, &launch.owner.actor(), &id).await?;
        let order = runs::Order {
            session: launch.session.clone().filter(|_| launch.agent == Some(id)),
            task_id: launch.task.as_ref().map(ToString::to_string),
            key: Some(self.key()),
            ..runs::Order::new(agent, message)
        };
        Ok(errand::run(platform, order).await?.response)
    }

    async fn descend(
        &self,
        workflow: &WorkflowId,
        timeout_ms: u64,
        inputs: &Value,
    ) -> Result<Turn> {
        let Journal {
            platform, lease, ..
        } = &*self.journal;
        let origin = format!(
            "{}/{}/{}",
            self.journal.execution.id, self.node, self.progress.failures
        );
        let id = match Execution::begun_by(platform, &origin).await? {
            Some(id) => id,
            None => match self
                .begin_child(workflow, timeout_ms, &origin, inputs)
                .await
            {
                Ok(id) => id,
                Err(error) if error.status.is_client_error() => return Ok(Turn::Done(Err(error))),
                Err(fault) => return Err(fault),
            },
        };
        let Some(ending) = advance(platform, lease, &id).await? else {
            return Ok(Turn::Paused);
        };
        Ok(Turn::Done(match ending.error {
            None => Ok(json!({
                "executionId": id,
                "workflowId": workflow,
                "status": Status::Completed,
                "result": ending.output,
            })),
            Some(error) if ending.is_deliberate => Err(Error::conflict(error)),
            Some(error) => Err(Error::bad_gateway(error)),
        }))
    }

    async fn begin_child(
        &self,
        workflow: &WorkflowId,
        timeout_ms: u64,
        origin: &str,
        inputs: &Value,
    ) -> Result<ExecutionId> {
        let Journal {
            platform,
            execution,
            ..
        } = &*self.journal;
        let parent = &execution.launch;
        let ancestors = execution.trail_to(&self.plan.nodes[self.node].id);
        if *workflow == parent.workflow {
            return Err(Error::bad_request(
                "workflowId must not name the workflow itself",
            ));
        }
        if ancestors.len() >= WIDTHS.len() {
            return Err(Error::bad_request(
                "sub-workflows may be at most two levels deep",
            ));
        }
        let owner = owner_of(platform, &parent.owner.actor(), workflow).await?;
        // The operator's workflow may call another's, which must not get the operator's agent.
        let heritage = match owner.key() == parent.owner.key() {
            true => parent.clone(),
            false => Launch::new(workflow.clone(), owner),
        };
        let launch = Launch {
            workflow: workflow.clone(),
            time_limit: time_limit(Some(timeout_ms))?,
            key: Some(self.key()),
            ancestors,
            ..heritage
        };
        let transaction = self.journal.begin().await?;
        (launch.begin_within(platform, transaction, &execution.job, origin, inputs)).await
    }

    async fn seek_approval(&self, prompt: &str) -> Result<Turn> {
        let Journal {
            platform,
            execution,
            ..
        } = &*self.journal;
        let node = &self.plan.nodes[self.node].id;
        match approval::state(platform, &execution.id, node).await? {
            State::Given(data) => {
                return Ok(Turn::Done(Ok(
                    json!({"approved": true, "approvalData": data}),
                )));
            }
            State::Awaited => {}
            State::Unasked => {
                let transaction = self.journal.begin().await?;
                if let Some(error) =
                    approval::objection(&transaction, &execution.job, prompt).await?
                {
                    return Ok(Turn::Done(Err(error)));
                }
                approval::ask(platform, &transaction, execution, node, prompt.to_owned()).await?;
                transaction.commit().await?;
                watch::notify(platform, &execution.job);
            }
        }
        Ok(Turn::Paused)
    }
}

/// A missing tool or a bad argument would only fail again.
fn may_pass(error: &Error) -> bool {
    error.status.is_server_error() || error.status == StatusCode::TOO_MANY_REQUESTS
}
