//! Making environments, their isolation, their expiry and their survival.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::support::*;
use crate::support::*;

async fn actor(env: &Environment) -> Value {
    slack(env, "auth.test", json!({})).await["user_id"].take()
}

async fn history(env: &Environment) -> String {
    slack(
        env,
        "conversations.history",
        json!({ "channel": "general" }),
    )
    .await
    .to_string()
}

fn stored_bytes(sandbox: &Sandbox) -> u64 {
    let size = |name| {
        sandbox
            .state_file(name)
            .metadata()
            .map_or(0, |file| file.len())
    };
    size("sandbox.db") + size("sandbox.db-wal")
}

#[tokio::test]
async fn health_needs_no_key_and_no_database() {
    let sandbox = Sandbox::start().await;
    let health = sandbox.node.get_json("/api/platform/health").await;
    assert_eq!(
        [&health["status"], &health["service"]],
        ["healthy", "diff-the-universe"]
    );
    health["time"]
        .as_str()
        .unwrap()
        .parse::<DateTime<Utc>>()
        .unwrap();
    assert_eq!(stored_bytes(&sandbox), 0);
}

#[tokio::test]
async fn init_takes_its_template_and_user_from_the_first_selector() {
    let sandbox = Sandbox::start().await;
    let request = json!({
        "testId": null, "templateService": "slack", "templateName": "slack_default", "templateSchema": "box_base", "novel": 1,
    });
    let created = sandbox
        .post("/initEnv", request)
        .await
        .assert_status(201)
        .json();
    let id = created["environmentId"].as_str().unwrap();
    assert!(id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
    assert_eq!(
        [&created["templateSchema"], &created["service"]],
        ["slack_default", "slack"]
    );
    assert_eq!(created["schemaName"], format!("state_{id}"));
    assert_eq!(
        created["environmentUrl"],
        format!("/api/env/{id}/services/slack")
    );
    let left = created["expiresAt"]
        .as_str()
        .unwrap()
        .parse::<DateTime<Utc>>()
        .unwrap()
        - Utc::now();
    assert!((1700..=1800).contains(&left.num_seconds()));

    assert_eq!(
        actor(&sandbox.environment("slack_default").await).await,
        "U01AGENBOT9"
    );
    let mut request = json!({ "templateSchema": "slack_default", "impersonateEmail": "Olive.Otter@moonbase.example" });
    assert_eq!(
        actor(&sandbox.init(request.clone()).await).await,
        "U02OTTER001"
    );
    request["impersonateUserId"] = json!("U03BADGER01");
    assert_eq!(actor(&sandbox.init(request).await).await, "U03BADGER01");
}

#[tokio::test]
async fn a_bad_request_is_told_why() {
    let sandbox = Sandbox::start().await;
    let unknown = uuid::Uuid::new_v4();
    for (request, reason) in [
        (json!({}), "is required"),
        (json!({ "templateName": "slack_default" }), "is required"),
        (
            json!({ "templateService": "box", "templateName": "slack_default" }),
            "not found",
        ),
        (json!({ "templateId": unknown }), "not found"),
        (json!({ "testId": unknown }), "not found"),
        (
            json!({ "templateId": "seven" }),
            "templateId: the id must be a UUID",
        ),
        (
            json!({ "templateSchema": "slack_default", "ttlSeconds": "long" }),
            "ttlSeconds must be",
        ),
        (
            json!({ "templateSchema": "slack_default", "ttlSeconds": i64::MAX }),
            "ttlSeconds must be",
        ),
        (
            json!({ "templateSchema": "slack_default", "impersonateEmail": "nobody@example.com" }),
            "impersonateEmail",
        ),
        (json!([]), "JSON object"),
    ] {
        let detail = refusal(
            &sandbox.post("/initEnv", request).await,
            400,
            "invalid_request",
        );
        assert!(detail.contains(reason), "{detail}");
    }
    for kind in ["templates", "testSuites", "tests", "results"] {
        refusal(
            &sandbox.get(&format!("/{kind}/seven")).await,
            400,
            "invalid_request",
        );
        refusal(
            &sandbox.get(&format!("/{kind}/{unknown}")).await,
            404,
            "not_found",
        );
    }

    let env = sandbox.environment("slack_default").await;
    let get = async |path: &str| {
        sandbox
            .node
            .get(&format!("/api/env/{path}"))
            .bearer_auth(&sandbox.key)
            .fetch()
            .await
    };
    for path in [
        "",
        "/services/slack/auth.test",
        "seven/services/slack/auth.test",
    ] {
        refusal(&get(path).await, 400, "invalid_environment_path");
    }
    refusal(
        &get(&format!("{unknown}/services/slack/auth.test")).await,
        404,
        "environment_not_found",
    );
    refusal(
        &sandbox.delete(&format!("/env/{unknown}")).await,
        404,
        "environment_not_found",
    );
    refusal(
        &get(&format!("{}/services/box/2.0/users/me", env.id)).await,
        404,
        "not_found",
    );
    let dashed = env.id.parse::<uuid::Uuid>().unwrap();
    assert_eq!(
        get(&format!("{dashed}/services/slack/auth.test"))
            .await
            .json()["ok"],
        true
    );
}

#[tokio::test]
async fn environments_never_see_each_others_changes() {
    let sandbox = Sandbox::start().await;
    let (first, second) = (
        sandbox.environment("slack_default").await,
        sandbox.environment("slack_default").await,
    );
    let seeded = history(&first).await;
    say(&first, "only here").await;
    assert!(history(&first).await.contains("only here"));
    let later = sandbox.environment("slack_default").await;
    for other in [second, later] {
        assert_eq!(history(&other).await, seeded);
        assert!(other.diff().await.is_empty());
    }
}

#[tokio::test]
async fn concurrent_writes_are_all_kept() {
    let mut sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    futures_util::future::join_all(
        (0..50).map(async |number| say(&env, &number.to_string()).await),
    )
    .await;
    sandbox.node.restart().await;
    let diff = sandbox
        .post("/diffRun", json!({ "runId": env.run }))
        .await
        .json()["diff"]
        .take();
    assert_eq!(Diff(diff).inserts("messages").len(), 50);
}

#[tokio::test]
async fn environments_runs_and_results_survive_sigkill() {
    let mut sandbox = Sandbox::start().await;
    let mut env = sandbox.environment("slack_default").await;
    let edited = say(&env, "draft").await;
    env.restart_run().await;
    slack(
        &env,
        "chat.update",
        json!({ "channel": "general", "ts": edited, "text": "final" }),
    )
    .await;
    slack(&env, "conversations.leave", json!({ "channel": "random" })).await;
    say(&env, "hello").await;
    env.evaluate(wants_message("hello")).await;
    let results = format!("/results/{}", env.run);
    let before = (
        env.diff().await,
        history(&env).await,
        sandbox.get(&results).await.json(),
    );
    assert_eq!(before.2["passed"], true);

    sandbox.node.restart().await;
    assert_eq!(
        (
            env.diff().await,
            history(&env).await,
            sandbox.get(&results).await.json()
        ),
        before
    );
    say(&env, "again").await;
    sandbox.node.restart().await;
    assert_eq!(env.diff().await.inserts("messages").len(), 2);
}

async fn assert_gone(sandbox: &Sandbox, env: &Environment) {
    let call = sandbox
        .node
        .get(&format!("{}/auth.test", env.path))
        .bearer_auth(&sandbox.key);
    refusal(&call.fetch().await, 404, "environment_not_found");
    refusal(&env.get("/auth.test").fetch().await, 401, "not_authed");
    let nothing = json!({ "assertions": [{ "diff_type": "added", "entity": "messages", "expected_count": 0 }] });
    for (route, request) in [
        ("/startRun", json!({ "envId": env.id })),
        ("/diffRun", json!({ "runId": env.run })),
        (
            "/evaluateRun",
            json!({ "runId": env.run, "expectedOutput": nothing }),
        ),
    ] {
        refusal(
            &sandbox.post(route, request).await,
            404,
            "environment_not_found",
        );
    }
    sandbox
        .get(&format!("/results/{}", env.run))
        .await
        .assert_status(200);
}

#[tokio::test]
async fn deletion_may_be_repeated_and_leaves_the_results() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    for _ in 0..2 {
        let deleted = sandbox.delete(&format!("/env/{}", env.id)).await.json();
        assert_eq!(
            deleted,
            json!({ "environmentId": env.id, "status": "deleted" })
        );
    }
    assert_gone(&sandbox, &env).await;
}

#[tokio::test]
async fn an_expired_environment_is_gone_at_once_and_its_space_is_freed() {
    let sandbox = Sandbox::start().await;
    let lasting = sandbox.environment("slack_default").await;
    let empty = stored_bytes(&sandbox);
    let env = sandbox
        .init(json!({ "templateSchema": "slack_default", "ttlSeconds": 10 }))
        .await;
    let expiry = tokio::time::sleep(seconds(10));
    for _ in 0..100 {
        say(&env, &"x".repeat(30_000)).await;
    }
    assert!(stored_bytes(&sandbox) > empty + 3_000_000);
    expiry.await;
    assert_gone(&sandbox, &env).await;
    eventually("the space to be freed", async || {
        (stored_bytes(&sandbox) <= empty).then_some(())
    })
    .await;
    say(&lasting, "still here").await;
}

#[tokio::test]
async fn an_oversize_body_is_refused_unread() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    for path in [
        format!("{}/chat.postMessage", env.path),
        "/api/platform/initEnv".into(),
    ] {
        let request = format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {}\r\nContent-Length: 9000000000\r\nConnection: close\r\n\r\n",
            sandbox.key
        );
        let reply = sandbox.node.raw(request.as_bytes()).await;
        assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
    }
}
