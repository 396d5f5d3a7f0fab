//! Reading and making bodies.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::{Bytes, BytesMut};
use http::{StatusCode, header};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Problem, causes, headers};

/// The most that is read of a reply which must be held whole to be edited. Relayed replies have
/// no limit.
pub const MAX_HELD_REPLY: usize = 64 << 20;

/// The most that is read of a request which only carries settings.
const MAX_SETTINGS: usize = 1 << 20;

/// How long a request's body may pause. Its sender holds memory or inbox room meanwhile.
pub const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("it was cut short: {}", causes(.0))]
    Broken(#[from] axum::Error),
    #[error("it stopped arriving")]
    Stalled,
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        let status = match error {
            ReadError::TooLarge(limit) => return Self::too_large(limit),
            ReadError::Broken(_) => StatusCode::BAD_REQUEST,
            ReadError::Stalled => StatusCode::REQUEST_TIMEOUT,
        };
        Self::new(status, format_args!("cannot read the body: {error}"))
    }
}

/// The next piece of data, or `None` at the end.
pub async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, axum::Error> {
    while !body.is_end_stream() {
        match body.frame().await.transpose()?.map(Frame::into_data) {
            Some(Ok(data)) => return Ok(Some(data)),
            Some(Err(_trailers)) => {}
            None => break,
        }
    }
    Ok(None)
}

/// Like [`next_chunk`], but gives up after `patience`.
pub async fn next_chunk_within(
    body: &mut Body,
    patience: Duration,
) -> Result<Option<Bytes>, ReadError> {
    match tokio::time::timeout(patience, next_chunk(body)).await {
        Ok(chunk) => Ok(chunk?),
        Err(_) => Err(ReadError::Stalled),
    }
}

async fn read(mut body: Body, limit: usize, patience: Duration) -> Result<Bytes, ReadError> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Err(ReadError::TooLarge(limit));
    }
    let mut whole = BytesMut::new();
    while let Some(chunk) = next_chunk_within(&mut body, patience).await? {
        if whole.len() + chunk.len() > limit {
            return Err(ReadError::TooLarge(limit));
        }
        if whole.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        // A declared length is believed only once a part of it has come.
        if whole.len() + chunk.len() >= declared / 16 {
            whole.reserve(declared.saturating_sub(whole.len()));
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.freeze())
}

/// A whole request body. One that declares more than `limit` bytes is refused unread.
pub async fn read_request(body: Body, limit: usize) -> Result<Bytes, Problem> {
    Ok(read(body, limit, MAX_PAUSE).await?)
}

/// A small JSON request body, whatever its `Content-Type`: `curl -d` calls it a form.
pub async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    parse_json(&read_request(body, MAX_SETTINGS).await?)
}

pub fn parse_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Problem> {
    serde_json::from_slice(body)
        .map_err(|error| Problem::bad_request(format_args!("invalid JSON: {error}")))
}

/// A whole reply from a backend or a peer, however long it takes.
pub async fn read_reply(body: Body, limit: usize) -> Result<Bytes, Problem> {
    read(body, limit, Duration::MAX)
        .await
        .map_err(|error| Problem::bad_gateway(format_args!("cannot read the reply: {error}")))
}

/// A 200 response that holds JSON already written.
pub fn json(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, headers::JSON);
    response
}

/// Wraps `body` so that it fails, in place of its next frame, as soon as `interruption` yields.
/// Whatever that future owns lives as long as the body.
pub fn until<F>(body: Body, interruption: F) -> Body
where
    F: Future<Output = Problem> + Send + Unpin + 'static,
{
    Body::new(Until {
        body,
        interruption: Some(interruption),
    })
}

/// Ties the life of `guard` to that of `body`.
pub fn holding(body: Body, guard: impl Send + 'static) -> Body {
    let never = async move {
        let _guard = guard;
        std::future::pending().await
    };
    until(body, Box::pin(never))
}

struct Until<F> {
    body: Body,
    interruption: Option<F>,
}

impl<F: Future<Output = Problem> + Unpin> http_body::Body for Until<F> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Some(interruption) = &mut self.interruption else {
            return Poll::Ready(None);
        };
        if let Poll::Ready(problem) = Pin::new(interruption).poll(cx) {
            self.interruption = None;
            return Poll::Ready(Some(Err(axum::Error::new(problem))));
        }
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
