use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::{Request, header};
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;

use super::{AllowedHost, Endpoint, reach};
use crate::web::socket::tune;
use crate::web::{causes, trace};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Servers commonly hang up on a connection after 5 s of quiet. A request that crossed with that
/// would fail, and could not be repeated.
pub(super) const MAX_IDLE: Duration = Duration::from_secs(4);
const MAX_IDLE_PER_ORIGIN: usize = 256;
const MAX_ORIGINS: usize = 1024;

/// A response that nobody reads fills two buffers of up to 400 KB. So past this many connections,
/// further ones get small buffers, which also bound a response's head.
const ROOMY_CONNECTIONS: usize = 128;
const SMALL_BUFFER: usize = 32 << 10;

/// The sending end of a connection.
struct Sender {
    requests: SendRequest<Full<Bytes>>,
    socket: Weak<OwnedFd>,
}

#[derive(Debug, thiserror::Error)]
pub enum OutboundError {
    #[error("cannot connect: {0}")]
    Connect(#[from] io::Error),
    #[error("that address is one of this node's own listeners")]
    OwnListener,
    #[error(
        "{0} is a loopback, private or link-local address: the operator can open it with \
         `outbound_allow`"
    )]
    Private(String),
    #[error("{}", causes(.0))]
    Http(#[from] hyper::Error),
}

/// The one HTTP client. It keeps connections for reuse, follows no redirect, never repeats a
/// request that may have been sent, and never calls the node itself.
#[derive(Clone, Default)]
pub struct Outbound {
    pub(super) shared: Arc<Shared>,
    guarded: bool,
}

type Pool = Mutex<HashMap<String, Vec<(Sender, Instant)>>>;

#[derive(Default)]
pub(super) struct Shared {
    own_listeners: Vec<SocketAddr>,
    allowed: Vec<AllowedHost>,
    idle: Pool,
    /// Kept apart, so that a connection made for the operator never serves a guarded call.
    idle_guarded: Pool,
    /// Each open connection holds a reference.
    connections: Arc<()>,
    #[cfg(feature = "platform")]
    pub client: OnceCell<reqwest::Client>,
    tls: OnceCell<Arc<ClientConfig>>,
}

impl Outbound {
    pub fn new(own_listeners: Vec<SocketAddr>, allowed: Vec<AllowedHost>) -> Self {
        let shared = Arc::new(Shared {
            own_listeners,
            allowed,
            ..Shared::default()
        });
        Self {
            shared,
            guarded: false,
        }
    }

    /// The client for URLs from a user or a model. It refuses all but public addresses and the
    /// hosts in `outbound_allow`, before it connects.
    pub fn guarded(&self) -> Self {
        Self {
            guarded: true,
            ..self.clone()
        }
    }

    /// The rules alone, for a client to hold without holding itself.
    #[cfg(feature = "platform")]
    pub(super) fn detached(&self) -> Self {
        let shared = &self.shared;
        Self::new(shared.own_listeners.clone(), shared.allowed.clone())
    }

    fn pool(&self) -> &Pool {
        if self.guarded {
            &self.shared.idle_guarded
        } else {
            &self.shared.idle
        }
    }

    /// Sends `request`, whose URI is a path, to the server of `endpoint`. Dropping the future or
    /// the response's body closes the connection.
    pub async fn send(
        &self,
        endpoint: &Endpoint,
        request: Request<Bytes>,
    ) -> Result<Response, OutboundError> {
        let mut request = request.map(Full::new);
        *request.version_mut() = http::Version::HTTP_11;
        let headers = request.headers_mut();
        trace::mark(headers);
        headers.insert(header::HOST, endpoint.host_header().clone());
        if let Some(login) = endpoint.login() {
            headers.insert(header::AUTHORIZATION, login.clone());
        }
        while let Some(mut sender) = self.reuse(endpoint) {
            if sender.requests.ready().await.is_err() {
                continue;
            }
            match sender.requests.try_send_request(request).await {
                Ok(response) => return Ok(self.lend(endpoint, sender, response)),
                Err(mut failure) => match failure.take_message() {
                    Some(unsent) => request = unsent,
                    None => return Err(failure.into_error().into()),
                },
            }
        }
        // Boxed, so that every call's future does not carry the state of a TLS handshake.
        let mut sender = tokio::time::timeout(CONNECT_TIMEOUT, Box::pin(self.connect(endpoint)))
            .await
            .map_err(io::Error::from)??;
        let response = sender.requests.send_request(request).await?;
        Ok(self.lend(endpoint, sender, response))
    }

    fn reuse(&self, endpoint: &Endpoint) -> Option<Sender> {
        let mut idle = self.pool().lock();
        let senders = idle.get_mut(endpoint.origin())?;
        let (sender, since) = senders.pop()?;
        if since.elapsed() > MAX_IDLE {
            senders.clear();
            return None;
        }
        Some(sender)
    }

    fn keep(&self, endpoint: &Endpoint, sender: Sender) {
        let mut idle = self.pool().lock();
        if idle.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(self.clone().close_idle());
        }
        let entry = (sender, Instant::now());
        match idle.get_mut(endpoint.origin()) {
            Some(senders) if senders.len() < MAX_IDLE_PER_ORIGIN => senders.push(entry),
            Some(_) => {}
            None => {
                if idle.len() >= MAX_ORIGINS {
                    idle.clear();
                }
                idle.insert(endpoint.origin().to_owned(), vec![entry]);
            }
        }
    }

    /// Closes the connections that are too old to use, until none is left. A server that never
    /// hangs up could otherwise keep the node's file descriptors.
    async fn close_idle(self) {
        loop {
            tokio::time::sleep(MAX_IDLE).await;
            let mut idle = self.pool().lock();
            idle.retain(|_, senders| {
                senders.retain(|(_, since)| since.elapsed() < MAX_IDLE);
                !senders.is_empty()
            });
            if idle.is_empty() {
                return;
            }
        }
    }

    fn lend(
        &self,
        endpoint: &Endpoint,
        sender: Sender,
        response: http::Response<Incoming>,
    ) -> Response {
        response.map(|body| {
            Body::new(Lent {
                body,
                finished: false,
                sender: Some(sender),
                endpoint: endpoint.clone(),
                pool: self.clone(),
            })
        })
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Sender, OutboundError> {
        let (host, port) = endpoint.host_and_port();
        let stream = if self.guarded {
            TcpStream::connect(&*reach::resolve(&self.shared.allowed, host, port).await?).await?
        } else {
            TcpStream::connect((host, port)).await?
        };
        if self.is_own(stream.local_addr()?, stream.peer_addr()?) {
            return Err(OutboundError::OwnListener);
        }
        tune(&stream)?;
        let socket = stream.as_fd().try_clone_to_owned()?;
        if endpoint.url().scheme() == "http" {
            return drive(stream, socket, &self.shared.connections).await;
        }
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let tls = TlsConnector::from(self.tls().await?);
        let stream = tls.connect(name, stream).await?;
        drive(stream, socket, &self.shared.connections).await
    }

    /// The settings for TLS with the system's roots.
    pub async fn tls(&self) -> io::Result<Arc<ClientConfig>> {
        self.shared.tls.get_or_try_init(load_tls).await.cloned()
    }

    /// Judged on the connected socket, so that no name or spelling of an address slips past.
    pub(super) fn is_own(&self, source: SocketAddr, target: SocketAddr) -> bool {
        let ip = target.ip().to_canonical();
        let on_this_machine = ip.is_loopback() || ip == source.ip().to_canonical();
        self.shared.own_listeners.iter().any(|own| {
            own.port() == target.port()
                && (own.ip() == ip || own.ip().is_unspecified() && on_this_machine)
        })
    }
}

async fn drive<S>(stream: S, socket: OwnedFd, open: &Arc<()>) -> Result<Sender, OutboundError>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (mut builder, open) = (http1::Builder::new(), open.clone());
    if Arc::strong_count(&open) > ROOMY_CONNECTIONS {
        builder.max_buf_size(SMALL_BUFFER);
    }
    let (requests, connection) = builder.handshake(TokioIo::new(stream)).await?;
    let socket = Arc::new(socket);
    let sender = Sender {
        requests,
        socket: Arc::downgrade(&socket),
    };
    tokio::spawn(async move {
        let _ = connection.await;
        drop((socket, open));
    });
    Ok(sender)
}

impl Sender {
    /// A server that leaves Nagle's algorithm on holds back the rest of a response until its start
    /// is acknowledged, and on a reused connection the kernel puts that off for 40 ms.
    fn acknowledge_now(&self) {
        #[cfg(target_os = "linux")]
        if let Some(socket) = self.socket.upgrade() {
            let _ = rustix::net::sockopt::set_tcp_quickack(&*socket, true);
        }
    }
}

/// The system's roots are read on first use: most nodes never call an `https` backend.
async fn load_tls() -> io::Result<Arc<ClientConfig>> {
    let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await?;
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    #[expect(
        deprecated,
        reason = "ring is the provider that builds with only a C compiler"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

/// A response body that gives its connection back if it was read to the end.
struct Lent {
    body: Incoming,
    finished: bool,
    sender: Option<Sender>,
    endpoint: Endpoint,
    pool: Outbound,
}

impl http_body::Body for Lent {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        match (&frame, &self.sender) {
            (Poll::Ready(None), _) => self.finished = true,
            (Poll::Pending, Some(sender)) => sender.acknowledge_now(),
            _ => {}
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if (self.finished || self.body.is_end_stream())
            && let Some(sender) = self.sender.take()
        {
            self.pool.keep(&self.endpoint, sender);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::web::body::next_chunk;

    #[tokio::test]
    async fn among_many_connections_a_response_is_buffered_in_small_pieces() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = axum::Router::new().fallback(async || vec![0u8; 8 << 20]);
        tokio::spawn(async { axum::serve(listener, server).await });

        let outbound = Outbound::default();
        let _others = vec![outbound.shared.connections.clone(); ROOMY_CONNECTIONS];
        let endpoint = url.parse().unwrap();
        let response = outbound.send(&endpoint, Request::default()).await;
        let mut content = response.unwrap().into_body();
        while let Some(piece) = next_chunk(&mut content).await.unwrap() {
            assert!(piece.len() <= 2 * SMALL_BUFFER, "{}", piece.len());
        }
    }
}
