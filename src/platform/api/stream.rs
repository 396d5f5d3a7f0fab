//! Event streams: one line of JSON an event, and a keepalive when there is none.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header;
use http::request::Parts;
use serde::Serialize;

use crate::access::ApiKeyHeader;
use crate::platform::offload;
use crate::web::{headers, jsonrpc};

const QUIET: Duration = Duration::from_secs(5);
const KEEPALIVE: Bytes = Bytes::from_static(b"data: {\"type\":\"keepalive\"}\n\n");

/// Whether a route that has both a stream and a list should stream. The SDK wants the list, and
/// is known by its never sending `x-api-key`.
pub fn is_wanted(request: &Parts) -> bool {
    let accepts = |kind| headers::names(&request.headers, header::ACCEPT, kind);
    accepts("text/event-stream")
        || request.extensions.get::<ApiKeyHeader>().is_some() && !accepts("application/json")
}

/// An event as it is sent.
pub fn event(content: &impl Serialize) -> Bytes {
    [b"data: ", &jsonrpc::to_bytes(content)[..], b"\n\n"]
        .concat()
        .into()
}

/// Sends each of `events` as it comes, and closes after the last.
pub fn respond(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    respond_with(KEEPALIVE, events)
}

pub fn respond_with(
    keepalive: Bytes,
    events: impl Stream<Item = Bytes> + Send + 'static,
) -> Response {
    let events = Box::pin(offload::each_movable(events));
    let kept_alive = stream::unfold(events, move |mut events| {
        let keepalive = keepalive.clone();
        async move {
            let next = tokio::time::timeout(QUIET, events.next()).await;
            Some((
                Ok::<_, Infallible>(next.unwrap_or(Some(keepalive))?),
                events,
            ))
        }
    });
    let fields = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (fields, Body::from_stream(kept_alive)).into_response()
}
