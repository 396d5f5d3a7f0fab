//! Keys, tokens and peers.

use serde_json::json;

use super::support::*;
use crate::support::*;

#[tokio::test]
async fn a_key_is_needed_and_may_come_in_three_ways() {
    let sandbox = Sandbox::start().await;
    let (env, files) = (
        sandbox.environment("slack_default").await,
        sandbox.environment("box_default").await,
    );
    let (call, download) = (
        format!("{}/auth.test", env.path),
        format!("{}/2.0/files/1/download", files.path),
    );
    let mistyped = format!("{}x", &env.token[..env.token.len() - 1]);
    for path in ["/api/platform/templates", &call, &download] {
        refusal(&sandbox.node.get(path).fetch().await, 401, "not_authed");
        refusal(
            &sandbox.node.get(path).bearer_auth(&mistyped).fetch().await,
            401,
            "not_authed",
        );
    }
    for key in [&sandbox.key, &env.token] {
        for (name, value) in [
            ("X-API-Key", key),
            ("Authorization", key),
            ("Authorization", &format!("Bearer {key}")),
        ] {
            let reply = sandbox.node.get(&call).header(name, value).fetch().await;
            assert_eq!(reply.json()["ok"], true);
            assert_eq!(reply.header("Content-Security-Policy"), "sandbox");
        }
    }
}

#[tokio::test]
async fn a_token_opens_only_its_own_environment() {
    let (host, guest) = Sandbox::with_guest().await;
    for sandbox in [&host, &guest] {
        let (env, other) = (
            sandbox.environment("slack_default").await,
            sandbox.environment("slack_default").await,
        );
        say(&env, "allowed").await;
        for path in [
            format!("{}/auth.test", other.path),
            format!("/api/env/{}/mcp", other.id),
            format!("/api/platform/results/{}", env.run),
            "/api/platform/testSuites".into(),
        ] {
            let request = sandbox
                .node
                .get(&format!("{}{path}", sandbox.prefix))
                .bearer_auth(&env.token);
            refusal(&request.fetch().await, 403, "forbidden");
        }
        let secret = env.token.rsplit('_').next().unwrap();
        let log = std::fs::read(host.state_file("sandbox.db-wal")).unwrap();
        assert!(memchr::memmem::find(&log, secret.as_bytes()).is_none());
    }
}

#[tokio::test]
async fn what_is_private_belongs_to_its_maker() {
    let (host, guest) = Sandbox::with_guest().await;
    let env = host.environment("slack_default").await;
    let make = async |visibility: &str| {
        let template = json!({ "environmentId": env.id, "service": "slack", "name": visibility, "visibility": visibility });
        let template = host
            .post("/templates/from-environment", template)
            .await
            .json()["id"]
            .take();
        let item = json!({
            "name": "t", "prompt": "p", "type": "actionEval", "expected_output": wants_message("hi"), "environmentTemplate": template,
        });
        let suite = json!({ "name": visibility, "description": "", "visibility": visibility, "tests": [item] });
        let suite = format!(
            "/testSuites/{}",
            host.post("/testSuites", suite).await.json()["id"]
                .as_str()
                .unwrap()
        );
        let test = host.get(&suite).await.json()["tests"][0]["id"].take();
        [
            format!("/templates/{}", template.as_str().unwrap()),
            suite,
            format!("/tests/{}", test.as_str().unwrap()),
        ]
    };
    let (private, public) = (make("private").await, make("public").await);
    for (hidden, shown) in private.iter().zip(&public) {
        refusal(&guest.get(hidden).await, 403, "forbidden");
        guest.get(shown).await.assert_status(200);
    }
    for list in ["/templates", "/testSuites"] {
        let listed = guest.get(list).await.text();
        assert!(
            listed.contains(r#""name":"public""#) && !listed.contains("private"),
            "{listed}"
        );
    }

    let call = guest
        .node
        .get(&format!("{}{}/auth.test", guest.prefix, env.path));
    for reply in [
        call.fetch().await,
        guest.get(&format!("/results/{}", env.run)).await,
        guest.delete(&format!("/env/{}", env.id)).await,
        guest.delete(&public[0]).await,
        guest.delete(&public[1]).await,
        guest
            .post(&format!("{}/tests", public[1]), json!({ "tests": [] }))
            .await,
        guest
            .post("/initEnv", json!({ "templateSchema": "slack_private" }))
            .await,
        guest.post("/startRun", json!({ "envId": env.id })).await,
        guest.post("/diffRun", json!({ "runId": env.run })).await,
        guest
            .post("/evaluateRun", json!({ "runId": env.run }))
            .await,
        guest
            .post(
                "/templates/from-environment",
                json!({ "environmentId": env.id, "service": "slack", "name": "x" }),
            )
            .await,
    ] {
        refusal(&reply, 403, "forbidden");
    }
}

#[tokio::test]
async fn a_peer_can_do_all_but_import_while_its_grant_lasts() {
    let (host, guest) = Sandbox::with_guest().await;
    let env = guest.environment("slack_default").await;
    env.tool(
        "chat_postMessage",
        json!({ "channel": "general", "text": "hi" }),
    )
    .await
    .unwrap();
    assert_eq!(env.evaluate(wants_message("hi")).await["passed"], true);
    guest
        .node
        .post(&format!("{}/sandbox/import", guest.prefix))
        .fetch()
        .await
        .assert_status(403);

    // Its template must not take the place of the operator's.
    let template = json!({ "environmentId": env.id, "service": "slack", "name": "slack_default", "visibility": "public" });
    guest
        .post("/templates/from-environment", template)
        .await
        .assert_status(200);
    let by_name = json!({ "templateService": "slack", "templateName": "slack_default" });
    assert_eq!(
        host.post("/initEnv", by_name).await.json()["templateSchema"],
        "slack_default"
    );

    run(host
        .node
        .command()
        .args(["revoke", &guest.node.id.to_string()]))
    .await
    .success();
    refusal(&guest.get("/templates").await, 403, "forbidden");
    refusal(&env.get("/auth.test").fetch().await, 403, "forbidden");
}

#[tokio::test]
async fn the_list_of_results_is_each_owners_own_and_all_the_operators() {
    let (host, guest) = Sandbox::with_guest().await;
    let suite = message_suite("Echo", &["hi"]).to_string();
    host.import_files(&[("suites/echo.json", suite)])
        .await
        .success();
    let solved = host.task("Echo", "hi").await;
    say(&solved, "hi").await;
    solved.assert_passed(true).await;
    let mut env = guest.environment("slack_default").await;
    let faulty = env.evaluate(json!({})).await["runId"].take();
    env.restart_run().await;

    let listed = async |sandbox: &Sandbox| {
        let list = sandbox.get("/results").await.json();
        let runs = list["results"].as_array().unwrap().iter();
        runs.map(|run| json!([run["runId"], run["testName"], run["status"], run["passed"]]))
            .collect::<Vec<_>>()
    };
    let all = [
        json!([env.run, null, "running", false]),
        json!([faulty, null, "error", false]),
        json!([solved.run, "hi", "completed", true]),
    ];
    assert_eq!(listed(&host).await, all);
    assert_eq!(listed(&guest).await, all[..2]);
}

#[tokio::test]
async fn a_strangers_template_cannot_be_named_so_as_to_hide_another() {
    let (host, guest) = Sandbox::with_guest().await;
    for (maker, name) in [
        (&host, "mine"),
        (&guest, "slack:slack_default"),
        (&guest, "slack_mine"),
    ] {
        let env = maker.environment("slack_base").await;
        let template = json!({"environmentId": env.id, "service": "slack", "name": name, "visibility": "public"});
        maker
            .post("/templates/from-environment", template)
            .await
            .assert_status(200);
    }
    let suite = host
        .post("/testSuites", json!({"name": "suite", "description": ""}))
        .await
        .json();
    let route = format!("/testSuites/{}/tests", suite["id"].as_str().unwrap());
    for (reference, found) in [
        ("slack:slack_default", "slack_default"),
        ("slack_mine", "slack_mine"),
    ] {
        let test = json!({
            "name": "test", "prompt": "", "type": "actionEval", "environmentTemplate": reference,
            "expected_output": wants_message("hi"),
        });
        let added = host.post(&route, json!({"tests": [test]})).await.json();
        assert_eq!(added["tests"][0]["seed_template"], found);
    }
}
