//! The bridge's routes.

use std::sync::Arc;

use axum::extract::State;
use axum::{Json, routing};
use http::Method;
use serde_json::{Value, json};

use super::mcp::{Routed, Routing};
use super::{Bridge, Ctx, a2a, aliases, discovery, gossip, grants, links, mcp};
use super::{messages, peer, router, scrape, topics};
use crate::identity::PeerId;
use crate::mesh::Topology;
use crate::transport::{A2A_ROUTE, INBOX_ROUTE, MCP_ROUTE};
use crate::web::openapi::{BYTES, Operation, TEXT};
use crate::web::routing::{Router, USUAL_METHODS, any, delete, get, post, raw};

type Routes = Router<Arc<Bridge>>;

pub fn all() -> Routes {
    (messaging().merge(relays()).merge(registry()))
        .merge(management())
        .merge(far_ends())
}

fn messaging() -> Routes {
    let send = raw(Method::POST, messages::send, |it| {
        it.summary("Deliver a message to a peer's inbox")
            .header::<PeerId>("X-Destination-Peer-Id", true)
            .header::<String>("X-Channel", false)
            .takes_media(BYTES)
    });
    let receive = any(&[Method::GET], messages::receive, |it| {
        it.summary("Take the oldest message. `X-From-Peer-Id` names its sender")
            .replies_media(BYTES)
            .or_empty("204", "No message is waiting")
    });
    let publish = raw(Method::POST, topics::publish, |it| it.takes_media(BYTES));
    let subscribe = raw(Method::GET, topics::subscribe, Operation::streams);
    Routes::new()
        .route("/send", send)
        .route("/recv", receive)
        .route("/recv/{id}", delete(messages::acknowledge))
        .route("/recv/{id}/release", post(messages::release))
        .route("/inbox", get(messages::list).delete(messages::purge))
        .route("/discover", get(discovery::discover))
        .route("/publish/{*topic}", publish)
        .route("/subscribe/{*topic}", subscribe)
}

fn relays() -> Routes {
    const MCP_METHODS: &[Method] = &[Method::POST, Method::GET, Method::DELETE];
    let mcp = any(MCP_METHODS, mcp::near::handle, |it| {
        it.summary("A peer's MCP server")
            .at("/mcp/{peer}/{service}")
            .segments::<PeerId>()
            .json_rpc()
            .fails::<Value>()
    });
    let a2a = any(&[Method::GET, Method::POST], a2a::near::handle, |it| {
        it.summary("A peer's A2A agent, and with GET its card")
            .at("/a2a/{peer}/")
            .segments::<PeerId>()
            .json_rpc()
            .fails::<Value>()
    });
    let tunnel = any(USUAL_METHODS, peer::handle, |it| {
        it.summary("Make any request at a peer, as this node. `path` may hold slashes")
            .at("/peer/{peer}/{path}")
            .segments::<PeerId>()
            .opaque()
    });
    Routes::new()
        .route("/mcp/{*target}", mcp)
        .route("/a2a/{*target}", a2a)
        .route("/peer/{*target}", tunnel)
}

fn registry() -> Routes {
    let register = raw(Method::POST, router::register, |it| {
        let text = json!({ "type": "string" });
        let texts = json!({ "type": "array", "items": text });
        let settings = json!({ "properties": {
            "endpoint": text,
            "command": text,
            "args": texts,
            "env": { "type": "object", "additionalProperties": text },
            "cwd": text,
            "allow": texts,
        }});
        it.summary("Publish an MCP server, by its `endpoint` or its `command`")
            .takes::<router::Registration>()
            .takes_schema(settings)
            .replies::<router::Report>()
            .fails::<Value>()
    });
    let deregister = raw(Method::DELETE, router::deregister, |it| {
        it.replies::<router::Report>().fails::<Value>()
    });
    let route = raw(Method::POST, router::route, |it| {
        it.takes::<Routing>().replies::<Routed>().fails::<Routed>()
    });
    Routes::new()
        .route("/register", register)
        .route("/register/{service}", deregister)
        .route("/services", get(router::list))
        .route("/health", get(router::health))
        .route("/route", route)
}

fn management() -> Routes {
    let metrics = raw(Method::GET, scrape::handle, |it| {
        it.summary("Metrics for Prometheus").replies_media(TEXT)
    });
    let aliases = get(aliases::list).raw(
        Method::POST,
        aliases::set,
        Operation::takes::<aliases::Alias>,
    );
    let links =
        delete(links::remove).raw(Method::POST, links::add, Operation::takes::<links::Link>);
    let grants = get(grants::list).raw(
        Method::POST,
        grants::change,
        Operation::takes::<grants::Change>,
    );
    Routes::new()
        .route("/topology", get(topology))
        .route("/metrics", metrics)
        .route("/aliases", aliases)
        .route("/aliases/{name}", delete(aliases::remove))
        .route("/links", links)
        .route("/links/retry", post(links::retry))
        .route("/ping/{peer}", get(links::ping))
        .route("/grants", grants)
}

fn far_ends() -> Routes {
    let below = |route| format!("{route}/{{*target}}");
    Routes::new()
        .internal(INBOX_ROUTE, routing::post(messages::accept))
        .internal(&below(MCP_ROUTE), routing::any(mcp::far::handle))
        .internal(A2A_ROUTE, routing::any(a2a::handle))
        .internal(&below(A2A_ROUTE), routing::any(a2a::handle))
        .internal(discovery::SYNC_ROUTE, routing::post(discovery::answer_sync))
        .internal(
            discovery::LISTING_ROUTE,
            routing::post(discovery::answer_listing),
        )
        .internal(gossip::ROUTE, routing::post(gossip::accept))
}

async fn topology(State(bridge): Ctx) -> Json<Topology> {
    Json(bridge.mesh.topology())
}
