//! What agents and workflows can call: built-in tools, HTTP endpoints and the tools of MCP servers.

mod assignments;
mod builtin;
pub mod catalog;
mod custom;
pub mod fetch;
#[cfg(test)]
pub mod fuzz;
pub mod mask;
mod recipe;
pub mod redactor;
mod routes;
mod scraper;
mod spec;
mod template;
mod toolbox;

use std::sync::Arc;

use serde_json::Value;

pub use self::builtin::{Builtin, Offer};
use self::catalog::Entry;
pub use self::fetch::{check_headers, header_name, header_value};
pub use self::routes::routes;
pub use self::spec::{Spec, object_schema};
pub use self::toolbox::{Selection, Toolbox};
use super::Platform;
use super::agents::AgentId;
use super::api::{Error, Owner, Result};
use super::sessions::SessionId;

pub const IDEMPOTENCY_KEY: http::HeaderName = http::HeaderName::from_static("idempotency-key");

/// For whom a tool is called.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The owner of the agent or workflow, whose keys and rights the call uses.
    pub owner: Owner,
    pub agent: Option<AgentId>,
    pub session: Option<SessionId>,
    /// How many delegations led to this call.
    pub depth: u32,
    /// Whether the agent has only been lent to whoever will read the output.
    pub is_for_guest: bool,
    /// The same for each attempt at one step.
    pub idempotency_key: Option<String>,
}

impl Invocation {
    /// For a tool that works on what an agent has.
    pub fn own_agent(&self) -> Result<&AgentId> {
        let none = || Error::bad_request("this tool works only for an agent: give an agentId");
        self.agent.as_ref().ok_or_else(none)
    }

    /// Whether somebody other than `owner`, whose tool it is, will read the output.
    pub fn is_for_stranger_to(&self, owner: &str) -> bool {
        self.is_for_guest || !self.owner.actor().reaches(owner)
    }

    pub fn new(owner: Owner) -> Self {
        Self {
            owner,
            agent: None,
            session: None,
            depth: 0,
            is_for_guest: false,
            idempotency_key: None,
        }
    }
}

/// Calls a tool of any kind, by its id or name: one of the owner's, or one assigned to the agent.
pub async fn invoke(
    platform: &Arc<Platform>,
    tool: &str,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    let actor = invocation.owner.actor();
    let own = catalog::find(platform, &invocation.owner.key(), tool).await?;
    let own = own.ok_or_else(|| Error::not_found("tool", tool));
    let own = own.and_then(|entry| entry.checked(&actor));
    let entry: Entry = match (own, &invocation.agent) {
        (Err(refusal), Some(agent)) => {
            (catalog::assigned(platform, agent, tool).await?).ok_or(refusal)?
        }
        (own, _) => own?,
    };
    entry.call(platform, arguments, invocation).await
}
