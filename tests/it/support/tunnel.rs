//! Two stock Yggdrasil nodes with TUN devices, each in a network of its own.

use std::process::Command;

use serde_json::Value;

use super::{Namespace, Node, Process, Spec, link_up, run, stock};

// From a block reserved for documentation.
const NEAR_HOST: &str = "192.0.2.1";
pub const FAR_HOST: &str = "192.0.2.2";

/// A near network and a far one, at [`FAR_HOST`], that a cable joins and that have no way out.
pub fn two_networks() -> (Namespace, Namespace) {
    let (near, far) = (Namespace::new(), Namespace::new());
    Namespace::connect([(&near, NEAR_HOST), (&far, FAR_HOST)]);
    (near, far)
}

pub struct Tunnel {
    /// The far node, the relay if there is one, and the near node.
    pub nodes: Vec<Node>,
    /// The far node's address on the mesh.
    pub far_address: String,
    /// The near node's network. The relay is here too.
    pub near: Namespace,
    pub far: Namespace,
}

impl Tunnel {
    /// Starts the nodes, without waiting for their tree.
    pub async fn start(relay: Option<Spec>) -> Self {
        let (near, far) = two_networks();
        let end = || stock().set("IfName", "auto");

        let far_node = {
            let _inside = far.enter();
            end().host(FAR_HOST).start().await
        };
        let _inside = near.enter();
        let mut rest: Vec<_> = relay.into_iter().chain([end()]).collect();
        let first = rest.remove(0).dial(&far_node);
        let rest = link_up([first].into_iter().chain(rest)).await;
        Self {
            far_address: far_node.address().await,
            nodes: [far_node].into_iter().chain(rest).collect(),
            near,
            far,
        }
    }

    pub async fn iperf(&self, arguments: &[&str]) -> Value {
        iperf([&self.near, &self.far], &self.far_address, arguments).await
    }
}

/// Runs iperf3 from the near network to the far one, at `host`, and returns the receiver's totals.
pub async fn iperf([near, far]: [&Namespace; 2], host: &str, arguments: &[&str]) -> Value {
    let mut server = {
        let _inside = far.enter();
        Process::spawn(Command::new("iperf3").args(["--server", "--one-off", "--forceflush"]))
    };
    server.wait_for_log("listening").await;
    let _inside = near.enter();
    let mut client = Command::new("iperf3");
    client.args(["--json", "--client", host]);
    let report = run(client.args(arguments)).await.success();
    let mut report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["error"].is_null(), "iperf3: {}", report["error"]);
    report["end"]["sum_received"].take()
}
