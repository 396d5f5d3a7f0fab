//! QUIC's handshake without TLS.
//!
//! Every packet already travels in a Yggdrasil session, which encrypts it, proves the sender's key
//! and refuses replays. TLS inside that would prove nothing more, and would cost a pass over every
//! byte. So the handshake only swaps QUIC's transport parameters, and says which process is there.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use quinn_proto::crypto::{
    self, AeadKey, CryptoError, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey,
    UnsupportedVersion,
};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{ConnectError, ConnectionId, Side, TransportError};
use ring::hmac;
use tokio::time::Instant;

use crate::identity::Identity;
use crate::transport::Marker;

/// The process at the other end of a connection.
#[derive(Clone, Copy)]
pub struct Process {
    pub marker: Marker,
    uptime: Duration,
    /// When `uptime` arrived: later than when it was true, so that ages err on the short side.
    heard_at: Instant,
}

impl Process {
    pub fn was_running_at(&self, moment: Instant) -> bool {
        self.heard_at.saturating_duration_since(moment) < self.uptime
    }
}

pub struct Handshake {
    marker: Marker,
    started_at: Instant,
}

impl Handshake {
    pub fn new(marker: Marker) -> Self {
        Self {
            marker,
            started_at: Instant::now(),
        }
    }

    /// A hello is `u16 length || u32 boot || u64 uptime in microseconds || parameters`.
    fn session(&self, side: Side, parameters: &TransportParameters) -> Box<dyn crypto::Session> {
        let mut fields = Vec::new();
        fields.put_u32(self.marker.boot);
        fields.put_u64(self.started_at.elapsed().as_micros() as u64);
        parameters.write(&mut fields);
        Box::new(Session {
            side,
            hello: [&(fields.len() as u16).to_be_bytes(), &fields[..]].concat(),
            step: Step::Hello,
            received: Vec::new(),
            remote: None,
            confirmed: false,
        })
    }
}

impl crypto::ClientConfig for Handshake {
    fn start_session(
        self: Arc<Self>,
        _version: u32,
        _server_name: &str,
        parameters: &TransportParameters,
    ) -> Result<Box<dyn crypto::Session>, ConnectError> {
        Ok(self.session(Side::Client, parameters))
    }
}

impl crypto::ServerConfig for Handshake {
    fn initial_keys(&self, _: u32, _: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        Ok(Keyless::keys())
    }

    fn retry_tag(&self, _: u32, _: &ConnectionId, _: &[u8]) -> [u8; 16] {
        [0; 16]
    }

    fn start_session(
        self: Arc<Self>,
        _version: u32,
        parameters: &TransportParameters,
    ) -> Box<dyn crypto::Session> {
        self.session(Side::Server, parameters)
    }
}

/// Each side sends its hello in an Initial packet and one byte in a Handshake packet, since QUIC
/// must pass through both kinds.
enum Step {
    Hello,
    AwaitHello,
    Confirm,
    Done,
}

struct Session {
    side: Side,
    hello: Vec<u8>,
    step: Step,
    received: Vec<u8>,
    remote: Option<(Process, TransportParameters)>,
    confirmed: bool,
}

impl crypto::Session for Session {
    fn write_handshake(&mut self, out: &mut Vec<u8>) -> Option<Keys> {
        let heard = self.remote.is_some();
        if matches!(self.step, Step::Hello) && (heard || self.side.is_client()) {
            out.append(&mut self.hello);
            self.step = Step::AwaitHello;
        }
        self.step = match self.step {
            Step::AwaitHello if heard => Step::Confirm,
            Step::Confirm if self.confirmed || self.side.is_server() => {
                out.push(0);
                Step::Done
            }
            _ => return None,
        };
        Some(Keyless::keys())
    }

    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        let malformed =
            || TransportError::from(quinn_proto::transport_parameters::Error::Malformed);
        if self.remote.is_some() {
            // A confirmation cannot come before we have moved on from the hellos.
            self.confirmed = matches!(self.step, Step::Confirm | Step::Done);
            return self.confirmed.then_some(false).ok_or_else(malformed);
        }
        self.received.extend_from_slice(bytes);
        let mut fields = &self.received[..];
        match fields.try_get_u16().map(usize::from) {
            Ok(length) if fields.len() == length => {}
            Ok(length) if fields.len() > length => return Err(malformed()),
            _ => return Ok(false),
        }
        let boot = fields.try_get_u32().map_err(|_| malformed())?;
        let uptime = fields.try_get_u64().map_err(|_| malformed())?;
        let process = Process {
            marker: Marker { boot },
            uptime: Duration::from_micros(uptime),
            heard_at: Instant::now(),
        };
        self.remote = Some((process, TransportParameters::read(self.side, &mut fields)?));
        Ok(true)
    }

    fn is_handshaking(&self) -> bool {
        !self.confirmed
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        Ok(self.remote.map(|(_, parameters)| parameters))
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.remote?.0))
    }

    fn initial_keys(&self, _: &ConnectionId, _: Side) -> Keys {
        Keyless::keys()
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        Some(Keyless::keys().packet)
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        None
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        None
    }

    fn early_data_accepted(&self) -> Option<bool> {
        Some(false)
    }

    fn is_valid_retry(&self, _: &ConnectionId, _: &[u8], _: &[u8]) -> bool {
        false
    }

    fn export_keying_material(
        &self,
        _: &mut [u8],
        _: &[u8],
        _: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        Err(ExportKeyingMaterialError)
    }
}

/// Leaves packets as they are. It keeps a tag of zeros, since QUIC relies on its length to make
/// every packet long enough to be answered with a stateless reset.
pub struct Keyless;

const TAG: [u8; 16] = [0; 16];

impl Keyless {
    fn keys() -> Keys {
        Keys {
            header: KeyPair {
                local: Box::new(Self),
                remote: Box::new(Self),
            },
            packet: KeyPair {
                local: Box::new(Self),
                remote: Box::new(Self),
            },
        }
    }
}

impl PacketKey for Keyless {
    fn encrypt(&self, _number: u64, packet: &mut [u8], _header_len: usize) {
        if let Some(tag) = packet.last_chunk_mut() {
            *tag = TAG;
        }
    }

    fn decrypt(&self, _: u64, _header: &[u8], payload: &mut BytesMut) -> Result<(), CryptoError> {
        let length = payload.strip_suffix(&TAG).ok_or(CryptoError)?.len();
        payload.truncate(length);
        Ok(())
    }

    fn tag_len(&self) -> usize {
        TAG.len()
    }

    fn confidentiality_limit(&self) -> u64 {
        u64::MAX
    }

    fn integrity_limit(&self) -> u64 {
        u64::MAX
    }
}

impl HeaderKey for Keyless {
    fn decrypt(&self, _: usize, _: &mut [u8]) {}

    fn encrypt(&self, _: usize, _: &mut [u8]) {}

    fn sample_size(&self) -> usize {
        TAG.len()
    }
}

/// Address validation tokens are never accepted: the session has proved who is there.
impl crypto::HandshakeTokenKey for Keyless {
    fn aead_from_hkdf(&self, _: &[u8]) -> Box<dyn AeadKey> {
        Box::new(Self)
    }
}

impl AeadKey for Keyless {
    fn seal(&self, _: &mut Vec<u8>, _: &[u8]) -> Result<(), CryptoError> {
        Ok(())
    }

    fn open<'a>(&self, _: &'a mut [u8], _: &[u8]) -> Result<&'a mut [u8], CryptoError> {
        Err(CryptoError)
    }
}

/// Signs stateless resets. It comes from the identity, so it is the same after a restart.
pub struct ResetKey(hmac::Key);

impl ResetKey {
    pub fn new(identity: &Identity) -> Self {
        let seed = hmac::Key::new(hmac::HMAC_SHA256, identity.signing_key().as_bytes());
        let derived = hmac::sign(&seed, b"sapwood quic reset");
        Self(hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref()))
    }
}

impl crypto::HmacKey for ResetKey {
    fn sign(&self, data: &[u8], signature: &mut [u8]) {
        signature.copy_from_slice(hmac::sign(&self.0, data).as_ref());
    }

    fn signature_len(&self) -> usize {
        ring::digest::SHA256_OUTPUT_LEN
    }

    fn verify(&self, data: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        hmac::verify(&self.0, data, signature).map_err(|_| CryptoError)
    }
}
