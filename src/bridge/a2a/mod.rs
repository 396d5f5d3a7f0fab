//! Carrying A2A. Every version passes as it is; only cards are edited.

mod builtin;
mod card;
mod external;
pub mod near;
mod tasks;

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use http::Method;

use self::external::ExternalAgent;
use self::tasks::Tasks;
use super::call::Call;
use super::{Bridge, Ctx};
use crate::access::{Caller, Outbound, Scope};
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

    pub fn is_external(&self) -> bool {
        matches!(self, Self::External(_))
    }
}

/// `/mesh/a2a`: the end that talks to the agent.
pub async fn handle(State(bridge): Ctx, call: Call) -> Response {
    let caller = call.caller;
    let response = call.answer(|call| serve(&bridge, call)).await;
    bridge.load.meter(caller, response)
}

async fn serve(bridge: &Arc<Bridge>, call: Call) -> Result<Response, Problem> {
    let (uri, caller) = (call.request.uri().clone(), call.caller);
    let rest = &uri.path()[A2A_ROUTE.len()..];
    path::confine(rest)?;
    match (&bridge.a2a, rest, call.request.method()) {
        (Agent::External(agent), ..) => {
            let (place, held) = (bridge.load.admit(caller)?, bridge.clone());
            let permitted = move || {
                let _as_long_as_the_reply = &place;
                permit(&held, caller)
            };
            let exchange = agent.serve(bridge.id, rest, call);
            bridge.grants.while_permitted(permitted, exchange).await
        }
        (Agent::BuiltIn(_), "", &Method::GET) => Ok(builtin::card(bridge, caller).await),
        (Agent::BuiltIn(tasks), "", _) => builtin::answer(bridge, tasks, call).await,
        (Agent::BuiltIn(_), ..) => Err(undeclared(rest)),
    }
}

/// Passes a caller that may use the external agent.
pub fn permit(bridge: &Bridge, caller: Caller) -> Result<(), Problem> {
    match (bridge.grants).permit(caller, &Scope::A2a, &bridge.config.a2a_allow) {
        true => Ok(()),
        false => Err(Problem::forbidden(
            "the peer's `a2a_allow` does not name this node, or its use of a2a was revoked",
        )),
    }
}

fn undeclared(path: &str) -> Problem {
    Problem::not_found(format_args!(
        "the agent's card declares no interface at {path}"
    ))
}
