//! Approvals. Each has a token of its own, which is good at its execution and at those above it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subtle::ConstantTimeEq;

use super::ExecutionId;
use super::execution::{self, Ending, Execution, Place};
use crate::config::Secret;
use crate::platform::Platform;
use crate::platform::api::{Error, Result, new_id};
use crate::platform::db::{Json, Params, Sql, Transaction};
use crate::platform::scheduler::{Status, job};

/// Every look at an execution reads all approvals of its job, those of sub-workflows included.
const MAX_APPROVALS: u32 = 1000;
const MAX_PROMPT: usize = 64 << 10;

#[derive(Deserialize, Serialize)]
struct Request {
    /// From the outermost execution to the approval node itself.
    trail: Vec<Place>,
    prompt: String,
}

struct Approval {
    id: String,
    token: Secret,
    request: Request,
    is_answered: bool,
}

/// An approval that is awaited, as seen from one execution.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    pub paused_at_node: String,
    pub approval_token: String,
    pub prompt: String,
}

pub enum Verdict {
    Approve(Value),
    Reject(String),
}

pub enum State {
    Unasked,
    Awaited,
    Given(Value),
}

pub async fn state(platform: &Platform, execution: &ExecutionId, node: &str) -> Result<State> {
    let find = "SELECT answer FROM approvals WHERE execution_id = $1 AND node_id = $2";
    Ok(match platform.db.first(find, &[&execution, &node]).await? {
        None => State::Unasked,
        Some(None) => State::Awaited,
        Some(Some(Json(data))) => State::Given(data),
    })
}

/// Why the node must fail instead of asking, if it must.
pub async fn objection(
    transaction: &Transaction,
    job: &str,
    prompt: &str,
) -> Result<Option<Error>> {
    let count = "SELECT count(*) FROM approvals WHERE job_id = $1";
    let fault = if prompt.len() > MAX_PROMPT {
        format!(
            "prompt must be at most {} KiB once it is filled in",
            MAX_PROMPT >> 10
        )
    } else if transaction.first(count, &[&job]).await? >= Some(MAX_APPROVALS) {
        format!("an execution and its sub-workflows may ask for {MAX_APPROVALS} approvals")
    } else {
        return Ok(None);
    };
    Ok(Some(Error::bad_request(fault)))
}

pub async fn ask(
    platform: &Platform,
    transaction: &Transaction,
    execution: &Execution,
    node: &str,
    prompt: String,
) -> Result<()> {
    let (id, token) = (new_id(), hex::encode(rand::random::<[u8; 24]>()));
    let token = platform.vault.seal(&id, &Secret::new(&token));
    let trail = execution.trail_to(node);
    let request = Json(Request { trail, prompt });
    let insert = "INSERT INTO approvals VALUES ($1, $2, $3, $4, $5, $6, NULL)";
    let row: Params = &[&id, &execution.job, &execution.id, &node, &token, &request];
    transaction.execute(insert, row).await.map(drop)
}

/// Those that `execution` waits for, oldest first.
pub async fn pauses(platform: &Platform, job: &str, execution: &ExecutionId) -> Result<Vec<Pause>> {
    let all = below(platform, &platform.db, job, execution).await?;
    let awaited = all.into_iter().filter(|approval| !approval.is_answered);
    let pause = |mut approval: Approval| Pause {
        paused_at_node: approval.request.trail.swap_remove(0).node,
        approval_token: approval.token.reveal().to_owned(),
        prompt: approval.request.prompt,
    };
    Ok(awaited.map(pause).collect())
}

/// The job's lock lets only one of two simultaneous uses of a token find it unanswered.
pub async fn decide(
    platform: &Platform,
    execution: &Execution,
    token: &str,
    verdict: Verdict,
) -> Result<()> {
    let transaction = job::lock(platform, &execution.job).await?;
    let all = below(platform, &transaction, &execution.job, &execution.id).await?;
    let is_named = |it: &&Approval| it.token.reveal().as_bytes().ct_eq(token.as_bytes()).into();
    let approval = match all.iter().find(is_named) {
        Some(approval) if !approval.is_answered => approval,
        Some(_) => return Err(Error::conflict("this approvalToken has been used")),
        None if all.iter().all(|approval| approval.is_answered) => {
            return Err(Error::conflict("the execution is not waiting for approval"));
        }
        None => return Err(Error::bad_request("approvalToken is wrong")),
    };
    match verdict {
        Verdict::Approve(data) => {
            let answer = "UPDATE approvals SET answer = $2 WHERE id = $1";
            transaction
                .execute(answer, &[&approval.id, &Json(data)])
                .await?;
        }
        Verdict::Reject(reason) => {
            let ending = Ending::deliberate(Status::Failed, &reason);
            for inner in &approval.request.trail[1..] {
                execution::end(&transaction, &inner.execution, &ending).await?;
            }
            execution.close(&transaction, &ending).await?;
        }
    }
    execution.commit_and_poke(platform, transaction).await
}

/// The approvals at or below `execution`, with their trails cut to begin there.
async fn below(
    platform: &Platform,
    db: &impl Sql,
    job: &str,
    execution: &ExecutionId,
) -> Result<Vec<Approval>> {
    let find = "SELECT id, token, details, answer IS NOT NULL FROM approvals WHERE job_id = $1 ORDER BY id";
    let rows: Vec<(String, Vec<u8>, Json<Request>, bool)> = db.all(find, &[&job]).await?;
    let mut found = Vec::new();
    for (id, sealed, Json(mut request), is_answered) in rows {
        if let Some(level) = request
            .trail
            .iter()
            .position(|it| it.execution == *execution)
        {
            request.trail.drain(..level);
            found.push(Approval {
                token: platform.vault.unseal(&id, &sealed)?,
                id,
                request,
                is_answered,
            });
        }
    }
    Ok(found)
}

impl Execution {
    pub(super) fn trail_to(&self, node: &str) -> Vec<Place> {
        let own = Place {
            execution: self.id.clone(),
            node: node.to_owned(),
        };
        self.launch.ancestors.iter().cloned().chain([own]).collect()
    }
}
