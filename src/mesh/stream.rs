//! The byte stream under a link. This is the only file that tells the URI schemes apart.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::read_buffer::ReadAhead;
use super::tls;
use super::uri::{LinkUri, Scheme};
use crate::identity::Identity;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// Tries each address of the host in turn.
pub async fn connect(uri: &LinkUri) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the host has no address that can be dialled");
    let dialable = |it: &SocketAddr| !it.ip().is_unspecified() && !it.ip().is_multicast();
    for address in lookup_host(uri.socket_address()).await?.filter(dialable) {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(error)) => failure = error,
            Err(_) => failure = io::ErrorKind::TimedOut.into(),
        }
    }
    Err(failure)
}

/// Makes a link's stream of a socket that we dialled.
pub async fn open(uri: &LinkUri, socket: TcpStream) -> io::Result<Stream> {
    tune(&socket)?;
    Ok(match uri.scheme {
        Scheme::Tcp => Box::new(socket),
        Scheme::Tls => {
            let name = uri.server_name(socket.peer_addr()?.ip());
            Box::new(tls::connect(name, ReadAhead::new(socket)).await?)
        }
    })
}

/// Makes links' streams of the sockets that a listener accepts.
pub enum Acceptor {
    Tcp,
    Tls(TlsAcceptor),
}

impl Acceptor {
    pub fn new(scheme: Scheme, identity: &Identity) -> io::Result<Self> {
        Ok(match scheme {
            Scheme::Tcp => Self::Tcp,
            Scheme::Tls => Self::Tls(tls::acceptor(identity)?),
        })
    }

    pub async fn open(&self, socket: TcpStream) -> io::Result<Stream> {
        tune(&socket)?;
        Ok(match self {
            Self::Tcp => Box::new(socket),
            Self::Tls(acceptor) => Box::new(tls::accept(acceptor, ReadAhead::new(socket)).await?),
        })
    }
}

fn tune(socket: &TcpStream) -> io::Result<()> {
    // The kernel would buffer megabytes, where no frame can overtake another or be dropped.
    // A kernel without the option costs only latency.
    #[cfg(target_os = "linux")]
    (socket2::SockRef::from(socket).set_tcp_notsent_lowat(64 << 10)).ok();
    socket.set_nodelay(true)
}
