//! `sapwood agent`, and the agents in `sapwood demo`.

use serde_json::{Value, json};

use super::peers::decide;
use super::support::*;

async fn agent(node: &Node, arguments: &[&str]) -> Finished {
    run(node.command().arg("agent").args(arguments)).await
}

async fn chat(node: &Node, name: &str, typed: &str) -> String {
    let (command, script) = (node.command(), r#"printf %s "$0" | "$@""#);
    let mut shell = std::process::Command::new("sh");
    shell.current_dir(node.dir()).args(["-c", script, typed]);
    shell.arg(command.get_program()).args(command.get_args());
    run(shell.args(["agent", "chat", name])).await.success()
}

#[tokio::test]
async fn an_agent_is_made_listed_run_and_chatted_with() {
    let model = Model::echo().await;
    let node = platform().set("model", model.setting()).start().await;
    let made = agent(&node, &["create", "scout", "-i", "Be brief."]).await;
    let id = made.success().trim().to_owned();
    let listed = agent(&node, &["list"]).await.success();
    assert!(
        listed.contains(&format!("{id}  scout  custom scripted")),
        "{listed}"
    );

    assert_eq!(
        agent(&node, &["run", "scout", "a b"]).await.success(),
        "echo: a b\n"
    );
    assert!(model.texts_of("system")[0].contains("Be brief."));
    let result = agent(&node, &["run", &id, "one", "--json"]).await.success();
    let result: Value = serde_json::from_str(&result).unwrap();
    let session = result["sessionId"].as_str().unwrap();
    agent(&node, &["run", &id, "two", "--session", session])
        .await
        .success();
    assert_eq!(model.texts_of("user"), ["one", "two"]);
    let operator = User::operator(&node).await;
    let stored = operator.get(&format!("/v1/sessions/{session}")).await;
    assert_eq!(stored["data"]["source"], "cli");

    assert_eq!(chat(&node, "scout", "x\n\ny\n").await, "echo: x\necho: y\n");
    assert_eq!(model.texts_of("user"), ["x", "y"]);

    assert!(
        agent(&node, &["run", "nobody", "x"])
            .await
            .failure()
            .contains("no agent")
    );
    let refusal = agent(&node, &["create", "x", "--provider", "custom2"])
        .await
        .failure();
    assert!(refusal.contains("modelProvider"), "{refusal}");
    model.push(Turn::fail("out of ink"));
    assert!(
        agent(&node, &["run", &id, "x"])
            .await
            .failure()
            .contains("out of ink")
    );
}

#[tokio::test]
async fn a_peers_agent_is_chatted_with_by_its_address() {
    let ([near, far], model) = (line([platform(), platform()]).await, Model::echo().await);
    let id = User::operator(&far).await.agent_on(&model).await;
    decide(&far, "grant", &near, &format!("agent:{id}")).await;
    let address = format!("sapwood://{}/agents/{id}", far.id);
    assert_eq!(chat(&near, &address, "x\ny\n").await, "echo: x\necho: y\n");
    assert_eq!(model.texts_of("user"), ["x", "y"]);
}

#[cfg(feature = "demo")]
#[tokio::test]
async fn with_a_model_the_demo_has_an_agent_work_across_three_nodes() {
    let model = Model::answering(|request| {
        let messages = request["messages"].as_array().unwrap();
        let prompt = messages[0]["content"].as_str().unwrap();
        let poet = prompt
            .split_whitespace()
            .find(|word| word.starts_with("sapwood://"));
        match (
            poet,
            messages.iter().filter(|it| it["role"] == "tool").count(),
        ) {
            (None, _) => Turn::text("Rain on the river"),
            (_, 0) => Turn::call("get_weather", json!({ "city": "Dublin" })),
            (_, 1) => Turn::call(
                "delegate_to_agent",
                json!({ "agent": poet, "message": "Rain" }),
            ),
            _ => Turn::text(last_text(request)),
        }
    });
    let (model, dir) = (model.await, tempfile::tempdir().unwrap());
    let config = json!({ "model": model.setting() }).to_string();
    std::fs::write(dir.path().join("node-config.json"), config).unwrap();
    let shown = run(sapwood_command(dir.path()).args(["demo", "--once"]))
        .await
        .success();
    let (_, shown) = shown.split_once("Near's agent").unwrap();
    for expected in [
        "Dublin: ",
        "delegate_to_agent",
        "Rain on the river",
        "recorded 15 tokens",
    ] {
        assert!(shown.contains(expected), "no {expected} in:\n{shown}");
    }
}
