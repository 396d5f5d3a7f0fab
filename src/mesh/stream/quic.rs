//! A link as one stream of a QUIC connection over UDP, opened by the dialler.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::{BoxStream, unfold};
use parking_lot::Mutex;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{
    ClientConfig, Connection, Endpoint, EndpointConfig, Incoming, RecvStream, SendStream,
    ServerConfig, TokioRuntime, TransportConfig, VarInt,
};
use quinn_proto::RandomConnectionIdGenerator;
use ring::hmac;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{MAX_UNSENT, Stream, socket_for, tls};
use crate::identity::Identity;
use crate::mesh::crowd::Source;
use crate::mesh::proto::{RateLimit, SourceLimits};

const IDLE_TIMEOUT_MS: VarInt = VarInt::from_u32(60_000);
const KEEP_ALIVE: Duration = Duration::from_secs(20);
const RECEIVE_WINDOW: VarInt = VarInt::from_u32(4 << 20);

fn transport_config(streams_from_peer: u32) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .max_idle_timeout(Some(IDLE_TIMEOUT_MS.into()))
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_concurrent_bidi_streams(streams_from_peer.into())
        .max_concurrent_uni_streams(0u32.into())
        .stream_receive_window(RECEIVE_WINDOW)
        .datagram_receive_buffer_size(None);
    Arc::new(config)
}

/// Each link has a UDP socket of its own, which closes after it.
pub async fn connect(
    address: SocketAddr,
    interface: Option<u32>,
    name: Option<ServerName<'static>>,
) -> io::Result<Stream> {
    let any = match address {
        SocketAddr::V4(_) => IpAddr::from(Ipv4Addr::UNSPECIFIED),
        SocketAddr::V6(_) => IpAddr::from(Ipv6Addr::UNSPECIFIED),
    };
    let socket = socket_for(address, socket2::Type::DGRAM, interface)?;
    socket.bind(&SocketAddr::new(any, 0).into())?;
    let runtime = Arc::new(TokioRuntime);
    let endpoint = Endpoint::new(EndpointConfig::default(), None, socket.into(), runtime)?;

    let tls = QuicClientConfig::try_from(tls::client_config()?).map_err(io::Error::other)?;
    let mut config = ClientConfig::new(Arc::new(tls));
    config.transport_config(transport_config(0));
    let name = name.unwrap_or(any.into());
    let connecting = endpoint.connect_with(config, address, &name.to_str());
    let connection = connecting.map_err(io::Error::other)?.await?;
    let halves = connection.open_bi().await?;
    Ok(QuicStream::boxed(connection, halves))
}

pub async fn accept(incoming: Incoming) -> io::Result<Stream> {
    let connection = incoming.await?;
    let halves = connection.accept_bi().await?;
    Ok(QuicStream::boxed(connection, halves))
}

pub struct Listener {
    endpoint: Endpoint,
    callers: Mutex<BoxStream<'static, Incoming>>,
    /// A connection lingers for seconds after it is dropped, so only a rate bounds their number.
    rates: Mutex<SourceLimits<1024>>,
}

impl Listener {
    pub fn new(socket: UdpSocket, identity: &Identity) -> io::Result<Self> {
        // With the same reset key, and ids that need no secret to recognise, a restarted node can
        // tell a dialler at once that its connection is gone.
        let key_of = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        let purpose = format!("sapwood link resets at {}", socket.local_addr()?);
        let seed = key_of(identity.signing_key().as_bytes());
        let reset_key = key_of(hmac::sign(&seed, purpose.as_bytes()).as_ref());
        let mut config = EndpointConfig::new(Arc::new(reset_key));
        config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));

        let tls = QuicServerConfig::try_from(tls::server_config(identity)?);
        let mut server = ServerConfig::with_crypto(Arc::new(tls.map_err(io::Error::other)?));
        server.transport_config(transport_config(1));
        server.max_incoming(256).incoming_buffer_size(64 << 10);

        let endpoint = Endpoint::new(config, Some(server), socket, Arc::new(TokioRuntime))?;
        let callers = unfold(endpoint.clone(), |endpoint| async {
            let incoming = endpoint.accept().await?;
            Some((incoming, endpoint))
        });
        let callers = Mutex::new(callers.fuse().boxed());
        let rate = RateLimit::new(256, Duration::from_millis(10));
        let rates = Mutex::new(SourceLimits::new(rate, rand::random()));
        Ok(Self {
            endpoint,
            callers,
            rates,
        })
    }

    /// While `busy`, a caller is first sent a Retry, for which nothing is kept. Only one that
    /// receives at its address can answer that.
    pub fn poll_accept(&self, cx: &mut Context<'_>, busy: bool) -> Poll<io::Result<Incoming>> {
        // Bounded by `max_incoming`, for no more arrive until this returns.
        loop {
            let next = ready!(self.callers.lock().poll_next_unpin(cx));
            let incoming = next.ok_or_else(|| io::Error::other("the UDP socket has failed"))?;
            let source = Source::from(incoming.remote_address());
            if busy && !incoming.remote_address_validated() {
                incoming.retry().ok();
            } else if self.rates.lock().admit(Instant::now(), source) {
                return Poll::Ready(Ok(incoming));
            } else {
                incoming.refuse();
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.endpoint.close(0u32.into(), b"");
    }
}

struct QuicStream {
    connection: Connection,
    send: SendStream,
    receive: RecvStream,
    congestion_window: u64,
}

impl QuicStream {
    fn boxed(connection: Connection, (send, receive): (SendStream, RecvStream)) -> Stream {
        Box::new(Self {
            connection,
            send,
            receive,
            congestion_window: 0,
        })
    }

    /// quinn would buffer megabytes, where no frame can overtake another or be dropped.
    fn limit_unsent(&mut self) {
        let window = self.connection.stats().path.cwnd;
        if window != self.congestion_window {
            self.congestion_window = window;
            (self.connection).set_send_window(window + u64::from(MAX_UNSENT));
        }
    }
}

impl AsyncRead for QuicStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        AsyncRead::poll_read(Pin::new(&mut self.receive), cx, out)
    }
}

impl AsyncWrite for QuicStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.limit_unsent();
        AsyncWrite::poll_write(Pin::new(&mut self.send), cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.send).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.send).poll_shutdown(cx)
    }
}
