//! The peers that this node is calling, and how each is reached.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::time::{Instant, timeout_at};

use super::budget::Budget;
use super::quic::{Link, Quic};
use super::{Error, REACH_TIMEOUT};
use crate::identity::PeerId;
use crate::idle_map::IdleMap;
use crate::mesh::Mesh;
use crate::web::jsonrpc;

const MAX_PEERS: usize = 4096;

/// A peer that goes unused for between one and two of these is forgotten, with its connection.
const IDLE_PERIOD: Duration = Duration::from_secs(60);

/// An AXL node hangs up on connections past its limit, which is 128 for all its callers.
const MAX_AXL_CONNECTIONS: usize = 64;

/// The `sapwood` member of NodeInfo, which tells a Sapwood node from any other.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Marker {
    /// Drawn at each start, so that a restart shows.
    pub(super) boot: u32,
}

impl Marker {
    pub const KEY: &str = "sapwood";

    pub fn generate() -> Self {
        Self {
            boot: rand::random(),
        }
    }

    pub fn find(node_info: &[u8]) -> Option<Self> {
        let members: jsonrpc::Object = jsonrpc::from_object(node_info)?;
        jsonrpc::view(members.get(Self::KEY)?)
    }
}

#[derive(Clone)]
pub enum Route {
    Quic(Arc<Link>),
    Axl,
}

/// One called peer. It is kept for as long as an exchange holds it.
pub struct Peer {
    pub id: PeerId,
    pub sending: Budget,
    pub axl_connections: Semaphore,
    route: Mutex<Option<Route>>,
    checking: AtomicBool,
}

pub struct Peers {
    mesh: Mesh,
    quic: Quic,
    table: IdleMap<PeerId, Peer>,
}

impl Peers {
    pub fn new(mesh: Mesh, quic: Quic) -> Self {
        Self {
            mesh,
            quic,
            table: IdleMap::new(MAX_PEERS, IDLE_PERIOD),
        }
    }

    pub async fn resolve(&self, id: PeerId, deadline: Instant) -> Result<PeerId, Error> {
        timeout_at(deadline, self.mesh.resolve(id))
            .await
            .map_err(|_| Error::Unreachable(id))
    }

    pub fn get(&self, id: PeerId) -> Result<Arc<Peer>, Error> {
        let peer = self.table.get_or_insert(id, || Peer {
            id,
            sending: Budget::for_sending(),
            axl_connections: Semaphore::new(MAX_AXL_CONNECTIONS),
            route: Mutex::default(),
            checking: AtomicBool::new(false),
        });
        peer.ok_or(Error::Busy("peers are being called"))
    }

    /// The way to `peer`, found anew if there is none or its connection has closed.
    pub async fn route(&self, peer: &Peer, deadline: Instant) -> Result<Route, Error> {
        let find = async {
            let mut route = peer.route.lock().await;
            match &*route {
                Some(Route::Quic(link)) if !link.is_open() => *route = None,
                Some(known) => return known.clone(),
                None => {}
            }
            route.insert(Box::pin(self.discover(peer.id)).await).clone()
        };
        timeout_at(deadline, find)
            .await
            .map_err(|_| Error::Unreachable(peer.id))
    }

    async fn discover(&self, id: PeerId) -> Route {
        loop {
            if Marker::find(&self.mesh.node_info(id).await).is_none() {
                return Route::Axl;
            }
            match self.quic.connect(id).await {
                Ok(link) => return Route::Quic(Arc::new(link)),
                Err(error) => tracing::debug!(peer = %id, "cannot connect: {error}"),
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// A peer whose session starts afresh may be a new process, even of the other kind. Asking at
    /// once saves its next call from waiting on a connection that nobody holds.
    pub async fn follow_restarts(self: Arc<Self>, mut restarts: mpsc::Receiver<PeerId>) {
        while let Some(id) = restarts.recv().await {
            if let Some(peer) = self.table.peek(&id)
                && !peer.checking.swap(true, Ordering::Relaxed)
            {
                let mesh = self.mesh.clone();
                tokio::spawn(async move {
                    let _ = tokio::time::timeout(REACH_TIMEOUT, peer.check(&mesh)).await;
                    peer.checking.store(false, Ordering::Relaxed);
                });
            }
        }
    }

    pub async fn close(&self) {
        self.quic.close().await;
        self.table.clear();
    }
}

impl Peer {
    async fn check(&self, mesh: &Mesh) {
        // A route that is still being found will be up to date.
        let Some(known) = self.route.try_lock().ok().and_then(|route| route.clone()) else {
            return;
        };
        match (known, Marker::find(&mesh.node_info(self.id).await)) {
            (Route::Quic(link), marker) if marker != Some(link.marker()) => link.abandon(),
            (Route::Axl, Some(_)) => {
                let mut route = self.route.lock().await;
                route.take_if(|route| matches!(route, Route::Axl));
            }
            _ => {}
        }
    }
}
