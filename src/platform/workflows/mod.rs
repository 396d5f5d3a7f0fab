//! Workflows: graphs of tools, agents and approvals, whose executions outlive a restart.

mod approval;
pub mod archive;
mod data;
mod engine;
mod execution;
mod execution_routes;
mod plan;
mod plans;
mod redaction;
mod routes;
mod view;
mod workflow;

#[cfg(test)]
pub use self::data::fuzz;

use std::sync::Arc;

pub use self::approval::{Pause, pauses};
pub use self::data::weigh;
pub use self::engine::advance;
pub use self::execution::{Ending, Execution, Launch, cancel_all};
pub use self::plans::Plans;
pub use self::workflow::owner_for;
use self::workflow::owner_of;
use super::api::{Result, text_id};
use super::scheduler::{Lease, Next};
use super::{Platform, Routes};

text_id!(WorkflowId);
text_id!(ExecutionId);

pub fn routes() -> Routes {
    routes::all().merge(execution_routes::all())
}

/// The handler of an execution's job.
pub async fn attend(platform: &Arc<Platform>, lease: &Lease) -> Result<Next> {
    let id = ExecutionId::from(&*lease.job);
    Ok(match advance(platform, lease, &id).await? {
        Some(_) => Next::Never,
        None => Next::WhenPoked,
    })
}
