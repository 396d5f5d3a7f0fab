//! One contender's nodes and backend, and the order in which they are measured.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use crate::nginx::Nginx;
use crate::plan::{Backend, Contender, Path, Plan, Row};
use crate::report::Report;
use crate::support::{Node, Spec, Tunnel, axl, converge, link_up, sapwood, stock};
use crate::{calls, idle, messages};

const FIRST_CALLS: usize = 3;
/// Long enough for filters to cross a relay, which passes them on once a second.
const SETTLE: Duration = Duration::from_secs(3);

pub async fn measure(plan: &Plan, path: Path, contender: Contender, report: &mut Report) {
    let rows = plan.rows().into_iter();
    let rows: Vec<_> = rows.filter_map(|r| r.for_contender(contender)).collect();
    if rows.is_empty() {
        return;
    }
    eprintln!("{contender:?}, {path:?}");

    if rows.contains(&Row::First) {
        let figure = first_call(contender, path).await;
        report.add(path, contender, Row::First, figure);
    }

    let rig = Rig::start(contender, path).await;
    converge(rig.nodes()).await;
    rig.call_once().await;
    let pids: Vec<_> = rig.nodes().iter().map(|node| node.process.pid()).collect();
    eprintln!("  processes, far to near: {pids:?}");

    if rows.contains(&Row::Memory) {
        let watched = match path {
            Path::Direct => &pids[..],
            Path::Relay => &pids[1..2],
        };
        let idle = idle::watch(watched).await;
        report.add(path, contender, Row::Memory, idle.megabytes);
        report.add(path, contender, Row::WakeUps, idle.wake_ups_per_second);
    }

    let length = Duration::from_secs(plan.seconds);
    for row in rows {
        if report.get(path, contender, row).is_some() {
            continue;
        }
        let figure = match (row, &rig.mesh) {
            (Row::Latency(backend), _) => 1e3 / rig.call_rate(backend, 1, length).await,
            (Row::Rate(backend), _) => rig.call_rate(backend, 32, length).await,
            (Row::Bulk(_), Mesh::Tunnel(tunnel)) => {
                let received = tunnel.iperf(&["--time", &plan.seconds.to_string()]).await;
                received["bits_per_second"].as_f64().unwrap() / 8e6
            }
            (Row::Bulk(reader), _) => messages::bulk(rig.near(), rig.far(), reader, length),
            (Row::Small(reader), _) => messages::small(rig.near(), rig.far(), reader, length),
            (Row::First | Row::Memory | Row::WakeUps, _) => unreachable!("measured above"),
        };
        report.add(path, contender, row, figure);
    }
}

async fn first_call(contender: Contender, path: Path) -> f64 {
    let mut rigs = Vec::new();
    for _ in 0..FIRST_CALLS {
        rigs.push(Rig::start(contender, path).await);
    }
    for rig in &rigs {
        converge(rig.nodes()).await;
    }
    sleep(SETTLE).await;
    let mut times = Vec::new();
    for rig in &rigs {
        times.push(rig.call_once().await);
    }
    times.sort();
    times[FIRST_CALLS / 2].as_secs_f64() * 1e3
}

pub enum Mesh {
    /// From the far node to the near one.
    Bridges(Vec<Node>),
    Tunnel(Tunnel),
}

impl Mesh {
    pub fn nodes(&self) -> &[Node] {
        match self {
            Self::Bridges(nodes) => nodes,
            Self::Tunnel(tunnel) => &tunnel.nodes,
        }
    }
}

struct Rig {
    contender: Contender,
    mesh: Mesh,
    nginx: Nginx,
}

impl Rig {
    async fn start(contender: Contender, path: Path) -> Self {
        let (mesh, nginx) = match contender {
            Contender::Sapwood => start_bridges(sapwood, path).await,
            Contender::Axl => start_bridges(axl, path).await,
            Contender::Tunnel => {
                let tunnel = Tunnel::start((path == Path::Relay).then(stock)).await;
                let _inside = tunnel.far.enter();
                let nginx = Nginx::start(Ipv6Addr::UNSPECIFIED.into()).await;
                (Mesh::Tunnel(tunnel), nginx)
            }
        };
        let rig = Self {
            contender,
            mesh,
            nginx,
        };
        if contender == Contender::Sapwood {
            let endpoint = format!("http://{}/mcp", rig.nginx.port.address());
            let service = json!({"service": "registered", "endpoint": endpoint});
            rig.far().register_with(service).await;
        }
        rig
    }

    fn nodes(&self) -> &[Node] {
        self.mesh.nodes()
    }

    fn far(&self) -> &Node {
        self.nodes().first().unwrap()
    }

    fn near(&self) -> &Node {
        self.nodes().last().unwrap()
    }

    /// Gives `load` the URL to call, in the network where that URL works.
    async fn at_near_end<T>(&self, backend: Backend, load: impl AsyncFnOnce(&str) -> T) -> T {
        if let Mesh::Tunnel(tunnel) = &self.mesh {
            let _inside = tunnel.near.enter();
            let port = self.nginx.port.number;
            return load(&format!("http://[{}]:{port}/mcp", tunnel.far_address)).await;
        }
        let service = match backend {
            Backend::Service => "registered",
            Backend::Router => "routed",
        };
        let path = format!("/mcp/{}/{service}", self.far().id);
        load(&self.near().url(&path)).await
    }

    async fn call_once(&self) -> Duration {
        let backend = match self.contender {
            Contender::Axl => Backend::Router,
            _ => Backend::Service,
        };
        self.at_near_end(backend, calls::once).await
    }

    async fn call_rate(&self, backend: Backend, connections: u32, length: Duration) -> f64 {
        let load = async |url: &str| calls::per_second(url, connections, length).await;
        self.at_near_end(backend, load).await
    }
}

async fn start_bridges(node: fn() -> Spec, path: Path) -> (Mesh, Nginx) {
    let nginx = Nginx::start(Ipv4Addr::LOCALHOST.into()).await;
    let far = node().router_port(nginx.port.number);
    let relay = (path == Path::Relay).then(node);
    let nodes = link_up([far].into_iter().chain(relay).chain([node()])).await;
    (Mesh::Bridges(nodes), nginx)
}
