//! Accepts links.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::connection::greet;
use super::driver::{Driver, Unlisted};
use super::stream::{Opening, Socket};
use super::uri::{Address, LinkUri};
use crate::identity::{Identity, PeerId};

/// Beyond this the oldest is dropped, so that connections which say nothing lock nobody out.
pub const MAX_GREETINGS: usize = 128;
/// Accepting fails when the process is out of descriptors, and would fail again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);

pub struct Listener {
    socket: Socket,
    door: Door,
}

/// A listener that accepts links until this is dropped.
pub struct Accepting {
    /// The task only borrows the socket, so that its port is free at once.
    _socket: Arc<Socket>,
    task: AbortHandle,
}

impl Drop for Accepting {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What a connection must pass to become a link.
struct Door {
    uri: LinkUri,
    allowed_keys: Vec<PeerId>,
}

pub async fn bind(
    identity: &Identity,
    mut uri: LinkUri,
    allowed_keys: &[PeerId],
) -> io::Result<Listener> {
    let socket = Socket::bind(&mut uri, identity).await?;
    let allowed_keys = allowed_keys.to_vec();
    let door = Door { uri, allowed_keys };
    Ok(Listener { socket, door })
}

impl Listener {
    pub fn uri(&self) -> &LinkUri {
        &self.door.uri
    }

    pub fn start(self, driver: &Arc<Driver>) -> Accepting {
        let socket = Arc::new(self.socket);
        let door = Arc::new(self.door);
        Accepting {
            task: driver.spawn(accept_all(driver.clone(), door, Arc::downgrade(&socket))),
            _socket: socket,
        }
    }
}

async fn accept_all(driver: Arc<Driver>, door: Arc<Door>, socket: Weak<Socket>) {
    let mut greetings = VecDeque::<AbortHandle>::new();
    loop {
        let accepted = poll_fn(|cx| match socket.upgrade() {
            Some(socket) => socket.poll_accept(cx).map(Some),
            None => Poll::Ready(None),
        });
        match accepted.await {
            Some(Ok((opening, address))) => {
                greetings.retain(|greeting| !greeting.is_finished());
                if greetings.len() >= MAX_GREETINGS
                    && let Some(oldest) = greetings.pop_front()
                {
                    oldest.abort();
                }
                let admission = door.clone().admit(driver.clone(), opening, address);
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
    async fn admit(
        self: Arc<Self>,
        driver: Arc<Driver>,
        opening: Opening,
        address: Option<SocketAddr>,
    ) {
        let uri = match address.map(Address::from) {
            Some(address) => format!("{}://{address}", self.uri.place.scheme()),
            None => self.uri.to_string(),
        };
        match greet(&driver, &self.uri, &self.allowed_keys, opening).await {
            Ok(greeted) => {
                let inbound = true;
                driver.spawn(greeted.carry(driver.clone(), Unlisted { uri, inbound }));
            }
            Err(error) => tracing::debug!("refused a link from {uri}: {error}"),
        }
    }
}
