//! What is forgotten with age or for room, and what is not.

use serde_json::{Value, json};

use super::a2a::{rpc, v1};
use super::support::*;

async fn start(spec: Spec) -> (Node, User, User) {
    let node = spec.start().await;
    let operator = User::operator(&node).await;
    let user = operator.admit("ann").await;
    (node, operator, user)
}

async fn status(user: &User, path: &str) -> u16 {
    user.call("GET", path, Value::Null).await.status
}

async fn gone(user: &User, path: &str) {
    eventually(path, async || {
        (status(user, path).await == 404).then_some(())
    })
    .await;
}

#[tokio::test]
async fn usage_keeps_its_totals_when_its_events_and_logs_go() {
    let prices = json!({"scripted": {"input": 1e5, "output": 2e5}});
    let (_node, operator, ann) =
        start(platform().set("history_secs", 1).set("prices", prices)).await;
    let (bob, model) = (operator.admit("bob").await, Model::echo().await);
    let (agent, deleted) = (ann.agent_on(&model).await, ann.agent_on(&model).await);
    let session = ann.run(&agent, "One").await["sessionId"].take();
    let session = text_of(&session);
    // Totals stay right while events are being folded.
    for calls in 2..=80 {
        ann.run_in(&agent, session, "More").await;
        assert_eq!(ann.get("/v1/usage/summary").await["callCount"], calls);
    }
    ann.run(&agent, "Apart").await;
    operator.run(&agent, "Another's").await;
    ann.run(&deleted, "Brief").await;
    ann.ok("DELETE", &format!("/v1/agents/{deleted}"), Value::Null)
        .await;
    bob.run(&bob.agent_on(&model).await, "Bob's").await;

    operator
        .once("/v1/usage/summary", |it| it["events"] == json!([]))
        .await;
    for (user, path, calls) in [
        (&operator, "summary".into(), 84),
        (&operator, "summary?owner=bob".into(), 1),
        (&ann, "summary?from=2020-01-01".into(), 83),
        (&ann, "summary?to=2020-01-01".into(), 0),
        (&ann, format!("agents/{agent}"), 82),
        (&ann, format!("agents/{agent}?initiator=ANN"), 81),
        (&ann, format!("sessions/{session}"), 80),
    ] {
        let report = user.get(&format!("/v1/usage/{path}")).await;
        let totals = [
            "callCount",
            "totalInputTokens",
            "totalTokens",
            "totalCostUsd",
        ];
        assert_eq!(
            totals.map(|it| report[it].as_f64().unwrap().round()),
            [1, 10, 15, 2].map(|it| f64::from(it * calls)),
            "{path}"
        );
    }
    let logs = async || {
        let request = ann.request(http::Method::GET, &format!("/v1/logs/agents/{agent}"));
        request
            .header("Accept", "application/json")
            .fetch()
            .await
            .json()
    };
    let are_gone = async || (logs().await["data"] == json!([])).then_some(());
    eventually("the logs to go", are_gone).await;
    let kept = ann.get(&format!("/v1/sessions/{session}")).await;
    assert_eq!(kept["data"]["history"].as_array().unwrap().len(), 160);
}

#[tokio::test]
async fn an_a2a_conversation_outlives_its_tasks() {
    let (mut node, _, user) = start(platform().set("history_secs", 1)).await;
    let (model, gate) = (Model::echo().await, Gate::default());
    let path = format!("/v1/a2a/{}", user.agent_on(&model).await);
    model.push(Turn::text("slow").held(&gate));
    let mut slow = v1("Slow", None);
    slow["configuration"] = json!({"returnImmediately": true});
    user.post(&path, rpc("SendMessage", slow)).await;
    model.wait_for_requests(1).await;
    user.post(&path, rpc("SendMessage", v1("First", Some("talk"))))
        .await;
    let listed = async |user: &User, count: usize| {
        let has_count = async || {
            let list = user.post(&path, rpc("ListTasks", json!({}))).await;
            (list["result"]["totalSize"] == count).then_some(list)
        };
        eventually("tasks to go", has_count).await
    };
    let running = listed(&user, 1).await;
    assert_eq!(
        running["result"]["tasks"][0]["status"]["state"],
        "TASK_STATE_WORKING"
    );

    gate.open();
    user.post(&path, rpc("SendMessage", v1("Second", Some("talk"))))
        .await;
    assert_eq!(model.texts_of("user"), ["First", "Second"]);
    // A node takes up where it left off, with no new work to remind it.
    node.restart().await;
    eventually("every task to go", async || {
        let list = user
            .reconnected()
            .post(&path, rpc("ListTasks", json!({})))
            .await;
        (list["result"]["totalSize"] == 0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_execution_ages_from_its_end() {
    let (_node, _, user) = start(platform().set("history_secs", 4)).await;
    let workflow = user.workflow(chain([approval_node("ask")])).await;
    let paused = user.execute(&workflow, json!({})).await;
    let quick = user.execute(&workflow, json!({})).await;
    user.approve(&quick).await;
    let changed = json!({"definition": chain([approval_node("other")])});
    user.ok("PUT", &format!("/v1/workflows/{workflow}"), changed)
        .await;
    gone(&user, &quick).await;

    user.approve(&paused).await;
    user.completed(&paused).await;
    tokio::time::sleep(seconds(1)).await;
    assert_eq!(status(&user, &format!("{paused}/definition")).await, 200);
    gone(&user, &paused).await;
    user.approve(&user.execute(&workflow, json!({})).await)
        .await;
}

#[tokio::test]
async fn each_principals_executions_have_a_bound_on_disk() {
    let spec = platform()
        .set("history_secs", 0)
        .set("workflow_max_bytes", MIB);
    let (_node, operator, ann) = start(spec).await;
    let bob = operator.admit("bob").await;
    let passing = || chain([json!({"id": "in", "type": "input"})]);
    let bobs = bob.execute(&bob.workflow(passing()).await, json!({})).await;
    let (workflow, inputs) = (
        ann.workflow(passing()).await,
        json!({"text": "x".repeat(100_000)}),
    );
    let mut executions = Vec::new();
    for _ in 0..20 {
        executions.push(ann.execute(&workflow, inputs.clone()).await);
        ann.completed(executions.last().unwrap()).await;
    }
    // Each holds the text three times.
    gone(&ann, &executions[13]).await;
    assert_eq!(status(&ann, &executions[0]).await, 404);
    assert_eq!(status(&ann, &executions[18]).await, 200);
    assert_eq!(status(&bob, &bobs).await, 200);

    let waiting = ann.workflow(chain([approval_node("ask")])).await;
    let (path, body) = (
        format!("/v1/workflows/{waiting}/execute"),
        json!({"inputs": inputs}),
    );
    let refusal = eventually("a refusal", async || {
        Some(ann.call("POST", &path, body.clone()).await).filter(|it| it.status >= 300)
    });
    assert!(
        refusal
            .await
            .assert_status(409)
            .text()
            .contains("workflow_max_bytes")
    );
    let held = ann
        .get(&format!("/v1/workflows/{waiting}/executions?limit=1000"))
        .await;
    assert!(held.as_array().unwrap().len() >= 10);
    ann.ok("DELETE", &format!("/v1/workflows/{waiting}"), Value::Null)
        .await;
    ann.completed(&ann.execute(&workflow, json!({})).await)
        .await;
}

#[tokio::test]
async fn deleting_an_agent_deletes_all_that_hangs_from_it_and_shrinks_the_file() {
    let (mut node, _, user) = start(platform_on(None).set("history_secs", 1)).await;
    let model = Model::echo().await;
    let agent = user.agent_on(&model).await;
    let path = format!("/v1/agents/{agent}");
    for _ in 0..10 {
        user.run(&agent, &"word ".repeat(100_000)).await;
    }
    user.post(
        &format!("/v1/a2a/{agent}"),
        rpc("SendMessage", v1("Hello", None)),
    )
    .await;
    user.post("/v1/memory", json!({"agentId": agent, "content": "A fact"}))
        .await;
    user.post(
        &format!("{path}/tools"),
        json!({"toolId": "delegate_to_agent"}),
    )
    .await;
    user.ok("PUT", &format!("{path}/autonomy"), json!({"enabled": true}))
        .await;
    user.task(&agent, json!({"scheduledFor": time_in(seconds(3600))}))
        .await;
    user.once("/v1/usage/summary", |it| it["events"] == json!([]))
        .await;
    user.ok("DELETE", &path, Value::Null).await;

    node.kill();
    let file = node.dir().join(format!("state/{}/platform.db", node.id));
    let size = |extension| file.with_extension(extension).metadata().unwrap().len();
    assert!(size("db") + size("db-wal") < 2 << 20);
    let db = rusqlite::Connection::open(file).unwrap();
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
    let mut tables = db.prepare(tables).unwrap();
    let tables = tables.query_map([], |row| row.get(0)).unwrap().flatten();
    let has_rows = |table: &String| {
        let any = format!("SELECT 1 FROM {table}");
        db.prepare(&any).unwrap().exists([]).unwrap()
    };
    assert_eq!(
        Vec::from_iter(tables.filter(has_rows)),
        ["api_keys", "usage_days", "vault"]
    );
}
