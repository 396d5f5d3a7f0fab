//! The web console: its files, and signing in to it. The rest of it is a client of the public API.

mod assets;
mod tickets;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use self::tickets::Tickets;
use crate::access::OperatorKey;

pub fn routes(key: &OperatorKey) -> Router {
    Router::new()
        .route("/", get(assets::page))
        .route("/console/{*file}", get(assets::file))
        .route("/tickets", post(tickets::issue))
        .route("/sign-in", get(tickets::check).post(tickets::redeem))
        .with_state(Arc::new(Tickets::new(key)))
}
