//! Reliable exchanges with a peer: dial by key, send an HTTP request, get a response.
//!
//! This is the only part that knows a Sapwood node from an AXL node. With the first, an exchange
//! is a QUIC stream. With the second, requests for the routes named here become envelopes over
//! TCP, and its envelopes become such requests.

mod axl;
mod budget;
mod error;
mod inbound;
mod lanes;
mod peers;
mod quic;
mod room;
#[cfg(test)]
mod tests;
mod upload;

#[cfg(test)]
pub mod fuzz {
    pub use super::axl::fuzz::ENVELOPES;
    pub use super::quic::fuzz::HEADS;
}

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, Request, Uri};
use tokio::time::Instant;

use self::axl::{Axl, Envelope};
pub use self::error::Error;
use self::inbound::{Inbound, Limits};
use self::lanes::Lanes;
pub use self::lanes::Receipt;
pub use self::peers::Marker;
use self::peers::{Peers, Route};
use self::quic::Quic;
use self::upload::Upload;
use crate::config::Config;
use crate::identity::{Identity, PeerId};
use crate::mesh::{Incoming, Mesh};
use crate::web::headers;

/// Where a node takes messages for its inbox.
pub const INBOX_ROUTE: &str = "/mesh/inbox";
/// Below this, a node serves each MCP service under its name.
pub const MCP_ROUTE: &str = "/mesh/mcp";
/// Where a node serves its A2A agent: `GET` for the card, `POST` for JSON-RPC.
pub const A2A_ROUTE: &str = "/mesh/a2a";

/// How long a peer is sought. Callers are promised an answer within 10 s.
pub const REACH_TIMEOUT: Duration = Duration::from_millis(9500);

/// The application, as the transport sees it. A request to this node's own id comes with that id,
/// and with the extensions that it was sent with.
pub type Handler = Arc<dyn Fn(PeerId, Request<Body>) -> BoxFuture<'static, Response> + Send + Sync>;

/// An extension on a request or response that travelled without HTTP around it: its sender sees
/// no headers, holds no session and cannot stream.
#[derive(Clone, Copy, Debug)]
pub struct BodyOnly;

/// The outcome of [`Transport::send`].
pub struct Sent {
    /// The peer's full key, even if only a part was given.
    pub to: PeerId,
    pub size: usize,
    pub answer: Response,
}

pub struct Transport {
    id: PeerId,
    inbound: Arc<Inbound>,
    peers: Arc<Peers>,
    axl: Axl,
    lanes: Lanes,
}

impl Transport {
    /// Starts answering peers with `handler`. `marker` must be in the mesh's NodeInfo.
    pub fn start(
        identity: &Identity,
        config: &Config,
        marker: Marker,
        network: (Mesh, Incoming),
        handler: Handler,
    ) -> Self {
        let inbound = Inbound::new(config, Limits::of(config), handler);
        Self::serving(identity, config, marker, network, Arc::new(inbound))
    }

    fn serving(
        identity: &Identity,
        config: &Config,
        marker: Marker,
        (mesh, incoming): (Mesh, Incoming),
        inbound: Arc<Inbound>,
    ) -> Self {
        let quic = Quic::start(identity, marker, &mesh, incoming.sapwood, &inbound);
        let axl = Axl::start(config, &mesh, incoming.ipv6, &inbound);
        let peers = Arc::new(Peers::new(mesh, quic));
        inbound.spawn(peers.clone().follow_restarts(incoming.restarts));
        Self {
            id: identity.id(),
            inbound,
            peers,
            axl,
            lanes: Lanes::default(),
        }
    }

    /// Sends `request` and returns when the head of the response has come. Dropping the future or
    /// the body cancels the exchange, and a body that loses its path ends in an error.
    pub async fn exchange(&self, to: PeerId, request: Request<Bytes>) -> Result<Response, Error> {
        let deadline = Instant::now() + REACH_TIMEOUT;
        let to = self.peers.resolve(to, deadline).await?;
        if to == self.id {
            return Ok((self.inbound.handler)(to, request.map(Body::from)).await);
        }
        let peer = self.peers.get(to)?;
        let mut route = self.peers.route(&peer, deadline).await?;
        loop {
            let Route::Quic(link) = route else {
                return Box::pin(self.axl.exchange(&peer, request, deadline)).await;
            };
            let sent_at = Instant::now();
            let lost = match link
                .exchange(&peer, &request, &mut Upload::default(), deadline)
                .await
            {
                Err(lost @ Error::Lost(_)) => lost,
                outcome => return outcome,
            };
            // A request may be repeated only if the process that it was meant for cannot have seen
            // it, because its successor was already running.
            route = match self.peers.route(&peer, deadline).await {
                Ok(Route::Quic(next)) if next.had_replaced(&link, sent_at) => Route::Quic(next),
                _ => return Err(lost),
            };
        }
    }

    /// Puts a message in a peer's inbox, once. An envelope is routed instead, as AXL does, unless
    /// a channel is named.
    pub async fn send(
        &self,
        to: PeerId,
        channel: Option<http::HeaderValue>,
        message: Body,
    ) -> Result<Sent, Error> {
        let (start, rest) = Upload::begin(message, self.inbound.max_message_size).await?;
        let size = start.len() + rest.size();
        let mut request = message_request(start);
        let channel = channel.map(|name| (headers::CHANNEL, name));
        request.headers_mut().extend(channel);
        let deadline = Instant::now() + REACH_TIMEOUT;
        let to = self.peers.resolve(to, deadline).await?;
        let answer = self.deliver(to, request, rest, deadline).await?;
        Ok(Sent { to, size, answer })
    }

    async fn deliver(
        &self,
        to: PeerId,
        mut request: Request<Bytes>,
        mut rest: Upload,
        deadline: Instant,
    ) -> Result<Response, Error> {
        let inspected = !request.headers().contains_key(headers::CHANNEL);
        let envelope = inspected.then(|| Envelope::parse(request.body())).flatten();
        let call = envelope.map(|envelope| envelope.to_request());
        if to == self.id {
            *request.body_mut() = rest.join(request.body().clone()).await?;
            return Box::pin(self.exchange(to, call.unwrap_or(request))).await;
        }
        let peer = self.peers.get(to)?;
        let lane = self.lanes.take();
        lane.receipt().write(request.headers_mut());
        let mut route = self.peers.route(&peer, deadline).await?;
        loop {
            let Route::Quic(link) = route else {
                *request.body_mut() = rest.join(request.body().clone()).await?;
                return Box::pin(self.axl.send(&peer, request, deadline)).await;
            };
            if let Some(call) = call {
                return Box::pin(self.exchange(to, call)).await;
            }
            let lost = match link.exchange(&peer, &request, &mut rest, deadline).await {
                Err(lost @ (Error::Lost(_) | Error::Stopped)) if Instant::now() < deadline => lost,
                outcome => return outcome,
            };
            // The receipt makes a second copy harmless. The first may have arrived, so a peer that
            // stays away must not be reported as never reached.
            route = self.peers.route(&peer, deadline).await.map_err(|_| lost)?;
        }
    }

    /// Like [`Self::exchange`], for any HTTP request: its body streams, and it may upgrade.
    pub async fn tunnel(&self, to: PeerId, request: Request<Body>) -> Result<Response, Error> {
        let deadline = Instant::now() + REACH_TIMEOUT;
        let to = self.peers.resolve(to, deadline).await?;
        if to == self.id {
            return Ok((self.inbound.handler)(to, request).await);
        }
        let peer = self.peers.get(to)?;
        let Route::Quic(link) = self.peers.route(&peer, deadline).await? else {
            return Err(Error::NotForAxl("/peer"));
        };
        link.tunnel(&peer, request, deadline).await
    }

    /// Tells peers that the node is going, so that their open calls fail at once.
    pub async fn shutdown(&self) {
        self.inbound.stop.cancel();
        self.peers.close().await;
    }
}

fn message_request(message: Bytes) -> Request<Bytes> {
    let route = Uri::from_static(INBOX_ROUTE);
    crate::web::request(Method::POST, route, HeaderMap::new(), message)
}
