//! The bridge: what local programs use to reach peers, and what peers reach here.
//!
//! Each relayed call has a near end, which serves the caller, and a far end below `/mesh`, which
//! talks to the inbox or the backend. Neither knows how the request crossed.

mod a2a;
mod aliases;
mod call;
mod contacts;
mod discovery;
mod gossip;
mod grants;
mod inbox;
mod links;
mod load;
mod mcp;
mod messages;
mod peer;
mod relay;
mod router;
mod routes;
mod scrape;
mod services;
mod share;
mod topics;

#[cfg(test)]
pub use self::gossip::fuzz;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use axum::extract::State;
use parking_lot::Mutex;
use tokio_util::sync::DropGuard;

use self::aliases::Aliases;
use self::contacts::Contacts;
use self::discovery::Discovery;
use self::gossip::Gossip;
use self::inbox::Inbox;
use self::links::Links;
use self::load::Load;
#[cfg(feature = "platform")]
pub use self::mcp::Connection as McpConnection;
#[cfg(feature = "terminals")]
pub use self::mcp::own::TERMINALS_ROUTE;
#[cfg(feature = "platform")]
pub use self::mcp::own::{TERMINALS, route_of};
use self::services::Services;
use self::share::Acquaintances;
use self::topics::Topics;
use crate::access::{Grants, Outbound};
use crate::config::Config;
use crate::identity::{Identity, PeerId};
use crate::mesh::Mesh;
use crate::metrics::Metrics;
use crate::store::{Database, NODE_FORMAT};
use crate::transport::Transport;
use crate::web::Problem;
use crate::web::routing::Router;

pub struct Bridge {
    id: PeerId,
    config: Config,
    mesh: Mesh,
    metrics: Metrics,
    transport: Arc<Transport>,
    grants: Arc<Grants>,
    aliases: Aliases,
    /// The names of the hosted agents that some peer has been granted, by id.
    agents: Mutex<BTreeMap<String, String>>,
    contacts: Contacts,
    known: Acquaintances,
    load: Load,
    inbox: Arc<Inbox>,
    links: Links,
    services: Services,
    mcp: mcp::Shared,
    a2a: a2a::Agent,
    gossip: Arc<Gossip>,
    discovery: Arc<Discovery>,
    topics: Topics,
    _gossip_tasks: DropGuard,
}

/// The state that every handler takes.
type Ctx = State<Arc<Bridge>>;

impl Bridge {
    pub async fn open(
        config: Config,
        identity: &Identity,
        state_dir: &Path,
        mesh: Mesh,
        transport: Arc<Transport>,
        outbound: Outbound,
    ) -> anyhow::Result<Arc<Self>> {
        let database = Database::open(&state_dir.join("node.db"), NODE_FORMAT)?;
        let spool = state_dir.join("inbox");
        let (gossip, gossip_tasks) = Gossip::new(mesh.clone(), transport.clone());
        let known = Acquaintances::default();
        let discovery = Discovery::new(identity, &mesh, &gossip, known.clone());
        let bridge = Arc::new(Self {
            id: mesh.id(),
            links: Links::load(&config, database.clone(), mesh.clone()).await?,
            mesh,
            metrics: Metrics::new()?,
            transport,
            grants: Arc::new(Grants::load(database.clone()).await?),
            aliases: Aliases::load(database.clone()).await?,
            agents: Mutex::default(),
            contacts: Contacts::load(database.clone()).await?,
            inbox: Inbox::open(database.clone(), spool, config.inbox_max_bytes).await?,
            services: Services::load(&config, database.clone(), outbound.clone(), known.clone())
                .await?,
            load: Load::new(known.clone()),
            known,
            mcp: mcp::Shared::new(&config, database, outbound.clone())?,
            a2a: a2a::Agent::new(&config, outbound)?,
            topics: Topics::new(identity, &gossip, &discovery),
            gossip,
            discovery,
            _gossip_tasks: gossip_tasks,
            config,
        });
        let weak = Arc::downgrade(&bridge);
        (bridge.known).define(move |peer| weak.upgrade().is_some_and(|it| it.knows(&peer)));
        discovery::start(&bridge);
        Ok(bridge)
    }

    pub fn routes(self: Arc<Self>) -> Router {
        routes::all().with_state(self)
    }

    pub fn id(&self) -> PeerId {
        self.id
    }

    /// The node that `name` stands for: `self`, an alias or an id.
    pub fn resolve(&self, name: &str) -> Result<PeerId, Problem> {
        match (name, self.aliases.peer(name)) {
            ("self", _) => Ok(self.id),
            (_, Some(peer)) => Ok(peer),
            _ => name.parse().map_err(|_| {
                Problem::bad_request(format_args!("{name:.80} is no peer's id or alias"))
            }),
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn grants(&self) -> &Arc<Grants> {
        &self.grants
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    /// Sets the hosted agents to list, each for the peers that have been granted it.
    pub fn list_agents(&self, names: BTreeMap<String, String>) {
        let before = std::mem::replace(&mut *self.agents.lock(), names.clone());
        if before != names {
            self.grants.recheck();
        }
    }

    /// The other nodes, with what each offers to this one.
    pub async fn discover(&self) -> Vec<discovery::Found> {
        self.discovery.search(&Default::default()).await
    }

    /// Returns once no program that it started is left.
    pub async fn shutdown(&self) {
        self.services.close().await;
    }

    fn max_message_size(&self) -> usize {
        self.config.max_message_size as usize
    }

    /// Whether the operator has named this peer anywhere, or this node has sent to it.
    fn knows(&self, peer: &PeerId) -> bool {
        let config = &self.config;
        let lists = [&config.inbox_allow, &config.router_allow, &config.a2a_allow];
        *peer == self.id
            || self.contacts.contains(peer)
            || lists.iter().any(|list| list.names(peer))
            || config.allowed_public_keys.contains(peer)
            || self.aliases.names(peer)
            || self.grants.names(peer)
            || self.services.names(peer)
    }
}
