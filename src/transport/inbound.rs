//! What both listeners need to answer a peer.

use tokio_util::sync::CancellationToken;

use super::Handler;
use super::room::Room;
use crate::config::Config;

/// How much all callers together may have of each scarce thing.
#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// Bytes, for open exchanges and what has arrived of their bodies.
    pub memory: usize,
    pub axl_connections: usize,
    /// Bytes, for the messages that AXL nodes have begun.
    pub axl_memory: usize,
}

impl Limits {
    pub fn of(config: &Config) -> Self {
        Self {
            connections: 4096,
            memory: 1 << 30,
            axl_connections: config.max_concurrent_conns.into(),
            axl_memory: 512 << 20,
        }
    }
}

pub struct Inbound {
    pub handler: Handler,
    pub max_message_size: usize,
    pub connections: Room,
    pub memory: Room,
    pub axl_connections: Room,
    pub axl_memory: Room,
    pub stop: CancellationToken,
}

impl Inbound {
    pub fn new(config: &Config, limits: Limits, handler: Handler) -> Self {
        Self {
            handler,
            max_message_size: config.max_message_size as usize,
            connections: Room::new(limits.connections),
            memory: Room::new(limits.memory),
            axl_connections: Room::new(limits.axl_connections),
            axl_memory: Room::new(limits.axl_memory),
            stop: CancellationToken::new(),
        }
    }

    /// Runs `task` in the background until it ends or the transport shuts down.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}
