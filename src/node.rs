//! Wiring the parts into a running node.

use std::fs::File;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::access::{Guard, OperatorKey, Outbound};
use crate::app::App;
use crate::bridge::Bridge;
use crate::config::Config;
use crate::identity::PeerId;
use crate::mesh::{LinkUri, Mesh, MeshConfig};
use crate::routes::Routes;
use crate::store::StateDir;
use crate::transport::{Marker, Transport};
use crate::{backup, console, listener, part};

/// A running node. Its tasks are on the runtime that started it.
pub struct Node {
    mesh: Mesh,
    transport: Arc<Transport>,
    bridge: Arc<Bridge>,
    addresses: Vec<SocketAddr>,
    listeners: JoinSet<()>,
    stopping: DropGuard,
    _lock: File,
}

impl Node {
    /// Returns once the node is listening. Its links come up in the background.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let state = StateDir::open(&config)?;
        let lock = state.lock()?;
        let identity = state.identity();
        let sockets = bind(&config).await?;
        let addresses = sockets.iter().map(TcpListener::local_addr);
        let addresses: Vec<_> = addresses.collect::<Result<_, _>>()?;

        let key = OperatorKey::load(&state)?;
        let app = App::new(identity.id());
        let marker = Marker::generate();
        let (mesh, incoming) = Mesh::start(identity, mesh_config(&config, marker)).await?;
        let network = (mesh.clone(), incoming);
        let transport = Transport::start(
            identity,
            &config,
            marker,
            network,
            app.entrance().for_peers(),
        );
        let transport = Arc::new(transport);
        let outbound = Outbound::new(addresses.clone(), config.outbound_allow.clone());
        let bridge = Bridge::open(
            config,
            identity,
            state.path(),
            mesh.clone(),
            transport.clone(),
            outbound.clone(),
        );
        let bridge = bridge.await?;
        let stop = CancellationToken::new();
        let stopping = stop.clone().drop_guard();
        let context = part::Context {
            bridge: &bridge,
            state: &state,
            outbound: &outbound,
            entrance: app.entrance(),
            url: format!("http://{}", listener::local_address(addresses[0])),
            stop,
        };
        let parts = part::open_all(&context).await?;
        let keyrings = parts.iter().filter_map(|part| part.keys.clone());
        let console = console::routes(&key);
        let guard = Guard::new(bridge.config(), key, keyrings.collect());
        let backups = backup::routes(backup::Source::new(bridge.config(), &state));
        let core = bridge.clone().routes().merge(backups).merge(console);
        app.open(guard, bridge.grants().clone(), Routes::new(core, parts));

        let listeners = sockets
            .into_iter()
            .map(|socket| listener::run(socket, app.clone()));
        Ok(Self {
            mesh,
            transport,
            bridge,
            addresses,
            listeners: listeners.collect(),
            stopping,
            _lock: lock,
        })
    }

    pub fn id(&self) -> PeerId {
        self.mesh.id()
    }

    /// The address of the bridge.
    pub fn address(&self) -> SocketAddr {
        self.addresses[0]
    }

    /// The URIs on which peers can link to this node.
    pub fn listening(&self) -> Vec<LinkUri> {
        self.mesh.listening()
    }

    pub async fn shutdown(self) {
        drop((self.listeners, self.stopping));
        tokio::join!(self.bridge.shutdown(), self.transport.shutdown());
        self.mesh.shutdown();
    }
}

async fn bind(config: &Config) -> anyhow::Result<Vec<TcpListener>> {
    let host = config.bridge_host();
    let others = config
        .also_listen
        .iter()
        .filter(|&&port| port != config.api_port);
    let others = others.map(|&port| ("also_listen", port));
    let mut sockets = Vec::new();
    for (key, port) in [("api_port", config.api_port)].into_iter().chain(others) {
        let socket = TcpListener::bind((host, port)).await;
        sockets.push(socket.with_context(|| format!("cannot listen on {host}:{port} ({key})"))?);
    }
    Ok(sockets)
}

fn mesh_config(config: &Config, marker: Marker) -> MeshConfig {
    let mut node_info: Map<String, Value> = config.node_info.clone();
    if !config.node_info_privacy {
        node_info.insert("buildname".into(), "sapwood".into());
        node_info.insert("buildversion".into(), env!("CARGO_PKG_VERSION").into());
        node_info.insert("buildplatform".into(), std::env::consts::OS.into());
        node_info.insert("buildarch".into(), std::env::consts::ARCH.into());
    }
    node_info.insert(Marker::KEY.into(), json!(marker));
    MeshConfig {
        peers: config.all_peers(),
        listen: config.listen.clone(),
        allowed_keys: config.allowed_public_keys.clone(),
        lan: config.multicast_interfaces.clone(),
        group_password: config.group_password.clone(),
        node_info,
    }
}
