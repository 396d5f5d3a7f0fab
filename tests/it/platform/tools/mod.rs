//! Custom and built-in tools, their keys, MCP servers and OAuth.

mod custom;
mod guard;
mod keys;
mod mcp;
mod oauth;
mod offers;
mod scraper;

use axum::extract::Query;
use axum::response::IntoResponse;
use axum::routing::any;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::{Map, Value, json};

use super::support::*;

const NONE: Value = Value::Null;

async fn start() -> (Node, User, User) {
    start_with(platform()).await
}

/// A node, its operator, and the user `ada`.
async fn start_with(spec: Spec) -> (Node, User, User) {
    let node = spec.start().await;
    let operator = User::operator(&node).await;
    let user = operator.admit("ada").await;
    (node, operator, user)
}

/// Answers with the request that it got. `/fail` does so with 500, and `/redirect?to=URL` with 307.
async fn mirror() -> Backend {
    let reflect = async |uri: Uri, fields: HeaderMap, body: String| {
        let text = |value: &http::HeaderValue| json!(value.to_str().unwrap());
        let fields = fields.iter().map(|(name, it)| (name.to_string(), text(it)));
        let status = if uri.path() == "/fail" { 500 } else { 200 };
        let seen =
            json!({ "headers": Map::from_iter(fields), "url": uri.to_string(), "body": body });
        (StatusCode::from_u16(status).unwrap(), Json(seen))
    };
    let redirect = async |Query(query): Query<Map<String, Value>>| {
        axum::response::Redirect::temporary(query["to"].as_str().unwrap()).into_response()
    };
    let routes = Router::new().route("/redirect", any(redirect));
    Backend::serve(routes.fallback(reflect)).await
}

/// The REST reference's form.
fn at(name: &str, endpoint: &str) -> Value {
    json!({ "name": name, "description": "A tool", "schema": {}, "endpoint": endpoint })
}

/// The SDK's form.
fn api(name: &str, server: &Backend, mut spec: Value) -> Value {
    spec["baseUrl"] = server.url("").into();
    json!({ "name": name, "apiSpec": spec })
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn column(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| text(&item[field])).collect()
}

async fn make(user: &User, tool: Value) -> String {
    text(&user.post("/v1/tools", tool).await["toolId"])
}

async fn invoke(user: &User, tool: &str, input: Value) -> Value {
    let path = format!("/v1/tools/{tool}/invoke");
    let mut reply = user.post(&path, json!({ "input": input })).await;
    assert_eq!(reply["success"], true);
    reply["output"].take()
}

async fn invoke_refused(user: &User, status: u16, tool: &str, input: Value) -> String {
    let path = format!("/v1/tools/{tool}/invoke");
    (user.refused(status, "POST", &path, json!({ "input": input }))).await
}

async fn add_key(user: &User, tool: &str, value: &str) -> String {
    let path = format!("/v1/tools/{tool}/keys");
    text(&user.post(&path, json!({ "value": value })).await["keyId"])
}

async fn assign(user: &User, agent: &str, tool: &str) -> String {
    let path = format!("/v1/agents/{agent}/tools");
    text(&user.post(&path, json!({ "toolId": tool })).await["data"]["id"])
}

/// Looks through the node's log and every file of its state.
#[track_caller]
fn assert_nowhere(node: &Node, secret: &str) {
    assert!(!node.process.log().contains(secret), "{secret} is logged");
    let entries = std::fs::read_dir(node.dir().join(format!("state/{}", node.id))).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(paths.filter(|path| path.is_file()));
    assert!(files.iter().any(|file| file.ends_with("node.db")));
    for file in files {
        let content = std::fs::read(&file).unwrap();
        let found = memchr::memmem::find(&content, secret.as_bytes());
        assert!(found.is_none(), "{secret} is in {file:?}");
    }
}
