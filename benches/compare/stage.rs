//! One contender's nodes, and the way from the near end to a backend at the far end.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use serde_json::json;

use crate::calls;
use crate::nginx::{Answers, Nginx};
use crate::plan::{Contender, Path};
use crate::support::{Node, Spec, Tunnel, axl, converge, link_up, sapwood, stock};
use crate::wrk::Target;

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

pub struct Stage {
    pub contender: Contender,
    pub mesh: Mesh,
    pub nginx: Nginx,
    pub nginx_url: String,
}

impl Stage {
    pub async fn start(contender: Contender, path: Path, answers: Answers) -> Self {
        let relay = (path == Path::Relay).then(|| node(contender));
        let (mesh, nginx) = if contender == Contender::Tunnel {
            let tunnel = Tunnel::start(relay).await;
            let _inside = tunnel.far.enter();
            let nginx = Nginx::start(backend_host(contender), answers).await;
            (Mesh::Tunnel(tunnel), nginx)
        } else {
            let nginx = Nginx::start(backend_host(contender), answers).await;
            let far = node(contender).router_port(nginx.port.number);
            let specs = [far].into_iter().chain(relay).chain([node(contender)]);
            (Mesh::Bridges(link_up(specs).await), nginx)
        };
        let mut stage = Self {
            contender,
            mesh,
            nginx,
            nginx_url: String::new(),
        };
        converge(stage.mesh.nodes()).await;
        stage.nginx_url = stage.publish("nginx", stage.nginx.port.number).await;
        stage
    }

    /// The time of one call to nginx, on a new connection.
    pub async fn call_once(&self) -> Duration {
        let _inside = self.tunnel().map(|tunnel| tunnel.near.enter());
        calls::once(&self.nginx_url).await
    }

    pub fn far(&self) -> &Node {
        &self.mesh.nodes()[0]
    }

    pub fn near(&self) -> &Node {
        self.mesh.nodes().last().unwrap()
    }

    pub fn tunnel(&self) -> Option<&Tunnel> {
        match &self.mesh {
            Mesh::Tunnel(tunnel) => Some(tunnel),
            Mesh::Bridges(_) => None,
        }
    }

    pub fn at_near_end<T>(&self, work: impl FnOnce() -> T) -> T {
        let _inside = self.tunnel().map(|tunnel| tunnel.near.enter());
        work()
    }

    /// The near end's URL for a backend on `port`. AXL reaches only its router, whatever the name.
    pub async fn publish(&self, service: &str, port: u16) -> String {
        if let Some(tunnel) = self.tunnel() {
            return format!("http://[{}]:{port}/mcp", tunnel.far_address);
        }
        if self.contender == Contender::Sapwood {
            let endpoint = format!("http://127.0.0.1:{port}/mcp");
            let registration = json!({"service": service, "endpoint": endpoint});
            self.far().register_with(registration).await;
        }
        self.service_url(service)
    }

    pub fn service_url(&self, service: &str) -> String {
        let far = self.far().id;
        self.near().url(&format!("/mcp/{far}/{service}"))
    }

    pub fn nginx_target(&self) -> Target {
        Target::client(&self.nginx_url)
    }
}

pub fn node(contender: Contender) -> Spec {
    match contender {
        Contender::Sapwood => sapwood(),
        Contender::Axl => axl(),
        Contender::Tunnel => stock(),
    }
}

/// Where a backend listens. The tunnel's is in the far node's private network.
pub fn backend_host(contender: Contender) -> IpAddr {
    match contender {
        Contender::Tunnel => Ipv6Addr::UNSPECIFIED.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    }
}
