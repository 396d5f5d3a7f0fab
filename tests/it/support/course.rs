//! Two Sapwood nodes with [`Cable`]s between them, and perhaps relays, each in its own namespace.
//!
//! ```text
//! near ──────────── impaired ──────────── far
//! near ── perfect ── relay ── impaired ── far      (once for each relay)
//! ```
//!
//! With the impaired cable behind the relay, queues build where the sender cannot see them.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use super::namespace::Inside;
use super::{Backend, Cable, Conditions, Kind, Namespace, Node, Spec, converge, sapwood};

const FAR_API_PORT: u16 = 9100;

/// While it lives, this thread is in the near node's namespace, and every node's API answers there.
pub struct Course {
    pub near: Node,
    /// Serves `echo`.
    pub far: Node,
    pub relays: Vec<Relay>,
    /// The cable between the ends, if there is no relay.
    pub direct: Option<Cable>,
    pub near_network: Namespace,
    pub far_network: Arc<Namespace>,
    _backend: Backend,
    _doors: JoinSet<()>,
    _inside: Inside,
}

pub struct Relay {
    pub node: Node,
    /// To the near node, and to the far one.
    pub cables: [Cable; 2],
}

impl Course {
    /// With no relays, the ends are joined directly.
    pub async fn start(conditions: Conditions, relays: impl IntoIterator<Item = Spec>) -> Self {
        Self::between([sapwood(), sapwood()], conditions, relays).await
    }

    pub async fn between(
        [mut near, mut far]: [Spec; 2],
        conditions: Conditions,
        specs: impl IntoIterator<Item = Spec>,
    ) -> Self {
        let (near_network, far_network) = (Namespace::new(), Arc::new(Namespace::new()));
        let inside = near_network.enter();
        let (mut relays, mut doors) = (Vec::new(), JoinSet::new());
        for (spec, index) in specs.into_iter().zip(1..) {
            let network = Arc::new(Namespace::new());
            let cables = [
                Cable::lay(2 * index, [&near_network, &network], Conditions::PERFECT),
                Cable::lay(2 * index + 1, [&far_network, &network], conditions),
            ];
            let api_port = FAR_API_PORT + u16::from(index);
            let node = start_in(&network, spec, api_port, &mut doors).await;
            near = near.dial_uri(uri_across(&cables[0], &node));
            far = far.dial_uri(uri_across(&cables[1], &node));
            relays.push(Relay { node, cables });
        }
        let far = start_in(&far_network, far, FAR_API_PORT, &mut doors).await;
        let mut direct = None;
        if relays.is_empty() {
            let cable = direct.insert(Cable::lay(0, [&near_network, &far_network], conditions));
            near = near.dial_uri(uri_across(cable, &far));
        }
        let near = near.start().await;
        let backend = {
            let _inside = far_network.enter();
            Backend::mcp().await
        };
        far.register("echo", &backend).await;
        converge(relays.iter().map(|it| &it.node).chain([&near, &far])).await;
        near.call_echo(far.id, "first").await;
        Self {
            near,
            far,
            relays,
            direct,
            near_network,
            far_network,
            _backend: backend,
            _doors: doors,
            _inside: inside,
        }
    }

    /// The time of one small MCP call from end to end.
    pub async fn time_call(&self) -> Duration {
        let start = Instant::now();
        self.near.call_echo(self.far.id, "small").await;
        start.elapsed()
    }
}

/// The link address of `node`, which is at the second end of `cable`.
fn uri_across(cable: &Cable, node: &Node) -> String {
    format!("tls://{}:{}", cable.addresses[1], node.link_port.number)
}

async fn start_in(
    network: &Arc<Namespace>,
    mut spec: Spec,
    api_port: u16,
    doors: &mut JoinSet<()>,
) -> Node {
    if spec.kind != Kind::Stock {
        spec = spec.set("api_port", api_port);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, api_port)).await;
        doors.spawn(keep_door(listener.unwrap(), network.clone()));
    }
    let _inside = network.enter();
    spec.host("0.0.0.0").start().await
}

/// Passes each connection on to the same loopback port in `network`, without crossing a cable.
async fn keep_door(listener: TcpListener, network: Arc<Namespace>) {
    let address: SocketAddr = listener.local_addr().unwrap();
    while let Ok((mut outer, _)) = listener.accept().await {
        let socket = {
            let _inside = network.enter();
            TcpSocket::new_v4().unwrap()
        };
        tokio::spawn(async move {
            let mut inner = socket.connect(address).await?;
            inner.set_nodelay(true)?;
            outer.set_nodelay(true)?;
            tokio::io::copy_bidirectional_with_sizes(&mut outer, &mut inner, 1 << 16, 1 << 16).await
        });
    }
}
