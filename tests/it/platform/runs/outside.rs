//! A real model, and the providers' own SDKs. `scripts/test-models` installs them.

use std::process::Command;

use super::*;

/// Has `tests/sdk/models/{provider}.ts` compare the node with that provider's SDK.
async fn compare_with_sdk(provider: &str) {
    let s = Scene::new().await;
    let _tool = s.weather().await;
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/models");
    let mut node = Command::new("node");
    node.arg(format!("{folder}/dist/{provider}.js"));
    run(node.args([&s.user.base, &s.user.key])).await.success();
}

#[tokio::test]
#[ignore = "needs scripts/test-models"]
async fn openai_format() {
    compare_with_sdk("openai").await;
}

#[tokio::test]
#[ignore = "needs scripts/test-models"]
async fn anthropic_format() {
    compare_with_sdk("anthropic").await;
}

#[tokio::test]
#[ignore = "needs scripts/test-models"]
async fn google_format() {
    compare_with_sdk("google").await;
}

#[tokio::test]
#[ignore = "needs scripts/test-models"]
async fn a_real_model_answers_streams_and_keeps_within_its_context() {
    let (port, key) = (Port::claim(), "key-of-the-local-server");
    let mut server = Command::new(outside_path("LLAMA_SERVER"));
    server.arg("--model").arg(outside_path("LLAMA_MODEL"));
    server.args(["--host", "127.0.0.1", "--port", &port.number.to_string()]);
    server.args([
        "--offline",
        "--api-key",
        key,
        "--ctx-size",
        "512",
        "--parallel",
        "1",
    ]);
    let _server = Process::spawn(server.args(["--threads", "1"]));
    let base = format!("http://{}", port.address());
    eventually("the model to load", async || {
        let health = client().get(format!("{base}/health")).send().await.ok()?;
        health.error_for_status().ok()
    })
    .await;

    let model = json!({
        "provider": "custom", "id": "SmolLM2-135M-Instruct",
        "base_url": format!("{base}/v1"), "api_key": key,
    });
    let node = platform().set("model", model).start().await;
    let user = User::operator(&node).await;
    let fields = json!({ "name": "Smol", "temperature": 0, "maxTokens": 24 });
    let agent = text(&user.post("/v1/agents", fields).await["agentId"]);
    let question = "What is the capital of France?";
    let result = user.run(&agent, question).await;
    assert!(text(&result["response"]).contains("Paris"), "{result}");
    assert!(result["usage"]["outputTokens"].as_u64() > Some(1));

    let events = user
        .stream("POST", STREAM, run_body(&agent, question))
        .await
        .rest()
        .await;
    let tokens = each(events.iter().filter(|it| it["type"] == "token"), "content");
    let end = events.last().unwrap();
    assert!(
        tokens.len() > 1 && tokens.concat().contains("Paris"),
        "{events:?}"
    );
    assert_eq!(end["content"], tokens.concat());
    assert_eq!(
        end["payload"]["usage"]["inputTokens"],
        result["usage"]["inputTokens"]
    );

    // The node has not been told how small the context is.
    let turn =
        |role| json!({ "role": role, "content": "The river runs past the old mill. ".repeat(8) });
    let mut messages = Vec::from_iter(["user", "assistant"].repeat(4).into_iter().map(turn));
    messages.push(json!({ "role": "user", "content": question }));
    let body = json!({ "agentId": agent, "messages": messages });
    let mut events = user.stream("POST", STREAM, body).await;
    let mut last = Value::Null;
    while let Some(event) = events.next_of_any().await {
        last = event;
    }
    assert_eq!(last["type"], "final", "{last}");
    let usage = user.get("/v1/usage/summary").await;
    assert!(each(usage["events"].as_array().unwrap(), "purpose").contains(&"summary".into()));
}
