//! Making, listing and changing.

use super::*;

#[tokio::test]
async fn tasks_are_listed_changed_and_deleted_by_their_owner_alone() {
    let scene = Scene::new().await;
    let Scene {
        user, agent, node, ..
    } = &scene;
    let other = User::operator(node).await.admit("other").await;
    let (first, second) = (scene.later(json!({})).await, scene.later(json!({})).await);
    let session = user.get(&first).await["sessionId"].take();
    let listed = async |user: &User, query: &str| {
        let list = user.get(&format!("{TASKS}?{query}")).await["data"].take();
        Vec::from_iter(
            list.as_array()
                .unwrap()
                .iter()
                .map(|it| it["taskId"].clone()),
        )
    };
    for query in [
        "",
        &format!("agentId={agent}"),
        "ownerId=OWNER&ownerType=user",
        &format!("ownerId={agent}&ownerType=agent"),
    ] {
        assert_eq!(
            listed(user, query).await,
            [id(&second), id(&first)],
            "{query}"
        );
    }
    assert_eq!(
        listed(user, &format!("sessionId={}", text_of(&session))).await,
        [id(&first)]
    );
    assert!(
        listed(&other, &format!("ownerId={agent}&ownerType=agent"))
            .await
            .is_empty()
    );
    let full = user
        .get(&format!("/v1/sessions/{}/full", text_of(&session)))
        .await;
    assert_eq!(full["data"]["tasks"][0]["taskId"], id(&first));
    for (method, tail) in [
        ("GET", ""),
        ("PATCH", ""),
        ("DELETE", ""),
        ("GET", "/stream"),
        ("POST", "/execute"),
        ("POST", "/cancel"),
        ("PATCH", "/schedule"),
    ] {
        other
            .refused(403, method, &format!("{first}{tail}"), json!({}))
            .await;
    }
    let own = other.agent_on(&scene.model).await;
    let workflow = user.workflow(chain([])).await;
    for (field, value) in [
        ("agentId", json!(agent)),
        ("sessionId", session),
        ("dependsOn", json!([id(&first)])),
        ("workflowId", json!(workflow)),
    ] {
        let mut new = json!({"title": "Borrow", "agentId": own});
        new[field] = value;
        other.refused(403, "POST", TASKS, new).await;
    }

    let changed = user
        .ok("PATCH", &first, json!({"title": "New", "priority": 3}))
        .await;
    assert_eq!(
        (&changed["data"]["title"], &changed["priority"]),
        (&json!("New"), &json!(3))
    );
    let (schedule, now) = (
        format!("{first}/schedule"),
        json!({"scheduledFor": time_in(seconds(0))}),
    );
    assert_eq!(
        user.ok("PATCH", &schedule, now.clone()).await["rescheduledRun"]["created"],
        false
    );
    assert_eq!(user.completed(&first).await["summary"], "echo: New");
    assert!(user.ok("PATCH", &schedule, now).await["rescheduledRun"].is_null());
    let again = user
        .ok(
            "PATCH",
            &schedule,
            json!({"scheduledFor": time_in(seconds(99)), "estimatedDuration": 5}),
        )
        .await;
    assert_eq!(
        (
            &again["rescheduledRun"]["created"],
            &again["data"]["status"]
        ),
        (&json!(true), &json!("pending"))
    );
    user.ok("DELETE", &first, Value::Null).await;
    user.refused(404, "GET", &first, Value::Null).await;
}

#[tokio::test]
async fn a_faulty_task_is_refused_by_its_field() {
    let Scene {
        user,
        agent,
        node: _node,
        ..
    } = Scene::new().await;
    let faults = [
        ("title", json!(" "), "title"),
        ("title", json!(7), "title"),
        ("executionMode", json!("workflow"), "workflowId"),
        ("executionMode", json!("parallel"), "executionMode"),
        ("cronExpression", json!("61 * * * *"), "cronExpression"),
        ("cronExpression", json!("0 0 30 2 *"), "cronExpression"),
        (
            "cronExpression",
            json!("0 0 0 * * * 2030"),
            "cronExpression",
        ),
        ("timezone", json!("Mars/Olympus"), "timezone"),
        (
            "scheduledFor",
            json!("2020-01-01T00:00:00Z"),
            "scheduledFor",
        ),
        ("dependsOn", json!(["unknown"]), "dependsOn"),
        ("timeoutMs", json!(0), "timeoutMs"),
    ];
    for (field, value, named) in faults {
        let mut new = json!({"title": "Bad", "agentId": agent});
        new[field] = value;
        let message = user.refused(400, "POST", TASKS, new).await;
        assert!(message.contains(named), "{message}");
    }
}
