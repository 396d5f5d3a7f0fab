//! How the platform, the sandboxes and the terminals plug into a node. None knows of another.

use std::sync::Arc;

use axum::response::Response;
use tokio_util::sync::CancellationToken;

use crate::access::{Class, Keyring, Outbound};
use crate::app::Entrance;
use crate::bridge::Bridge;
use crate::store::StateDir;
use crate::web::Problem;
use crate::web::routing::Router;

/// What a part is given.
pub struct Context<'a> {
    pub bridge: &'a Arc<Bridge>,
    pub state: &'a StateDir,
    pub outbound: &'a Outbound,
    pub entrance: Entrance,
    /// The URL at which programs on this machine reach the node.
    pub url: String,
    /// Cancelled when the node stops.
    pub stop: CancellationToken,
}

/// What a part gives.
pub struct Part {
    pub class: Class,
    /// Called when a request first needs them.
    pub routes: Box<dyn FnOnce() -> Router + Send>,
    /// Puts a refusal in the form that this part's callers expect.
    pub refuse: fn(Problem) -> Response,
    pub keys: Option<Arc<dyn Keyring>>,
}

/// Opens the parts that were built in.
pub async fn open_all(context: &Context<'_>) -> anyhow::Result<Vec<Part>> {
    Ok(vec![
        #[cfg(feature = "platform")]
        crate::platform::open(context).await?,
        #[cfg(feature = "sandbox")]
        crate::sandbox::open(context).await?,
        #[cfg(feature = "terminals")]
        crate::terminals::open(context).await?,
    ])
}
