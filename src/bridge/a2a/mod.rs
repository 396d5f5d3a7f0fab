//! Carrying A2A. Every version passes as it is; only cards are edited.

mod builtin;
mod card;
mod external;
pub mod near;
mod tasks;

use axum::extract::State;
use axum::response::Response;
use http::Method;

use self::external::ExternalAgent;
use self::tasks::Tasks;
use super::Ctx;
use super::call::Call;
use crate::access::Outbound;
use crate::config::Config;
use crate::transport::A2A_ROUTE;
use crate::web::{Problem, path};

/// Where an agent serves its card: from 0.3 on, and before.
const CARD_PATHS: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];

/// The agent that answers for this node.
pub enum Agent {
    BuiltIn(Tasks),
    External(ExternalAgent),
}

impl Agent {
    pub fn new(config: &Config, outbound: Outbound) -> anyhow::Result<Self> {
        Ok(match config.a2a()? {
            Some(endpoint) => Self::External(ExternalAgent::new(endpoint, outbound)),
            None => Self::BuiltIn(Tasks::default()),
        })
    }
}

/// `/mesh/a2a`: the end that talks to the agent.
pub async fn handle(State(bridge): Ctx, call: Call) -> Response {
    let (uri, message) = (call.request.uri().clone(), call.request.body().clone());
    let rest = &uri.path()[A2A_ROUTE.len()..];
    let served = async {
        path::confine(rest)?;
        match (&bridge.a2a, rest, call.request.method()) {
            (Agent::External(_), ..) if !bridge.config.a2a_allow.admits(call.caller) => Err(
                Problem::forbidden("the peer's `a2a_allow` does not name this node"),
            ),
            (Agent::External(agent), ..) => agent.serve(bridge.id, rest, call).await,
            (Agent::BuiltIn(_), "", &Method::GET) => Ok(builtin::card(&bridge, call.caller).await),
            (Agent::BuiltIn(tasks), "", _) => builtin::answer(&bridge, tasks, call).await,
            (Agent::BuiltIn(_), ..) => Err(undeclared(rest)),
        }
    };
    served
        .await
        .unwrap_or_else(|problem| problem.into_rpc_for(&message))
}

fn undeclared(path: &str) -> Problem {
    Problem::not_found(format_args!(
        "the agent's card declares no interface at {path}"
    ))
}
