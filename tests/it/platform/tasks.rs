//! Tasks and their schedules.

use serde_json::{Value, json};

use super::support::*;

const TASKS: &str = "/v1/tasks";

struct Scene {
    node: Node,
    user: User,
    model: Model,
    agent: String,
}

impl Scene {
    async fn new() -> Self {
        Self::on(platform()).await
    }

    async fn on(spec: Spec) -> Self {
        let (node, model) = (spec.start().await, Model::echo().await);
        let user = User::operator(&node).await.admit("owner").await;
        let agent = user.agent_on(&model).await;
        Self {
            node,
            user,
            model,
            agent,
        }
    }

    /// A task that starts now.
    async fn due(&self, mut fields: Value) -> String {
        fields["scheduledFor"] = time_in(seconds(0)).into();
        self.user.task(&self.agent, fields).await
    }

    /// A task that waits to be executed.
    async fn later(&self, mut fields: Value) -> String {
        fields["scheduledFor"] = time_in(seconds(3600)).into();
        self.user.task(&self.agent, fields).await
    }

    async fn execute(&self, task: &str) -> Value {
        self.user
            .post(&format!("{task}/execute"), Value::Null)
            .await
    }

    fn asked(&self) -> Vec<String> {
        self.model.requests().iter().map(last_text).collect()
    }
}

fn id(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn time(value: &Value) -> chrono::DateTime<chrono::Utc> {
    text_of(value).parse().unwrap()
}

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
