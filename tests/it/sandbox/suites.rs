//! Templates and suites that are made over HTTP.

use serde_json::{Value, json};

use super::support::*;

fn item(template: &str, spec: Value) -> Value {
    json!({
        "name": "greet", "prompt": "Say hi", "type": "actionEval", "expected_output": spec,
        "environmentTemplate": template, "impersonateUserId": "U02OTTER001",
    })
}

async fn freeze(sandbox: &Sandbox, env: &Environment, version: &str) -> String {
    let request =
        json!({ "environmentId": env.id, "service": "slack", "name": "mine", "version": version });
    let made = sandbox
        .post("/templates/from-environment", request)
        .await
        .assert_status(200)
        .json();
    assert_eq!(
        [&made["templateName"], &made["name"], &made["service"]],
        ["mine", "mine", "slack"]
    );
    assert_eq!(made["templateId"], made["id"]);
    made["id"].as_str().unwrap().to_owned()
}

async fn last_message(sandbox: &Sandbox, selector: Value) -> Value {
    let env = sandbox.init(selector).await;
    slack(
        &env,
        "conversations.history",
        json!({ "channel": "general" }),
    )
    .await["messages"][0]["text"]
        .take()
}

#[tokio::test]
async fn a_template_freezes_an_environment() {
    let mut sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    say(&env, "first").await;
    let first = freeze(&sandbox, &env, "v1").await;
    say(&env, "second").await;
    let second = freeze(&sandbox, &env, "v2").await;
    say(&env, "third").await;
    let wrong = json!({ "environmentId": env.id, "service": "box", "name": "mine" });
    refusal(
        &sandbox.post("/templates/from-environment", wrong).await,
        400,
        "invalid_request",
    );
    sandbox
        .delete(&format!("/env/{}", env.id))
        .await
        .assert_status(200);
    sandbox.node.restart().await;

    assert_eq!(
        last_message(&sandbox, json!({ "templateId": first })).await,
        "first"
    );
    assert_eq!(
        last_message(&sandbox, json!({ "templateSchema": "slack_mine" })).await,
        "first"
    );
    let by_name = json!({ "templateService": "slack", "templateName": "mine" });
    assert_eq!(last_message(&sandbox, by_name.clone()).await, "second");
    let listed = sandbox.get("/templates").await.json()["templates"].take();
    let mine: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["name"] == "mine")
        .collect();
    assert_eq!(
        mine,
        [&json!({ "id": second, "service": "slack", "name": "mine", "description": null })]
    );
    let detail = sandbox.get(&format!("/templates/{second}")).await.json();
    assert!(
        detail["version"] == "v2"
            && detail["schemaName"]
                .as_str()
                .unwrap()
                .starts_with("slack_mine_")
    );

    sandbox
        .delete(&format!("/templates/{second}"))
        .await
        .assert_status(200);
    assert_eq!(last_message(&sandbox, by_name).await, "first");
}

#[tokio::test]
async fn a_suite_gives_its_tests_to_runs() {
    let sandbox = Sandbox::start().await;
    let spec = wants_message("hi");
    let request = json!({ "name": "Greetings", "description": "", "tests": [item("slack:slack_default", spec.clone())] });
    let suite = sandbox
        .post("/testSuites", request)
        .await
        .assert_status(201)
        .json();
    assert_eq!(suite["visibility"], "private");
    let path = format!("/testSuites/{}", suite["id"].as_str().unwrap());

    let mut quoted = item("", json!(spec.to_string()));
    quoted["environmentTemplate"].take();
    let more = json!({ "tests": [quoted], "defaultEnvironmentTemplate": "slack_default" });
    let added = sandbox
        .post(&format!("{path}/tests"), more)
        .await
        .assert_status(201)
        .json();
    let test = &added["tests"][0];
    assert_eq!(
        [&test["expected_output"], &test["expectedOutput"]],
        [&spec, &spec]
    );
    assert_eq!(
        [&test["seed_template"], &test["type"]],
        ["slack_default", "actionEval"]
    );
    assert_eq!(
        sandbox
            .get(&format!("/tests/{}", test["id"].as_str().unwrap()))
            .await
            .json(),
        *test
    );
    assert_eq!(
        sandbox.get(&format!("{path}?expand=tests")).await.json()["tests"][1],
        *test
    );

    let all = sandbox.get("/testSuites").await.json();
    assert_eq!(
        all[0]["tests"][1],
        json!({ "id": test["id"], "name": "greet" })
    );
    for filter in [
        "name=REETING",
        "visibility=private",
        &format!("id={}", suite["id"].as_str().unwrap()),
    ] {
        assert_eq!(
            sandbox.get(&format!("/testSuites?{filter}")).await.json(),
            json!({ "testSuites": [all[0]] })
        );
    }

    let mut env = sandbox.init(json!({ "testId": test["id"] })).await;
    say(&env, "hi").await;
    env.assert_passed(true).await;
    assert_eq!(
        env.diff().await.inserts("messages")[0]["user_id"],
        "U02OTTER001"
    );
    assert_eq!(env.evaluate(wants_message("bye")).await["passed"], false);
    env.restart_run().await;
    assert_eq!(env.evaluate(Value::Null).await["status"], "error");

    let elsewhere = json!({ "testId": test["id"], "templateSchema": "slack_base" });
    assert_eq!(
        sandbox.post("/initEnv", elsewhere).await.json()["templateSchema"],
        "slack_base"
    );
    sandbox.delete(&path).await.assert_status(200);
    refusal(&sandbox.get(&path).await, 404, "not_found");
}

#[tokio::test]
async fn one_bad_item_refuses_the_whole_request() {
    let sandbox = Sandbox::start().await;
    let before = sandbox.get("/testSuites").await.json();
    let mut untyped = item("slack_default", wants_message("hi"));
    untyped["type"] = json!("quiz");
    for (bad, reason) in [
        (
            item("nowhere", wants_message("hi")),
            "tests[1]: template nowhere was not found",
        ),
        (
            item("box_base", wants_message("hi")),
            "tests[1]: assertion#1 is faulty: messages is not a table",
        ),
        (untyped, "tests[1].type must be"),
    ] {
        let request = json!({ "name": "Bad", "description": "", "tests": [item("slack_default", wants_message("hi")), bad] });
        let detail = refusal(
            &sandbox.post("/testSuites", request).await,
            400,
            "invalid_request",
        );
        assert!(detail.starts_with(reason), "{detail}");
    }
    assert_eq!(sandbox.get("/testSuites").await.json(), before);
}

#[tokio::test]
async fn a_test_that_was_read_can_be_sent_back() {
    let sandbox = Sandbox::start().await;
    let suite = json!({ "name": "Copies", "description": "", "tests": [item("slack_default", wants_message("hi"))] });
    let id = sandbox.post("/testSuites", suite).await.json()["id"].take();
    let path = format!("/testSuites/{}", id.as_str().unwrap());
    let tests = sandbox.get(&path).await.json()["tests"].take();
    let request = json!({ "tests": tests, "defaultEnvironmentTemplate": "slack_default" });
    let added = sandbox.post(&format!("{path}/tests"), request).await;
    assert_eq!(
        added.assert_status(201).json()["tests"][0]["expected_output"],
        wants_message("hi")
    );
}
