//! The way to a model server that a user chose.
//!
//! The client library holds a whole reply or event in memory, however long, and takes no client but
//! `reqwest`'s, whose connections cannot be wrapped. So it calls this relay on loopback, which makes
//! the guarded call and passes on only so much.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::{Request, StatusCode, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::access::{Endpoint, Outbound, OutboundError};
use crate::platform::Platform;
use crate::platform::api::{Error, Result};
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

const STREAMED: &str = "streamed";

pub struct Relay {
    pub(super) client: reqwest::Client,
    address: SocketAddr,
    /// Keeps the machine's other programs out.
    ticket: String,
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
        let tls = std::sync::Arc::unwrap_or_clone(platform.outbound.tls().await?);
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(MAX_IDLE);
        let relay = Self {
            client: client.build()?,
            address: listener.local_addr()?,
            ticket: hex::encode(rand::random::<[u8; 16]>()),
        };
        let (outbound, ticket) = (platform.outbound.guarded(), relay.ticket.clone());
        platform.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        tokio::spawn(serve(stream, outbound.clone(), ticket.clone()));
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        });
        Ok(relay)
    }

    /// What to call in place of `url`.
    pub(super) fn way_to(&self, url: &Url, is_streamed: bool) -> Url {
        let kind = if is_streamed { STREAMED } else { "whole" };
        let origin = hex::encode(url.origin().ascii_serialization());
        let (address, ticket) = (self.address, &self.ticket);
        let way = format!("http://{address}/{ticket}/{kind}/{origin}{}", url.path());
        let mut way = Url::parse(&way).expect("an address and a URL's path");
        way.set_query(url.query());
        way
    }
}

async fn serve(stream: TcpStream, outbound: Outbound, ticket: String) {
    let _ = socket::tune(&stream);
    let (outbound, ticket) = (&outbound, &ticket);
    let service = service_fn(|request| async move {
        let passed = Box::pin(pass_on(outbound, ticket, request)).await;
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
    outbound: &Outbound,
    ticket: &str,
    request: Request<Incoming>,
) -> Result<Response, Problem> {
    let (mut head, content) = request.into_parts();
    let (shown, rest) = path::shift(head.uri.path());
    if !bool::from(shown.as_bytes().ct_eq(ticket.as_bytes())) {
        return Err(Problem::not_found("no such route"));
    }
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
        whole_events(content)
    } else {
        let read = body::read_reply(content, MAX_REPLY).await;
        let unread = |problem: Problem| {
            let cause = format_args!("was cut short: {}", problem.message);
            Problem::new(StatusCode::FAILED_DEPENDENCY, cause)
        };
        read.map_err(unread)?.into()
    };
    let mut response = (reply.status, content).into_response();
    for name in [header::CONTENT_TYPE, header::RETRY_AFTER] {
        if let Some(value) = reply.headers.get(&name) {
            response.headers_mut().insert(name, value.clone());
        }
    }
    Ok(response)
}

/// The library copies an unfinished event for each piece of it, so it is given none. A failure
/// becomes a last event, in the form that all providers use.
fn whole_events(content: Body) -> Body {
    let events = stream::unfold(Some((Events::new(content), 0)), |state| async {
        let (mut events, mut total) = state?;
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
            } else if event.field("data").is_some() {
                return Some((Ok::<_, Infallible>(event.0), Some((events, total))));
            }
        };
        let error = json!({ "message": format!("its stream was cut short: {cause}") });
        let error = jsonrpc::to_bytes(&json!({ "type": "error", "error": error }));
        Some((Ok(Event::new("error", &error).0), None))
    });
    Body::from_stream(events)
}
