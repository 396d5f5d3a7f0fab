//! The byte stream under a link. Nothing above this module tells the kinds of link apart.

mod quic;
mod tcp;
mod unix;
mod websocket;

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_socks::tcp::Socks5Stream;

use super::read_buffer::ReadAhead;
use super::tls;
use super::uri::{Address, LinkUri, Place, interface_index};
use crate::identity::Identity;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A proxy such as Tor takes its time. With the longest pause this still fits in a minute.
const PROXY_TIMEOUT: Duration = Duration::from_secs(14);

/// How much may wait below the link's own queue.
const MAX_UNSENT: u32 = 64 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// The handshakes that make a stream of a connection. They have no time limit of their own.
pub type Opening = BoxFuture<'static, io::Result<Stream>>;

/// Reaches the other end.
pub async fn connect(uri: &LinkUri) -> io::Result<Opening> {
    let interface = uri.interface();
    let dial_tcp = |address| try_each(address, interface, tcp::connect);
    Ok(match &uri.place {
        Place::Tcp { address, .. } => secure(uri, dial_tcp(address).await?),
        Place::WebSocket { address, path, tls } => {
            let url = websocket::url(address, path, *tls)?;
            let opening = secure(uri, dial_tcp(address).await?);
            async move { websocket::connect(url, opening.await?).await }.boxed()
        }
        Place::Socks { proxy, target, .. } => {
            let tunnel = tunnel(dial_tcp(proxy).await?, target, &uri.credentials);
            secure(uri, timeout(PROXY_TIMEOUT, tunnel).await??)
        }
        Place::Quic(address) => {
            let dial = |address, index| quic::connect(address, index, uri.server_name());
            opened(try_each(address, interface, dial).await?)
        }
        Place::Unix(path) => opened(Box::new(UnixStream::connect(path).await?)),
    })
}

/// Tries each address of the host in turn. `dial` also gets the interface's index.
async fn try_each<T, F: Future<Output = io::Result<T>>>(
    address: &Address,
    interface: Option<&str>,
    dial: impl Fn(SocketAddr, Option<u32>) -> F,
) -> io::Result<T> {
    let index = interface.map(interface_index).transpose()?;
    let mut addresses = address.resolve(interface).await?;
    addresses.retain(|it| !it.ip().is_unspecified() && !it.ip().is_multicast());
    let mut failure = io::Error::other("the host has no address that can be dialled");
    for address in addresses {
        match timeout(CONNECT_TIMEOUT, dial(address, index)).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => failure = error,
            Err(elapsed) => failure = elapsed.into(),
        }
    }
    Err(failure)
}

/// A socket from which to reach `address`, only through the interface with this index if any.
fn socket_for(
    address: SocketAddr,
    kind: socket2::Type,
    interface: Option<u32>,
) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(socket2::Domain::for_address(address), kind, None)?;
    socket.set_nonblocking(true)?;
    match (interface.and_then(std::num::NonZero::new), address) {
        (None, _) => {}
        (index, SocketAddr::V4(_)) => socket.bind_device_by_index_v4(index)?,
        (index, SocketAddr::V6(_)) => socket.bind_device_by_index_v6(index)?,
    }
    Ok(socket)
}

/// Has a SOCKS5 proxy resolve `target` and connect us with it.
async fn tunnel(
    proxy: TcpStream,
    target: &Address,
    credentials: &Option<(String, String)>,
) -> io::Result<TcpStream> {
    let target = (&*target.host, target.port);
    let tunnel = match credentials {
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(proxy, target, user, password).await
        }
        None => Socks5Stream::connect_with_socket(proxy, target).await,
    };
    let refused = |error| io::Error::other(format!("the SOCKS proxy failed: {error}"));
    tunnel.map(Socks5Stream::into_inner).map_err(refused)
}

/// Adds TLS if the URI calls for it.
fn secure(uri: &LinkUri, socket: TcpStream) -> Opening {
    let Some(name) = uri.server_name() else {
        return opened(Box::new(socket));
    };
    let handshake = tls::connect(name, ReadAhead::new(socket));
    async { Ok(Box::new(handshake.await?) as Stream) }.boxed()
}

fn opened(stream: Stream) -> Opening {
    std::future::ready(Ok(stream)).boxed()
}

/// A listening socket of any kind.
pub enum Socket {
    Tcp(TcpListener, Layer),
    Quic(quic::Listener),
    Unix(unix::Listener),
}

/// What is spoken on an accepted TCP connection.
#[derive(Clone)]
pub enum Layer {
    Plain,
    Tls(TlsAcceptor),
    WebSocket(websocket::Acceptor),
}

impl Socket {
    /// A port 0 in `uri` becomes the port that was given.
    pub async fn bind(uri: &mut LinkUri, identity: &Identity) -> io::Result<Self> {
        let (address, layer) = match &mut uri.place {
            Place::Unix(path) => return unix::Listener::bind(path).await.map(Self::Unix),
            Place::Quic(address) => {
                let socket = std::net::UdpSocket::bind(&*address.resolve(None).await?)?;
                address.port = socket.local_addr()?.port();
                return quic::Listener::new(socket, identity).map(Self::Quic);
            }
            Place::Socks { .. } => return Err(io::Error::other("a proxy can only be dialled")),
            Place::WebSocket { tls: true, .. } => {
                let advice = "listen on ws://, behind a reverse proxy that serves TLS";
                return Err(io::Error::other(advice));
            }
            Place::WebSocket { address, .. } => {
                let acceptor = websocket::Acceptor::new(&uri.origins);
                (address, Layer::WebSocket(acceptor))
            }
            Place::Tcp { address, tls } if *tls => (address, Layer::Tls(tls::acceptor(identity)?)),
            Place::Tcp { address, .. } => (address, Layer::Plain),
        };
        let socket = TcpListener::bind(&*address.resolve(None).await?).await?;
        address.port = socket.local_addr()?.port();
        Ok(Self::Tcp(socket, layer))
    }

    /// Also gives the caller's address, if it has one. While `busy`, that is never a forged one.
    pub fn poll_accept(
        &self,
        cx: &mut Context<'_>,
        busy: bool,
    ) -> Poll<io::Result<(Opening, Option<SocketAddr>)>> {
        Poll::Ready(Ok(match self {
            Self::Tcp(listener, layer) => {
                let (socket, from) = ready!(listener.poll_accept(cx))?;
                (layer.clone().open(socket).boxed(), Some(from))
            }
            Self::Quic(listener) => {
                let incoming = ready!(listener.poll_accept(cx, busy))?;
                let from = incoming.remote_address();
                (quic::accept(incoming).boxed(), Some(from))
            }
            Self::Unix(listener) => (opened(Box::new(ready!(listener.poll_accept(cx))?)), None),
        }))
    }
}

impl Layer {
    async fn open(self, socket: TcpStream) -> io::Result<Stream> {
        tcp::tune(&socket)?;
        Ok(match self {
            Self::Plain => Box::new(socket),
            Self::Tls(acceptor) => Box::new(tls::accept(&acceptor, ReadAhead::new(socket)).await?),
            Self::WebSocket(acceptor) => acceptor.accept(Box::new(socket)).await?,
        })
    }
}
