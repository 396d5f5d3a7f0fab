//! Speaking to AXL nodes: length-prefixed messages over TCP, over the mesh's IPv6.

mod client;
mod envelope;
mod flows;
#[cfg(test)]
pub mod fuzz;
mod server;
mod tcp;
#[cfg(test)]
mod tests;
mod turn;

use std::sync::Arc;

pub use self::envelope::Envelope;
use self::flows::Flows;
use self::server::Server;
use super::inbound::Inbound;
use crate::config::Config;
use crate::mesh::{Datagrams, Mesh};

pub struct Axl {
    flows: Arc<Flows>,
    port: u16,
    max_message_size: usize,
}

impl Axl {
    pub fn start(config: &Config, mesh: &Mesh, packets: Datagrams, inbound: &Arc<Inbound>) -> Self {
        let flows = Arc::new(Flows::new(mesh.clone()));
        let server = Arc::new(Server::new(config, inbound.clone()));
        inbound.spawn(server.run(flows.clone(), packets));
        Self {
            flows,
            port: config.tcp_port,
            max_message_size: inbound.max_message_size,
        }
    }
}
