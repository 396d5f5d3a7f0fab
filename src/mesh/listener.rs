//! Accepts links.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;

use super::StartError;
use super::connection::greet;
use super::driver::Driver;
use super::stream::Acceptor;
use super::uri::LinkUri;
use crate::identity::{Identity, PeerId};

/// Beyond this the oldest is dropped, so that connections which say nothing lock nobody out.
pub const MAX_GREETINGS: usize = 128;
/// No inbound link is taken while the node has this many links.
const MAX_LINKS: usize = 512;
/// Accepting fails when the process is out of descriptors, and would fail again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);

pub struct Listener {
    socket: TcpListener,
    door: Door,
}

/// What a connection must pass to become a link.
struct Door {
    uri: LinkUri,
    acceptor: Acceptor,
    allowed_keys: Vec<PeerId>,
}

pub async fn bind(
    identity: &Identity,
    mut uri: LinkUri,
    allowed_keys: &[PeerId],
) -> Result<Listener, StartError> {
    let shown = uri.to_string();
    if let Some(option) = uri.dial_only_option() {
        return Err(StartError::ListenOption { uri: shown, option });
    }
    let bound = async {
        let socket = TcpListener::bind(uri.socket_address()).await?;
        uri.port = socket.local_addr()?.port();
        let door = Door {
            acceptor: Acceptor::new(uri.scheme, identity)?,
            uri,
            allowed_keys: allowed_keys.to_vec(),
        };
        Ok(Listener { socket, door })
    };
    (bound.await).map_err(|cause| StartError::Listen { uri: shown, cause })
}

impl Listener {
    pub fn uri(&self) -> &LinkUri {
        &self.door.uri
    }

    /// Accepts links for as long as the returned socket is kept.
    pub fn start(self, driver: &Arc<Driver>) -> Arc<TcpListener> {
        let socket = Arc::new(self.socket);
        let door = Arc::new(self.door);
        driver.spawn(accept_all(driver.clone(), door, Arc::downgrade(&socket)));
        socket
    }
}

async fn accept_all(driver: Arc<Driver>, door: Arc<Door>, socket: Weak<TcpListener>) {
    let mut greetings = VecDeque::<AbortHandle>::new();
    loop {
        let accepted = poll_fn(|cx| match socket.upgrade() {
            Some(socket) => socket.poll_accept(cx).map(Some),
            None => Poll::Ready(None),
        });
        match accepted.await {
            Some(Ok((socket, address))) => {
                greetings.retain(|greeting| !greeting.is_finished());
                if greetings.len() >= MAX_GREETINGS
                    && let Some(oldest) = greetings.pop_front()
                {
                    oldest.abort();
                }
                let admission = door.clone().admit(driver.clone(), socket, address);
                greetings.push_back(driver.spawn(admission));
            }
            Some(Err(error)) => {
                tracing::warn!("cannot accept on {}: {error}", door.uri);
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
            None => return,
        }
    }
}

impl Door {
    async fn admit(self: Arc<Self>, driver: Arc<Driver>, socket: TcpStream, address: SocketAddr) {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let from = format!("{}://{address}", self.uri.scheme);
        let opening = self.acceptor.open(socket);
        let greeted = match greet(&driver, &self.uri, &self.allowed_keys, opening).await {
            Ok(greeted) => greeted,
            Err(error) => return tracing::debug!("refused a link from {from}: {error}"),
        };
        if driver.lock().links.len() >= MAX_LINKS {
            return tracing::debug!("refused a link from {from}: there are {MAX_LINKS} already");
        }
        let peer = greeted.peer;
        tracing::info!("linked to {peer}, from {from}");
        let (_, carrying) = greeted.join(&driver, Some(from.clone()));
        driver.spawn(async move {
            let error = carrying.await;
            tracing::info!("lost the link to {peer}, from {from}: {error}");
        });
    }
}
