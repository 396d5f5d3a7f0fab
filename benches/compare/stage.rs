//! One contender's nodes, and the way from the near end to a backend at the far end.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use serde_json::json;

use crate::calls;
use crate::nginx::{Answers, Nginx};
use crate::pipe::{Pipe, Way};
use crate::plan::{Contender, Path};
use crate::support::{
    Namespace, Node, Process, Spec, Tunnel, axl, converge, link_up, sapwood, stock,
};
use crate::wrk::Target;

pub enum Mesh {
    /// From the far node to the near one.
    Bridges(Vec<Node>),
    Tunnel(Tunnel),
    Pipe(Pipe, Way),
}

impl Mesh {
    pub fn nodes(&self) -> &[Node] {
        match self {
            Self::Bridges(nodes) => nodes,
            Self::Tunnel(tunnel) => &tunnel.nodes,
            Self::Pipe(..) => &[],
        }
    }

    /// From the far end to the near one.
    pub fn pids(&self) -> Vec<u32> {
        match self {
            Self::Pipe(_, way) => way.processes.iter().map(Process::pid).collect(),
            _ => self.nodes().iter().map(|it| it.process.pid()).collect(),
        }
    }

    /// The near end's network, if it is not this program's.
    fn near_network(&self) -> Option<&Namespace> {
        match self {
            Self::Bridges(_) => None,
            Self::Tunnel(tunnel) => Some(&tunnel.near),
            Self::Pipe(pipe, _) => Some(&pipe.near),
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
        if contender.is_pipe() {
            return Self::over_pipe(contender, answers).await;
        }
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

    async fn over_pipe(contender: Contender, answers: Answers) -> Self {
        let pipe = Pipe::lay(contender == Contender::Tcp);
        let nginx = {
            let _inside = pipe.far.enter();
            Nginx::start(backend_host(contender), answers).await
        };
        let way = pipe.open(nginx.port.number).await;
        Self {
            contender,
            nginx_url: format!("http://{}:{}/mcp", way.host, nginx.port.number),
            nginx,
            mesh: Mesh::Pipe(pipe, way),
        }
    }

    /// The time of one call to nginx, on a new connection.
    pub async fn call_once(&self) -> Duration {
        let _inside = self.mesh.near_network().map(Namespace::enter);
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
            _ => None,
        }
    }

    pub fn at_near_end<T>(&self, work: impl FnOnce() -> T) -> T {
        let _inside = self.mesh.near_network().map(Namespace::enter);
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
        Contender::Dumbpipe | Contender::Tcp => unreachable!("a pipe has no nodes"),
    }
}

/// Where a backend listens. Those that listen everywhere are in the far end's private network.
pub fn backend_host(contender: Contender) -> IpAddr {
    match contender {
        Contender::Tunnel => Ipv6Addr::UNSPECIFIED.into(),
        Contender::Tcp => Ipv4Addr::UNSPECIFIED.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    }
}
