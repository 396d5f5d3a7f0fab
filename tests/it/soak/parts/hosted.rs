//! Chores for agents, workflows, sandboxes and terminals.

use http::Method;
use serde_json::{Value, json};

use super::{Caller, Rig};
use crate::platform::support::*;
use crate::terminals::deck::at;

async fn delete(by: &Caller, path: &str) {
    by.user.ok("DELETE", path, Value::Null).await;
}

async fn delete_session(by: &Caller, id: &Value) {
    delete(by, &format!("/v1/sessions/{}", text_of(id))).await;
}

/// The model's answer holds what the tool echoed, and what the agent remembers.
#[track_caller]
fn check_answer(answer: &Value, question: &str) {
    let answer = text_of(answer);
    assert!(
        answer.contains(question) && answer.contains("4417"),
        "{answer}"
    );
}

pub async fn agent_run(_: &Rig, by: &Caller, round: u64) {
    let question = format!("question {round}");
    let result = by.user.run(&by.agent, &question).await;
    check_answer(&result["response"], &question);
    let session = text_of(&result["sessionId"]);
    let usage = by.user.get(&format!("/v1/usage/sessions/{session}")).await;
    assert_eq!(usage["totalTokens"], 30);
    delete_session(by, &result["sessionId"]).await;
}

/// The caller leaves after the first word, and later rejoins.
pub async fn abandoned_run(rig: &Rig, by: &Caller, _: u64) {
    let (user, gate) = (&by.user, Gate::default());
    *rig.stall.lock() = gate.clone();
    let _logs = user.stream("GET", "/v1/logs/stream", Value::Null).await;
    let body = run_body(&by.agent, "stall");
    let mut events = user.stream("POST", "/v1/agents/run/stream", body).await;
    let started = events.until("run_started").await;
    events.until("token").await;
    drop(events);
    gate.open();
    let path = format!("/v1/agents/runs/{}/stream", text_of(&started["runId"]));
    let mut events = user.stream("POST", &path, json!({"after": 0})).await;
    assert_eq!(events.until("final").await["content"], "one two three");
    delete_session(by, &started["sessionId"]).await;
}

/// An agent that is deleted with its session, memory and task.
pub async fn passing_agent(rig: &Rig, by: &Caller, round: u64) {
    let (agent, question) = (by.user.agent_on(&rig.model).await, format!("visit {round}"));
    check_answer(&by.user.run(&agent, &question).await["response"], &question);
    let later = json!({"scheduledFor": time_in(seconds(3600))});
    by.user.task(&agent, later).await;
    delete(by, &format!("/v1/agents/{agent}")).await;
}

pub async fn a2a_task(rig: &Rig, by: &Caller, round: u64) {
    let (agent, question) = (by.user.agent_on(&rig.model).await, format!("job {round}"));
    let path = format!("/v1/a2a/{agent}");
    let reply = by.user.post(&path, send_message(&question)).await;
    let artifact = &reply["result"]["task"]["artifacts"][0];
    check_answer(&artifact["parts"][0]["text"], &question);
    delete(by, &format!("/v1/agents/{agent}")).await;
}

pub async fn task(_: &Rig, by: &Caller, round: u64) {
    let title = format!("chore {round}");
    let fields = json!({"title": title, "scheduledFor": time_in(seconds(0))});
    let path = by.user.task(&by.agent, fields).await;
    let done = by.user.completed(&path).await;
    check_answer(&done["resultContent"]["response"], &title);
    delete(by, &path).await;
    delete_session(by, &done["sessionId"]).await;
}

pub async fn schedule(_: &Rig, by: &Caller, _: u64) {
    let lately = chrono::Utc::now() - seconds(3);
    let has_run = |task: &Value| {
        assert!(task["errorMessage"].is_null(), "{task}");
        let at = task["lastRunAt"].as_str().and_then(|it| it.parse().ok());
        at > Some(lately) && task["resultContent"] == json!({"n": 0})
    };
    by.user.once(&by.schedule, has_run).await;
}

pub async fn workflow(_: &Rig, by: &Caller, round: u64) {
    let execution = by.user.execute(&by.workflow, json!({"n": round})).await;
    let path = format!("{execution}/stream");
    let mut events = by.user.stream("GET", &path, Value::Null).await;
    assert_eq!(events.until("completed").await["outputData"]["n"], round);
}

pub async fn evaluation(_: &Rig, by: &Caller, round: u64) {
    let post = async |route, body| by.user.post(&format!("/api/platform/{route}"), body).await;
    let new = json!({"templateSchema": "slack_default", "ttlSeconds": 60});
    let made = post("initEnv", new).await;
    let id = text_of(&made["environmentId"]);
    let run = post("startRun", json!({"envId": id})).await["runId"].take();
    let text = format!("hello {round}");
    let path = format!("{}/chat.postMessage", text_of(&made["environmentUrl"]));
    let message = json!({"channel": "general", "text": text});
    assert_eq!(by.user.post(&path, message).await["ok"], true);
    let added =
        json!({"diff_type": "added", "entity": "messages", "where": {"message_text": text}});
    let spec = json!({"runId": run, "expectedOutput": {"assertions": [added]}});
    assert_eq!(post("evaluateRun", spec).await["passed"], true);
    delete(by, &format!("/api/platform/env/{id}")).await;
}

pub async fn terminal(_: &Rig, by: &Caller, round: u64) {
    let call = async |method, path: &str, body: Value| {
        let reply = by.keyless(method, path).json(&body).fetch().await;
        reply.assert_status(200).json()
    };
    let shell = call(Method::POST, "/api/sessions", json!({})).await;
    let attach = by.keyless(Method::GET, &at(&shell, "/attach"));
    let attach = (attach.header("Connection", "upgrade"))
        .header("Upgrade", "websocket")
        .header("Sec-WebSocket-Version", "13")
        .header("Sec-WebSocket-Key", "c2l4dGVlbiBsZXR0ZXJzLg==");
    let watcher = attach.send().await.unwrap().upgrade().await.unwrap();
    let prompt = json!({"text": format!("sleep 600 & echo sum$(({round} + 1))")});
    call(Method::POST, &at(&shell, "/prompt"), prompt).await;
    eventually("the shell's answer", async || {
        let screen = call(Method::GET, &at(&shell, "/screen"), Value::Null).await;
        let sum = format!("sum{}", round + 1);
        text_of(&screen["text"]).contains(&sum).then_some(())
    })
    .await;
    drop(watcher);
    call(Method::DELETE, &at(&shell, ""), Value::Null).await;
}
