//! The one gate through which the platform calls the mesh. A call speaks as this node, so it is
//! for the operator's agents, and for other principals only where `mesh_allow` names the target.

mod delegation;
mod tools;

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, Method, header};

pub(super) use self::delegation::delegate;
pub(super) use self::tools::{DELEGATE, DISCOVER};
use super::Platform;
use super::api::{Error, Owner, Result};
use super::mcp::protocol;
use crate::access::Caller;
pub use crate::access::Target;
pub use crate::bridge::TERMINALS;
use crate::bridge::route_of;
use crate::identity::PeerId;
use crate::web::{self, body, headers, jsonrpc, path};

/// Refuses a target that `owner` may not call through this node.
pub fn permit(platform: &Platform, owner: &Owner, target: &Target) -> Result<()> {
    let peer = platform.bridge.resolve(&target.peer);
    if owner.is_operator() {
        return Ok(peer.map(drop)?);
    }
    // An agent on this node is called with the owner's own rights.
    if target.agent().is_some() && peer.as_ref().ok() == Some(&platform.bridge.id()) {
        return Ok(());
    }
    // Whether an alias exists is the operator's own affair.
    let is_named = |allowed: &Target| {
        let named = platform.bridge.resolve(&allowed.peer).ok();
        allowed.scope == target.scope && named.is_some() && named.as_ref() == peer.as_ref().ok()
    };
    if target.service() != Some(TERMINALS) && allowed_for(platform, owner).any(is_named) {
        return Ok(());
    }
    Err(Error::forbidden(format_args!(
        "{target} would be called under this node's identity: the operator has not allowed that \
         for {} in `mesh_allow`",
        owner.id
    )))
}

fn allowed_for<'a>(platform: &'a Platform, owner: &Owner) -> impl Iterator<Item = &'a Target> {
    let owner = owner.key();
    (platform.config().mesh_allow.iter())
        .filter(move |(principal, _)| *principal == "*" || principal.to_lowercase() == owner)
        .flat_map(|(_, targets)| targets)
}

/// Sends one JSON-RPC message to an MCP service, and gives the response. The far end does
/// whatever its server needs around a lone call.
pub async fn call_service(
    platform: &Platform,
    owner: &Owner,
    target: &Target,
    message: Bytes,
) -> Result<Bytes> {
    let not_one = || Error::bad_request(format_args!("{target} is an agent, not an MCP service"));
    let route = route_of(target.service().ok_or_else(not_one)?, caller_for(owner))?;
    let response = post(platform, owner, target, route, message).await?;
    protocol::read(response.into_body()).await
}

/// Gives only a successful response.
async fn post(
    platform: &Platform,
    owner: &Owner,
    target: &Target,
    route: String,
    message: Bytes,
) -> Result<Response> {
    permit(platform, owner, target)?;
    let peer = platform.bridge.resolve(&target.peer)?;
    let mut fields = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
    web::trace::mark(&mut fields);
    let mut request = web::request(Method::POST, path::to_uri(route)?, fields, message);
    request.extensions_mut().insert(caller_for(owner));
    request.extensions_mut().insert(owner.actor().0);
    let response = platform.bridge.transport().exchange(peer, request).await;
    let response =
        response.map_err(|error| Error::bad_gateway(format_args!("{target}: {error}")))?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let content = body::read_reply(response.into_body(), 1 << 20).await?;
    Err(Error::bad_gateway(format_args!(
        "{target} answered {status}: {}",
        jsonrpc::complaint(&content)
    )))
}

/// Who the call is from if its target is this very node.
fn caller_for(owner: &Owner) -> Caller {
    match owner.id.parse::<PeerId>() {
        _ if owner.is_operator() => Caller::Operator,
        Ok(peer) => Caller::Peer(peer),
        Err(_) => Caller::Local,
    }
}
