//! The web console: its files, and signing in to it. The rest of it is a client of the public API.

mod assets;
mod tickets;

use std::sync::Arc;

use axum::routing;
use http::Method;

use self::tickets::{Ticket, Tickets};
use crate::access::OperatorKey;
use crate::web::routing::{Router, get, post};

pub fn routes(key: &OperatorKey) -> Router {
    Router::new()
        .internal("/", routing::get(assets::page))
        .internal("/console/{*file}", routing::get(assets::file))
        .route("/tickets", post(tickets::issue))
        .route(
            "/sign-in",
            get(tickets::check).raw(Method::POST, tickets::redeem, |it| it.takes::<Ticket>()),
        )
        .with_state(Arc::new(Tickets::new(key)))
}
