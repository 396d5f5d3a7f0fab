//! The way to a model server that a user chose.
//!
//! The client library holds a whole reply or event in memory, however long, and takes no client but
//! `reqwest`'s, whose connections cannot be wrapped. So it calls this relay on loopback, which makes
//! the guarded call and passes on only so much.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::{Request, StatusCode, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::pieces::Pieces;
use crate::access::{Endpoint, Outbound, OutboundError};
use crate::platform::Platform;
use crate::platform::api::{Error, Result, values};
use crate::platform::offload::{self, Load};
use crate::web::sse::{Event, Events};
use crate::web::{self, Problem, body, jsonrpc, path, socket};

/// For a reply that is not streamed, and for one event of one that is.
const MAX_REPLY: usize = 10 << 20;
/// A streamed token takes some 300 bytes.
const MAX_STREAM: usize = 64 << 20;

/// Less than the time after which the relay's own server hangs up.
const MAX_IDLE: Duration = Duration::from_secs(4);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// On a reply that is the relay's own, whose body says what went wrong.
pub(super) const FAILURE: &str = "x-relay-failure";

/// Events up to this size are quick to parse, however many there are.
const SMALL: usize = 16 << 10;
const STREAMED: &str = "streamed";

pub struct Relay {
    pub(super) client: reqwest::Client,
    address: SocketAddr,
    tickets: Tickets,
}

/// One for each call under way, with its caller's load. They keep the machine's other programs out.
type Tickets = Arc<Mutex<HashMap<String, Load>>>;

/// Good until it is dropped.
pub(super) struct Way {
    pub url: Url,
    ticket: String,
    tickets: Tickets,
}

impl Drop for Way {
    fn drop(&mut self) {
        self.tickets.lock().remove(&self.ticket);
    }
}

impl Relay {
    /// It starts to listen when it is first needed.
    pub(super) async fn of(platform: &Platform) -> Result<&Self> {
        let open = async || Box::pin(Self::open(platform)).await;
        let relay = platform.relay.get_or_try_init(open).await;
        relay.map_err(|error| Error::internal(format_args!("no relay for models: {error}")))
    }

    async fn open(platform: &Platform) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let tls = Arc::unwrap_or_clone(platform.outbound.tls().await?);
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(MAX_IDLE);
        let relay = Self {
            client: client.build()?,
            address: listener.local_addr()?,
            tickets: Tickets::default(),
        };
        let (outbound, tickets) = (platform.outbound.guarded(), relay.tickets.clone());
        platform.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        tokio::spawn(serve(stream, outbound.clone(), tickets.clone()));
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        });
        Ok(relay)
    }

    /// What to call in place of `url`.
    pub(super) fn way_to(&self, url: &Url, is_streamed: bool) -> Way {
        let kind = if is_streamed { STREAMED } else { "whole" };
        let origin = hex::encode(url.origin().ascii_serialization());
        let (address, tickets) = (self.address, self.tickets.clone());
        let ticket = hex::encode(rand::random::<[u8; 16]>());
        tickets.lock().insert(ticket.clone(), Load::current());
        let way = format!("http://{address}/{ticket}/{kind}/{origin}{}", url.path());
        let mut way = Url::parse(&way).expect("an address and a URL's path");
        way.set_query(url.query());
        Way {
            url: way,
            ticket,
            tickets,
        }
    }
}

async fn serve(stream: TcpStream, outbound: Outbound, tickets: Tickets) {
    let _ = socket::tune(&stream);
    let (outbound, tickets) = (&outbound, &tickets);
    let service = service_fn(|request| async move {
        let passed = offload::movable(pass_on(outbound.clone(), tickets.clone(), request)).await;
        Ok::<_, Infallible>(passed.unwrap_or_else(|problem| {
            (problem.status, [(FAILURE, "1")], problem.message).into_response()
        }))
    });
    let mut server = http1::Builder::new();
    let server = server.timer(TokioTimer::new());
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}

/// Only a failure that is worth another try is a 502.
async fn pass_on(
    outbound: Outbound,
    tickets: Tickets,
    request: Request<Incoming>,
) -> Result<Response, Problem> {
    let (mut head, content) = request.into_parts();
    let (shown, rest) = path::shift(head.uri.path());
    let caller = tickets.lock().get(shown).cloned();
    let caller = caller.ok_or_else(|| Problem::not_found("no such route"))?;
    let (kind, rest) = path::shift(rest);
    let (origin, rest) = path::shift(rest);
    let origin = hex::decode(origin).unwrap_or_default();
    let server: Endpoint = String::from_utf8_lossy(&origin).parse()?;
    let target = path::to_uri(path::with_query_of(rest.to_owned(), &head.uri))?;
    // The node itself wrote it.
    let content = body::read_request(Body::new(content), usize::MAX).await?;
    head.headers.remove(header::ACCEPT_ENCODING);
    let request = web::request(head.method, target, head.headers, content);
    let response = outbound.send(&server, request).await.map_err(|error| {
        let status = match error {
            OutboundError::Http(_) => StatusCode::BAD_GATEWAY,
            _ => StatusCode::FAILED_DEPENDENCY,
        };
        Problem::new(status, format_args!("cannot be reached: {error}"))
    })?;
    let (reply, content) = response.into_parts();
    let content = if kind == STREAMED && reply.status.is_success() {
        whole_events(content, caller)
    } else {
        let read = body::read_reply(content, MAX_REPLY).await;
        let unread = |cause: String| {
            let cause = format_args!("was cut short: {cause}");
            Problem::new(StatusCode::FAILED_DEPENDENCY, cause)
        };
        let content = read.map_err(|problem| unread(problem.message))?;
        announce(&content, &caller).await.map_err(unread)?;
        check_arguments(&content).map_err(unread)?;
        content.into()
    };
    let mut response = (reply.status, content).into_response();
    for name in [header::CONTENT_TYPE, header::RETRY_AFTER] {
        if let Some(value) = reply.headers.get(&name) {
            response.headers_mut().insert(name, value.clone());
        }
    }
    Ok(response)
}

/// Has the caller leave the node's thread before the library parses something large.
async fn announce(json: &[u8], caller: &Load) -> Result<(), String> {
    if json.len() > SMALL {
        caller.add(json.len());
        offload::take_in(json.len()).await;
    }
    values::check(json).map_err(|excess| excess.to_string())
}

/// The library parses the arguments of all the calls in a whole reply.
fn check_arguments(reply: &[u8]) -> Result<(), String> {
    let pieces = Pieces::default();
    if reply.len() > values::MAX_VALUES {
        pieces.add(&String::from_utf8_lossy(reply));
    }
    pieces.check().map_err(|excess| excess.to_string())
}

/// The library copies an unfinished event for each piece of it, so it is given none. A failure
/// becomes a last event, in the form that all providers use.
fn whole_events(content: Body, caller: Load) -> Body {
    let events = stream::unfold(Some((Events::new(content), 0, caller)), |state| async {
        let (mut events, mut total, caller) = state?;
        let cause = loop {
            let event = match events.next().await {
                Ok(event) => event?,
                Err(problem) => break problem.message,
            };
            total += event.0.len();
            if event.0.len() > MAX_REPLY || total > MAX_STREAM {
                break format!(
                    "it is over the limit of {MAX_STREAM} bytes, or {MAX_REPLY} an event"
                );
            } else if let Err(excess) = announce(&event.0, &caller).await {
                break excess;
            } else if event.field("data").is_some() {
                return Some((Ok::<_, Infallible>(event.0), Some((events, total, caller))));
            }
        };
        let error = json!({ "message": format!("its stream was cut short: {cause}") });
        let error = jsonrpc::to_bytes(&json!({ "type": "error", "error": error }));
        Some((Ok(Event::new("error", &error).0), None))
    });
    Body::from_stream(offload::each_movable(events))
}
