//! `/mesh/mcp/{service}`: the end that decides who may call, and talks to the server.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use serde_json::value::RawValue;

use super::backend::Client;
use super::{Server, bare, is_casual, own};
use crate::access::{Caller, Scope};
use crate::bridge::call::Call;
use crate::bridge::{Bridge, Ctx, services};
use crate::config::check_service_name;
use crate::metrics;
use crate::transport::MCP_ROUTE;
use crate::web::headers::{self, MCP_SESSION};
use crate::web::jsonrpc::{self, Message};
use crate::web::{Problem, body, mcp, path};

pub async fn handle(State(bridge): Ctx, call: Call) -> Response {
    let (uri, message) = (call.request.uri().clone(), call.request.body().clone());
    let (name, rest) = path::shift(&uri.path()[MCP_ROUTE.len()..]);
    let suffix = path::with_query_of(rest.to_owned(), &uri);
    let (caller, is_post) = (call.caller, call.request.method() == Method::POST);
    let served = async {
        check_target(call.request.method(), rest)?;
        serve(&bridge, &path::decode(name), suffix, call).await
    };
    let response = served.await.unwrap_or_else(|problem| {
        // An unknown service. A 404 would tell an MCP client that its session is over.
        let status = match problem.status {
            StatusCode::NOT_FOUND if is_post => StatusCode::OK,
            StatusCode::NOT_FOUND => StatusCode::BAD_GATEWAY,
            other => other,
        };
        problem.with_status(status).into_rpc_for(&message)
    });
    bridge.load.meter(caller, response)
}

/// Refuses what no MCP client sends. Both ends check, since a peer's node may be any program.
pub(super) fn check_target(method: &Method, sub_path: &str) -> Result<(), Problem> {
    path::confine(sub_path)?;
    match *method {
        Method::POST | Method::GET | Method::DELETE => Ok(()),
        _ => Err(Problem::wrong_method("MCP takes POST, GET and DELETE")),
    }
}

/// Sends one JSON-RPC message to a service, and gives the response unless it was a notification.
pub async fn call(
    bridge: &Arc<Bridge>,
    caller: Caller,
    name: &str,
    message: Bytes,
) -> Result<Option<Box<RawValue>>, Problem> {
    let response = serve(
        bridge,
        name,
        String::new(),
        Call::from_message(caller, message),
    )
    .await?;
    let content = body::read_reply(response.into_body(), body::MAX_HELD_REPLY).await?;
    let parsed = (!content.is_empty()).then(|| serde_json::from_slice(&content));
    parsed.transpose().map_err(|error| {
        Problem::bad_gateway(format_args!(
            "service {name} did not answer in JSON: {error}"
        ))
    })
}

/// Fails with 404 only for an unknown service.
async fn serve(
    bridge: &Arc<Bridge>,
    name: &str,
    suffix: String,
    call: Call,
) -> Result<Response, Problem> {
    check_service_name(name)?;
    own::check_not_own(name)?;
    call.require_json()?;
    let (service, caller) = (bridge.services.get(name), call.caller);
    let permitted = {
        let (bridge, service) = (bridge.clone(), service.clone());
        let (name, scope) = (name.to_owned(), Scope::Service(name.to_owned()));
        let place = bridge.load.admit(caller)?;
        move || {
            let _as_long_as_the_reply = &place;
            // Calls to a service that has since been withdrawn may finish under its last list.
            let current = bridge.services.get(&name).or_else(|| service.clone());
            let allow = current.as_ref().map(|service| &service.config.allow);
            let allow = allow.unwrap_or(&bridge.config.router_allow);
            let refusal =
                || Problem::forbidden(format_args!("this peer may not use service {name}"));
            bridge
                .grants
                .permit(caller, &scope, allow)
                .then_some(())
                .ok_or_else(refusal)
        }
    };
    let exchange = async {
        match (&service, &bridge.mcp.external) {
            (Some(service), _) => relay(bridge, name, &service.server, suffix, call).await,
            (None, Some(router)) => router.serve(name, call.caller.id(bridge.id), call).await,
            (None, None) => Err(services::not_found(name)),
        }
    };
    let (started, from) = (Instant::now(), caller.id(bridge.id));
    let served = bridge.grants.while_permitted(permitted, exchange).await;
    let status = served
        .as_ref()
        .map_or_else(|it| it.status, Response::status);
    let outcome = match status {
        StatusCode::FORBIDDEN => "refused",
        status => metrics::outcome(status.as_u16() < 400),
    };
    // A peer can ask for any name.
    let label = if service.is_some() { name } else { "(other)" };
    let took = started.elapsed();
    bridge.metrics.calls.record(&[label, outcome], took);
    tracing::debug!(service = name, %from, status = status.as_u16(), ?took, "call");
    served
}

async fn relay(
    bridge: &Bridge,
    name: &str,
    server: &Server,
    suffix: String,
    mut call: Call,
) -> Result<Response, Problem> {
    headers::clean_request(call.request.headers_mut());
    let body_only = call.is_body_only();
    let from = call.caller.id(bridge.id);
    let client = Client::new(&server.backend, from, suffix);
    let response = if let Some(target) = server.legacy.find(from, call.request.uri())? {
        // The stream is the session here, so an id could only be another's.
        call.request.headers_mut().remove(MCP_SESSION);
        client.send_to(target, call.request).await?
    } else if bare::is_bare(&call) {
        bare::call(&server.bare, client, call.request).await?
    } else {
        Box::pin(relay_as_sent(bridge, name, server, client, call)).await?
    };
    if body_only && !response.status().is_success() {
        return Box::pin(unwrap_error(name, response)).await;
    }
    Ok(response)
}

/// Passes on a call from a real client, keeping each session to the peer that opened it.
async fn relay_as_sent(
    bridge: &Bridge,
    name: &str,
    server: &Server,
    client: Client,
    call: Call,
) -> Result<Response, Problem> {
    let (sessions, from) = (&bridge.mcp.sessions, client.from);
    let fields = call.request.headers();
    let session = fields.get(MCP_SESSION).cloned();
    for id in fields.get_all(MCP_SESSION) {
        if !sessions.is_owner(from, name, id).await? {
            return Ok(mcp::unknown_session().into_rpc_for(call.request.body()));
        }
    }
    let (method, casual) = (call.request.method().clone(), is_casual(fields));
    let (is_request, is_notification) = (call.is_request(), call.is_notification());
    let body_only = call.is_body_only();

    let mut response = if casual && method == Method::POST {
        bare::call_as_sent(&server.bare, client.clone(), call.request, is_request).await?
    } else {
        client.send(call.request).await?
    };

    let status = response.status();
    let issued = response
        .headers()
        .get(MCP_SESSION)
        .filter(|_| status.is_success());
    match (session, issued) {
        (Some(id), _) if method == Method::DELETE && status.is_success() => {
            sessions.forget(from, name, &id).await?;
        }
        // The caller will never see this id.
        (None, Some(id)) if body_only => {
            client.end_session(HeaderMap::from_iter([(MCP_SESSION, id.clone())]))
        }
        (known, Some(id)) if known.as_ref() != Some(id) => {
            sessions.record(bridge.known.holder(from), name, id).await?
        }
        // A casual caller's session is ours, and needs no word from it.
        (None, _) if casual && is_notification && bare::wants_opening(status) => {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        (None, None) if method == Method::GET => response = server.legacy.publish(client, response),
        _ => {}
    }
    if is_notification && status.is_success() && status != StatusCode::ACCEPTED {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    Ok(response)
}

/// For a caller that sees no status: a JSON-RPC error is an answer, and anything else a failure.
async fn unwrap_error(name: &str, response: Response) -> Result<Response, Problem> {
    let status = response.status();
    let content = body::read_reply(response.into_body(), body::MAX_HELD_REPLY).await?;
    if Message::parse(&content).is_ok_and(|reply| reply.id.is_some() && reply.error.is_some()) {
        return Ok(body::json(content));
    }
    let complaint = jsonrpc::complaint(&content);
    Err(Problem::bad_gateway(format_args!(
        "service {name} answered {status}: {complaint}"
    )))
}
