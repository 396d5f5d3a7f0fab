//! The proxies that stand between the ends of a link: a SOCKS5 server and a TLS terminator.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

type Log = Arc<Mutex<Vec<String>>>;

pub struct Proxy {
    pub address: SocketAddr,
    log: Log,
    _running: DropGuard,
}

impl Proxy {
    /// Takes every target to be on loopback. Logs `user:password@host` or `host`.
    pub async fn socks() -> Self {
        Self::start(0, serve_socks).await
    }

    /// Passes on to `target` what comes inside TLS. Logs the server name and the first bytes.
    pub async fn tls(port: u16, target: SocketAddr) -> Self {
        let issued = rcgen::generate_simple_self_signed(["proxy.test".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
        #[allow(
            deprecated,
            reason = "the node has no post-quantum key exchange either"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![issued.cert.into()], key.into());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        Self::start(port, move |client, log| {
            serve_tls(acceptor.clone(), client, target, log)
        })
        .await
    }

    pub fn log(&self) -> String {
        self.log.lock().join("\n")
    }

    async fn start<F>(port: u16, serve: impl Fn(TcpStream, Log) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .unwrap();
        let (log, stop) = (Log::default(), CancellationToken::new());
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            log: log.clone(),
            _running: stop.clone().drop_guard(),
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(
                    stop.clone()
                        .run_until_cancelled_owned(serve(client, log.clone())),
                );
            }
        }));
        proxy
    }
}

async fn serve_tls(
    acceptor: TlsAcceptor,
    client: TcpStream,
    target: SocketAddr,
    log: Log,
) -> io::Result<()> {
    let mut client = acceptor.accept(client).await?;
    let mut first = Vec::with_capacity(4096);
    client.read_buf(&mut first).await?;
    let name = client.get_ref().1.server_name().unwrap_or_default();
    log.lock()
        .push(format!("{name} {}", String::from_utf8_lossy(&first)));
    let mut server = TcpStream::connect(target).await?;
    server.write_all(&first).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn serve_socks(mut client: TcpStream, log: Log) -> io::Result<()> {
    const WITH_PASSWORD: u8 = 2;
    const CONNECT_BY_NAME: [u8; 4] = [5, 1, 0, 3];
    assert_eq!(client.read_u8().await?, 5);
    let mut login = String::new();
    if read_counted(&mut client)
        .await?
        .as_bytes()
        .contains(&WITH_PASSWORD)
    {
        client.write_all(&[5, WITH_PASSWORD]).await?;
        assert_eq!(client.read_u8().await?, 1);
        let user = read_counted(&mut client).await?;
        login = format!("{user}:{}@", read_counted(&mut client).await?);
        client.write_all(&[1, 0]).await?;
    } else {
        client.write_all(&[5, 0]).await?;
    }
    assert_eq!(client.read_u32().await?.to_be_bytes(), CONNECT_BY_NAME);
    let (host, port) = (read_counted(&mut client).await?, client.read_u16().await?);
    log.lock().push(login + &host);
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn read_counted(from: &mut TcpStream) -> io::Result<String> {
    let mut bytes = vec![0; from.read_u8().await?.into()];
    from.read_exact(&mut bytes).await?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
