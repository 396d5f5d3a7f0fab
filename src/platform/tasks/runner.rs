//! The handler of a task's job.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::task::{Record, Run, Verdict};
use crate::platform::agents::{self, Agent};
use crate::platform::api::{Result, Time};
use crate::platform::runs::Order;
use crate::platform::scheduler::{Lease, Next, Status, errand, job, watch};
use crate::platform::workflows::{self, Execution, ExecutionId, Launch, WorkflowId};
use crate::platform::{Platform, tools};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(3600);

/// How often a task that waits for others checks that they still exist: they go without notice
/// when their agent is deleted.
const RECHECK: Duration = Duration::from_secs(3600);

pub async fn attend(platform: &Arc<Platform>, lease: &Lease) -> Result<Next> {
    let transaction = lease.begin(platform).await?;
    let mut record = Record::lock(&transaction, &(*lease.job).into()).await?;
    if record.run.is_none() {
        if record
            .task
            .state
            .next_run_at
            .is_none_or(|at| at > Time::now())
        {
            return Ok(record.next());
        }
        match record.unmet_need(&transaction).await? {
            None => record.begin_run(),
            Some((_, true)) => return Ok(Next::At(Time::now() + RECHECK)),
            Some((needed, false)) => {
                let error = format!("it depends on the task {needed}, which has been deleted");
                record.end_run(Verdict::unfinished(Status::Failed, error));
                record.task.state.next_run_at = None;
            }
        }
        record.save(&transaction).await?;
    }
    transaction.commit().await?;
    watch::notify(platform, &lease.job);

    let Some(run) = record.run.clone() else {
        return Ok(record.next());
    };
    let runner = Runner {
        agent: agents::get(platform, &record.task.agent_id).await?,
        platform,
        lease,
        record,
    };
    let verdict = match runner.record.task.brief.workflow() {
        Some(workflow) => runner.execute(workflow, &run).await?,
        None => Some(runner.converse(&run).await?),
    };
    match verdict {
        Some(verdict) => runner.update(|record| record.end_run(verdict)).await,
        None => Ok(Next::WhenPoked),
    }
}

struct Runner<'a> {
    platform: &'a Arc<Platform>,
    lease: &'a Lease,
    agent: Agent,
    /// As it was when the job was claimed.
    record: Record,
}

impl Runner<'_> {
    async fn update(&self, change: impl FnOnce(&mut Record)) -> Result<Next> {
        let transaction = self.lease.begin(self.platform).await?;
        let mut record = Record::lock(&transaction, &self.record.task.task_id).await?;
        let had_completed = record.has_completed;
        change(&mut record);
        record.save(&transaction).await?;
        if record.has_completed && !had_completed {
            record.poke_dependants(&transaction).await?;
        }
        transaction.commit().await?;
        job::announce_new(self.platform);
        watch::notify(self.platform, &self.lease.job);
        Ok(record.next())
    }

    /// Does the runs that are not yet done.
    async fn converse(&self, run: &Run) -> Result<Verdict> {
        let task = &self.record.task;
        let kept = Some(&task.session_id).filter(|_| !run.wants_new_session);
        let session = errand::session(self.platform, &self.agent, kept, &task.brief.title).await?;
        if session != task.session_id {
            self.update(|record| {
                record.task.session_id = session.clone();
                record
                    .run
                    .iter_mut()
                    .for_each(|run| run.wants_new_session = false);
            })
            .await?;
        }
        let limit = task
            .brief
            .timeout_ms
            .map_or(DEFAULT_TIME_LIMIT, Duration::from_millis);
        let resumed_at = Instant::now();
        let spent = || Duration::from_millis(run.spent_ms) + resumed_at.elapsed();
        let steps = task.brief.steps();
        let mut done = run.done;
        loop {
            let order = Order {
                session: Some(session.clone()),
                task_id: Some(task.task_id.to_string()),
                key: Some(format!("{}.{done}", run.id)),
                tools: tools::Selection {
                    only: task.brief.only_tools(),
                    ..tools::Selection::default()
                },
                ..Order::new(self.agent.clone(), task.brief.message(steps[done]))
            };
            let work = errand::run(self.platform, order);
            let outcome = match tokio::time::timeout(limit.saturating_sub(spent()), work).await {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(fault)) if fault.is_disk_full() => return Err(fault),
                Ok(Err(error)) => return Ok(Verdict::unfinished(Status::Failed, error)),
                Err(_) => {
                    let overrun = format!("the task timed out after {} ms", limit.as_millis());
                    return Ok(Verdict::unfinished(Status::Failed, overrun));
                }
            };
            done += 1;
            if done == steps.len() {
                return Ok(Verdict {
                    status: Status::Completed,
                    result: json!(outcome),
                    text: Some(outcome.response),
                    error: None,
                });
            }
            self.update(|record| {
                record.task.state.progress = (100 * done / steps.len()) as u8;
                if let Some(run) = &mut record.run {
                    (run.done, run.spent_ms) = (done, spent().as_millis() as u64);
                }
            })
            .await?;
        }
    }

    /// Gives nothing while the workflow waits for approval.
    async fn execute(&self, workflow: &WorkflowId, run: &Run) -> Result<Option<Verdict>> {
        let id = match Execution::begun_by(self.platform, &run.id).await? {
            Some(id) => id,
            None => match self.launch(workflow, run).await {
                Ok(id) => id,
                Err(error) if error.status.is_client_error() => {
                    return Ok(Some(Verdict::unfinished(Status::Failed, error)));
                }
                Err(fault) => return Err(fault),
            },
        };
        if self.record.task.state.execution_id.as_ref() != Some(&id) {
            self.update(|record| record.task.state.execution_id = Some(id.clone()))
                .await?;
        }
        let ending = workflows::advance(self.platform, self.lease, &id).await?;
        Ok(ending.map(|ending| Verdict {
            status: ending.status,
            text: match &ending.output {
                Value::Null => None,
                Value::String(text) => Some(text.clone()),
                output => Some(output.to_string()),
            },
            result: ending.output,
            error: ending.error,
        }))
    }

    async fn launch(&self, workflow: &WorkflowId, run: &Run) -> Result<ExecutionId> {
        let task = &self.record.task;
        let owner = workflows::owner_for(self.platform, &self.agent, workflow).await?;
        workflows::archive::check_quota(self.platform, &owner).await?;
        let launch = Launch {
            agent: Some(task.agent_id.clone()),
            task: Some(task.task_id.clone()),
            slot: run.slot,
            time_limit: task.brief.timeout_ms.map(Duration::from_millis),
            ..Launch::new(workflow.clone(), owner)
        };
        let inputs = task
            .brief
            .workflow_inputs
            .clone()
            .unwrap_or_else(|| json!({}));
        let transaction = self.lease.begin(self.platform).await?;
        (launch.begin_within(self.platform, transaction, &task.task_id, &run.id, &inputs)).await
    }
}
