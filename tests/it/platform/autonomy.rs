//! Heartbeats.

use serde_json::{Value, json};

use super::support::*;

#[tokio::test]
async fn settings_are_taken_in_both_spellings_and_outlive_a_restart() {
    let (mut node, model) = (platform().start().await, Model::echo().await);
    let operator = User::operator(&node).await;
    let (user, other) = (operator.admit("owner").await, operator.admit("other").await);
    let path = format!("/v1/agents/{}/autonomy", user.agent_on(&model).await);
    let put = async |change| user.ok("PUT", &path, change).await["data"].take();
    let off = user.get(&path).await;
    assert_eq!(
        [&off["enabled"], &off["intervalSec"], &off["nextBeatAt"]],
        [&json!(false), &json!(300), &Value::Null]
    );

    let on = put(json!({"autonomyEnabled": true, "autonomousIntervalSec": 5})).await;
    assert_eq!(
        [&on["isArmed"], &on["autonomousIntervalSec"]],
        [&json!(true), &json!(30)]
    );
    assert_eq!(put(json!({"enabled": true, "intervalSec": 30})).await, on);
    let timed = put(json!({"cronExpression": "0 9 * * *", "timezone": "Asia/Tokyo"})).await;
    assert!(text_of(&timed["nextBeatAt"]).ends_with("T00:00:00.000Z"));
    user.refused(400, "PUT", &path, json!({"cronExpression": "often"}))
        .await;
    for (method, tail) in [("GET", ""), ("PUT", ""), ("POST", "/trigger")] {
        other
            .refused(403, method, &format!("{path}{tail}"), json!({}))
            .await;
    }

    node.restart().await;
    let user = user.reconnected();
    assert_eq!(user.get(&path).await["data"], timed);
    let off = user
        .ok(
            "PUT",
            &path,
            json!({"enabled": false, "cronExpression": null}),
        )
        .await;
    assert!(off["nextBeatAt"].is_null() && off["cronExpression"].is_null());
}

#[tokio::test]
async fn a_trigger_works_while_autonomy_is_off_and_the_beat_sees_its_tasks() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await;
    let agent = user.agent_on(&model).await;
    user.task(
        &agent,
        json!({"title": "Water the oaks", "scheduledFor": time_in(seconds(999))}),
    )
    .await;
    model.push(Turn::call("list_due_tasks", json!({})));
    let reply = user
        .post(&format!("/v1/agents/{agent}/trigger"), Value::Null)
        .await;
    assert!(reply["message"].is_string());
    model.wait_for_requests(2).await;
    assert!(model.tool_results()[0].contains("Water the oaks"));
    let settings = user.get(&format!("/v1/agents/{agent}/autonomy")).await;
    assert!(settings["lastBeatAt"].is_string() && settings["nextBeatAt"].is_null());
}

#[tokio::test]
async fn beats_share_a_session_never_overlap_and_go_on_after_a_restart() {
    let (mut node, model, gate) = (
        platform().start().await,
        Model::echo().await,
        Gate::default(),
    );
    let user = User::operator(&node).await;
    let agent = user.agent_on(&model).await;
    let path = format!("/v1/agents/{agent}/autonomy");
    model.push(Turn::text("slow").held(&gate));
    user.ok(
        "PUT",
        &path,
        json!({"enabled": true, "cronExpression": "* * * * * *"}),
    )
    .await;
    model.wait_for_requests(1).await;
    user.post(&format!("{path}/trigger"), Value::Null).await;
    tokio::time::sleep(seconds(2)).await;
    assert_eq!(model.requests().len(), 1);
    gate.open();
    model.wait_for_requests(2).await;

    node.restart().await;
    model.wait_for_requests(model.requests().len() + 2).await;
    let sessions = user
        .reconnected()
        .get(&format!("/v1/sessions/agent/{agent}"))
        .await;
    assert_eq!(sessions["data"][0]["title"], "__heartbeat__");
    assert!(sessions["data"][1].is_null());
}
