//! Durable workflow steps beside LangGraph, and what waiting schedules cost.
//!
//! | Row | Method |
//! |---|---|
//! | Workflow steps | 1 or 32 callers each repeat a chain of 20 trivial steps, and check its result. Sapwood's steps are `transform` nodes, and its callers start each execution over HTTP and read its stream to the end. LangGraph's steps add one to a number, and its callers are in its own process (`benches/langgraph/chain.py`). Both commit each step to SQLite before the next, in WAL mode with `synchronous = NORMAL` |
//! | Waiting schedules | The node's CPU time and context switches over 3 s, with no tasks and then with 10,000 recurring ones that are not due |

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::idle;
use crate::plan::{Group, Plan};
use crate::support::{Fetch, Node, client, run, sapwood};

const STEPS: usize = 20;
const SCHEDULES: usize = 10_000;

pub async fn measure(plan: &Plan) {
    if plan.includes(Group::Workflows) {
        println!(
            "\n| Workflow steps | Sapwood | LangGraph | Ratio | Target |\n|---|--:|--:|--:|---|"
        );
        for (at_once, wanted) in [(1, 2.0), (32, 10.0)] {
            let ours = our_steps(at_once, Duration::from_secs(plan.seconds)).await;
            let theirs = langgraph_steps(at_once, plan.seconds).await;
            let ratio = ours / theirs;
            let outcome = if ratio >= wanted { "met" } else { "**missed**" };
            println!(
                "| {at_once} at once | {ours:.0}/s | {theirs:.0}/s | {ratio:.1}x | {wanted}x: {outcome} |"
            );
        }
    }
    if plan.includes(Group::Schedules) {
        waiting_schedules().await;
    }
}

struct Api {
    node: Node,
    key: String,
    client: reqwest::Client,
}

impl Api {
    async fn start() -> Self {
        let node = sapwood().set("rate_limit", 0).start().await;
        let (key, client) = (node.operator_key().await, client());
        Self { node, key, client }
    }

    async fn post(&self, path: &str, body: &Value) -> Value {
        let request = self.client.post(self.node.url(path)).bearer_auth(&self.key);
        request.json(body).fetch().await.assert_status(200).json()
    }

    async fn execute(&self, workflow: &str) {
        let started = self.post(&format!("{workflow}/execute"), &json!({})).await;
        let id = started["executionId"].as_str().unwrap();
        let stream = self.node.url(&format!("{workflow}/executions/{id}/stream"));
        let events = self
            .client
            .get(stream)
            .bearer_auth(&self.key)
            .fetch()
            .await
            .text();
        let end = format!(r#"data: {{"type":"completed","outputData":{{"step":{STEPS}}}"#);
        let last = events.trim_end().lines().next_back();
        assert!(last.is_some_and(|last| last.starts_with(&end)), "{events}");
    }
}

async fn our_steps(at_once: usize, length: Duration) -> f64 {
    let api = Api::start().await;
    let node = |n| json!({"id": format!("n{n}"), "type": "transform", "static": { "step": n }});
    let edge = |n| json!({"from": format!("n{n}"), "to": format!("n{}", n + 1)});
    let definition = json!({
        "nodes": Value::from_iter((1..=STEPS).map(node)),
        "edges": Value::from_iter((1..STEPS).map(edge)),
    });
    let saved = api
        .post(
            "/v1/workflows",
            &json!({"name": "Chain", "definition": definition}),
        )
        .await;
    let workflow = format!("/v1/workflows/{}", saved["workflowId"].as_str().unwrap());
    api.execute(&workflow).await;
    let start = Instant::now();
    let repeat = async |_| {
        let mut steps = 0;
        while start.elapsed() < length {
            api.execute(&workflow).await;
            steps += STEPS;
        }
        steps
    };
    let steps: usize = join_all((0..at_once).map(repeat)).await.into_iter().sum();
    steps as f64 / start.elapsed().as_secs_f64()
}

async fn langgraph_steps(at_once: usize, seconds: u64) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let home = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/langgraph");
    let mut python = Command::new(format!("{home}/.venv/bin/python"));
    python.env_clear().env("LANGSMITH_TRACING", "false");
    python
        .arg(format!("{home}/chain.py"))
        .arg(folder.path().join("db"));
    python.args([STEPS, at_once, seconds as usize].map(|number| number.to_string()));
    run(&mut python).await.success().trim().parse().unwrap()
}

async fn waiting_schedules() {
    println!("\n| Waiting schedules | CPU | Wake-ups | Memory |\n|---|--:|--:|--:|");
    let api = Api::start().await;
    let agent = api.post("/v1/agents", &json!({"name": "Sleeper"})).await;
    for count in [0, SCHEDULES] {
        for number in 0..count {
            let task = json!({
                "title": "Leap day", "agentId": agent["agentId"], "isRecurring": true,
                "cronExpression": format!("{} {} 29 2 *", number % 60, number % 24),
                "scheduledFor": chrono::Utc::now() + Duration::from_secs(3600),
            });
            api.post("/v1/tasks", &task).await;
        }
        let idle = idle::watch(&[api.node.process.pid()]).await;
        println!(
            "| {count} | {:.3}% | {:.1}/s | {:.1} MB |",
            idle.share_of_a_core * 100.0,
            idle.wake_ups_per_second,
            idle.megabytes
        );
    }
}
