//! Runs, and the sessions, usage and logs that they leave.

mod bounds;
mod context;
mod images;
mod models;
mod outside;
mod records;
mod sessions;
mod stops;
mod streams;
mod turns;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use serde_json::{Value, json};

use super::support::*;

const RUN: &str = "/v1/agents/run";
const STREAM: &str = "/v1/agents/run/stream";

/// A user with one agent.
struct Scene {
    node: Node,
    operator: User,
    user: User,
    model: Model,
    agent: String,
}

impl Scene {
    async fn new() -> Self {
        Self::with(platform(), Model::echo().await, json!({})).await
    }

    async fn with(spec: Spec, model: Model, fields: Value) -> Self {
        let node = spec.start().await;
        let operator = User::operator(&node).await;
        let user = operator.admit("Ann").await;
        let agent = user.agent_with(&model, fields).await;
        Self {
            node,
            operator,
            user,
            model,
            agent,
        }
    }

    fn body(&self, session: &str, text: &str) -> Value {
        let mut body = run_body(&self.agent, text);
        body["sessionId"] = session.into();
        body
    }

    async fn run(&self, session: &str, text: &str) -> Value {
        self.user.run_in(&self.agent, session, text).await
    }

    async fn stream(&self, session: &str, text: &str) -> Events {
        self.user
            .stream("POST", STREAM, self.body(session, text))
            .await
    }

    async fn session(&self) -> String {
        let made = self
            .user
            .post("/v1/sessions", json!({ "agentId": self.agent }))
            .await;
        text(&made["data"]["sessionId"])
    }

    async fn history(&self, session: &str) -> Vec<Value> {
        let chat = self
            .user
            .get(&format!("/v1/agents/sessions/{session}/chat"))
            .await;
        chat["history"].as_array().unwrap().clone()
    }

    async fn logs(&self, query: &str) -> Vec<Value> {
        let path = format!("/v1/logs/agents/{}{query}", self.agent);
        let request = self.user.request(http::Method::GET, &path);
        let logs = request.header("Accept", "application/json").fetch().await;
        logs.json()["data"].as_array().unwrap().clone()
    }

    /// Gives the user the tool `weather`. For the city Slow it waits for the gate, for Nowhere it
    /// fails, and for Long it says a great deal.
    async fn weather(&self) -> (Backend, Gate) {
        let gate = Gate::default();
        let slow = gate.clone();
        let forecast = async move |Path(city): Path<String>| {
            match &*city {
                "Slow" => slow.opened().await,
                "Nowhere" => return Err(http::StatusCode::NOT_FOUND),
                "Long" => return Ok("rain ".repeat(40_000)),
                _ => {}
            }
            Ok(format!("cold in {city}"))
        };
        let backend = Backend::serve(Router::new().route("/{city}", get(forecast))).await;
        let tool = json!({
            "name": "weather", "description": "The weather in a city", "method": "GET",
            "endpoint": backend.url("/{{city}}"), "schema": { "input": { "city": { "type": "string" } } },
        });
        self.user.post("/v1/tools", tool).await;
        (backend, gate)
    }
}

fn weather_in(cities: &[&str]) -> Turn {
    let call = |city| ("weather".to_owned(), json!({ "city": city }));
    Turn::Calls(cities.iter().map(call).collect())
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().expect("not a string").to_owned()
}

/// One field of each item.
fn each<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> Vec<String> {
    items.into_iter().map(|item| text(&item[field])).collect()
}
