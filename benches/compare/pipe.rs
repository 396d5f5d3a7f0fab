//! Two networks that a cable joins and that have no way out, with TCP carried between them either
//! by iroh's `dumbpipe` or by nothing at all.

use std::process::Command;
use std::time::Duration;

use crate::support::{FAR_HOST, Namespace, Process, iperf, outside_path, two_networks};

const IPERF_PORT: u16 = 5201;

pub struct Pipe {
    pub near: Namespace,
    pub far: Namespace,
    is_plain: bool,
}

/// The way from the near network to one port of the far one.
pub struct Way {
    pub host: &'static str,
    /// The far one and the near one. Plain TCP has none.
    pub processes: Vec<Process>,
}

impl Pipe {
    pub fn lay(is_plain: bool) -> Self {
        let (near, far) = two_networks();
        Self {
            near,
            far,
            is_plain,
        }
    }

    pub async fn open(&self, port: u16) -> Way {
        if self.is_plain {
            return Way {
                host: FAR_HOST,
                processes: Vec::new(),
            };
        }
        let address = format!("127.0.0.1:{port}");
        let mut far = dumbpipe(&self.far, &["listen-tcp", "--host", &address]);
        let log = far.wait_for_log("connect-tcp ").await;
        let ticket = log.split_whitespace().last().unwrap();
        let mut near = dumbpipe(&self.near, &["connect-tcp", "--addr", &address, ticket]);
        // It listens once it has given up on its relays, and says nothing more.
        near.wait_for_log("home relay").await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        Way {
            host: "127.0.0.1",
            processes: vec![far, near],
        }
    }

    pub async fn iperf(&self, arguments: &[&str]) -> serde_json::Value {
        let way = self.open(IPERF_PORT).await;
        iperf([&self.near, &self.far], way.host, arguments).await
    }
}

fn dumbpipe(network: &Namespace, arguments: &[&str]) -> Process {
    let _inside = network.enter();
    let mut command = Command::new(outside_path("DUMBPIPE_BIN"));
    Process::spawn(command.env_clear().args(arguments))
}
