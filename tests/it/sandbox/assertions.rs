//! The assertion language.

use serde_json::{Value, json};

use super::support::*;
use crate::support::*;

/// An environment in which one message, with columns of every kind, has been removed.
async fn with_removed_sample(sandbox: &Sandbox) -> Environment {
    let message = json!({
        "message_id": "1.000001", "channel_id": "C1", "user_id": "U1", "message_text": "Grüße [a&b]\nWorld <1>\n",
        "count": 1, "flag": true, "tags": ["a", 2], "nested": { "type": "täble", "at": { "hour": 9.0 } },
    });
    let seed = json!({
        "users": [{ "user_id": "U1" }],
        "channels": [{ "channel_id": "C1", "channel_name": "general" }],
        "channel_members": [{ "channel_id": "C1", "user_id": "U1" }],
        "messages": [message],
    });
    sandbox
        .import_files(&[("seeds/slack/sample.json", seed.to_string())])
        .await
        .success();
    let env = sandbox.environment("sample").await;
    slack(
        &env,
        "chat.delete",
        json!({ "channel": "C1", "ts": "1.000001" }),
    )
    .await;
    env
}

/// A column of that message, a predicate, and whether it holds.
const SAMPLE_CASES: &str = r#"[
    ["count", 1, true], ["count", 1.0, true], ["count", "1", false], ["count", true, false],
    ["flag", true, true], ["flag", 1, false], ["parent_id", null, true],
    ["parent_id", {"ne": "x"}, true], ["parent_id", {"ne": null}, false],
    ["nested", {"eq": {"at": {"hour": 9}, "type": "täble"}}, true], ["tags", {"eq": [2, "a"]}, false],
    ["nested.at.hour", 9, true], ["nested.at.minute", null, true], ["tags.0", null, true], ["count.x", 1, false],
    ["count", {"in": [3, 1.0]}, true], ["count", {"not_in": [1]}, false], ["parent_id", {"not_in": ["x"]}, true],
    ["message_text", {"contains": "World"}, true], ["message_text", {"contains": "world"}, false],
    ["message_text", {"i_contains": "GRÜß"}, true], ["message_text", {"not_contains": "moon"}, true],
    ["nested", {"contains": "\"type\":\"täble\""}, true], ["count", {"contains": "1"}, false],
    ["count", {"not_contains": "7"}, false], ["parent_id", {"not_contains": "x"}, false],
    ["message_text", {"starts_with": "Grü"}, true], ["message_text", {"starts_with": "grü"}, false],
    ["message_text", {"i_starts_with": "GRÜ"}, true], ["channel_id", {"ends_with": "c1"}, false],
    ["channel_id", {"i_ends_with": "c1"}, true], ["tags", {"starts_with": "["}, false],
    ["count", {"gt": 0.5}, true], ["count", {"gt": 1}, false], ["count", {"gte": 1}, true],
    ["count", {"lt": 1}, false], ["count", {"lte": 1.0}, true], ["message_id", {"gt": 0}, false],
    ["flag", {"gte": 0}, false], ["count", {"gt": 0, "lt": 1}, false],
    ["count", {"exists": true}, true], ["parent_id", {"exists": true}, false], ["parent_id", {"exists": false}, true],
    ["tags", {"has_any": ["z", 2.0]}, true], ["tags", {"has_all": ["a", "z"]}, false], ["tags", {"has_all": ["a", 2]}, true],
    ["message_text", {"has_all": ["Grü", "World"]}, true], ["count", {"has_any": [1]}, false],
    ["message_text", {"regex": "(?i)\\bworld\\b"}, true], ["message_text", {"regex": "Gr.*World"}, false],
    ["message_text", {"regex": "(?s)(?=.*World)Gr\\w+"}, true], ["message_text", {"regex": "Gr(?!ü)"}, false],
    ["message_text", {"regex": "\\<1\\>$"}, true], ["message_text", {"regex": "1>\\Z"}, false],
    ["message_text", {"regex": "b]$"}, false], ["message_text", {"regex": "(?m)b]$"}, true],
    ["message_text", {"regex": "[[]a[x&&y]"}, true], ["message_text", {"regex": "(?P<n>\\n).*(?P=n)"}, true],
    ["message_text", {"regex": "^Gr{,2}ü"}, true], ["count", {"regex": "1"}, false]
]"#;

async fn passes(env: &Environment, spec: Value) -> bool {
    let result = env.evaluate(spec.clone()).await;
    assert_eq!(result["status"], "completed", "{spec} gave {result}");
    result["passed"] == true
}

#[tokio::test]
async fn each_operator_holds_where_it_should() {
    let sandbox = Sandbox::start().await;
    let env = with_removed_sample(&sandbox).await;
    let cases: Value = serde_json::from_str(SAMPLE_CASES).unwrap();
    for case in cases.as_array().unwrap() {
        let condition = json!({ case[0].as_str().unwrap(): case[1] });
        let spec = json!({ "assertions": [{ "diff_type": "removed", "entity": "messages", "where": condition }] });
        assert_eq!(passes(&env, spec).await, case[2], "{case}");
    }
}

#[tokio::test]
async fn a_changed_row_is_matched_in_four_steps() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    let id =
        slack(&env, "conversations.info", json!({ "channel": "random" })).await["channel"]["id"]
            .take();
    slack(
        &env,
        "conversations.rename",
        json!({ "channel": id, "name": "chatter" }),
    )
    .await;
    slack(&env, "conversations.archive", json!({ "channel": id })).await;
    let rename = json!({ "channel_name": { "from": "random", "to": { "starts_with": "chat" } } });
    let both = json!({ "channel_name": {}, "is_archived": { "to": true } });
    let cases = json!([
        [{}, {"expected_changes": both}, true],
        [{}, {"expected_changes": both, "where": {"channel_name": "random"}}, true],
        [{}, {"expected_changes": both, "where": {"channel_name": "chatter"}}, true],
        [{}, {"expected_changes": both, "where": {"channel_name": "random", "is_archived": true}}, false],
        [{}, {"expected_changes": rename}, false],
        [{}, {"expected_changes": rename, "expected_count": 0}, false],
        [{}, {"expected_count": 0}, false],
        [{}, {"expected_count": 0, "where": {"channel_name": "general"}}, true],
        [{}, {"expected_changes": rename, "ignore": ["is_archived", "no_such_column"]}, true],
        [{}, {"expected_changes": both, "ignore": ["is_archived"]}, false],
        [{"strict": false}, {"expected_changes": rename}, true],
        [{"strict": false}, {"expected_changes": {"topic_text": {}}}, false],
        [{"strict": false}, {"expected_changes": {"channel_name": {"from": null}}}, false],
        [{"ignore_fields": {"global": ["is_archived"]}}, {"expected_changes": rename}, true],
        [{"ignore_fields": {"channels": ["is_archived"]}}, {"expected_changes": rename}, true],
        [{"ignore_fields": {"users": ["is_archived"]}}, {"expected_changes": rename}, false],
    ]);
    for case in cases.as_array().unwrap() {
        let (mut spec, mut assertion) = (case[0].clone(), case[1].clone());
        (assertion["diff_type"], assertion["entity"]) = (json!("changed"), json!("channels"));
        spec["assertions"] = json!([assertion]);
        assert_eq!(passes(&env, spec).await, case[2], "{case}");
    }
}

#[tokio::test]
async fn counts_give_a_score_and_name_each_failure() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    say(&env, "one").await;
    say(&env, "two").await;
    let counts = json!([null, 2, {"min": 2, "max": 2}, {"max": 5}, 1, {"min": 3}]);
    let assertion =
        |count| json!({ "diff_type": "added", "entity": "messages", "expected_count": count });
    let assertions: Vec<_> = counts.as_array().unwrap().iter().map(assertion).collect();
    let result = env
        .evaluate(json!({ "version": "0.1", "task": "count", "assertions": assertions }))
        .await;
    assert_eq!(result["passed"], false);
    assert_eq!(
        result["score"],
        json!({ "passed": 4, "total": 6, "percent": 400.0 / 6.0 })
    );
    let failures = json!([
        "assertion#5 messages: wanted exactly 1 added, but found 2 among the table's 2 added",
        "assertion#6 messages: wanted at least 3 added, but found 2 among the table's 2 added",
    ]);
    assert_eq!(
        sandbox.get(&format!("/results/{}", env.run)).await.json()["failures"],
        failures
    );
}

#[tokio::test]
async fn other_changes_are_listed_and_can_be_forbidden() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    let mut spec = wants_message("wanted");
    say(&env, "wanted").await;
    slack(
        &env,
        "conversations.setTopic",
        json!({ "channel": "general", "topic": "stray" }),
    )
    .await;
    assert!(passes(&env, spec.clone()).await);
    let result = sandbox.get(&format!("/results/{}", env.run)).await.json();
    let [stray] = &result["unexpectedChanges"].as_array().unwrap()[..] else {
        panic!("{result}")
    };
    assert_eq!(
        [
            &stray["__diff_type__"],
            &stray["__table__"],
            &stray["after"]["topic_text"]
        ],
        ["changed", "channels", "stray"]
    );

    spec["forbid_other_changes"] = json!(true);
    let result = env.evaluate(spec.clone()).await;
    assert_eq!(result["passed"], false);
    assert_eq!(
        result["failures"],
        json!(["forbid_other_changes: no assertion selects 1 changed in channels"])
    );
    spec["ignore_fields"] = json!({ "channels": ["topic_text"] });
    assert!(passes(&env, spec.clone()).await);
    say(&env, "stray").await;
    assert!(!passes(&env, spec).await);
}

#[tokio::test]
async fn a_faulty_spec_is_an_error_and_never_a_pass() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    // With the fault unnoticed, each would hold on this empty diff.
    let in_assertion = json!([
        [{"entity": "mesages"}, "mesages is not a table of the service: did you mean messages?"],
        [{"entity": "_counters"}, "_counters is not a table"],
        [{"where": {"mesage_text": "x"}}, "mesage_text is not a column of messages"],
        [{"where": {"block.type": "x"}}, "block is not a column"],
        [{"where": {"message_text": {"regex": "(unclosed"}}}, "(unclosed does not compile"],
        [{"where": {"message_text": {"regex": "\\q"}}}, "does not compile"],
        [{"where": {"message_text": {"regex": "(\\w{999}){999}"}}}, "does not compile"],
        [{"where": {"message_text": {"neq": "x"}}}, "neq is not one of the operators"],
        [{"where": {"message_text": {}}}, "needs an operator"],
        [{"where": {"message_text": {"in": []}}}, "in takes a list that is not empty"],
        [{"where": {"message_text": {"gt": "1"}}}, "gt takes a number"],
        [{"where": {"or": [{"message_text": "x"}]}}, "or is not a column"],
        [{"expected_changes": {"message_text": {}}}, "expected_changes goes only with"],
        [{"diff_type": "changed", "expected_changes": {}}, "must not be empty"],
        [{"diff_type": "changed", "expected_changes": {"text": {}}}, "text is not a column"],
        [{"diff_type": "changed", "expected_changes": {"blocks.type": {}}}, "blocks.type is not a column"],
        [{"diff_type": "changed", "expected_changes": {"message_text": {"eq": "x"}}}, "eq is not one of the keys"],
        [{"diff_type": "unchanged"}, "diff_type must be"],
        [{"expected_count": -1}, "expected_count"],
        [{"expected_count": {}}, "min or max is required"],
        [{"count": 0}, "count is not one of the keys"],
    ]);
    let sound = json!({ "diff_type": "added", "entity": "messages", "expected_count": 0 });
    let mut cases = vec![
        (
            json!({ "assertions": [sound], "aggregates": [] }),
            "aggregates is not one of the keys",
        ),
        (json!({ "assertions": [] }), "from 1 to"),
        (json!({}), "assertions is required"),
        (json!("{"), "not valid JSON"),
        (Value::Null, "there is no spec"),
    ];
    for case in in_assertion.as_array().unwrap() {
        let mut assertion = sound.clone();
        assertion
            .as_object_mut()
            .unwrap()
            .extend(case[0].as_object().unwrap().clone());
        cases.push((
            json!({ "assertions": [sound, assertion] }),
            case[1].as_str().unwrap(),
        ));
    }
    for (spec, reason) in cases {
        let result = env.evaluate(spec).await;
        assert_eq!(
            (&result["status"], &result["passed"]),
            (&json!("error"), &json!(false)),
            "{reason}"
        );
        assert_eq!(
            result["score"],
            json!({ "passed": 0, "total": 0, "percent": 0.0 })
        );
        assert!(
            result["failures"][0].as_str().unwrap().contains(reason),
            "{reason}: {result}"
        );
    }
    assert!(passes(&env, json!({ "assertions": [sound] })).await);
}

#[tokio::test]
async fn a_runaway_regex_is_refused() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    say(&env, &format!("{}!", "a".repeat(60))).await;
    let condition = json!({ "message_text": { "regex": r"^((a|aa)+)\1*(?=b)" } });
    let assertion = json!({ "diff_type": "added", "entity": "messages", "where": condition, "expected_count": 0 });
    let result = within(
        PATIENCE,
        "the refusal",
        env.evaluate(json!({ "assertions": [assertion] })),
    )
    .await;
    assert_eq!(result["status"], "error");
    assert!(
        result["failures"][0]
            .as_str()
            .unwrap()
            .contains("takes too long"),
        "{result}"
    );
}

#[tokio::test]
async fn a_long_text_is_refused_only_to_a_regex_that_would_read_it_again_and_again() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    say(&env, &"a ".repeat(400_000)).await;
    for (regex, status) in [
        (r"(?i)\b\w.*\d$", "completed"),
        (r"(?=.*a)\w", "completed"),
        (r"[a ]*a[a ]{2000}\d", "error"),
        (r"(?=.*\d)\w", "error"),
        (r"(\w)\s\1.*\d", "error"),
        (r"(?>\w.*)\d", "error"),
        (r"\w.*+\d", "error"),
        (r"(\w.*\d|\d$)\s?", "error"),
    ] {
        let condition = json!({ "message_text": { "regex": regex } });
        let assertion = json!({ "diff_type": "added", "entity": "messages", "where": condition });
        let evaluated = env.evaluate(json!({ "assertions": [assertion] }));
        assert_eq!(
            within(PATIENCE, regex, evaluated).await["status"],
            status,
            "{regex}"
        );
    }
}
