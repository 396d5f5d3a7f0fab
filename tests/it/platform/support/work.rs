//! Tools, workflows and tasks for the tests of unattended work.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Path;
use axum::routing::post;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Backend, Gate, Recorded, User, eventually};

/// A server with three tools, each of which answers with its arguments:
/// - `echo`, after `ms` milliseconds if that is given;
/// - `held`, once the gate is open;
/// - `flaky`, after answering 500 to the first `failures` calls with each idempotency key.
pub struct Workshop {
    pub backend: Backend,
    pub gate: Gate,
}

impl Workshop {
    /// Starts the server, and gives `user` its tools.
    pub async fn open(user: &User) -> Self {
        let (gate, attempts) = (Gate::default(), Arc::<Mutex<HashMap<_, u64>>>::default());
        let held = gate.clone();
        let serve = async move |Path(tool): Path<String>,
                                fields: HeaderMap,
                                Json(arguments): Json<Value>| {
            let number = |name| arguments[name].as_u64().unwrap_or(0);
            let key = fields.get("idempotency-key").cloned();
            let attempt = *attempts
                .lock()
                .entry(key)
                .and_modify(|n| *n += 1)
                .or_insert(1);
            match tool.as_str() {
                "held" => held.opened().await,
                "flaky" if attempt <= number("failures") => {
                    return Err(StatusCode::INTERNAL_SERVER_ERROR);
                }
                _ => tokio::time::sleep(Duration::from_millis(number("ms"))).await,
            }
            Ok(Json(arguments))
        };
        let backend = Backend::serve(Router::new().route("/{tool}", post(serve))).await;
        for name in ["echo", "held", "flaky"] {
            user.post_tool(name, &backend.url(&format!("/{name}")))
                .await;
        }
        Self { backend, gate }
    }

    pub fn calls(&self, tool: &str) -> Vec<Recorded> {
        let all = self.backend.requests().into_iter();
        all.filter(|call| call.target[1..] == *tool).collect()
    }

    /// The idempotency keys of the calls so far.
    pub fn keys(&self, tool: &str) -> Vec<String> {
        let key = |call: &Recorded| call.header("idempotency-key").unwrap();
        self.calls(tool).iter().map(key).collect()
    }

    pub async fn wait_for_calls(&self, tool: &str, count: usize) {
        let enough = async || (self.calls(tool).len() >= count).then_some(());
        eventually(&format!("{count} calls of {tool}"), enough).await;
    }
}

pub fn tool_node(id: &str, tool: &str, parameters: Value) -> Value {
    json!({"id": id, "type": "tool", "toolName": tool, "parameters": parameters})
}

pub fn approval_node(id: &str) -> Value {
    json!({"id": id, "type": "human_approval"})
}

/// A definition with an edge from each node to the next.
pub fn chain(nodes: impl IntoIterator<Item = Value>) -> Value {
    let nodes = Vec::from_iter(nodes);
    let edges = nodes
        .windows(2)
        .map(|pair| json!({"from": pair[0]["id"], "to": pair[1]["id"]}));
    json!({"edges": Value::from_iter(edges), "nodes": nodes})
}

pub fn text_of(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

/// The time that is `span` from now.
pub fn time_in(span: Duration) -> String {
    (chrono::Utc::now() + span).to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

impl User {
    /// The same user, without the connections to a node that has since been killed.
    pub fn reconnected(&self) -> Self {
        Self::new(self.base.clone(), self.key.clone())
    }

    pub async fn post_tool(&self, name: &str, endpoint: &str) {
        let tool = json!({
            "name": name, "description": name, "schema": { "input": {} },
            "endpoint": endpoint, "method": "POST",
        });
        self.post("/v1/tools", tool).await;
    }

    /// Saves a workflow, and gives its id.
    pub async fn workflow(&self, definition: Value) -> String {
        let new = json!({"name": "Flow", "definition": definition});
        text_of(&self.post("/v1/workflows", new).await["workflowId"]).to_owned()
    }

    /// Starts an execution, and gives its path.
    pub async fn execute(&self, workflow: &str, inputs: Value) -> String {
        let path = format!("/v1/workflows/{workflow}");
        let started = self
            .post(&format!("{path}/execute"), json!({ "inputs": inputs }))
            .await;
        assert_eq!(started["status"], "running");
        format!("{path}/executions/{}", text_of(&started["executionId"]))
    }

    /// Saves and executes a definition, and gives the execution once it is over.
    pub async fn outcome_of(&self, definition: Value, inputs: Value) -> Value {
        let execution = self.execute(&self.workflow(definition).await, inputs).await;
        self.ended(&execution).await
    }

    /// Makes a task, and gives its path.
    pub async fn task(&self, agent: &str, mut fields: Value) -> String {
        fields["agentId"] = agent.into();
        fields
            .as_object_mut()
            .unwrap()
            .entry("title")
            .or_insert("Chore".into());
        format!(
            "/v1/tasks/{}",
            text_of(&self.post("/v1/tasks", fields).await["taskId"])
        )
    }

    /// Reads `path` until `is_wanted` holds.
    pub async fn once(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(path, async || Some(self.get(path).await).filter(&is_wanted)).await
    }

    /// The task or execution at `path`, once it is over.
    pub async fn ended(&self, path: &str) -> Value {
        let is_over =
            |it: &Value| matches!(text_of(&it["status"]), "completed" | "failed" | "cancelled");
        self.once(path, is_over).await
    }

    /// The same, which must have completed.
    pub async fn completed(&self, path: &str) -> Value {
        let ended = self.ended(path).await;
        assert_eq!(ended["status"], "completed", "{ended}");
        ended
    }

    /// Waits for the execution to pause, and gives a body that answers it.
    pub async fn awaited(&self, execution: &str) -> Value {
        let paused = self.once(execution, |it| it["status"] != "running").await;
        assert_eq!(paused["status"], "awaiting_approval", "{paused}");
        json!({"approvalToken": paused["approvalToken"]})
    }

    pub async fn approve(&self, execution: &str) {
        self.post(
            &format!("{execution}/approve"),
            self.awaited(execution).await,
        )
        .await;
    }
}
