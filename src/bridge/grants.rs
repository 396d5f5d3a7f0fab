//! `/grants`: the operator's decisions on what each peer may use.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Bridge, Ctx, a2a};
use crate::access::{Caller, Grant, Scope};
use crate::identity::PeerId;
use crate::web::{Problem, body};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    peer: PeerId,
    granted: bool,
    /// To revoke with none is to revoke all that the peer can use now.
    #[serde(default)]
    scopes: BTreeSet<Scope>,
}

pub async fn list(State(bridge): Ctx) -> Json<Vec<Grant>> {
    Json(bridge.grants.list())
}

/// Answers with the decisions that it made.
pub async fn change(State(bridge): Ctx, content: Body) -> Result<Json<Vec<Grant>>, Problem> {
    let Change {
        peer,
        granted,
        scopes,
    } = body::read_json(content).await?;
    let scopes = match (scopes.is_empty(), granted) {
        (false, _) => scopes,
        (true, false) => usable_by(&bridge, peer).await,
        (true, true) => return Err(Problem::bad_request("name at least one scope to grant")),
    };
    let mut made = Vec::new();
    for scope in scopes {
        bridge
            .grants
            .decide(peer, scope.clone(), Some(granted))
            .await?;
        made.push(Grant {
            peer,
            scope,
            granted,
        });
    }
    bridge.services.dismiss_refused(&bridge.grants, bridge.id);
    Ok(Json(made))
}

async fn usable_by(bridge: &Bridge, peer: PeerId) -> BTreeSet<Scope> {
    let granted = bridge.grants.list().into_iter();
    let granted = granted.filter(|grant| grant.peer == peer && grant.granted);
    let allowed = usable_services(bridge, Caller::Peer(peer)).await;
    let allowed = allowed.into_iter().map(Scope::Service);
    let has_agent = bridge.a2a.is_external() && a2a::permit(bridge, Caller::Peer(peer)).is_ok();
    let allowed = allowed.chain(has_agent.then_some(Scope::A2a));
    granted.map(|grant| grant.scope).chain(allowed).collect()
}

/// The services that `caller` may use, here and behind an external router.
pub async fn usable_services(bridge: &Bridge, caller: Caller) -> BTreeSet<String> {
    let mut names = BTreeSet::from_iter(bridge.services.usable_by(caller, &bridge.grants));
    if let Some(router) = &bridge.mcp.external {
        names.extend(router.services().await.into_iter().filter(|name| {
            let (scope, allow) = (Scope::Service(name.clone()), &bridge.config.router_allow);
            bridge.services.get(name).is_none() && bridge.grants.permit(caller, &scope, allow)
        }));
    }
    names
}
