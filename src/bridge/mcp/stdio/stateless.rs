//! MCP 2026-07-28, which has no sessions. All of one peer's calls share a child.

use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout, timeout_at};

use super::child::Child;
use super::exchange::Exchange;
use super::routes::Kind;
use super::{SESSION_VERSIONS, Server};
use crate::identity::PeerId;
use crate::web::mcp::mirror::Tools;
use crate::web::mcp::{self, HEADER_MISMATCH, MISSING_CAPABILITY, Outline, UNSUPPORTED_VERSION};
use crate::web::{Problem, jsonrpc};

/// How long callers wait on a silent probe before they are sent back to `initialize`.
const CALLERS_PATIENCE: Duration = Duration::from_secs(8);
/// The probe itself waits longer: a server may be downloading itself.
const PROBE_PATIENCE: Duration = Duration::from_secs(60);
const LISTING_PATIENCE: Duration = Duration::from_secs(30);
/// How long a failed probe spares later callers the start of a child.
const VERDICT_LIFE: Duration = Duration::from_secs(300);
/// The same when the child exited, which may have had another cause.
const EXIT_VERDICT_LIFE: Duration = Duration::from_secs(2);

/// The finding that a server knows only sessions, and until when it stands.
#[derive(Clone, Default)]
pub struct Verdict(Arc<Mutex<Option<(Problem, Instant)>>>);

/// What has been learned of a shared child.
#[derive(Default)]
pub struct Knowledge {
    probe: SetOnce<Result<(), Problem>>,
    tools: Mutex<Option<Arc<Tools>>>,
}

impl Knowledge {
    pub fn is_stateless(&self) -> bool {
        self.probe.get().is_some_and(Result::is_ok)
    }

    pub fn forget_tools(&self) {
        *self.tools.lock() = None;
    }
}

pub async fn serve(
    server: &Server,
    from: PeerId,
    request: &Request<Bytes>,
    message: &Outline<'_>,
) -> Result<Response, Problem> {
    let (fields, meta) = (request.headers(), &message.params.meta);
    let messages = [(request.body(), message)];
    if message.method.is_none() {
        return Err(Problem::bad_request("this revision takes no responses"));
    }
    if message.id.is_none() {
        // The id in a cancellation could be that of any of the peer's callers.
        let child = server.roster.find(&server.seat(from, None));
        if let Some(child) = child.filter(|_| !message.is(mcp::CANCELLED)) {
            Exchange::send(child, &messages, Kind::Quiet).await?;
        }
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    if meta.version.is_none() || meta.capabilities.is_none() {
        let fault = "params._meta must give the protocolVersion and the clientCapabilities";
        return Err(Problem::bad_request(fault).with_code(jsonrpc::INVALID_PARAMS));
    }
    Tools::default().check(message, fields)?;

    let child = probed_child(server, from).await?;
    match message.method.as_deref() {
        Some("tools/call") => check_arguments(&child, message, fields).await?,
        Some("tools/list") => child.knowledge.forget_tools(),
        // It could turn the child, for all its callers, into a server of one session.
        Some("initialize") => {
            let gone = Problem::not_found("this revision has no `initialize`");
            return Err(gone.with_code(jsonrpc::METHOD_NOT_FOUND));
        }
        _ => {}
    }
    let kind = match meta.log_level {
        _ if message.is(mcp::LISTEN) => Kind::Subscription,
        Some(_) => Kind::WantsLogs,
        None => Kind::Plain,
    };
    let exchange = Exchange::send(child, &messages, kind).await?;
    exchange.reply(false, status_of).await
}

fn status_of(error_code: i32) -> StatusCode {
    match error_code {
        HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION => StatusCode::BAD_REQUEST,
        jsonrpc::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}

async fn probed_child(server: &Server, from: PeerId) -> Result<Arc<Child>, Problem> {
    let seat = server.seat(from, None);
    let child = match server.roster.find(&seat) {
        Some(child) => child,
        None => {
            let verdict = server.verdict.0.lock().clone();
            if let Some((refusal, _)) = verdict.filter(|(_, until)| Instant::now() < *until) {
                return Err(refusal);
            }
            let (child, is_new) = Box::pin(server.child(seat)).await?;
            if is_new {
                tokio::spawn(probe(child.clone(), server.verdict.clone()));
            }
            child
        }
    };
    let outcome = timeout_at(
        child.started + CALLERS_PATIENCE,
        child.knowledge.probe.wait(),
    )
    .await;
    outcome.map_or_else(|_| Err(sessions_only("no answer")), Clone::clone)?;
    Ok(child)
}

async fn probe(child: Arc<Child>, verdict: Verdict) {
    let discover = async {
        let request = mcp::stateless_request("server/discover", json!({}))?;
        Exchange::ask(child.clone(), request).await
    };
    let (cause, life) = match timeout(PROBE_PATIENCE, discover).await {
        Ok(Ok(response)) if is_stateless_answer(&response) => {
            let _ = child.knowledge.probe.set(Ok(()));
            return;
        }
        Ok(Ok(response)) => (jsonrpc::complaint(&response), VERDICT_LIFE),
        Ok(Err(exit)) => (exit.message, EXIT_VERDICT_LIFE),
        Err(_) => ("no answer".into(), VERDICT_LIFE),
    };
    let refusal = sessions_only(&cause);
    *verdict.0.lock() = Some((refusal.clone(), Instant::now() + life));
    let _ = child.knowledge.probe.set(Err(refusal));
    child.stop("it knows only sessions");
}

/// Whether it lists a stateless revision, be it in refusing ours for a later one.
fn is_stateless_answer(response: &[u8]) -> bool {
    let response: Value = serde_json::from_slice(response).unwrap_or_default();
    let lists = [
        &response["result"]["supportedVersions"],
        &response["error"]["data"]["supported"],
    ];
    let mut versions = lists.into_iter().filter_map(Value::as_array).flatten();
    versions.any(|version| !SESSION_VERSIONS.iter().any(|old| version == old))
}

/// With 400 and -32600, clients fall back to `initialize`.
fn sessions_only(cause: &str) -> Problem {
    Problem::bad_request(format_args!(
        "this server needs a session: send `initialize` (server/discover: {cause})"
    ))
}

/// The child never sees the `Mcp-Param-*` headers, and only its schemas say which there must be.
async fn check_arguments(
    child: &Arc<Child>,
    call: &Outline<'_>,
    fields: &HeaderMap,
) -> Result<(), Problem> {
    let known = child.knowledge.tools.lock().clone();
    if known.is_some_and(|tools| tools.check(call, fields).is_ok()) {
        return Ok(());
    }
    let listing = Tools::list(|request| Exchange::ask(child.clone(), request));
    let silent = |_| {
        Problem::new(
            StatusCode::GATEWAY_TIMEOUT,
            "the server did not list its tools",
        )
    };
    let tools = Box::pin(timeout(LISTING_PATIENCE, listing)).await;
    let tools = Arc::new(tools.map_err(silent)??);
    *child.knowledge.tools.lock() = Some(tools.clone());
    tools.check(call, fields)
}
