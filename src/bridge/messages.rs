//! The routes of messages: `/send`, `/recv`, `/inbox`, and the far end of `/send`.

use std::time::Duration;

use axum::extract::{Path, Query, Request, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ctx;
use super::inbox::{Arrival, Filter, MessageId, Waiting};
use crate::access::Caller;
use crate::identity::PeerId;
use crate::transport::{BodyOnly, Receipt, Sent};
use crate::web::{Problem, body, headers, jsonrpc};

const MAX_WAIT_OR_LEASE: Duration = Duration::from_secs(24 * 3600);

pub async fn send(State(bridge): Ctx, request: Request) -> Result<Response, Problem> {
    let (head, content) = request.into_parts();
    let to: PeerId = headers::text(&head.headers, "x-destination-peer-id")
        .ok_or_else(|| Problem::bad_request("missing X-Destination-Peer-Id header"))?
        .parse()?;
    let named = !channel_in(&head.headers)?.is_empty();
    let channel = head
        .headers
        .get(headers::CHANNEL)
        .filter(|_| named)
        .cloned();
    let Sent { to, size, answer } = bridge.transport.send(to, channel, content).await?;
    let status = answer.status();
    if !status.is_success() {
        let reason = body::read_reply(answer.into_body(), 64 << 10).await?;
        let problem = Problem::bad_gateway(jsonrpc::complaint(&reason));
        return Err(match status.as_u16() {
            403 | 413 | 503 => problem.with_status(status),
            507 => Problem::new(status, "the peer's disk is full"),
            _ => problem,
        });
    }
    // The message has arrived, and must not be reported as failed.
    if let Err(error) = bridge.contacts.add(to).await {
        tracing::warn!("cannot remember a contact: {error}");
    }
    Ok([("x-sent-bytes", HeaderValue::from(size))].into_response())
}

pub async fn accept(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<(), Problem> {
    if !bridge.config.inbox_allow.admits(caller) {
        return Err(Problem::forbidden(
            "the peer's `inbox_allow` does not name this node",
        ));
    }
    let (head, content) = request.into_parts();
    let arrival = Arrival {
        sender: bridge.known.holder(caller.id(bridge.id)),
        channel: channel_in(&head.headers)?,
        receipt: Receipt::read(&head.headers),
        patient: head.extensions.get::<BodyOnly>().is_some(),
    };
    // AXL's connections have a limit of their own, and could not be told of a refusal.
    let _place = (!arrival.patient)
        .then(|| bridge.load.admit(caller))
        .transpose()?;
    let stored = bridge.inbox.put(arrival, content).await;
    let outcome = if stored.is_ok() { "stored" } else { "refused" };
    bridge.metrics.messages.with_label_values(&[outcome]).inc();
    stored
}

#[derive(Deserialize, JsonSchema)]
pub struct Reading {
    #[serde(default)]
    channel: String,
    wait: Option<f64>,
    lease: Option<f64>,
}

pub async fn receive(
    State(bridge): Ctx,
    method: Method,
    Query(reading): Query<Reading>,
) -> Result<Response, Problem> {
    // Not even HEAD, which would take a message and send none of it.
    if method != Method::GET {
        return Err(Problem::wrong_method("/recv takes only GET"));
    }
    let channel = check_channel(reading.channel.as_bytes())?;
    let wait = seconds("wait", reading.wait)?.unwrap_or_default();
    let lease = seconds("lease", reading.lease)?;
    let no_store = (header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let Some(message) = bridge.inbox.take(channel, wait, lease).await? else {
        return Ok((StatusCode::NO_CONTENT, [no_store]).into_response());
    };
    let fields = [
        (
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/octet-stream"),
        ),
        (header::CONTENT_LENGTH, message.size.into()),
        (headers::FROM_PEER, message.sender.into()),
        no_store,
    ];
    let mut response = (fields, message.body).into_response();
    if lease.is_some() {
        response
            .headers_mut()
            .insert("x-message-id", message.id.into());
    }
    headers::sandbox(response.headers_mut());
    Ok(response)
}

pub async fn acknowledge(
    State(bridge): Ctx,
    Path(id): Path<MessageId>,
) -> Result<StatusCode, Problem> {
    match bridge.inbox.remove(&[id]).await? {
        0 => Err(Problem::not_found(format_args!(
            "no message {id}: it has been removed"
        ))),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}

pub async fn release(State(bridge): Ctx, Path(id): Path<MessageId>) -> Result<StatusCode, Problem> {
    match bridge.inbox.release(id) {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Problem::not_found(format_args!(
            "no message {id} is leased"
        ))),
    }
}

pub async fn list(
    State(bridge): Ctx,
    Query(filter): Query<Filter>,
) -> Result<Json<Vec<Waiting>>, Problem> {
    Ok(Json(bridge.inbox.list(&filter).await?))
}

#[derive(Serialize, JsonSchema)]
pub struct Purged {
    purged: usize,
}

pub async fn purge(
    State(bridge): Ctx,
    Query(filter): Query<Filter>,
) -> Result<Json<Purged>, Problem> {
    let purged = bridge.inbox.purge(&filter).await?;
    Ok(Json(Purged { purged }))
}

fn channel_in(fields: &HeaderMap) -> Result<&str, Problem> {
    check_channel(
        fields
            .get(headers::CHANNEL)
            .map_or(b"", HeaderValue::as_bytes),
    )
}

/// The default channel has the empty name.
fn check_channel(name: &[u8]) -> Result<&str, Problem> {
    let name = str::from_utf8(name).ok();
    name.filter(|name| name.len() <= 128 && !name.contains(char::is_control))
        .ok_or_else(|| Problem::bad_request("a channel's name is at most 128 bytes of UTF-8 text"))
}

fn seconds(name: &str, value: Option<f64>) -> Result<Option<Duration>, Problem> {
    let check = |value| {
        let duration = Duration::try_from_secs_f64(value).ok();
        duration
            .filter(|duration| *duration <= MAX_WAIT_OR_LEASE)
            .ok_or_else(|| {
                let most = MAX_WAIT_OR_LEASE.as_secs();
                Problem::bad_request(format_args!("`{name}` must be from 0 to {most} seconds"))
            })
    };
    value.map(check).transpose()
}
