//! What one owner and one environment may hold.

use serde_json::json;

use super::support::*;
use crate::support::*;

/// Sets what every owner is counted as holding, which would take too long to make.
async fn pretend(sandbox: &mut Sandbox, column: &str, amount: i64) {
    edit(sandbox, &format!("UPDATE usage SET {column} = {amount}")).await;
}

async fn edit(sandbox: &mut Sandbox, sql: &str) {
    sandbox.node.kill();
    let db = rusqlite::Connection::open(sandbox.state_file("sandbox.db")).unwrap();
    db.execute_batch(sql).unwrap();
    drop(db);
    sandbox.node.restart().await;
}

async fn add_suite(sandbox: &Sandbox, prompt: &str) -> Reply {
    let test = json!({
        "name": "test", "prompt": prompt, "type": "actionEval", "environmentTemplate": "slack_base",
        "expected_output": wants_message("hi"),
    });
    sandbox
        .post(
            "/testSuites",
            json!({"name": "suite", "description": "", "tests": [test]}),
        )
        .await
}

#[tokio::test]
async fn an_owner_has_so_many_tests_and_pays_for_each_of_their_bytes() {
    let mut sandbox = Sandbox::start().await;
    sandbox.get("/templates").await.assert_status(200);
    pretend(&mut sandbox, "bytes", (4 << 30) - 3000).await;
    // SQLite's `length` stops at a NUL.
    let prompt = "\0".repeat(2000);
    add_suite(&sandbox, &prompt).await.assert_status(201);
    refusal(&add_suite(&sandbox, &prompt).await, 429, "limit_exceeded");

    let copies = "WITH RECURSIVE n(i) AS (SELECT count(*) + 1 FROM tests UNION ALL SELECT i + 1 FROM n WHERE i < 99999)
        INSERT INTO tests SELECT NULL, i, suite, template, owner, '', '', NULL, 0, '', ''
        FROM (SELECT * FROM tests LIMIT 1), n";
    edit(&mut sandbox, copies).await;
    add_suite(&sandbox, "").await.assert_status(201);
    let said = refusal(&add_suite(&sandbox, "").await, 429, "limit_exceeded");
    assert!(said.contains("100000 tests"), "{said}");
}

#[tokio::test]
async fn the_newest_two_hundred_results_are_listed() {
    let sandbox = Sandbox::start().await;
    let mut env = sandbox.environment("slack_base").await;
    for _ in 0..200 {
        env.restart_run().await;
    }
    let results = sandbox.get("/results").await.json()["results"].take();
    assert_eq!(results.as_array().unwrap().len(), 200);
    assert_eq!(results[0]["runId"], env.run);
}

#[tokio::test]
async fn an_owner_at_a_limit_is_refused_until_something_is_deleted() {
    let mut sandbox = Sandbox::start().await;
    let (env, spare) = (
        sandbox.environment("slack_default").await,
        sandbox.environment("slack_default").await,
    );
    say(&spare, &"long ".repeat(1000)).await;
    pretend(&mut sandbox, "environments", 50_000).await;
    pretend(&mut sandbox, "bytes", 4 << 30).await;

    let init = json!({ "templateSchema": "slack_default" });
    let said = refusal(
        &sandbox.post("/initEnv", init.clone()).await,
        429,
        "limit_exceeded",
    );
    assert!(said.contains("50000 environments"), "{said}");
    let post = env.post("/chat.postMessage?channel=general&text=hi");
    refusal(&post.fetch().await, 429, "limit_exceeded");
    assert!(env.diff().await.is_empty());

    sandbox
        .delete(&format!("/env/{}", spare.id))
        .await
        .assert_status(200);
    sandbox.post("/initEnv", init).await.assert_status(201);
    say(&env, "hi").await;
}

#[tokio::test]
async fn only_the_oldest_run_is_forgotten_to_make_room() {
    let mut sandbox = Sandbox::start().await;
    let mut env = sandbox.environment("slack_default").await;
    let oldest = format!("/results/{}", env.run);
    env.restart_run().await;
    let older = format!("/results/{}", env.run);
    pretend(&mut sandbox, "run_bytes", 512 << 20).await;
    env.restart_run().await;
    refusal(&sandbox.get(&oldest).await, 404, "not_found");
    sandbox.get(&older).await.assert_status(200);
}

#[tokio::test]
async fn a_peer_has_a_thousand_suites_and_templates_of_its_own() {
    let (host, guest) = Sandbox::with_guest().await;
    for (sandbox, count) in [(&guest, 1000), (&host, 1)] {
        let env = sandbox.environment("slack_base").await;
        let request = json!({ "name": "many", "description": "", "environmentId": env.id, "service": "slack" });
        for (route, status) in [("/testSuites", 201), ("/templates/from-environment", 200)] {
            for _ in 0..count {
                sandbox
                    .post(route, request.clone())
                    .await
                    .assert_status(status);
            }
            let next = sandbox.post(route, request.clone()).await;
            next.assert_status(if count == 1000 { 429 } else { status });
        }
    }
}

#[tokio::test]
async fn a_full_environment_refuses_writes_and_keeps_what_it_has() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("calendar_base").await;
    let guests: Vec<_> = (0..1000)
        .map(|at| json!({ "email": format!("guest{at}@example.com") }))
        .collect();
    let day = json!({ "date": "2018-06-20" });
    let event = json!({ "id": "fair", "start": day, "end": day, "attendees": guests });
    let events = "/calendars/primary/events";
    env.post(events)
        .json(&event)
        .fetch()
        .await
        .assert_status(200);
    for round in 0.. {
        assert!(round < 100, "each round changes more than 1,000 rows");
        let reply = env
            .patch(&format!("{events}/fair"))
            .json(&event)
            .fetch()
            .await;
        if reply.status != 200 {
            assert!(reply.assert_status(413).text().contains("100000 changes"));
            break;
        }
    }
    assert_eq!(
        env.diff().await.inserts("calendar_event_attendees").len(),
        1000
    );
}
