//! The revisions that open with `initialize`. Each session has a child of its own: capabilities,
//! log level and subscriptions belong to the process.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode};

use super::child::Child;
use super::exchange::Exchange;
use super::routes::Kind;
use super::{SESSION_VERSIONS, Server};
use crate::identity::PeerId;
use crate::web::headers::{MCP_SESSION, MCP_VERSION};
use crate::web::mcp::{self, Outline};
use crate::web::{Problem, body, json};

const LAST_WITH_BATCHES: &str = "2025-03-26";
/// A batch is taken in one step, during which the node does nothing else.
const MAX_BATCH: usize = 100;

/// Stops a child whose session id nobody will learn.
struct Opening(Arc<Child>);

impl Drop for Opening {
    fn drop(&mut self) {
        if self.0.version.get().is_none() {
            self.0.stop("its session did not open");
        }
    }
}

pub async fn open(server: &Server, from: PeerId, initialize: &Bytes) -> Result<Response, Problem> {
    let id = hex::encode(rand::random::<[u8; 16]>());
    let id = HeaderValue::try_from(id).expect("hex digits are valid in a header");
    let (child, _) = server.child(server.seat(from, Some(id.clone()))).await?;
    let opening = Opening(child.clone());
    let json = Exchange::ask(child, initialize.clone()).await?;
    let version = Outline::parse(&json).and_then(|response| response.agreed_version());
    let mut response = body::json(json);
    if let Some(version) = version {
        opening.0.version.get_or_init(|| version);
        response.headers_mut().insert(MCP_SESSION, id);
    }
    Ok(response)
}

pub async fn serve(child: Arc<Child>, request: &Request<Bytes>) -> Result<Response, Problem> {
    let agreed = child.version.get().map_or("", String::as_str);
    if let Some(named) = request.headers().get(MCP_VERSION)
        && named != agreed
        && !SESSION_VERSIONS.iter().any(|known| named == known)
    {
        return Err(Problem::bad_request(format_args!(
            "unsupported MCP-Protocol-Version: this session uses {agreed}"
        )));
    }
    match *request.method() {
        Method::POST if mcp::is_batch(request.body()) && agreed > LAST_WITH_BATCHES => Err(
            Problem::bad_request(format_args!("MCP {agreed} has no batches")),
        ),
        Method::POST => post(child, request.body()).await,
        Method::GET => Ok(Exchange::listen(child)),
        Method::DELETE => {
            child.stop("its session was ended");
            Ok(StatusCode::OK.into_response())
        }
        _ => Err(Problem::wrong_method("MCP takes POST, GET and DELETE")),
    }
}

async fn post(child: Arc<Child>, content: &Bytes) -> Result<Response, Problem> {
    if mcp::is_batch(content) && json::has_more_values(content, 1, MAX_BATCH) {
        return Err(Problem::bad_request(format_args!(
            "a batch must not hold over {MAX_BATCH} messages"
        )));
    }
    let texts = mcp::unbatch(content);
    let outlines: Option<Vec<_>> = texts.iter().map(|json| Outline::parse(json)).collect();
    let outlines = outlines.filter(|outlines| !outlines.is_empty());
    let outlines =
        outlines.ok_or_else(|| Problem::bad_request("expected a JSON-RPC 2.0 message"))?;
    if outlines.iter().any(|message| message.is("initialize")) {
        return Err(Problem::bad_request("this session is already initialized"));
    }
    let messages: Vec<_> = texts.iter().zip(&outlines).collect();
    let exchange = Exchange::send(child, &messages, Kind::Plain).await?;
    exchange
        .reply(mcp::is_batch(content), |_| StatusCode::OK)
        .await
}
