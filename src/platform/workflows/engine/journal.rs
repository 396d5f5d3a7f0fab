//! An execution's journal: one small row for each step, from which it is resumed and shown.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::platform::Platform;
use crate::platform::api::{Result, Time, given};
use crate::platform::db::{Json, Params, Sql, Transaction};
use crate::platform::scheduler::{Lease, watch};
use crate::platform::workflows::Execution;
use crate::web::jsonrpc;

/// In characters. A server's error may be as long as its reply.
const MAX_ERROR: usize = 8192;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Finished {
        result: NodeResult,
        /// The nodes that this leaves with only dead edges.
        skipped: Vec<String>,
        current: Option<String>,
    },
    /// The next item of a loop.
    Item {
        node: usize,
        output: Value,
    },
    Retry {
        node: usize,
        at: Time,
    },
    /// It keeps the running time up to a pause.
    Paused,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeResult {
    pub node_id: String,
    status: NodeStatus,
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<Value>")]
    pub output: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In milliseconds.
    duration: u64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum NodeStatus {
    Success,
    Error,
    Skipped,
}

impl NodeResult {
    pub fn new(node_id: String, outcome: &Result<Value>, duration: Duration) -> Self {
        let (status, output, error) = match outcome {
            Ok(output) => (NodeStatus::Success, Some(jsonrpc::raw(output)), None),
            Err(error) => {
                let message = format!("{:.MAX_ERROR$}", error.message);
                (NodeStatus::Error, None, Some(message))
            }
        };
        let duration = duration.as_millis() as u64;
        Self {
            node_id,
            status,
            output,
            error,
            duration,
        }
    }

    pub fn skipped(node_id: String) -> Self {
        Self {
            node_id,
            status: NodeStatus::Skipped,
            output: None,
            error: None,
            duration: 0,
        }
    }
}

/// Writes fail once the lease is lost or the execution is over.
pub struct Journal {
    pub platform: Arc<Platform>,
    pub lease: Lease,
    pub execution: Execution,
    /// Held across a write, so that entries commit in the order of their numbers.
    seq: Mutex<u32>,
    spent_before: Duration,
    opened_at: Instant,
}

impl Journal {
    /// Also gives the entries so far.
    pub async fn open(
        platform: &Arc<Platform>,
        lease: &Lease,
        execution: Execution,
    ) -> Result<(Self, Vec<Entry>)> {
        let find = "SELECT seq, spent_ms, entry FROM steps WHERE execution_id = $1 ORDER BY seq";
        let rows: Vec<(u32, u64, Json<Entry>)> = platform.db.all(find, &[&execution.id]).await?;
        let (seq, spent_ms) = rows.last().map_or((0, 0), |row| (row.0, row.1));
        let journal = Self {
            platform: platform.clone(),
            lease: lease.clone(),
            execution,
            seq: Mutex::new(seq),
            spent_before: Duration::from_millis(spent_ms),
            opened_at: Instant::now(),
        };
        Ok((journal, rows.into_iter().map(|row| row.2.0).collect()))
    }

    /// Time spent paused, queued or on a node that is down does not count.
    pub fn deadline(&self) -> Instant {
        self.opened_at
            + self
                .execution
                .time_limit()
                .saturating_sub(self.spent_before)
    }

    pub async fn add(&self, entry: &Entry) -> Result<()> {
        let add = "
            INSERT INTO steps
            SELECT e.id, CAST($4 AS BIGINT), CAST($5 AS BIGINT), CAST($6 AS BIGINT), CAST($7 AS TEXT)
            FROM jobs j, executions e
            WHERE j.id = $1 AND j.lease = $2 AND e.id = $3 AND e.job_id = $1 FOR UPDATE";
        let Lease { job, token, .. } = &self.lease;
        let mut seq = self.seq.lock().await;
        *seq += 1;
        let spent_ms = (self.spent_before + self.opened_at.elapsed()).as_millis() as u64;
        let is_result = matches!(entry, Entry::Finished { .. });
        let row: Params = &[
            job,
            token,
            &self.execution.id,
            &*seq,
            &spent_ms,
            &is_result,
            &Json(entry),
        ];
        if self.platform.db.execute(add, row).await? == 0 {
            return Err(Lease::lost());
        }
        if is_result {
            watch::notify(&self.platform, job);
        }
        Ok(())
    }

    /// Begins a transaction under the same fence as [`Self::add`].
    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = self.lease.begin(&self.platform).await?;
        self.confirm_running(&transaction)
            .await
            .map(|()| transaction)
    }

    pub async fn confirm_running(&self, db: &impl Sql) -> Result<()> {
        let find = "SELECT 1 FROM executions WHERE id = $1 AND job_id IS NOT NULL";
        let found: Option<i64> = db.first(find, &[&self.execution.id]).await?;
        found.map(drop).ok_or_else(Lease::lost)
    }
}
