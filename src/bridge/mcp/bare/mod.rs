//! Lone calls, as from curl or an AXL node, made to work against any server: the node finds out
//! what the server needs around a call, and remembers.

#[cfg(feature = "platform")]
mod greeting;
mod legacy;
mod reply;
mod session;
mod stateless;

use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode, Uri, header};
use parking_lot::Mutex;
use serde_json::json;

#[cfg(feature = "platform")]
pub use self::greeting::greet;
use self::reply::Reply;
use super::backend::Client;
use crate::bridge::call::Call;
use crate::web::headers::{self, MCP_SESSION, MCP_VERSION};
use crate::web::jsonrpc::{self, Message};
use crate::web::mcp::{HEADER_MISMATCH, INITIALIZED, UNSUPPORTED_VERSION, client_info};
use crate::web::{self, Problem, body};

/// What a server needs around a call.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// Nothing: it keeps no sessions, or was written by hand for AXL.
    Plain,
    /// A session, as in the revisions of 2025.
    Session,
    /// The metadata and mirror headers of 2026-07-28.
    Stateless,
    /// An event stream, as in 2024-11-05.
    Legacy,
}

/// What has been learned of one server.
#[derive(Default)]
pub struct Memory {
    dialect: Mutex<Option<Dialect>>,
    /// Whether it redirects to its path with the final slash added or removed.
    other_slash: AtomicBool,
    sessions: session::Sessions,
    tools: stateless::Tools,
}

/// A caller's request, ready to be sent in any dialect.
#[derive(Clone)]
struct Ask {
    client: Client,
    fields: HeaderMap,
    message: Bytes,
    /// Whether the caller takes an event stream.
    streams: bool,
    /// Where the server has said that messages go, if not to its own URL.
    target: Option<String>,
}

/// How a dialect fared.
enum Attempt {
    Answered(Response),
    /// The server turned the call away without running it.
    Refused(Refusal),
    /// The server turned the dialect away before the call was made.
    Unfit(Refusal),
}

struct Refusal(http::Response<Bytes>);

/// Whether the call is one request that belongs to no session and names no version.
pub fn is_bare(call: &Call) -> bool {
    let fields = call.request.headers();
    call.is_request()
        && call.method() != Some("initialize")
        && !fields.contains_key(MCP_SESSION)
        && !fields.contains_key(MCP_VERSION)
        && !stateless::names_version(call.request.body())
}

/// The SDKs ask for an `initialize` with 400, and the Rust one with 422.
pub fn wants_opening(status: StatusCode) -> bool {
    matches!(
        status,
        StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY
    )
}

pub async fn call(
    memory: &Memory,
    client: Client,
    request: Request<Bytes>,
) -> Result<Response, Problem> {
    let mut ask = Ask::new(client, request);
    let slash_added = memory.other_slash.load(Ordering::Relaxed) && ask.client.suffix.is_empty();
    if slash_added {
        ask.client.suffix.push('/');
    }
    let known = *memory.dialect.lock();
    let first = known.unwrap_or(Dialect::Plain);
    match attempt(memory, first, &mut ask).await? {
        Attempt::Answered(response) if legacy::is_suggested_by(response.status()) => {
            if slash_added {
                memory.other_slash.store(false, Ordering::Relaxed);
            }
            match known {
                None => Box::pin(try_legacy(memory, ask, response)).await,
                Some(_) => Ok(response),
            }
        }
        Attempt::Answered(response) => Ok(response),
        Attempt::Refused(refusal) | Attempt::Unfit(refusal) => {
            Box::pin(try_others(memory, first, known.is_some(), ask, refusal)).await
        }
    }
}

/// If the server has no event stream either, the caller gets its first answer.
async fn try_legacy(memory: &Memory, mut ask: Ask, first: Response) -> Result<Response, Problem> {
    match attempt(memory, Dialect::Legacy, &mut ask).await? {
        Attempt::Answered(response) => Ok(response),
        Attempt::Refused(_) | Attempt::Unfit(_) => Ok(first),
    }
}

/// If nothing works, the caller gets the refusal that is most likely to be about its call.
async fn try_others(
    memory: &Memory,
    tried: Dialect,
    has_worked: bool,
    mut ask: Ask,
    mut refusal: Refusal,
) -> Result<Response, Problem> {
    let mut wants_stateless = refusal.wants_stateless();
    for dialect in [Dialect::Plain, Dialect::Session, Dialect::Stateless] {
        if dialect == tried || dialect == Dialect::Stateless && !wants_stateless {
            continue;
        }
        match attempt(memory, dialect, &mut ask).await? {
            Attempt::Answered(response) => return Ok(response),
            Attempt::Unfit(later) => wants_stateless |= later.wants_stateless(),
            Attempt::Refused(later) => {
                wants_stateless |= later.wants_stateless();
                if !has_worked {
                    refusal = later;
                }
            }
        }
    }
    Ok(refusal.0.map(Body::from))
}

async fn attempt(memory: &Memory, dialect: Dialect, ask: &mut Ask) -> Result<Attempt, Problem> {
    let attempt = match dialect {
        Dialect::Plain => {
            let response = ask.post_following_slash(memory).await?;
            ask.judge(response).await?
        }
        Dialect::Session => Box::pin(session::attempt(&memory.sessions, ask)).await?,
        Dialect::Stateless => Box::pin(stateless::attempt(&memory.tools, ask)).await?,
        Dialect::Legacy => Box::pin(legacy::attempt(ask)).await?,
    };
    if matches!(&attempt, Attempt::Answered(response) if response.status().is_success()) {
        *memory.dialect.lock() = Some(dialect);
    }
    Ok(attempt)
}

/// Sends a casual caller's POST with only its `Accept` filled in, and folds a streamed reply.
pub async fn call_as_sent(
    memory: &Memory,
    client: Client,
    request: Request<Bytes>,
    is_request: bool,
) -> Result<Response, Problem> {
    let mut ask = Ask::new(client, request);
    let response = ask.post_following_slash(memory).await?;
    if legacy::is_suggested_by(response.status()) && !ask.fields.contains_key(MCP_SESSION) {
        let known = *memory.dialect.lock();
        match (known, is_request) {
            (None | Some(Dialect::Legacy), true) => {
                return Box::pin(try_legacy(memory, ask, response)).await;
            }
            // The session that it would belong to has ended with its call.
            (Some(Dialect::Legacy), false) => return Ok(StatusCode::ACCEPTED.into_response()),
            _ => {}
        }
    }
    if !is_request {
        return Ok(response);
    }
    if let Some(id) = response.headers().get(MCP_SESSION) {
        ask.fields.insert(MCP_SESSION, id.clone());
    }
    Reply::new(&ask, None).finish(response).await
}

impl Ask {
    fn new(client: Client, request: Request<Bytes>) -> Self {
        let (head, message) = request.into_parts();
        let mut fields = head.headers;
        let streams = headers::names(&fields, header::ACCEPT, "text/event-stream");
        fields.insert(header::ACCEPT, headers::JSON_OR_EVENTS);
        fields.insert(header::CONTENT_TYPE, headers::JSON);
        Self {
            client,
            fields,
            message,
            streams,
            target: None,
        }
    }

    /// Another message, sent in the same way, whose reply the node reads itself.
    fn aside(&self, message: Bytes) -> Self {
        Self {
            message,
            streams: false,
            ..self.clone()
        }
    }

    async fn post(&self) -> Result<Response, Problem> {
        let (fields, message) = (self.fields.clone(), self.message.clone());
        let request = web::request(Method::POST, Uri::default(), fields, message);
        match &self.target {
            Some(target) => Box::pin(self.client.send_to(target.clone(), request)).await,
            None => self.client.send(request).await,
        }
    }

    /// These callers follow no redirect, so the one that only moves a final slash is taken here.
    async fn post_following_slash(&mut self, memory: &Memory) -> Result<Response, Problem> {
        let response = self.post().await?;
        if !matches!(response.status().as_u16(), 307 | 308) {
            return Ok(response);
        }
        let location = headers::text(response.headers(), header::LOCATION).unwrap_or_default();
        let other = match self.client.suffix.as_str() {
            "" => "/",
            "/" => "",
            _ => return Ok(response),
        };
        // A location here is the far end's route, a service's name, and a suffix.
        let service = location
            .strip_prefix(crate::transport::MCP_ROUTE)
            .unwrap_or_default();
        if web::path::shift(service).1 != other {
            return Ok(response);
        }
        memory.other_slash.store(other == "/", Ordering::Relaxed);
        other.clone_into(&mut self.client.suffix);
        Box::pin(self.post()).await
    }

    /// Sorts the response to this very message.
    async fn judge(&self, response: Response) -> Result<Attempt, Problem> {
        if wants_opening(response.status()) {
            return Ok(Attempt::Refused(Refusal::read(response).await?));
        }
        if self.streams || !headers::is_event_stream(response.headers()) {
            return Ok(Attempt::Answered(response));
        }
        Box::pin(Reply::new(self, None).finish(response))
            .await
            .map(Attempt::Answered)
    }

    /// Sends the message and reads the whole reply, as JSON.
    async fn answer(&self) -> Result<http::Response<Bytes>, Problem> {
        let response = self.post().await?;
        hold(Reply::new(self, None).finish(response).await?).await
    }
}

impl Refusal {
    async fn read(response: Response) -> Result<Self, Problem> {
        let mut held = hold(response).await?;
        // Some servers open a session even as they refuse.
        held.headers_mut().remove(MCP_SESSION);
        Ok(Self(held))
    }

    fn code(&self) -> Option<i32> {
        Some(Message::parse(self.0.body()).ok()?.error_object()?.code)
    }

    /// The Python SDK reports the missing metadata as invalid params.
    fn wants_stateless(&self) -> bool {
        matches!(
            self.code(),
            Some(HEADER_MISMATCH | UNSUPPORTED_VERSION | jsonrpc::INVALID_PARAMS)
        )
    }
}

async fn hold(response: Response) -> Result<http::Response<Bytes>, Problem> {
    let (head, content) = response.into_parts();
    let content = body::read_reply(content, body::MAX_HELD_REPLY).await?;
    Ok(http::Response::from_parts(head, content))
}

/// It offers no capabilities, so that the server asks nothing back.
fn initialize(version: &str) -> Bytes {
    jsonrpc::to_bytes(&json!({
        "jsonrpc": "2.0", "id": 0, "method": "initialize",
        "params": { "protocolVersion": version, "capabilities": {}, "clientInfo": client_info() },
    }))
}
