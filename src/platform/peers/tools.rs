//! The built-in tools with which an agent finds peers and delegates to their agents.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Target, allowed_for, delegation, permit};
use crate::access::Scope;
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Owner, Result};
use crate::platform::tools::{Builtin, Invocation, Offer};
use crate::web::json;

pub(in crate::platform) const DISCOVER: Builtin = Builtin {
    name: "discover_peers",
    description: "List the other nodes of the mesh, with the agents and MCP services that you may \
                  use on each. Their names are chosen by those nodes.",
    parameters: || json!({ "type": "object", "properties": {} }),
    is_offered,
    call: |platform, _, invocation| Box::pin(discover(platform, &invocation.owner)),
};

pub(in crate::platform) const DELEGATE: Builtin = Builtin {
    name: "delegate_to_agent",
    description: "Ask another agent to do something, and wait for its answer. It sees only your \
                  message, so say all that it needs.",
    parameters: || {
        let text = |description| json!({ "type": "string", "description": description });
        json!({
            "type": "object",
            "properties": {
                "agent": text("Its address, as discover_peers gives it: sapwood://PEER/agents/ID"),
                "message": text("What to ask of it"),
                "contextId": text("From an earlier answer, to go on with that conversation"),
            },
            "required": ["agent", "message"],
        })
    },
    is_offered,
    call: |platform, arguments, invocation| Box::pin(delegate(platform, arguments, invocation)),
};

fn is_offered<'a>(platform: &'a Arc<Platform>, owner: &'a Owner, _: Option<&AgentId>) -> Offer<'a> {
    let has_targets = owner.is_operator() || allowed_for(platform, owner).next().is_some();
    Box::pin(std::future::ready(Ok(has_targets)))
}

/// A principal other than the operator sees only what it may call.
async fn discover(platform: &Platform, owner: &Owner) -> Result<Value> {
    let mut peers = Vec::new();
    for node in platform.bridge.discover().await {
        let usable = |scope| {
            let peer = node.public_key.to_string();
            Some(Target { peer, scope }).filter(|target| permit(platform, owner, target).is_ok())
        };
        let agents = node.listing.agents.iter().filter_map(|agent| {
            let address = usable(Scope::Agent(agent.id.clone()))?;
            Some(json!({ "name": agent.name, "address": address }))
        });
        let services = node.listing.services.iter();
        let services = services.filter_map(|name| usable(Scope::Service(name.clone())));
        let (agents, services): (Vec<_>, Vec<_>) = (agents.collect(), services.collect());
        if owner.is_operator() || agents.len() + services.len() > 0 {
            let (id, name) = (node.public_key, &node.listing.name);
            peers.push(json!({ "id": id, "name": name, "agents": agents, "services": services }));
        }
    }
    Ok(json!({ "peers": peers }))
}

async fn delegate(
    platform: &Arc<Platform>,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Arguments {
        agent: String,
        message: String,
        context_id: Option<String>,
    }
    let asked: Arguments = json::convert(arguments)?;
    let context = asked.context_id.as_deref();
    let answer = delegation::converse(platform, invocation, &asked.agent, &asked.message, context);
    Ok(json!(answer.await?))
}
