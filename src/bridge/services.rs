//! The MCP servers that this node publishes.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use http::StatusCode;
use parking_lot::RwLock;

use super::mcp::own::check_not_own;
use super::mcp::{Roster, Server};
use super::share::Acquaintances;
use crate::access::{Caller, Grants, Outbound, Scope};
use crate::config::{Config, ServiceConfig, Source, check_service_name};
use crate::identity::PeerId;
use crate::store::Database;
use crate::web::{Problem, jsonrpc};

const MAX_SERVICES: usize = 1024;

/// Who published a service. Only the same or a higher authority can change it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Publisher {
    Program,
    Operator,
    ConfigFile,
}

impl Publisher {
    fn of(caller: Caller) -> Self {
        match caller {
            Caller::Operator => Self::Operator,
            _ => Self::Program,
        }
    }
}

pub struct Service {
    pub config: ServiceConfig,
    pub registered_at: DateTime<Utc>,
    pub server: Arc<Server>,
    publisher: Publisher,
}

pub struct Services {
    database: Database,
    outbound: Outbound,
    roster: Arc<Roster>,
    table: RwLock<BTreeMap<String, Arc<Service>>>,
}

impl Services {
    #[cfg(feature = "platform")]
    pub fn roster(&self) -> &Arc<Roster> {
        &self.roster
    }

    pub async fn load(
        config: &Config,
        database: Database,
        outbound: Outbound,
        known: Acquaintances,
    ) -> anyhow::Result<Self> {
        let rows: Vec<(String, String, bool, String)> = database
            .with(|db| {
                db.prepare("SELECT name, config, by_operator, registered_at FROM services")?
                    .query_map([], |row| row.try_into())?
                    .collect()
            })
            .await?;
        let services = Self {
            database,
            outbound,
            roster: Arc::new(Roster::new(known)),
            table: RwLock::default(),
        };
        for (name, stored, by_operator, at) in rows {
            let publisher = if by_operator {
                Publisher::Operator
            } else {
                Publisher::Program
            };
            services.insert(name, serde_json::from_str(&stored)?, publisher, at.parse()?);
        }
        for (name, service) in config.services.clone() {
            check_not_own(&name)?;
            // The rest of the node is of use meanwhile, and the command may yet be installed.
            if let Err(fault) = check_command(&service.source).await {
                tracing::warn!("service {name}: {fault}");
            }
            services.insert(name, service, Publisher::ConfigFile, now());
        }
        Ok(services)
    }

    pub fn get(&self, name: &str) -> Option<Arc<Service>> {
        self.table.read().get(name).cloned()
    }

    pub fn all(&self) -> BTreeMap<String, Arc<Service>> {
        self.table.read().clone()
    }

    /// The names of those that `caller` may use.
    pub fn usable_by(&self, caller: Caller, grants: &Grants) -> Vec<String> {
        let table = self.table.read();
        let usable = table.iter().filter(|&(name, service)| {
            grants.permit(caller, &Scope::Service(name.clone()), &service.config.allow)
        });
        usable.map(|(name, _)| name.clone()).collect()
    }

    /// Whether any service's list holds this very id.
    pub fn names(&self, peer: &PeerId) -> bool {
        let table = self.table.read();
        table
            .values()
            .any(|service| service.config.allow.names(peer))
    }

    /// Stops the processes of peers that may no longer use their service.
    pub fn dismiss_refused(&self, grants: &Grants, own_id: PeerId) {
        for (name, service) in self.all() {
            let (scope, allow) = (Scope::Service(name), &service.config.allow);
            let is_refused =
                |peer| peer != own_id && !grants.permit(Caller::Peer(peer), &scope, allow);
            service.server.dismiss(is_refused);
        }
    }

    /// Stops all processes, for good, and waits until they are gone.
    pub async fn close(&self) {
        self.roster.close().await;
    }

    pub async fn publish(
        &self,
        caller: Caller,
        name: &str,
        config: ServiceConfig,
    ) -> Result<(), Problem> {
        check_service_name(name)?;
        check_not_own(name)?;
        let (publisher, at) = (Publisher::of(caller), now());
        if matches!(config.source, Source::Command(_)) && publisher < Publisher::Operator {
            return Err(Problem::forbidden(
                "a command needs the operator's key: use `sapwood serve`, or the config file",
            ));
        }
        check_command(&config.source).await?;
        let stored = jsonrpc::raw(&config);
        // The database's lock also keeps two changes to one name from crossing.
        let publish = |db: &mut rusqlite::Connection| {
            if let Err(refusal) = self.check_change(name, publisher) {
                return Ok(Err(refusal));
            }
            let row = (
                name,
                stored.get(),
                publisher == Publisher::Operator,
                at.to_rfc3339(),
            );
            db.execute("INSERT OR REPLACE INTO services VALUES (?, ?, ?, ?)", row)?;
            self.insert(name.to_owned(), config, publisher, at);
            Ok(Ok(()))
        };
        self.database.with(publish).await?
    }

    pub async fn withdraw(&self, caller: Caller, name: &str) -> Result<(), Problem> {
        let withdraw = |db: &mut rusqlite::Connection| {
            if self.get(name).is_none() {
                return Ok(Err(not_found(name)));
            }
            if let Err(refusal) = self.check_change(name, Publisher::of(caller)) {
                return Ok(Err(refusal));
            }
            db.execute("DELETE FROM services WHERE name = ?", [name])?;
            if let Some(old) = self.table.write().remove(name) {
                old.server.retire();
            }
            Ok(Ok(()))
        };
        self.database.with(withdraw).await?
    }

    fn check_change(&self, name: &str, by: Publisher) -> Result<(), Problem> {
        let table = self.table.read();
        let reason = match table.get(name).map(|service| service.publisher) {
            None if table.len() >= MAX_SERVICES => {
                &format!("cannot be added: {MAX_SERVICES} services are the limit")
            }
            Some(Publisher::ConfigFile) => {
                "is set in the config file, and can be changed only there"
            }
            Some(publisher) if publisher > by => "can be changed only with the operator's key",
            _ => return Ok(()),
        };
        Err(Problem::new(
            StatusCode::CONFLICT,
            format_args!("service {name} {reason}"),
        ))
    }

    fn insert(&self, name: String, config: ServiceConfig, publisher: Publisher, at: DateTime<Utc>) {
        let mut table = self.table.write();
        // A server that is published again as it was keeps its sessions.
        let server = match table.get(&name) {
            Some(old) if old.config.source == config.source => old.server.clone(),
            old => {
                old.inspect(|old| old.server.retire());
                Arc::new(Server::new(
                    &name,
                    &config.source,
                    &self.outbound,
                    &self.roster,
                ))
            }
        };
        let service = Service {
            config,
            registered_at: at,
            server,
            publisher,
        };
        table.insert(name, Arc::new(service));
    }
}

async fn check_command(source: &Source) -> Result<(), Problem> {
    let Source::Command(program) = source.clone() else {
        return Ok(());
    };
    let found = tokio::task::spawn_blocking(move || program.locate()).await;
    found
        .map_err(Problem::internal)?
        .map(drop)
        .map_err(Problem::bad_request)
}

pub fn not_found(name: &str) -> Problem {
    Problem::not_found(format_args!("Service not found: {name}"))
}

fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(6)
}
