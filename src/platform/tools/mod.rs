//! What agents and workflows can call: built-in tools, HTTP endpoints and the tools of MCP servers.

mod builtin;
mod toolbox;

use std::sync::Arc;

use serde_json::Value;

pub use self::builtin::{Builtin, Offer};
pub use self::toolbox::{Selection, Spec, Toolbox};
use super::Platform;
use super::agents::AgentId;
use super::api::{Error, Owner, Result};
use super::sessions::SessionId;

/// For whom a tool is called.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The owner of the agent or workflow, whose keys and rights the call uses.
    pub owner: Owner,
    pub agent: Option<AgentId>,
    pub session: Option<SessionId>,
    /// How many delegations led to this call.
    pub depth: u32,
    /// The same for each attempt at one step.
    pub idempotency_key: Option<String>,
}

impl Invocation {
    /// For a tool that works on what an agent has.
    pub fn own_agent(&self) -> Result<&AgentId> {
        let none = || Error::bad_request("this tool works only for an agent: give an agentId");
        self.agent.as_ref().ok_or_else(none)
    }

    pub fn new(owner: Owner) -> Self {
        Self {
            owner,
            agent: None,
            session: None,
            depth: 0,
            idempotency_key: None,
        }
    }
}

/// Calls a tool of any kind, by its id or name.
pub async fn invoke(
    platform: &Arc<Platform>,
    tool: &str,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    let found = builtin::ALL.iter().find(|it| it.name == tool);
    let found = found.ok_or_else(|| Error::not_found("tool", tool))?;
    (found.call)(platform, arguments, invocation).await
}
