//! What tasks and executions have in common.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::platform::api::{Error, Result};

const MAX_TIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "WorkStatus")]
pub enum Status {
    #[default]
    Pending,
    Running,
    AwaitingApproval,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// Checks a `timeoutMs`.
pub fn time_limit(millis: Option<u64>) -> Result<Option<Duration>> {
    match millis.map(Duration::from_millis) {
        Some(limit) if limit.is_zero() || limit > MAX_TIME => Err(Error::bad_request(
            format_args!("timeoutMs must be 1 to {}", MAX_TIME.as_millis()),
        )),
        limit => Ok(limit),
    }
}
