//! The A2A server at `a2a_addr`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use parking_lot::Mutex;

use super::card::{self, Layout};
use super::{CARD_PATHS, undeclared};
use crate::access::{Endpoint, Outbound};
use crate::bridge::call::Call;
use crate::bridge::relay;
use crate::identity::PeerId;
use crate::idle_map::IdleMap;
use crate::transport::A2A_ROUTE;
use crate::web::{self, Problem, body, headers, jsonrpc, path};

/// How long a card's interfaces are relied on. A request for the card itself renews them.
const LAYOUT_LIFE: Duration = Duration::from_secs(60);
const MAX_PEERS: usize = 1024;

const VERSION: &str = "a2a-version";

pub struct ExternalAgent {
    endpoint: Endpoint,
    outbound: Outbound,
    /// For each peer, since an agent may show each its own card.
    layouts: IdleMap<PeerId, Known>,
}

type Known = Mutex<Option<(Arc<Layout>, Instant)>>;

impl ExternalAgent {
    pub fn new(endpoint: Endpoint, outbound: Outbound) -> Self {
        Self {
            endpoint,
            outbound,
            layouts: IdleMap::new(MAX_PEERS, LAYOUT_LIFE),
        }
    }

    pub async fn serve(
        &self,
        own: PeerId,
        sub_path: &str,
        mut call: Call,
    ) -> Result<Response, Problem> {
        let body_only = call.is_body_only();
        headers::clean_request(call.request.headers_mut());
        let from = call.caller.id(own);
        call.request
            .headers_mut()
            .insert(headers::FROM_PEER, from.into());
        let response = if sub_path.is_empty() && call.request.method() == Method::GET {
            if let Some(known) = self.layouts.peek(&from) {
                *known.lock() = None;
            }
            self.card(call.request.headers()).await?.map(Body::from)
        } else {
            complete_headers(&mut call);
            let layout = self.layout(from, call.request.headers()).await?;
            self.relay(own, &layout, sub_path, call.request).await?
        };
        if body_only && headers::is_event_stream(response.headers()) {
            return Err(Problem::bad_gateway(
                "the agent answered with a stream, which AXL cannot carry",
            ));
        }
        Ok(response)
    }

    async fn relay(
        &self,
        own: PeerId,
        layout: &Layout,
        sub_path: &str,
        request: Request<Bytes>,
    ) -> Result<Response, Problem> {
        if !sub_path.is_empty() {
            let at = layout
                .agent_path(sub_path)
                .ok_or_else(|| undeclared(sub_path))?;
            return self.send(at, request).await;
        }
        let root = self.endpoint.url().path();
        // An agent written for AXL declares the bridge's URL, and listens at its own root.
        let declared = layout
            .json_rpc_path()
            .filter(|at| !at.contains(&format!("/a2a/{own}")));
        let Some(declared) = declared.filter(|&at| at != root) else {
            return self.send(root, request).await;
        };
        // So may one that declares a proxy's.
        let elsewhere = layout.port() != self.endpoint.url().port_or_known_default();
        let spare = elsewhere.then(|| request.clone());
        match (self.send(declared, request).await?, spare) {
            (missed, Some(request)) if missed.status() == StatusCode::NOT_FOUND => {
                self.send(root, request).await
            }
            (response, _) => Ok(response),
        }
    }

    /// The interfaces that the agent declares to this peer. It is asked with few of the caller's
    /// headers, since one such as `X-Forwarded-Prefix` could make it declare any path.
    async fn layout(&self, from: PeerId, callers: &HeaderMap) -> Result<Arc<Layout>, Problem> {
        let known = self.layouts.get_or_insert(from, Known::default);
        let known = known.unwrap_or_default();
        if let Some((layout, at)) = &*known.lock()
            && at.elapsed() < LAYOUT_LIFE
        {
            return Ok(layout.clone());
        }
        let passed = [headers::FROM_PEER, header::AUTHORIZATION].into_iter();
        let fields = passed.filter_map(|name| Some((name.clone(), callers.get(name)?.clone())));
        let card = self.card(&fields.collect()).await?;
        if !matches!(card.status().as_u16(), 200 | 404 | 405) {
            return Ok(Arc::default());
        }
        let layout = Arc::new(Layout::of(
            &jsonrpc::from_object(card.body()).unwrap_or_default(),
        ));
        *known.lock() = Some((layout.clone(), Instant::now()));
        Ok(layout)
    }

    /// Fetches the card under either name.
    async fn card(&self, fields: &HeaderMap) -> Result<Response<Bytes>, Problem> {
        let fetch = async |name| {
            let request = web::request(
                Method::GET,
                http::Uri::default(),
                fields.clone(),
                Bytes::new(),
            );
            self.send(&[self.endpoint.base_path(), name].concat(), request)
                .await
        };
        let mut response = fetch(CARD_PATHS[0]).await?;
        if response.status() == StatusCode::NOT_FOUND {
            response = fetch(CARD_PATHS[1]).await?;
        }
        let (head, content) = response.into_parts();
        let content = body::read_reply(content, card::MAX_SIZE).await?;
        Ok(Response::from_parts(head, content))
    }

    async fn send(&self, at: &str, mut request: Request<Bytes>) -> Result<Response, Problem> {
        *request.uri_mut() = path::to_uri(path::with_query_of(at.to_owned(), request.uri()))?;
        let mut response = self
            .outbound
            .send(&self.endpoint, request)
            .await
            .map_err(|error| {
                Problem::bad_gateway(format_args!("the A2A server did not answer: {error}"))
            })?;
        headers::clean_response(response.headers_mut());
        relay::map_location(response, |location| {
            Some([A2A_ROUTE, &card::escape(&self.endpoint.resolve(location)?)].concat())
        })
    }
}

/// Adds what a JSON-RPC call from curl or an AXL node leaves out.
fn complete_headers(call: &mut Call) {
    let Some(method) = call.method() else {
        return;
    };
    // No version means 0.3, but only the methods of 1.0 start with a capital.
    let is_v1 = method.starts_with(|first: char| first.is_ascii_uppercase());
    let query = call.request.uri().query().unwrap_or_default();
    let in_query = url::form_urlencoded::parse(query.as_bytes())
        .any(|(key, _)| key.eq_ignore_ascii_case(VERSION));
    let fields = call.request.headers_mut();
    if is_v1 && !in_query {
        fields
            .entry(VERSION)
            .or_insert(HeaderValue::from_static("1.0"));
    }
    let content_type = fields.get(header::CONTENT_TYPE);
    if content_type.is_none_or(|named| named == "application/x-www-form-urlencoded") {
        fields.insert(header::CONTENT_TYPE, headers::JSON);
    }
}
