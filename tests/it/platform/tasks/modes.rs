//! What tasks do, and how they end.

use super::*;

#[tokio::test]
async fn sub_tasks_run_in_order_until_one_fails() {
    let scene = Scene::new().await;
    let steps =
        json!([{"title": "One"}, {"title": "Two", "description": "more"}, {"title": "Three"}]);
    let task = scene
        .later(json!({"executionMode": "sequential", "subTasks": steps}))
        .await;
    assert_eq!(
        scene.execute(&task).await["data"]["result"]["response"],
        "echo: Three"
    );
    assert_eq!(
        scene.model.texts_of("user"),
        ["One", "Two\n\nmore", "Three"]
    );

    scene.model.push(Turn::text("fine"));
    scene.model.push(Turn::fail("no credit"));
    let failed = scene.execute(&task).await;
    assert_eq!(failed["success"], false);
    assert!(text_of(&failed["data"]["errorMessage"]).contains("no credit"));
    assert_eq!(
        (
            scene.asked().len(),
            &scene.user.get(&task).await["progress"]
        ),
        (5, &json!(33))
    );
}

#[tokio::test]
async fn a_task_offers_or_recommends_its_tools() {
    let scene = Scene::new().await;
    let _shop = Workshop::open(&scene.user).await;
    let with = |kind| json!({"tools": ["echo"], "toolConstraintType": kind, "toolInstructions": "Be brief"});
    scene.execute(&scene.later(with("hard")).await).await;
    assert_eq!(scene.model.offered_tools(), ["echo"]);
    scene.execute(&scene.later(with("soft")).await).await;
    assert!(scene.model.offered_tools().contains(&"flaky".into()));
    assert_eq!(
        scene.asked()[1],
        "Chore\n\nPrefer these tools: echo.\n\nBe brief"
    );
}

#[tokio::test]
async fn a_run_is_cancelled_or_times_out() {
    let scene = Scene::new().await;
    let (user, gate) = (&scene.user, Gate::default());
    scene
        .model
        .push(Turn::call("web_scraper", json!({})).held(&gate));
    let task = scene.due(json!({})).await;
    scene.model.wait_for_requests(1).await;
    let events = user
        .stream("GET", &format!("{task}/stream"), Value::Null)
        .await;
    user.refused(409, "POST", &format!("{task}/execute"), Value::Null)
        .await;
    user.refused(409, "PATCH", &format!("{task}/schedule"), json!({}))
        .await;
    user.post(&format!("{task}/cancel"), Value::Null).await;
    assert_eq!(kinds(&events.rest().await).pop(), Some("cancelled"));
    user.refused(409, "POST", &format!("{task}/execute"), Value::Null)
        .await;
    // Runs on a session queue up, so this one shows that the first has stopped.
    user.run_in(
        &scene.agent,
        text_of(&user.get(&task).await["sessionId"]),
        "Still there?",
    )
    .await;

    scene.model.push(Turn::text("late").held(&gate));
    let slow = scene.later(json!({"timeoutMs": 300})).await;
    assert_eq!(
        scene.execute(&slow).await["data"]["errorMessage"],
        "the task timed out after 300 ms"
    );
}

#[tokio::test]
async fn a_tasks_workflow_runs_as_its_agent_and_surfaces_its_approval() {
    let scene = Scene::new().await;
    let user = &scene.user;
    let think = json!({"id": "think", "type": "agent_processor", "prompt": "On {{inputs.topic}}"});
    let workflow = user.workflow(chain([approval_node("ask"), think])).await;
    let paused = async || {
        let task = scene
            .later(json!({"workflowId": workflow, "inputData": {"topic": "oaks"}}))
            .await;
        let data = scene.execute(&task).await["data"].take();
        assert_eq!([&data["status"], &data["pausedAtNode"]], ["running", "ask"]);
        let execution = format!(
            "/v1/workflows/{workflow}/executions/{}",
            text_of(&data["executionId"])
        );
        (task, execution, data)
    };
    let (task, execution, answer) = paused().await;
    assert_eq!(
        user.get(&task).await["pendingApprovals"][0]["approvalToken"],
        answer["approvalToken"]
    );
    let mut events = user
        .stream("GET", &format!("{task}/stream"), Value::Null)
        .await;
    assert_eq!(
        events.until("awaiting_approval").await["approvalToken"],
        answer["approvalToken"]
    );
    user.post(&format!("{execution}/approve"), answer).await;
    assert!(
        text_of(&events.until("completed").await["result"]["result"]).starts_with("echo: On oaks")
    );

    let (task, execution, answer) = paused().await;
    user.post(&format!("{task}/cancel"), Value::Null).await;
    assert_eq!(user.get(&execution).await["status"], "cancelled");
    user.refused(409, "POST", &format!("{execution}/approve"), answer)
        .await;

    let (_, execution, _) = paused().await;
    user.ok(
        "DELETE",
        &format!("/v1/agents/{}", scene.agent),
        Value::Null,
    )
    .await;
    assert_eq!(user.get(&execution).await["status"], "cancelled");
}
