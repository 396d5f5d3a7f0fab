//! TLS as Yggdrasil uses it: to hide a link's frames, not to prove who is at its end.

use std::io;
use std::sync::{Arc, LazyLock};

use ed25519_dalek::pkcs8::{EncodePrivateKey, KeypairBytes};
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{CipherSuite, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme};
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use super::stream::Duplex;
use crate::identity::Identity;

/// Lets a whole batch of frames go out in one system call. The link's writer bounds the batch.
const WRITE_BUFFER_LIMIT: Option<usize> = Some(512 << 10);

/// AES-128-GCM comes first, being the fastest.
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    #[allow(
        deprecated,
        reason = "Yggdrasil's sessions are not post-quantum either"
    )]
    let mut provider = ring::default_provider();
    let suites = &mut provider.cipher_suites;
    suites.sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    Arc::new(provider)
});

pub async fn connect<S: Duplex>(
    name: ServerName<'static>,
    socket: S,
) -> io::Result<client::TlsStream<S>> {
    let connector = TlsConnector::from(Arc::new(client_config()?));
    let mut stream = connector.connect(name, socket).await?;
    stream.get_mut().1.set_buffer_limit(WRITE_BUFFER_LIMIT);
    Ok(stream)
}

pub fn client_config() -> io::Result<ClientConfig> {
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate))
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    Ok(config)
}

pub async fn accept<S: Duplex>(
    acceptor: &TlsAcceptor,
    socket: S,
) -> io::Result<server::TlsStream<S>> {
    let mut stream = acceptor.accept(socket).await?;
    stream.get_mut().1.set_buffer_limit(WRITE_BUFFER_LIMIT);
    Ok(stream)
}

pub fn acceptor(identity: &Identity) -> io::Result<TlsAcceptor> {
    Ok(TlsAcceptor::from(Arc::new(server_config(identity)?)))
}

/// TLS 1.3, with a certificate that the node's key signs for itself.
pub fn server_config(identity: &Identity) -> io::Result<ServerConfig> {
    self_signed(identity).map_err(io::Error::other)
}

fn self_signed(
    identity: &Identity,
) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
    let seed_only = KeypairBytes {
        secret_key: identity.signing_key().to_bytes(),
        public_key: None,
    };
    let key = PrivatePkcs8KeyDer::from(seed_only.to_pkcs8_der()?.as_bytes().to_vec());
    let mut params = rcgen::CertificateParams::default();
    (params.distinguished_name).push(rcgen::DnType::CommonName, identity.id().to_string());
    let certificate = params.self_signed(&rcgen::KeyPair::try_from(&key)?)?;

    let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into())?;
    config.ignore_client_order = true;
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// Nothing ties a peer's certificate to its key, and a proxy may present its own. Senders are
/// authenticated end to end, by their sessions.
#[derive(Debug)]
struct AnyCertificate;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_tls12_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        (PROVIDER.signature_verification_algorithms).supported_schemes()
    }
}
