//! `sapwood eval` with a command. The agent is this test binary, running [`agent`].

use std::process::Command;

use serde_json::{Value, json};

use super::support::*;
use crate::support::*;

/// Does as its prompt says, if `sapwood eval` started it.
async fn agent() {
    let variable = |name| std::env::var(name).unwrap();
    let (prompt, token) = (
        std::io::read_to_string(std::io::stdin()).unwrap(),
        variable("SANDBOX_TOKEN"),
    );
    assert_eq!(prompt, variable("SANDBOX_PROMPT"));
    let post =
        |url: String, body: Value| client().post(url).bearer_auth(&token).json(&body).fetch();
    let mut message = json!({ "channel": "general", "text": prompt });
    match prompt.as_str() {
        "by mcp" => {
            let params = json!({ "name": "chat_postMessage", "arguments": message });
            let call =
                json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
            return drop(post(variable("SANDBOX_MCP_URL"), call).await.result());
        }
        "wrong <&>" => message["text"] = json!("something else"),
        "confined" => {
            assert_eq!(variable("MODEL_KEY"), "kept");
            assert!(std::env::var_os("NODE_KEY").is_none());
            let node = variable("NODE_URL");
            let status = async |path| client().get(format!("{node}{path}")).fetch().await.status;
            assert_eq!(
                [status("/topology").await, status("/grants").await],
                [200, 401]
            );
            let suites = client().get(variable("AGENT_DIFF_BASE_URL") + "/api/platform/testSuites");
            suites.bearer_auth(&token).fetch().await.assert_status(403);
            client()
                .get(variable("SANDBOX_URL") + "/auth.test")
                .fetch()
                .await
                .assert_status(401);
        }
        _ => {}
    }
    post(variable("SANDBOX_URL") + "/chat.postMessage", message)
        .await
        .assert_status(200);
}

async fn with_suite(sandbox: &Sandbox, texts: &[&str]) {
    let suite = message_suite("Echo", texts).to_string();
    sandbox
        .import_files(&[("suites/echo.json", suite)])
        .await
        .success();
}

/// `sapwood eval`, with the test that is running as the agent. That test must start with
/// [`is_agent`].
fn eval(sandbox: &Sandbox, options: &[&str]) -> Command {
    let mut command = sandbox.node.command();
    command
        .args(["eval", "echo"])
        .args(options)
        .arg("--")
        .arg(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ]);
    command.envs([
        ("MODEL_KEY", "kept"),
        ("NODE_KEY", &sandbox.key),
        ("NODE_URL", &sandbox.node.url("")),
    ]);
    command
}

async fn is_agent() -> bool {
    let is_agent = std::env::var_os("SANDBOX_TOKEN").is_some();
    if is_agent {
        agent().await;
    }
    is_agent
}

#[tokio::test]
async fn results_come_as_a_table_json_or_junit() {
    if is_agent().await {
        return;
    }
    let sandbox = Sandbox::start().await;
    with_suite(&sandbox, &["by http", "by mcp", "wrong <&>"]).await;

    let table = run(&mut eval(&sandbox, &[])).await;
    assert_eq!(table.status.code(), Some(7), "{table:?}");
    let verdicts: Vec<_> = table
        .stdout
        .lines()
        .take(4)
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(verdicts, ["RESULT", "pass", "pass", "FAIL"]);
    assert!(
        table.stdout.contains("assertion#1 messages")
            && table.stdout.ends_with("Echo: 2 of 3 passed (66.7%)\n")
    );

    let printed = run(&mut eval(
        &sandbox,
        &["--json", "--repeat", "2", "--filter", "BY "],
    ))
    .await
    .success();
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(
        [
            &report["passed"],
            &report["total"],
            &report["results"][3]["attempt"]
        ],
        [4, 4, 2]
    );
    let run_id = &report["results"][0]["runId"];
    assert_eq!(
        sandbox
            .get(&format!("/results/{}", run_id.as_str().unwrap()))
            .await
            .json()["passed"],
        true
    );
    refusal(
        &sandbox.post("/diffRun", json!({ "runId": run_id })).await,
        404,
        "environment_not_found",
    );

    let junit = run(&mut eval(
        &sandbox,
        &["--format", "junit", "--min-pass", "66"],
    ))
    .await
    .success();
    assert!(
        junit.contains(r#"<testsuite name="Echo" tests="3" failures="1" errors="0""#),
        "{junit}"
    );
    assert!(
        junit.contains(r#"name="wrong &#60;&#38;&#62;""#) && junit.contains("<failure message="),
        "{junit}"
    );
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_command_is_not_the_operator_here_or_through_a_peer() {
    if is_agent().await {
        return;
    }
    let (host, guest) = Sandbox::with_guest().await;
    with_suite(&host, &["confined", "by mcp"]).await;
    run(&mut eval(&host, &[])).await.success();
    run(&mut eval(&guest, &["--peer", &host.node.id.to_string()]))
        .await
        .success();
}

#[tokio::test]
async fn tests_run_at_once() {
    let sandbox = Sandbox::start().await;
    with_suite(&sandbox, &["a", "b", "c"]).await;
    let meet = "touch $SANDBOX_PROMPT; until [ -e a ] && [ -e b ] && [ -e c ]; do sleep 0.1; done";
    let arguments = [
        "eval",
        "Echo",
        "--jobs",
        "3",
        "--json",
        "--min-pass",
        "0",
        "--",
        "sh",
        "-c",
        meet,
    ];
    let report: Value =
        serde_json::from_str(&run(sandbox.node.command().args(arguments)).await.success()).unwrap();
    let errors: Vec<_> = report["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["error"])
        .collect();
    assert_eq!(errors, [&Value::Null; 3]);
}

#[tokio::test]
async fn a_command_that_fails_or_hangs_is_an_error() {
    let sandbox = Sandbox::start().await;
    with_suite(&sandbox, &["crash", "hang"]).await;
    let script = "[ $SANDBOX_PROMPT = hang ] && sleep 600; echo out of cheese >&2; exit 3";
    let arguments = ["eval", "Echo", "--timeout", "3", "--", "sh", "-c", script];
    let finished = run(sandbox.node.command().args(arguments)).await;
    assert_eq!(finished.status.code(), Some(7));
    for text in [
        "ERROR",
        "exit status: 3",
        "stderr ends: out of cheese",
        "took longer than 3s",
    ] {
        assert!(finished.stdout.contains(text), "{finished:?}");
    }
}

#[tokio::test]
async fn a_mistake_stops_it_before_any_test() {
    let sandbox = Sandbox::start().await;
    with_suite(&sandbox, &["a"]).await;
    for (arguments, complaint) in [
        ("Nothing -- true", "no suite is called"),
        ("e -- true", "could mean any of"),
        ("Echo --filter z -- true", "no such test"),
        ("Echo -- no-such-program", "was not found"),
        ("Echo", "required"),
        ("Echo --agent a -- true", "cannot be used with"),
    ] {
        let said = run(sandbox
            .node
            .command()
            .arg("eval")
            .args(arguments.split(' ')))
        .await
        .failure();
        assert!(said.contains(complaint), "{said}");
    }
}

#[tokio::test]
async fn a_peers_suite_cannot_take_the_place_of_one_with_its_name() {
    let (host, guest) = Sandbox::with_guest().await;
    with_suite(&host, &["a"]).await;
    let suite = json!({ "name": "Echo", "description": "", "visibility": "public" });
    let id = guest.post("/testSuites", suite).await.json()["id"].take();
    let said = run(host.node.command().args(["eval", "Echo", "--", "true"]))
        .await
        .failure();
    assert!(
        said.contains("several owners") && said.contains(id.as_str().unwrap()),
        "{said}"
    );
}
