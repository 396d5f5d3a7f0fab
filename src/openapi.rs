//! `/openapi.json`. The document is made for each request, so an idle node does not hold it.

use std::collections::HashSet;
use std::sync::Arc;

use axum::response::Response;
use http::Method;
use serde_json::{Value, json};

use crate::access::Class;
use crate::web::openapi::{Operation, Schemas, TEXT};
use crate::web::routing::{Entry, Router};
use crate::web::{Problem, body, jsonrpc};

const ABOUT: &str = "The HTTP API of one Sapwood node. `x-class` says who may call an operation. \
    Where no security is among the choices, a caller on this machine who is the node's user needs \
    no key. A peer with the grant reaches the same operations below `/peer/{peer}`.";

/// `routes`, and the route that describes them.
pub fn publish(routes: Router) -> axum::Router {
    let (routes, entries) = routes.into_parts();
    let entries: Arc<[Entry]> = entries.into();
    let handler = axum::routing::get(move || serve(entries.clone()));
    routes.route("/openapi.json", handler)
}

async fn serve(entries: Arc<[Entry]>) -> Result<Response, Problem> {
    let text = tokio::task::spawn_blocking(move || jsonrpc::to_bytes(&document(&entries)));
    Ok(body::json(text.await.map_err(Problem::internal)?))
}

fn document(entries: &[Entry]) -> Value {
    let (mut paths, mut schemas, mut ids) = (json!({}), Schemas::default(), HashSet::new());
    for entry in entries {
        let class = Class::of(&entry.pattern);
        let mut operation = Operation::new(&entry.pattern, schemas);
        entry.describe(&mut operation);
        // Only a part has a form of its own for the guard's refusals.
        if class.scope().is_none() {
            operation.fails_media(TEXT);
        }
        let has_body = !matches!(entry.method, Method::GET | Method::DELETE);
        let (path, mut object, rest) = operation.finish(has_body);
        schemas = rest;

        let method = entry.method.as_str().to_lowercase();
        let (tag, mut id) = names(entry.handler);
        // One handler may serve several methods, or several paths.
        if (entries.iter()).any(|it| it.handler == entry.handler && it.method != entry.method) {
            id = format!("{id}_{method}");
        }
        for segment in path.rsplit('/') {
            if ids.insert(id.clone()) {
                break;
            }
            id = format!("{id}_{}", segment.trim_matches(['{', '}']));
        }
        if object.get("operationId").is_none() {
            object["operationId"] = id.into();
        }
        object["tags"] = json!([tag]);
        object["x-class"] = format!("{class:?}").to_lowercase().into();
        object["security"] = security(class, &path);
        paths[path][method] = object;
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Sapwood", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "paths": paths,
        "components": {
            "schemas": schemas.into_components(),
            "securitySchemes": {
                "apiKey": { "type": "apiKey", "in": "header", "name": "X-API-Key" },
                "bearer": { "type": "http", "scheme": "bearer" },
            },
        },
    })
}

/// The tag and the id: `sapwood::platform::agents::routes::list` is `platform/agents` and
/// `platform_agents_list`.
fn names(handler: &str) -> (String, String) {
    let is_telling = |word: &&str| !matches!(*word, "api" | "routes" | "near" | "{{closure}}");
    let words: Vec<_> = handler.split("::").skip(1).filter(is_telling).collect();
    let modules = words.len().saturating_sub(1);
    let id = words.join("_");
    let id = id.trim_end_matches("_handle").replace("_routes_", "_");
    (words[..modules.min(2)].join("/"), id)
}

fn security(class: Class, path: &str) -> Value {
    match class {
        Class::Open => json!([]),
        _ if Class::is_keyless(path) => json!([]),
        _ if class.is_keyed() => json!([{ "apiKey": [] }, { "bearer": [] }]),
        _ => json!([{ "apiKey": [] }, { "bearer": [] }, {}]),
    }
}
