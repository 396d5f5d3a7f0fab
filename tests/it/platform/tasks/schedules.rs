//! When tasks start.

use super::*;

#[tokio::test]
async fn a_task_starts_by_itself_unless_it_is_executed_first() {
    let scene = Scene::new().await;
    let Scene { user, agent, .. } = &scene;
    let early = user.task(agent, json!({"title": "Early"})).await;
    let executed = scene.execute(&early).await;
    assert_eq!(
        (&executed["success"], &executed["data"]["summary"]),
        (&json!(true), &json!("echo: Early"))
    );
    assert_eq!(
        executed["data"]["result"],
        executed["data"]["resultContent"]
    );

    let task = user
        .task(
            agent,
            json!({"title": "Count", "description": "x".repeat(600)}),
        )
        .await;
    let events = user
        .stream("GET", &format!("{task}/stream"), Value::Null)
        .await
        .rest()
        .await;
    assert_eq!(
        events[0],
        json!({"type": "status", "status": "pending", "progress": 0})
    );
    let done = user.get(&task).await;
    assert_eq!(
        events.last().unwrap()["result"],
        done["data"]["resultContent"]
    );
    assert_eq!(
        (&done["progress"], &done["nextRunAt"]),
        (&json!(100), &Value::Null)
    );
    assert_eq!(text_of(&done["summary"]).len(), 500);
    assert_eq!(done["resultContent"]["sessionId"], done["sessionId"]);
    let wait = (time(&done["actualStart"]) - time(&done["createdAt"])).num_milliseconds();
    assert!((5000..7000).contains(&wait), "{wait}");
    assert_eq!(scene.asked().len(), 2);
    user.refused(409, "POST", &format!("{task}/cancel"), Value::Null)
        .await;
}

#[tokio::test]
async fn due_tasks_wait_for_their_needs_and_go_by_priority() {
    let scene = Scene::on(platform().set("max_concurrent_jobs", 1)).await;
    let (user, gate) = (&scene.user, Gate::default());
    scene.model.push(Turn::text("done").held(&gate));
    scene.due(json!({"title": "first"})).await;
    scene.model.wait_for_requests(1).await;
    let low = scene.due(json!({"title": "low", "priority": -1})).await;
    let last = scene
        .due(json!({"title": "last", "priority": 9, "dependsOn": [id(&low)]}))
        .await;
    scene.due(json!({"title": "plain"})).await;
    scene.due(json!({"title": "high", "priority": 5})).await;
    user.refused(409, "POST", &format!("{last}/execute"), Value::Null)
        .await;
    gate.open();
    user.completed(&last).await;
    assert_eq!(scene.asked(), ["first", "high", "plain", "low", "last"]);

    let doomed = scene.later(json!({})).await;
    let orphan = scene
        .due(json!({"dependsOn": [id(&doomed), id(&low)]}))
        .await;
    user.ok("DELETE", &doomed, Value::Null).await;
    assert!(text_of(&user.ended(&orphan).await["errorMessage"]).contains("deleted"));
}

#[tokio::test]
async fn a_recurring_task_fires_until_it_is_cancelled_or_its_agent_is_deleted() {
    let scene = Scene::new().await;
    let Scene {
        user, agent, model, ..
    } = &scene;
    let every_second = |mode| json!({"cronExpression": "* * * * * *", "isRecurring": true, "recurringSessionMode": mode});
    for (mode, turns) in [("same", 2), ("new", 1)] {
        let before = scene.asked().len();
        let task = user.task(agent, every_second(mode)).await;
        model.wait_for_requests(before + 2).await;
        let second = model.requests()[before + 1]["messages"].take();
        assert_eq!(
            second
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["role"] == "user")
                .count(),
            turns
        );
        assert!(user.completed(&task).await["nextRunAt"].is_string());
        user.post(&format!("{task}/cancel"), Value::Null).await;
        assert!(user.get(&task).await["nextRunAt"].is_null());
    }
    let doomed = user.agent_on(model).await;
    let beats = json!({"enabled": true, "cronExpression": "* * * * * *"});
    user.ok("PUT", &format!("/v1/agents/{doomed}/autonomy"), beats)
        .await;
    let task = user.task(&doomed, every_second("same")).await;
    user.completed(&task).await;
    user.ok("DELETE", &format!("/v1/agents/{doomed}"), Value::Null)
        .await;
    user.refused(404, "GET", &task, Value::Null).await;
    tokio::time::sleep(seconds(1)).await;
    let count = scene.asked().len();
    tokio::time::sleep(seconds(2)).await;
    assert_eq!(scene.asked().len(), count);
}

#[tokio::test]
async fn a_cron_in_a_time_zone_fires_once_across_a_change_of_the_clocks() {
    let Scene {
        user,
        agent,
        node: _node,
        ..
    } = Scene::new().await;
    let cases = [
        // 02:30 is skipped, so the slot is at 03:00.
        ("30 2", "2036-03-09T00:00:00Z", "2036-03-09T07:00:00.000Z"),
        ("30 2", "2036-03-09T07:00:01Z", "2036-03-10T06:30:00.000Z"),
        // 01:30 comes twice, and only the first is a slot.
        ("30 1", "2036-11-02T00:00:00Z", "2036-11-02T05:30:00.000Z"),
        ("30 1", "2036-11-02T05:30:01Z", "2036-11-03T06:30:00.000Z"),
    ];
    for (time, from, slot) in cases {
        for (prefix, zone) in [
            ("", Some("America/New_York")),
            ("CRON_TZ=America/New_York ", None),
        ] {
            let cron = format!("{prefix}{time} * * *");
            let new = json!({"cronExpression": cron, "timezone": zone, "isRecurring": true, "scheduledFor": from});
            assert_eq!(
                user.get(&user.task(&agent, new).await).await["nextRunAt"],
                slot
            );
        }
    }
}

#[tokio::test]
async fn a_schedule_may_begin_at_the_end_of_the_calendar() {
    let scene = Scene::new().await;
    let new = json!({
        "cronExpression": "* * * * *", "timezone": "Pacific/Kiritimati", "isRecurring": true,
        "scheduledFor": "9999-12-31T23:59:59Z",
    });
    let task = scene.user.task(&scene.agent, new).await;
    assert_eq!(scene.user.get(&task).await["status"], "pending");
}
