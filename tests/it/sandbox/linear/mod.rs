//! The replica of Linear.

mod limits;
mod mutations;
mod public;
mod queries;
mod suite;

use serde_json::{Value, json};

use super::script::each;
use super::support::{Environment, Sandbox};
use crate::support::*;

async fn start() -> (Sandbox, Environment) {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("linear_default").await;
    (sandbox, env)
}

async fn send(env: &Environment, query: &str, variables: Value) -> Reply {
    env.post("/graphql")
        .json(&json!({"query": query, "variables": variables}))
        .fetch()
        .await
}

async fn data(env: &Environment, query: &str) -> Value {
    let mut reply = send(env, query, Value::Null).await.json();
    assert!(reply["errors"].is_null(), "{query}: {reply}");
    reply["data"].take()
}

/// The value of the only field of a query or a mutation.
async fn field(env: &Environment, query: &str) -> Value {
    scripted(env, query).await.1
}

async fn mutate(env: &Environment, mutation: &str) -> Value {
    field(env, &format!("mutation {{ {mutation} }}")).await
}

async fn id_of(env: &Environment, list: &str, name: &str) -> String {
    let found = field(
        env,
        &format!("{{ {list}(filter: {{name: {{eq: {name:?}}}}}) {{ nodes {{ id }} }} }}"),
    )
    .await;
    found["nodes"][0]["id"].to_string()
}

/// Checks the status, and that the first error's message holds `reason`.
async fn refused(env: &Environment, query: &str, status: u16, reason: &str) -> Value {
    let reply = send(env, query, Value::Null).await;
    let body = reply.json();
    let message = body["errors"][0]["message"].as_str().unwrap_or_default();
    assert!(
        reply.status == status && message.contains(reason),
        "{query:.200}: {} {message}",
        reply.status
    );
    assert_eq!(body.get("data"), (status == 200).then_some(&Value::Null));
    body
}

async fn scripted(env: &Environment, query: &str) -> (String, Value) {
    let Value::Object(data) = data(env, query).await else {
        panic!("{query} gave no data")
    };
    data.into_iter().next().unwrap()
}
