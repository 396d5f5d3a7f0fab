//! Carrying MCP: the HTTP exchange as it is for a real client, and whatever it takes for a lone call.

mod backend;
mod bare;
#[cfg(feature = "platform")]
mod connection;
mod external;
pub mod far;
mod legacy;
pub mod near;
pub mod own;
mod sessions;
mod stdio;

use std::sync::Arc;

use http::{HeaderMap, header};

use self::backend::Backend;
#[cfg(feature = "platform")]
pub use self::connection::Connection;
use self::external::ExternalRouter;
pub use self::external::{Routed, Routing};
use self::sessions::Sessions;
pub use self::stdio::Roster;
use crate::access::Outbound;
use crate::config::{Config, Source};
use crate::identity::PeerId;
use crate::store::Database;

/// What the far end keeps for all services.
pub struct Shared {
    sessions: Sessions,
    pub external: Option<ExternalRouter>,
}

impl Shared {
    pub fn new(config: &Config, database: Database, outbound: Outbound) -> anyhow::Result<Self> {
        Ok(Self {
            sessions: Sessions::new(database),
            external: config.router()?.map(|at| ExternalRouter::new(at, outbound)),
        })
    }
}

/// One published server, with what has been learned of it.
pub struct Server {
    backend: Arc<Backend>,
    bare: bare::Memory,
    legacy: legacy::Endpoints,
}

impl Server {
    pub fn new(name: &str, source: &Source, outbound: &Outbound, roster: &Arc<Roster>) -> Self {
        Self {
            backend: Arc::new(Backend::new(name, source, outbound, roster)),
            bare: bare::Memory::default(),
            legacy: legacy::Endpoints::default(),
        }
    }

    /// Whether it answered when it was last called.
    pub fn is_healthy(&self) -> bool {
        self.backend.is_healthy()
    }

    /// Stops the processes that it runs for the peers that `is_refused` picks.
    pub fn dismiss(&self, is_refused: impl Fn(PeerId) -> bool) {
        if let Some(server) = self.backend.stdio() {
            server.dismiss(is_refused);
        }
    }

    /// Stops all its processes, for good.
    pub fn retire(&self) {
        if let Some(server) = self.backend.stdio() {
            server.retire();
        }
    }
}

/// Whether the caller is no MCP client, which would say what it accepts: curl, or a script written
/// for AXL. Such a caller expects one JSON reply.
fn is_casual(headers: &HeaderMap) -> bool {
    headers
        .get(header::ACCEPT)
        .is_none_or(|accept| accept == "*/*")
}
