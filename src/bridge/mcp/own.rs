//! `terminals`: a service of the node's own, which gives a shell.
//!
//! Any local program can have this node send a message to a peer's `/mesh/mcp`, through `/send`,
//! `/a2a` or `/mcp`, so this service is not served there. Calls go to a route of its own class
//! instead, where the peer's guard asks for the grant, and only the operator's are sent there.

use crate::access::Caller;
use crate::transport::MCP_ROUTE;
use crate::web::{Problem, path};

pub const TERMINALS: &str = "terminals";
pub const TERMINALS_ROUTE: &str = "/api/terminals/mcp";

/// The route on a peer to which `caller`'s calls to this service go.
pub fn route_of(service: &str, caller: Caller) -> Result<String, Problem> {
    match (service, caller) {
        (TERMINALS, Caller::Operator) => Ok(TERMINALS_ROUTE.to_owned()),
        (TERMINALS, _) => Err(Problem::forbidden(
            "service terminals gives a shell, so only the node's operator may call it",
        )),
        _ => Ok(format!("{MCP_ROUTE}/{}", path::encode(service))),
    }
}

/// Keeps every other server from being published or reached under the name.
pub fn check_not_own(service: &str) -> Result<(), Problem> {
    match service {
        TERMINALS => Err(Problem::forbidden(
            "terminals is the node's own service: only an operator calls it, at \
             /mcp/{peer}/terminals, and no other server can have its name",
        )),
        _ => Ok(()),
    }
}
