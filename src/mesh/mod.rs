//! A Yggdrasil 0.5 node: best-effort, encrypted datagrams to any key on the mesh.
//!
//! The protocol is in `proto`, which has no sockets and no clock. The rest of this module gives
//! it both: a task per link, a task per listener, and one for its deadline.

mod connection;
mod crowd;
mod datagrams;
mod dialer;
mod driver;
mod lan;
mod listener;
mod proto;
mod read_buffer;
mod stream;
#[cfg(test)]
mod tests;
mod tls;
mod topology;
mod uri;

#[cfg(test)]
pub(crate) mod fuzz {
    pub use super::proto::fuzz::*;
    pub use super::uri::fuzz::URIS;
}

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

pub use self::datagrams::Datagrams;
use self::driver::{Driver, Question};
pub use self::lan::LanRule;
use self::listener::Accepting;
pub use self::proto::address::{address_of, partial_key_of};
pub use self::proto::{GroupPassword, Protocol};
pub use self::topology::{PeerInfo, Topology, TreeEntry};
pub use self::uri::{InvalidUri, LinkUri};
use crate::identity::{Identity, PeerId};

const MAX_QUEUED_RESTARTS: usize = 1024;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);
/// An answer does not say which request it is for, so a timed one is not repeated in haste.
const ROUND_TRIP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct MeshConfig {
    pub peers: Vec<LinkUri>,
    pub listen: Vec<LinkUri>,
    /// The keys that may link to our listeners. Empty means all.
    pub allowed_keys: Vec<PeerId>,
    /// Where to look for nodes on the LAN. Empty means nowhere.
    pub lan: Vec<LanRule>,
    pub group_password: GroupPassword,
    /// Served as given, to any node that asks.
    pub node_info: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {uri}: {cause}")]
    Listen { uri: String, cause: io::Error },
    #[error(transparent)]
    Uri(#[from] InvalidUri),
    #[error("NodeInfo is {0} bytes long, and the limit is {max}", max = proto::MAX_NODE_INFO)]
    NodeInfoTooLong(usize),
}

/// All that arrives from the mesh.
pub struct Incoming {
    /// Packets from an address of their sender to one of ours. Pings are answered, not delivered.
    pub ipv6: Datagrams,
    pub sapwood: Datagrams,
    /// Hints that a session with a key is new, or was started afresh by the other side.
    pub restarts: mpsc::Receiver<PeerId>,
}

/// What a node can tell of the mesh's shape without asking.
#[derive(Clone, Debug, PartialEq)]
pub struct Vicinity {
    pub peers: BTreeSet<PeerId>,
    /// When a mesh splits or two join, however far away, this changes on one side.
    pub root: PeerId,
}

/// A handle to a running node. The node stops when the last clone is dropped.
#[derive(Clone)]
pub struct Mesh(Arc<Running>);

struct Running {
    driver: Arc<Driver>,
    listening: Vec<LinkUri>,
    sockets: Mutex<Vec<Accepting>>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.driver.stop();
    }
}

impl Mesh {
    /// Binds the listeners and starts dialling, on the current runtime.
    pub async fn start(
        identity: &Identity,
        config: MeshConfig,
    ) -> Result<(Mesh, Incoming), StartError> {
        let node_info = serde_json::Value::Object(config.node_info).to_string();
        if node_info.len() > proto::MAX_NODE_INFO {
            return Err(StartError::NodeInfoTooLong(node_info.len()));
        }
        config.peers.iter().try_for_each(LinkUri::check_as_peer)?;
        let mut listeners = Vec::new();
        for uri in config.listen {
            uri.check_as_listener()?;
            let bound = listener::bind(identity, uri.clone(), &config.allowed_keys).await;
            let uri = uri.to_string();
            listeners.push(bound.map_err(|cause| StartError::Listen { uri, cause })?);
        }

        let (restarted, restarts) = mpsc::channel(MAX_QUEUED_RESTARTS);
        let driver = Driver::start(identity, node_info.into(), config.group_password, restarted);
        let listening = listeners.iter().map(|it| it.uri().clone()).collect();
        let sockets = listeners.into_iter().map(|it| it.start(&driver)).collect();
        for (index, uri) in config.peers.iter().enumerate() {
            match config.peers[..index].iter().any(|it| it.same_peer(uri)) {
                true => tracing::warn!("{uri} is listed twice as a peer; only the first is used"),
                false => dialer::add(&driver, uri.clone()),
            }
        }
        lan::start(&driver, config.lan);
        let incoming = Incoming {
            ipv6: Datagrams::new(&driver, Protocol::Ipv6),
            sapwood: Datagrams::new(&driver, Protocol::Sapwood),
            restarts,
        };
        let running = Running {
            driver,
            listening,
            sockets: Mutex::new(sockets),
        };
        Ok((Mesh(Arc::new(running)), incoming))
    }

    pub fn id(&self) -> PeerId {
        self.0.driver.id
    }

    /// The listeners, with the ports that they were given.
    pub fn listening(&self) -> Vec<LinkUri> {
        self.0.listening.clone()
    }

    /// Keeps a link to `uri`. If it is a peer already and its options differ, it is dialled anew.
    pub fn add_peer(&self, uri: LinkUri) {
        dialer::add(&self.0.driver, uri);
    }

    /// Stops dialling `uri`, and closes the link that was dialled.
    pub fn remove_peer(&self, uri: &LinkUri) {
        dialer::remove(&self.0.driver, uri);
    }

    /// Whether `uri` is one of the peers, up or down.
    pub fn dials(&self, uri: &LinkUri) -> bool {
        (self.0.driver.lock().dials.iter()).any(|dial| dial.uri.same_place(uri))
    }

    /// Redials now the peers that are down, or `only` that one. Returns how many they are.
    pub fn retry_peers(&self, only: Option<&LinkUri>) -> usize {
        dialer::retry(&self.0.driver, only)
    }

    /// Sends up to 65,535 bytes to a full key, which may be our own. Never blocks.
    ///
    /// While the path and the session are being found, a bounded queue of datagrams waits for
    /// up to 10 s. Like any datagram, this one may be lost.
    pub fn send(&self, to: PeerId, protocol: Protocol, payload: &[u8]) {
        (self.0.driver).with(|state, now| state.node.send(now, to, protocol, payload));
    }

    /// The full key that `id` stands for: itself, or if it is the partial key of an address, the
    /// key with that address. Keeps looking until it is dropped.
    pub async fn resolve(&self, id: PeerId) -> PeerId {
        let driver = &self.0.driver;
        loop {
            let learned = driver.keys_learned.notified();
            if let Some(key) = driver.with(|state, now| state.node.resolve(now, id)) {
                return key;
            }
            timeout(SLOWEST_RETRY, learned).await.ok();
        }
    }

    /// What `peer` says about itself, as unchecked JSON. Keeps asking until it is dropped.
    pub async fn node_info(&self, peer: PeerId) -> Bytes {
        self.ask(peer, Question::NodeInfo).await
    }

    /// The keys that `peer` says it has links to. Keeps asking until it is dropped.
    pub async fn peers_of(&self, peer: PeerId) -> Vec<PeerId> {
        let keys = self.ask(peer, Question::Peers).await;
        keys.as_chunks().0.iter().copied().map(PeerId).collect()
    }

    /// Times a request to `peer` and its answer. Keeps asking until it is dropped.
    pub async fn round_trip(&self, peer: PeerId) -> Duration {
        loop {
            let mut reply = self.0.driver.lock().expect(peer, Question::Summary);
            let asked_at = Instant::now();
            self.request(peer, Question::Summary);
            if timeout(ROUND_TRIP_PATIENCE, reply.changed()).await.is_ok() {
                return asked_at.elapsed();
            }
        }
    }

    async fn ask(&self, peer: PeerId, question: Question) -> Bytes {
        let mut pause = FIRST_RETRY;
        let mut reply = self.0.driver.lock().expect(peer, question);
        loop {
            self.request(peer, question);
            if timeout(pause, reply.changed()).await.is_ok() {
                return reply.borrow().clone();
            }
            pause = SLOWEST_RETRY.min(pause * 2);
        }
    }

    fn request(&self, peer: PeerId, question: Question) {
        (self.0.driver).with(|state, now| match question {
            Question::NodeInfo => state.node.request_node_info(now, peer),
            Question::Peers => state.node.request_peers(now, peer),
            Question::Summary => state.node.request_summary(now, peer),
        });
    }

    pub fn vicinity(&self) -> Vicinity {
        let state = self.0.driver.lock();
        Vicinity {
            peers: state.node.peers().collect(),
            root: state.node.root(),
        }
    }

    /// Waits until the vicinity differs from `known`, and returns it.
    pub async fn vicinity_after(&self, known: &Vicinity) -> Vicinity {
        loop {
            // Each change of links or of the tree counts as keys learned.
            let learned = self.0.driver.keys_learned.notified();
            let vicinity = self.vicinity();
            if vicinity != *known {
                return vicinity;
            }
            learned.await;
        }
    }

    pub fn topology(&self) -> Topology {
        (self.0.driver).with(|state, now| Topology::of(self.id(), state, now))
    }

    /// Closes the listeners at once, and ends all tasks and links.
    pub fn shutdown(&self) {
        self.0.driver.stop();
        self.0.sockets.lock().clear();
    }
}
