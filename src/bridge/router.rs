//! The routes of AXL's router, served from the built-in registry.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::mcp::{self, Routed, Routing};
use super::{Bridge, Ctx};
use crate::access::{Allow, Caller, Scope};
use crate::config::{ServiceConfig, Source};
use crate::web::{Problem, body};

#[derive(Deserialize, JsonSchema)]
pub struct Registration {
    service: String,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Service")]
pub struct Listing {
    /// The URL, or `stdio:` and the command. A login, arguments and variables may hold secrets.
    endpoint: String,
    registered_at: String,
    healthy: bool,
    allow: Allow,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Registered")]
pub struct Report {
    status: &'static str,
    service: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
    service_count: usize,
}

pub async fn register(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
    content: Body,
) -> Response {
    let published = async { publish(&bridge, caller, body::read_json(content).await?).await };
    report("registered", published.await)
}

async fn publish(
    bridge: &Bridge,
    caller: Caller,
    registration: Registration,
) -> Result<String, Problem> {
    let Registration {
        service: name,
        mut settings,
    } = registration;
    // AXL's router passes over keys that it does not know.
    let known = ["endpoint", "command", "args", "env", "cwd", "allow"];
    settings.retain(|key, value| known.contains(&key.as_str()) && !value.is_null());
    // Only a URL is open to all by default, as in AXL.
    if !settings.contains_key("command") {
        settings.entry("allow").or_insert(json!(Allow::Anyone));
    }
    let config = ServiceConfig::deserialize(settings).map_err(Problem::bad_request)?;
    bridge
        .services
        .publish(caller, &name, config.clone())
        .await?;
    // The operator's newer word stands, but a server that registers again lifts no revocation.
    if let (Caller::Operator, Allow::Only(peers)) = (caller, config.allow) {
        for peer in peers {
            bridge
                .grants
                .decide(peer, Scope::Service(name.clone()), None)
                .await?;
        }
    }
    bridge.grants.recheck();
    bridge.services.dismiss_refused(&bridge.grants, bridge.id);
    Ok(name)
}

pub async fn deregister(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
) -> Response {
    let withdrawn = bridge.services.withdraw(caller, &name).await;
    bridge.grants.recheck();
    report("deregistered", withdrawn.map(|()| name))
}

fn report(status: &'static str, outcome: Result<String, Problem>) -> Response {
    match outcome {
        Ok(service) => Json(Report { status, service }).into_response(),
        Err(problem) => problem.into_json(),
    }
}

pub async fn list(State(bridge): Ctx) -> Json<BTreeMap<String, Listing>> {
    let listings = bridge.services.all().into_iter().map(|(name, service)| {
        let listing = Listing {
            endpoint: match &service.config.source {
                Source::Url(url) => url.without_login(),
                Source::Command(program) => format!("stdio:{}", program.command),
            },
            registered_at: service.registered_at.to_rfc3339(),
            healthy: service.server.is_healthy(),
            allow: service.config.allow.clone(),
        };
        (name, listing)
    });
    Json(listings.collect())
}

pub async fn health(State(bridge): Ctx) -> Json<Health> {
    Json(Health {
        status: "ok",
        service_count: bridge.services.all().len(),
    })
}

pub async fn route(
    State(bridge): Ctx,
    Extension(caller): Extension<Caller>,
    content: Body,
) -> Response {
    let outcome = async {
        let content = body::read_request(content, bridge.max_message_size()).await?;
        let routing: Routing<'_> = body::parse_json(&content)?;
        let message = Bytes::from(routing.request.get().to_owned());
        mcp::far::call(&bridge, caller, &routing.service, message).await
    };
    match outcome.await {
        Ok(response) => Json(Routed {
            response: response.as_deref(),
            error: None,
        })
        .into_response(),
        Err(problem) => {
            let failure = Routed {
                response: None,
                error: Some(problem.message),
            };
            (problem.status, Json(failure)).into_response()
        }
    }
}
