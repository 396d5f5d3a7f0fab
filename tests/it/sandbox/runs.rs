//! Snapshots, diffs and results.

use serde_json::{Value, json};

use super::support::*;
use crate::support::*;

#[tokio::test]
async fn a_diff_holds_whole_typed_rows() {
    let sandbox = Sandbox::start().await;
    let seed = json!({
        "users": [{ "user_id": "U1" }],
        "channels": [{ "channel_id": "C1", "channel_name": "ideas", "created_at": "2026-01-01T02:00:00.5+02:00", "votes": 3 }],
        "channel_members": [{ "channel_id": "C1", "user_id": "U1", "joined_at": "2026-01-02T03:04:05Z" }],
    });
    sandbox
        .import_files(&[("seeds/slack/tiny.json", seed.to_string())])
        .await
        .success();
    let env = sandbox.environment("tiny").await;
    let blocks = json!([{ "type": "divider" }]);
    slack(
        &env,
        "chat.postMessage",
        json!({ "channel": "C1", "text": "hi", "blocks": blocks }),
    )
    .await;
    slack(
        &env,
        "conversations.setTopic",
        json!({ "channel": "C1", "topic": "new" }),
    )
    .await;
    slack(&env, "conversations.leave", json!({ "channel": "C1" })).await;

    let diff = env.diff().await;
    let message = diff.inserts("messages")[0];
    assert_eq!(
        (&message["blocks"], message.get("parent_id")),
        (&blocks, Some(&Value::Null))
    );
    let channel = &diff.updates("channels")[0]["before"];
    assert_eq!(channel["created_at"], "2026-01-01T00:00:00.500000");
    assert_eq!(
        (&channel["is_private"], &channel["votes"]),
        (&json!(false), &json!(3))
    );
    assert_eq!(diff.changed_columns("channels"), ["topic_text"]);
    let member = json!({ "__table__": "channel_members", "channel_id": "C1", "user_id": "U1", "joined_at": "2026-01-02T03:04:05" });
    assert_eq!(diff.0["deletes"], json!([member]));
}

#[tokio::test]
async fn a_diff_is_the_net_change() {
    let sandbox = Sandbox::start().await;
    let mut env = sandbox.environment("slack_default").await;
    let topic = |text| json!({ "channel": "general", "topic": text });
    slack(&env, "conversations.setTopic", topic("first")).await;
    env.restart_run().await;

    let removed = say(&env, "removed").await;
    slack(
        &env,
        "chat.delete",
        json!({ "channel": "general", "ts": removed }),
    )
    .await;
    slack(&env, "conversations.setTopic", topic("second")).await;
    slack(&env, "conversations.setTopic", topic("first")).await;
    slack(&env, "users.list", json!({})).await;
    let refused = env
        .post("/conversations.create")
        .json(&json!({ "name": "general" }))
        .fetch()
        .await;
    assert_eq!(refused.json()["ok"], false);
    assert!(env.diff().await.is_empty());

    let edited = say(&env, "draft").await;
    slack(
        &env,
        "chat.update",
        json!({ "channel": "general", "ts": edited, "text": "final" }),
    )
    .await;
    let diff = env.diff().await;
    assert_eq!(diff.inserts("messages")[0]["message_text"], "final");
    assert_eq!(diff.0["updates"], json!([]));
}

#[tokio::test]
async fn each_run_has_its_own_snapshot() {
    let sandbox = Sandbox::start().await;
    let (env, other) = (
        sandbox.environment("slack_default").await,
        sandbox.environment("slack_default").await,
    );
    say(&env, "one").await;
    let started = sandbox
        .post("/startRun", json!({ "envId": env.id }))
        .await
        .json();
    let snapshot = started["beforeSnapshot"].as_str().unwrap();
    assert!(started["status"] == "running" && snapshot.starts_with("before_"));
    say(&env, "two").await;
    assert_eq!(env.diff().await.inserts("messages").len(), 2);

    let by_run = sandbox
        .post(
            "/diffRun",
            json!({ "runId": started["runId"], "envId": null }),
        )
        .await
        .json();
    let by_name = sandbox
        .post(
            "/diffRun",
            json!({ "envId": env.id, "beforeSuffix": snapshot }),
        )
        .await
        .json();
    assert_eq!(by_run, by_name);
    assert_eq!(by_run["diff"]["inserts"].as_array().unwrap().len(), 1);

    for selector in [
        json!({}),
        json!({ "envId": env.id }),
        json!({ "runId": env.run, "envId": env.id, "beforeSuffix": snapshot }),
    ] {
        refusal(
            &sandbox.post("/diffRun", selector).await,
            400,
            "invalid_request",
        );
    }
    for (id, name) in [(&other.id, snapshot), (&env.id, "before_time")] {
        refusal(
            &sandbox
                .post("/diffRun", json!({ "envId": id, "beforeSuffix": name }))
                .await,
            404,
            "not_found",
        );
    }
}

#[tokio::test]
async fn the_last_evaluation_is_the_result() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    let results = async || sandbox.get(&format!("/results/{}", env.run)).await.json();
    env.diff().await;
    let waiting = results().await;
    let expected = json!({
        "runId": env.run, "status": "running", "passed": false, "score": null, "failures": [], "diff": null,
        "unexpectedChanges": [], "createdAt": waiting["createdAt"],
    });
    assert_eq!(waiting, expected);

    assert_eq!(env.evaluate(wants_message("hi")).await["passed"], false);
    say(&env, "hi").await;
    assert_eq!(results().await["passed"], false);
    assert_eq!(env.evaluate(wants_message("hi")).await["passed"], true);
    let diff = env.diff().await;
    sandbox
        .delete(&format!("/env/{}", env.id))
        .await
        .assert_status(200);
    let result = results().await;
    assert_eq!(
        (&result["status"], &result["diff"]),
        (&json!("completed"), &diff.0)
    );
    assert_eq!(
        result["score"],
        json!({ "passed": 1, "total": 1, "percent": 100.0 })
    );
}
