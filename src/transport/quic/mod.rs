//! QUIC between Sapwood nodes, inside their Yggdrasil session.
//!
//! The caller opens the connection and every stream on it. A stream's first byte says what it
//! carries: one exchange in the compact form of [`wire`], or HTTP/1.1 as it is.

mod addresses;
mod arrival;
#[cfg(test)]
pub mod fuzz;
mod handshake;
mod link;
mod pacer;
mod padding;
mod path;
mod pulse;
mod reader;
mod server;
mod socket;
mod wire;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use quinn::{ClientConfig, Endpoint, EndpointConfig, ServerConfig, TransportConfig, VarInt};
use quinn_proto::RandomConnectionIdGenerator;

use self::handshake::{Handshake, Keyless, ResetKey};
pub use self::link::Link;
use self::socket::MeshSocket;
use super::inbound::Inbound;
use super::{Error, Marker};
use crate::identity::{Identity, PeerId};
use crate::mesh::{Datagrams, Mesh};

const EXCHANGE: u8 = 1;
const TUNNEL: u8 = 2;

/// Close code: the node is stopping.
const STOPPING: VarInt = VarInt::from_u32(1);
/// Close and reset code: the sender has given up.
const ABANDONED: VarInt = VarInt::from_u32(2);
/// Close and reset code: the node needed the room for other callers.
const CROWDED: VarInt = VarInt::from_u32(3);

/// Handshake packets must stay under 16,384 bytes, and larger packets are no faster.
const MTU: u16 = 16_000;

/// The exchanges that a node opens with one peer. Further ones wait for a place.
const MAX_EXCHANGES: u32 = 2048;

/// QUIC gives closed streams back only an eighth of its limit at a time, so it must allow more.
const MAX_STREAMS: u32 = MAX_EXCHANGES + MAX_EXCHANGES / 4;

/// Longer than a caller keeps an unused connection, so that it never uses one that has timed out.
const IDLE_TIMEOUT: Duration = Duration::from_secs(180);

/// A peer whose NodeInfo has just come needs only a round trip for this.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// As much as Linux lets a TCP connection have in flight.
const STREAM_WINDOW: u32 = 4 << 20;
/// Of all streams of a connection: what may be unacknowledged, and what a caller may send unread.
const SEND_WINDOW: usize = 8 << 20;
const RECEIVE_WINDOW: u32 = 32 << 20;

pub struct Quic {
    endpoint: Endpoint,
    socket: Arc<MeshSocket>,
    client: ClientConfig,
}

impl Quic {
    pub fn start(
        identity: &Identity,
        marker: Marker,
        mesh: &Mesh,
        packets: Datagrams,
        inbound: &Arc<Inbound>,
    ) -> Self {
        let handshake = Arc::new(Handshake::new(marker));

        // With the same reset key, and ids that need no secret to recognise, a restarted node can
        // tell a caller that its connection is gone.
        let mut config = EndpointConfig::new(Arc::new(ResetKey::new(identity)));
        config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));
        // `padding` tells its own packets by this bit.
        config.grease_quic_bit(false);
        config
            .max_udp_payload_size(MTU)
            .expect("within QUIC's range");

        let mut serving = transport_config();
        serving.max_concurrent_bidi_streams(MAX_STREAMS.into());
        serving.receive_window(RECEIVE_WINDOW.into());
        let mut server = ServerConfig::new(handshake.clone(), Arc::new(Keyless));
        server.transport_config(Arc::new(serving));
        // The address stands for the peer's key, so a connection must never move to another.
        server.migration(false);
        server.max_incoming(256).incoming_buffer_size(64 << 10);

        let mut client = ClientConfig::new(handshake);
        client.transport_config(Arc::new(transport_config()));

        let socket = Arc::new(MeshSocket::new(mesh.clone(), packets));
        let runtime = Arc::new(quinn::TokioRuntime);
        let endpoint =
            Endpoint::new_with_abstract_socket(config, Some(server), socket.clone(), runtime)
                .expect("the mesh socket always has an address");
        inbound.spawn(server::run(
            endpoint.clone(),
            socket.clone(),
            inbound.clone(),
        ));
        Self {
            endpoint,
            socket,
            client,
        }
    }

    pub async fn connect(&self, peer: PeerId) -> Result<Link, Error> {
        let address = self.socket.addresses().of(peer);
        let pinned = address.and_then(|address| self.socket.addresses().pin(address));
        let (address, pinned) = address.zip(pinned).ok_or(Error::Unreachable(peer))?;
        let connecting = self.endpoint.connect_with(self.client.clone(), address, "");
        let connection = connecting.map_err(|error| Error::Lost(error.to_string()))?;
        let connection = tokio::time::timeout(HANDSHAKE_TIMEOUT, connection).await;
        Link::new(connection.map_err(|_| Error::Unreachable(peer))??, pinned)
    }

    pub async fn close(&self) {
        self.endpoint.close(STOPPING, b"");
        // Only for the close frames to leave. Nothing waits for an answer to them.
        let _ = tokio::time::timeout(Duration::from_millis(20), self.endpoint.wait_idle()).await;
    }
}

fn transport_config() -> TransportConfig {
    let mut config = TransportConfig::default();
    config
        .initial_mtu(MTU)
        .min_mtu(MTU)
        .mtu_discovery_config(None)
        .initial_rtt(Duration::from_millis(100))
        .congestion_controller_factory(Arc::new(pacer::Controls))
        .max_idle_timeout(IDLE_TIMEOUT.try_into().ok())
        .max_concurrent_bidi_streams(0u32.into())
        .max_concurrent_uni_streams(0u32.into())
        .datagram_receive_buffer_size(Some(1024))
        .datagram_send_buffer_size(1024)
        .stream_receive_window(STREAM_WINDOW.into())
        .send_window(SEND_WINDOW as u64);
    config
}

impl From<quinn::ConnectionError> for Error {
    fn from(error: quinn::ConnectionError) -> Self {
        use quinn::ConnectionError::{ApplicationClosed, LocallyClosed, Reset};
        match error {
            ApplicationClosed(close) if close.error_code == STOPPING => Self::Stopped,
            ApplicationClosed(close) if close.error_code == CROWDED => Self::Crowded,
            Reset => Self::Lost("its node has restarted".into()),
            LocallyClosed => Self::Lost("it has gone silent or restarted".into()),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl From<quinn::ReadError> for Error {
    fn from(error: quinn::ReadError) -> Self {
        match error {
            quinn::ReadError::ConnectionLost(error) => error.into(),
            quinn::ReadError::Reset(CROWDED) => Self::Crowded,
            other => Self::Broken(other.to_string()),
        }
    }
}

impl From<quinn::WriteError> for Error {
    fn from(error: quinn::WriteError) -> Self {
        match error {
            quinn::WriteError::ConnectionLost(error) => error.into(),
            other => Self::Broken(other.to_string()),
        }
    }
}
