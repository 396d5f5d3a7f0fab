//! Accepts links.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::connection::greet;
use super::crowd::{self, Occupant, Source};
use super::driver::{Driver, Unlisted};
use super::stream::{Opening, Socket};
use super::uri::{Address, LinkUri};
use crate::identity::{Identity, PeerId};

/// Beyond this one is dropped, so that connections which say nothing lock nobody out.
pub const MAX_GREETINGS: usize = 128;
/// With this many under way, a caller must show that its address is its own.
pub const BUSY_GREETINGS: usize = 16;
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
    let mut greetings = Vec::<(Source, AbortHandle)>::new();
    loop {
        let accepted = poll_fn(|cx| {
            greetings.retain(|(_, task)| !task.is_finished());
            let busy = greetings.len() >= BUSY_GREETINGS;
            (socket.upgrade()).map_or(Poll::Ready(None), |it| it.poll_accept(cx, busy).map(Some))
        });
        match accepted.await {
            Some(Ok((opening, address))) => {
                let source = address.map(Source::from).unwrap_or_default();
                if make_room(&mut greetings, source) {
                    let admission = door.clone().admit(driver.clone(), opening, address);
                    greetings.push((source, driver.spawn(admission)));
                }
            }
            Some(Err(error)) => {
                tracing::warn!("cannot accept on {}: {error}", door.uri);
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
            None => return,
        }
    }
}

/// Ends a greeting if there are too many. Returns whether there is room for one from `newcomer`.
fn make_room(greetings: &mut Vec<(Source, AbortHandle)>, newcomer: Source) -> bool {
    if greetings.len() < MAX_GREETINGS {
        return true;
    }
    let proven = false;
    let occupants: Vec<_> = (greetings
        .iter()
        .map(|&(source, _)| Occupant { source, proven }))
    .collect();
    let loser = crowd::gives_way(&occupants, newcomer);
    loser
        .map(|index| greetings.remove(index).1.abort())
        .is_some()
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
                let unlisted = Unlisted {
                    uri,
                    inbound: true,
                    source: address.map(Source::from).unwrap_or_default(),
                };
                driver.spawn(greeted.carry(driver.clone(), unlisted));
            }
            Err(error) => tracing::debug!("refused a link from {uri}: {error}"),
        }
    }
}
