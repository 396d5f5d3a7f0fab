//! The replica of Google Calendar.

mod batch;
mod calendars;
mod client;
mod events;
mod public;
mod recurrence;
mod suite;

use serde_json::{Value, json};

use super::script::each;
use super::support::{Environment, Sandbox};
use crate::support::*;

const NONE: Value = Value::Null;

async fn start() -> (Sandbox, Environment) {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("calendar_default").await;
    (sandbox, env)
}

/// `call` is a method and a path.
async fn send(env: &Environment, call: &str, body: Value) -> Reply {
    let (method, path) = call.split_once(' ').unwrap();
    let request = env.request(method.parse().unwrap(), path);
    if body.is_null() {
        request
    } else {
        request.json(&body)
    }
    .fetch()
    .await
}

async fn ok(env: &Environment, call: &str, body: Value) -> Value {
    let reply = send(env, call, body).await;
    if call.starts_with("DELETE") || call.ends_with("/clear") || call.ends_with("/stop") {
        assert_eq!((reply.status, reply.text().as_str()), (204, ""), "{call}");
        return NONE;
    }
    assert_eq!(reply.status, 200, "{call}: {}", reply.text());
    reply.json()
}

async fn get(env: &Environment, path: &str) -> Value {
    ok(env, &format!("GET {path}"), NONE).await
}

/// Checks the status and the reason, as in `404 notFound`, and gives the message.
async fn refused(env: &Environment, call: &str, body: Value, wanted: &str) -> String {
    let reply = send(env, call, body.clone()).await;
    let error = &reply.json()["error"];
    let reason = error["errors"][0]["reason"].as_str().unwrap_or_default();
    assert_eq!(
        format!("{} {reason}", reply.status),
        wanted,
        "{call} {body}: {error}"
    );
    assert_eq!(error["code"], reply.status);
    error["message"].as_str().unwrap().into()
}

/// An event in Los Angeles, between two clock times.
fn between(start: &str, end: &str) -> Value {
    let moment =
        |time: &str| json!({"dateTime": format!("{time}:00"), "timeZone": "America/Los_Angeles"});
    json!({"start": moment(start), "end": moment(end)})
}

fn with(mut object: Value, more: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

/// A line of a script: the operation's name, the method, the path, and any body.
async fn scripted(env: &Environment, line: &str) -> (String, Value) {
    let (operation, rest) = line.split_once(' ').unwrap();
    let (call, body) = rest
        .find(" {")
        .map_or((rest, "null"), |at| rest.split_at(at));
    (
        operation.into(),
        ok(env, call, serde_json::from_str(body).unwrap()).await,
    )
}
