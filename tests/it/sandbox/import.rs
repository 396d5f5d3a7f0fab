//! `sapwood sandbox`, and the built-in templates and suites.

use serde_json::{Value, json};

use super::support::*;
use crate::support::*;

const SEED: &str = "seeds/slack/slack_default.json";
const SUITE: &str = "suites/mine.json";

fn seed(topic: &str) -> String {
    let seed = json!({
        "channel_members": [{ "channel_id": "C1", "user_id": "U1" }],
        "channels": [{ "channel_id": "C1", "channel_name": "general", "topic_text": topic }],
        "users": [{ "user_id": "U1" }],
    });
    seed.to_string()
}

async fn topic(env: &Environment) -> Value {
    slack(env, "conversations.info", json!({ "channel": "general" })).await["channel"]["topic"]["value"].take()
}

/// Checks that every test of the suites with this in their names fails on an empty diff, and
/// counts them.
pub async fn count_tests_that_idleness_fails(sandbox: &Sandbox, name: &str) -> usize {
    let suites = sandbox
        .get(&format!("/testSuites?name={name}"))
        .await
        .json();
    let tests = suites["testSuites"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|suite| suite["tests"].as_array().unwrap());
    for test in tests.clone() {
        sandbox
            .init(json!({ "testId": test["id"] }))
            .await
            .assert_passed(false)
            .await;
    }
    tests.count()
}

#[tokio::test]
async fn each_service_has_templates_and_a_suite() {
    let sandbox = Sandbox::start().await;
    let list = async |what| {
        run(sandbox.node.command().args(["sandbox", what]))
            .await
            .success()
            .to_lowercase()
    };
    let (templates, suites) = (list("templates").await, list("suites").await);
    for service in ["slack", "box", "calendar", "linear"] {
        for name in [format!("{service}_base"), format!("{service}_default")] {
            assert!(templates.contains(&name), "{templates}");
            assert!(sandbox.environment(&name).await.diff().await.is_empty());
        }
        assert!(suites.contains(service), "{suites}");
        assert!(count_tests_that_idleness_fails(&sandbox, service).await > 0);
    }
}

#[tokio::test]
async fn an_import_supersedes_but_what_is_in_use_lives_on() {
    let mut sandbox = Sandbox::start().await;
    let mut suite = message_suite("Mine", &["hi"]);
    suite["ignore_fields"] = json!({ "global": ["created_at"] });
    let files = [
        (SEED, format!("\u{feff}{}", seed("first"))),
        (SUITE, suite.to_string()),
    ];
    let printed = sandbox.import_files(&files).await.success();
    assert!(
        printed.contains("slack_default") && printed.contains("Mine"),
        "{printed}"
    );

    let id = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_DNS, b"suite:dev-user:Mine");
    let loaded = sandbox.get(&format!("/testSuites/{id}")).await.json();
    assert_eq!(loaded["visibility"], "public");
    assert_eq!(
        loaded["tests"][0]["expected_output"]["ignore_fields"],
        suite["ignore_fields"]
    );

    sandbox
        .import_files(&[(SEED, seed("second"))])
        .await
        .success();
    let second = sandbox.environment("slack_default").await;
    let templates = sandbox.get("/templates").await.json()["templates"].take();
    let listed = templates
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "slack_default")
        .unwrap();
    let second_template = format!("/templates/{}", listed["id"].as_str().unwrap());
    sandbox
        .import_files(&[(SEED, seed("third"))])
        .await
        .success();
    sandbox.node.restart().await;

    assert_eq!(topic(&sandbox.task("Mine", "hi").await).await, "first");
    assert_eq!(topic(&second).await, "second");
    assert_eq!(
        topic(&sandbox.environment("slack_default").await).await,
        "third"
    );
    sandbox.get(&second_template).await.assert_status(200);
    sandbox
        .delete(&format!("/env/{}", second.id))
        .await
        .assert_status(200);
    sandbox.get(&second_template).await.assert_status(404);
}

#[tokio::test]
async fn a_suites_ignore_lists_join_a_tests_own() {
    let sandbox = Sandbox::start().await;
    let (mut suite, mut spec) = (message_suite("Mine", &["hi"]), wants_message("hi"));
    suite["ignore_fields"] = json!({ "global": ["a", "b"], "users": ["c"] });
    spec["ignore_fields"] = json!({ "global": ["b"] });
    suite["tests"][0]["expected_output"] = spec;
    sandbox
        .import_files(&[(SUITE, suite.to_string())])
        .await
        .success();
    let id = sandbox.get("/testSuites").await.json()[0]["tests"][0]["id"].take();
    let test = sandbox
        .get(&format!("/tests/{}", id.as_str().unwrap()))
        .await
        .json();
    assert_eq!(
        test["expected_output"]["ignore_fields"],
        json!({ "global": ["b", "a"], "users": ["c"] })
    );
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_names_the_place() {
    let sandbox = Sandbox::start().await;
    let catalogue = async || {
        (
            sandbox.get("/templates").await.text(),
            sandbox.get("/testSuites").await.text(),
        )
    };
    let before = catalogue().await;
    let suite = |from: &str, to: &str| {
        message_suite("Mine", &["hi", "ho"])
            .to_string()
            .replace(from, to)
    };
    let users = |rows: Value| json!({ "users": rows }).to_string();
    let bad = "seeds/slack/zz.json";
    for (path, content, place) in [
        (bad, "{\n\"users\": [}".into(), "line 2 column 11"),
        (bad, "[]".into(), "must hold a JSON object"),
        (bad, users(json!([7])), "users[0] must be"),
        (
            bad,
            users(json!([{ "user_id": "U1" }, { "email": "" }])),
            "users[1]: a row of users needs its user_id",
        ),
        (
            bad,
            users(json!([{ "user_id": "U1" }, { "user_id": "U1" }])),
            "users[1]: it has the same user_id as users[0]",
        ),
        (
            bad,
            users(json!([{ "user_id": "U1", "last_login": "May" }])),
            "users[0]: last_login of users must be of type timestamp",
        ),
        (
            bad,
            json!({ "people": [{}] }).to_string(),
            "people is not one of the tables",
        ),
        (
            "seeds/fax/zz.json",
            "{}".into(),
            "fax is not one of the services",
        ),
        (
            SUITE,
            suite("message_text", "text"),
            "tests[0] (hi): assertion#1 is faulty: where.text",
        ),
        (
            SUITE,
            suite("slack_default", "nowhere"),
            "tests[0] (hi): template nowhere was not found",
        ),
        (
            SUITE,
            suite("\"ho\"", "\"hi\""),
            "tests[1] (hi): an earlier test has this id",
        ),
        (
            SUITE,
            suite("prompt", "task"),
            "tests[0].prompt is required",
        ),
    ] {
        let complaint = sandbox
            .import_files(&[(SEED, seed("new")), (path, content)])
            .await
            .failure();
        assert!(
            complaint.contains(path) && complaint.contains(place),
            "{complaint}"
        );
    }
    assert!(
        sandbox
            .import_files(&[])
            .await
            .failure()
            .contains("there is no seeds")
    );
    assert_eq!(catalogue().await, before);
}
