//! The agent platform: hosted agents, and all that they use. It serves `/v1`.

mod a2a;
mod agents;
mod api;
mod autonomy;
mod db;
mod keys;
mod logs;
mod mcp;
mod memory;
mod models;
mod oauth;
mod offload;
mod peers;
mod quota;
mod rate_limit;
mod retention;
mod runs;
mod scheduler;
mod sessions;
mod tasks;
mod tool_keys;
mod tools;
mod usage;
mod vault;
mod wallets;
mod workflows;

use std::sync::Arc;

use axum::extract::State;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::api::Error;
use self::db::{Bus, Db, Locks};
use self::rate_limit::RateLimit;
use self::vault::Vault;
use crate::access::{Class, Outbound};
use crate::app::Entrance;
use crate::bridge::Bridge;
use crate::config::Config;
use crate::part::{Context, Part};
use crate::web::routing::Router;

struct Platform {
    bridge: Arc<Bridge>,
    entrance: Entrance,
    outbound: Outbound,
    stop: CancellationToken,
    db: Db,
    bus: Bus,
    locks: Locks,
    vault: Vault,
    rate_limit: RateLimit,
    passes: quota::Passes,
    memories: memory::Memories,
    courier: wallets::Courier,
    mcp: mcp::Links,
    runs: runs::Runs,
    relay: OnceCell<models::Relay>,
    a2a: a2a::Running,
    plans: workflows::Plans,
    archive: workflows::archive::Archive,
    retention: retention::Retention,
}

/// The state that every handler takes.
type Ctx = State<Arc<Platform>>;
type Routes = Router<Arc<Platform>>;

pub async fn open(context: &Context<'_>) -> anyhow::Result<Part> {
    let config = context.bridge.config();
    oauth::check_config(config)?;
    let (db, bus, locks) = db::open(context).await?;
    let platform = Arc::new(Platform {
        bridge: context.bridge.clone(),
        entrance: context.entrance.clone(),
        outbound: context.outbound.clone(),
        stop: context.stop.clone(),
        vault: Vault::open(config, context.state)?,
        rate_limit: RateLimit::new(config.rate_limit),
        passes: quota::Passes::default(),
        mcp: mcp::Links::default(),
        runs: runs::Runs::default(),
        relay: OnceCell::new(),
        a2a: a2a::Running::default(),
        memories: memory::Memories::default(),
        courier: wallets::Courier::default(),
        plans: workflows::Plans::default(),
        archive: workflows::archive::Archive::default(),
        retention: retention::Retention::default(),
        db,
        bus,
        locks,
    });
    if platform.db.is_made() {
        platform.vault.check(&platform.db).await?;
        start(&platform);
    } else {
        platform.spawn(start_when_used(platform.clone()));
    }
    Ok(Part {
        class: Class::Platform,
        keys: Some(platform.clone()),
        routes: Box::new(|| routes(platform)),
        refuse: |problem| Error::from(problem).into_response(),
    })
}

/// Starts the work that goes on in the background.
fn start(platform: &Arc<Platform>) {
    platform.spawn(a2a::keep_listed(platform.clone()));
    memory::start(platform);
    wallets::start(platform);
    scheduler::start(platform);
    retention::start(platform);
}

async fn start_when_used(platform: Arc<Platform>) {
    platform.db.until_made().await;
    // A new database takes any key, so this can only fail to write. The next start tries again.
    if let Err(error) = Box::pin(platform.vault.check(&platform.db)).await {
        tracing::warn!("cannot note which key seals the platform's secrets: {error:#}");
    }
    start(&platform);
}

fn routes(platform: Arc<Platform>) -> Router {
    Routes::new()
        .merge(a2a::routes())
        .merge(keys::routes())
        .merge(tools::routes())
        .merge(tool_keys::routes())
        .merge(mcp::routes())
        .merge(oauth::routes())
        .merge(memory::routes())
        .merge(wallets::routes())
        .merge(agents::routes())
        .merge(models::routes())
        .merge(sessions::routes())
        .merge(runs::routes())
        .merge(usage::routes())
        .merge(logs::routes())
        .merge(autonomy::routes())
        .merge(tasks::routes())
        .merge(workflows::routes())
        .sharing(Error::describe)
        .route_layer(from_fn_with_state(platform.clone(), rate_limit::enforce))
        .with_state(platform)
}

impl Platform {
    fn config(&self) -> &Config {
        self.bridge.config()
    }

    /// Runs `task` in the background, until it ends or the node stops.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(
            self.stop
                .clone()
                .run_until_cancelled_owned(crate::web::trace::carry(task)),
        );
    }
}

#[cfg(test)]
pub mod fuzz {
    pub use super::tools::fuzz::SLOTS;
    pub use super::workflows::fuzz::{EXPRESSIONS, TEMPLATES};
}
