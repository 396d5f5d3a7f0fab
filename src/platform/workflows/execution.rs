//! An execution's own row, which is written when it begins and when it ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::workflow::Workflow;
use super::{ExecutionId, WorkflowId, archive, weigh};
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Error, Owner, Result, Time, new_id};
use crate::platform::db::{Json, Params, Sql, Transaction};
use crate::platform::quota::Quota;
use crate::platform::scheduler::{Job, Kind, Status, job};
use crate::platform::sessions::SessionId;
use crate::platform::tasks::TaskId;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);

/// How many executions a workflow keeps, and how many begin between two trimmings.
const KEPT: u64 = 10_000;
const TRIM_EVERY: u64 = 50;

/// Put a condition after it.
pub const SELECT: &str = "SELECT details, ending, job_id FROM executions";

pub type Row = (Json<Execution>, Option<Json<Ending>>, Option<String>);

/// What an execution is begun with.
#[derive(Clone, Deserialize, Serialize)]
pub struct Launch {
    pub workflow: WorkflowId,
    /// The workflow's, whose rights its nodes have.
    pub owner: Owner,
    pub agent: Option<AgentId>,
    pub session: Option<SessionId>,
    pub task: Option<TaskId>,
    /// When the task's run was due.
    pub slot: Option<Time>,
    pub time_limit: Option<Duration>,
    /// The nodes that led to it, from the outermost execution inwards.
    pub ancestors: Vec<Place>,
    /// What the idempotency keys of its calls begin with, if not its id.
    pub key: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Place {
    pub execution: ExecutionId,
    pub node: String,
}

#[derive(Deserialize, Serialize)]
pub struct Execution {
    pub id: ExecutionId,
    pub job: String,
    pub definition: String,
    pub launch: Launch,
    pub first_node: Option<String>,
    pub started_at: Time,
    #[serde(skip)]
    pub ending: Option<Ending>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Ending {
    pub status: Status,
    /// Unknown if it ended with its task's agent.
    pub at: Option<Time>,
    pub output: Value,
    pub error: Option<String>,
    /// A person ended it, so a parent must not try it again.
    pub is_deliberate: bool,
}

impl Ending {
    pub fn of(outcome: Result<Value>) -> Self {
        let (status, output, error) = match outcome {
            Ok(output) => (Status::Completed, output, None),
            Err(error) => (Status::Failed, Value::Null, Some(error.message)),
        };
        Self {
            status,
            at: Some(Time::now()),
            output,
            error,
            is_deliberate: false,
        }
    }

    pub fn deliberate(status: Status, reason: &str) -> Self {
        Self {
            status,
            is_deliberate: true,
            ..Self::of(Err(Error::conflict(reason)))
        }
    }

    pub fn cancelled() -> Self {
        Self::deliberate(Status::Cancelled, "the execution was cancelled")
    }
}

impl From<Row> for Execution {
    fn from((Json(execution), ending, job): Row) -> Self {
        let orphaned = || Ending {
            at: None,
            ..Ending::cancelled()
        };
        let ending = ending
            .map(|it| it.0)
            .or_else(|| job.is_none().then(orphaned));
        Self {
            ending,
            ..execution
        }
    }
}

impl Launch {
    pub fn new(workflow: WorkflowId, owner: Owner) -> Self {
        Self {
            workflow,
            owner,
            agent: None,
            session: None,
            task: None,
            slot: None,
            time_limit: None,
            ancestors: Vec::new(),
            key: None,
        }
    }

    /// Begins an execution with a job of its own.
    pub async fn begin(self, platform: &Platform, inputs: &Value) -> Result<Execution> {
        Quota::Executions.check(platform, &self.owner).await?;
        archive::check_quota(platform, &self.owner).await?;
        let id = new_id();
        let job = Job {
            id: &id,
            kind: Kind::Execution,
            agent: None,
            owner: &self.owner,
            priority: 0,
        };
        let transaction = platform.db.begin().await?;
        job.queue(&transaction, Time::now()).await?;
        let execution = self
            .insert(platform, transaction, &id, None, inputs)
            .await?;
        job::announce_new(platform);
        Ok(execution)
    }

    /// Begins an execution within `job`, which `transaction` must have locked, and commits.
    pub async fn begin_within(
        self,
        platform: &Platform,
        transaction: Transaction,
        job: &str,
        origin: &str,
        inputs: &Value,
    ) -> Result<ExecutionId> {
        let execution = self
            .insert(platform, transaction, job, Some(origin), inputs)
            .await?;
        Ok(execution.id)
    }

    async fn insert(
        mut self,
        platform: &Platform,
        transaction: Transaction,
        job: &str,
        origin: Option<&str>,
        inputs: &Value,
    ) -> Result<Execution> {
        let bytes =
            weigh(inputs).map_err(|fault| Error::bad_request(format_args!("inputs: {fault}")))?;
        let count =
            "UPDATE workflows SET runs = runs + 1 WHERE id = $1 RETURNING definition_id, runs";
        let counted: Option<(String, u64)> = transaction.first(count, &[&self.workflow]).await?;
        let (definition, runs) =
            counted.ok_or_else(|| Error::not_found("workflow", &self.workflow))?;
        let plan = platform.plans.get(&transaction, &definition).await?;
        if let Some(node) = &plan.unfilled
            && (Workflow::find(&transaction, &self.workflow)
                .await?
                .details
                .forked_from)
                .is_some()
        {
            return Err(Error::conflict(format_args!(
                "node {node:.100} has **** where its author's value was hidden: fill it in first"
            )));
        }
        self.time_limit = self
            .time_limit
            .or(plan.timeout_ms.map(Duration::from_millis));
        let execution = Execution {
            id: origin.map_or_else(|| job.to_owned(), |_| new_id()).into(),
            job: job.to_owned(),
            definition,
            launch: self,
            first_node: plan.first_node().map(str::to_owned),
            started_at: Time::now(),
            ending: None,
        };
        let (id, workflow) = (&execution.id, &execution.launch.workflow);
        let insert = "INSERT INTO executions VALUES ($1, $2, $3, $4, $5, NULL, NULL, $6, NULL, $7)";
        let (definition, details) = (&execution.definition, &Json(&execution));
        let row: Params = &[
            id,
            workflow,
            definition,
            &job,
            &origin,
            details,
            &Json(inputs),
        ];
        transaction.execute(insert, row).await?;
        if runs > KEPT && runs % TRIM_EVERY == 0 {
            let trim = "
                DELETE FROM executions WHERE workflow_id = $1 AND job_id IS NULL AND id <= (
                    SELECT id FROM executions WHERE workflow_id = $1
                    ORDER BY id DESC LIMIT 1 OFFSET $2)";
            transaction.execute(trim, &[workflow, &KEPT]).await?;
        }
        transaction.commit().await?;
        archive::count(platform, bytes);
        Ok(execution)
    }
}

impl Execution {
    pub async fn find(db: &impl Sql, id: &ExecutionId) -> Result<Option<Self>> {
        let row: Option<Row> = db.first(&format!("{SELECT} WHERE id = $1"), &[&id]).await?;
        Ok(row.map(Self::from))
    }

    /// The id of the execution that `origin` has begun.
    pub async fn begun_by(platform: &Platform, origin: &str) -> Result<Option<ExecutionId>> {
        let find = "SELECT id FROM executions WHERE origin = $1";
        platform.db.first(find, &[&origin]).await
    }

    pub fn time_limit(&self) -> Duration {
        self.launch.time_limit.unwrap_or(DEFAULT_TIME_LIMIT)
    }

    /// False if it was already over.
    pub async fn cancel(&self, platform: &Platform) -> Result<bool> {
        let transaction = job::lock(platform, &self.job).await?;
        let was_running = self.close(&transaction, &Ending::cancelled()).await?;
        self.commit_and_poke(platform, transaction).await?;
        Ok(was_running)
    }

    pub(super) async fn commit_and_poke(
        &self,
        platform: &Platform,
        transaction: Transaction,
    ) -> Result<()> {
        job::poke(&transaction, &self.job).await?;
        transaction.commit().await?;
        job::announce(platform, &self.job);
        platform.retention.note();
        Ok(())
    }

    /// Ends it, and cancels the sub-workflows that it still has. False if it was already over.
    pub(super) async fn close(&self, transaction: &Transaction, ending: &Ending) -> Result<bool> {
        if !end(transaction, &self.id, ending).await? {
            return Ok(false);
        }
        if self.launch.ancestors.is_empty() {
            return cancel_all(transaction, &self.job).await.map(|()| true);
        }
        let running = "SELECT details FROM executions WHERE job_id = $1";
        for Json(other) in transaction.all::<Json<Self>>(running, &[&self.job]).await? {
            if other
                .launch
                .ancestors
                .iter()
                .any(|it| it.execution == self.id)
            {
                end(transaction, &other.id, &Ending::cancelled()).await?;
            }
        }
        Ok(true)
    }
}

/// Ends that one execution alone.
pub async fn end(transaction: &Transaction, id: &ExecutionId, ending: &Ending) -> Result<bool> {
    let withdraw = "DELETE FROM approvals WHERE execution_id = $1 AND answer IS NULL";
    transaction.execute(withdraw, &[&id]).await?;
    let end =
        "UPDATE executions SET job_id = NULL, ending = $2 WHERE id = $1 AND job_id IS NOT NULL";
    Ok(transaction.execute(end, &[&id, &Json(ending)]).await? > 0)
}

/// Cancels whatever still runs within `job`.
pub async fn cancel_all(transaction: &Transaction, job: &str) -> Result<()> {
    let cancel = "UPDATE executions SET job_id = NULL, ending = $2 WHERE job_id = $1";
    transaction
        .execute(cancel, &[&job, &Json(Ending::cancelled())])
        .await?;
    let forget = "DELETE FROM approvals WHERE job_id = $1";
    transaction.execute(forget, &[&job]).await.map(drop)
}
