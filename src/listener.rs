//! The local HTTP listener.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use http::{HeaderValue, Version, header};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Sleep, sleep};

use crate::access::LocalClient;
use crate::app::App;
use crate::web::socket::tune;

const MAX_CONNECTIONS: usize = 16_384;

/// How long a connection from another account or machine may go without a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// A refused body that is larger may be left unread, which ends the connection. The client is told,
/// or it would send its next request there.
const DISCARDED_BODY: u64 = 4096;
const LINGER: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Where a program on this machine reaches a listener that is bound to `address`.
pub fn local_address(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    address
}

/// Serves `app`. Dropping the future ends the open connections.
pub async fn run(listener: TcpListener, app: Arc<App>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(ended) = connections.join_next() => {
                if let Ok(Err(error)) = ended {
                    tracing::debug!("a local connection ended: {error}");
                }
            }
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(serve(stream, app.clone()))),
                Err(error) => {
                    tracing::warn!("cannot accept a local connection: {error}");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

async fn serve(stream: TcpStream, app: Arc<App>) -> io::Result<()> {
    tune(&stream)?;
    let client = LocalClient::new(stream.local_addr()?, stream.peer_addr()?);
    let unframed = Arc::new(AtomicBool::new(false));
    let stream = Lingering {
        stream,
        unframed: unframed.clone(),
        closing: None,
    };
    let service = service_fn(|request: http::Request<Incoming>| async {
        unframed.store(request.version() < Version::HTTP_11, Ordering::Relaxed);
        let size = request.body().size_hint().exact();
        let mut response = app.serve_local(&client, request.map(Body::new)).await;
        if response.status().as_u16() >= 400 && size.is_none_or(|size| size > DISCARDED_BODY) {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
        Ok::<_, Infallible>(response)
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout((!client.may_be_user()).then_some(IDLE_TIMEOUT))
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .map_err(io::Error::other)
}

/// A connection that discards its input for a while when it is closed. Closing with input unread
/// resets it, and a client that is still sending a refused body would never see the refusal.
struct Lingering {
    stream: TcpStream,
    /// Whether the client speaks HTTP/1.0, in which only the close ends a streamed body.
    unframed: Arc<AtomicBool>,
    closing: Option<Pin<Box<Sleep>>>,
}

impl Drop for Lingering {
    fn drop(&mut self) {
        // A reset is the one way to tell such a client that its body was cut.
        if self.closing.is_none() && self.unframed.load(Ordering::Relaxed) {
            let _ = self.stream.set_zero_linger();
        }
    }
}

impl AsyncRead for Lingering {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Lingering {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self {
            stream, closing, ..
        } = &mut *self;
        let closing = match closing {
            Some(closing) => closing,
            None => {
                ready!(Pin::new(&mut *stream).poll_shutdown(cx))?;
                closing.insert(Box::pin(sleep(LINGER)))
            }
        };
        while closing.as_mut().poll(cx).is_pending() {
            let mut scrap = [0; 16 << 10];
            let mut scrap = ReadBuf::new(&mut scrap);
            let read = ready!(Pin::new(&mut *stream).poll_read(cx, &mut scrap));
            if read.is_err() || scrap.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}
