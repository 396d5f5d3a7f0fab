//! Carrying MCP: the HTTP exchange as it is for a real client, and whatever it takes for a lone call.

mod backend;
mod bare;
mod external;
pub mod far;
mod legacy;
pub mod near;
mod sessions;

use std::sync::Arc;

use http::{HeaderMap, header};

use self::backend::Backend;
use self::external::ExternalRouter;
pub use self::external::{Routed, Routing};
use self::sessions::Sessions;
use crate::access::Outbound;
use crate::config::{Config, ServiceConfig};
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
    pub fn new(name: &str, config: &ServiceConfig, outbound: Outbound) -> Self {
        Self {
            backend: Arc::new(Backend::new(name, config, outbound)),
            bare: bare::Memory::default(),
            legacy: legacy::Endpoints::default(),
        }
    }

    /// Whether it answered when it was last called.
    pub fn is_healthy(&self) -> bool {
        self.backend.is_healthy()
    }
}

/// Whether the caller is no MCP client, which would say what it accepts: curl, or a script written
/// for AXL. Such a caller expects one JSON reply.
fn is_casual(headers: &HeaderMap) -> bool {
    headers
        .get(header::ACCEPT)
        .is_none_or(|accept| accept == "*/*")
}
