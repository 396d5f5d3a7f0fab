//! What a new user runs first: `sapwood demo`, and the two curl examples.

use tempfile::TempDir;

use crate::support::*;

const MCP_EXAMPLE: &str = r#"{"jsonrpc":"2.0","method":"tools/call","id":1,"params":{"name":"get_weather","arguments":{"city":"Dublin"}}}"#;
const A2A_EXAMPLE: &str = r#"{"jsonrpc":"2.0","method":"SendMessage","id":1,"params":{"message":{"role":"ROLE_USER","messageId":"test123",
       "parts":[{"text":"{\"service\":\"weather\",\"request\":{\"jsonrpc\":\"2.0\",\"method\":\"tools/list\",\"id\":1,\"params\":{}}}"}]}}}"#;

#[tokio::test]
async fn the_demo_shows_its_calls_and_leaves_nothing_behind() {
    let dir = TempDir::new().unwrap();
    let mut demo = sapwood_command(dir.path());
    demo.env("TMPDIR", dir.path()).args(["demo", "--once"]);
    let output = run(&mut demo).await.success();
    for expected in ["tools/list", "tools/call", "get_weather", "Dublin", "A2A"] {
        assert!(output.contains(expected), "no {expected} in:\n{output}");
    }
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_curl_examples_work_across_a_relay() {
    let backend = Backend::weather().await;
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("weather", &backend).await;
    let post = |path: String, body: &'static str| {
        let request = near.post(&path).header("Content-Type", "application/json");
        request.header("Accept", "*/*").body(body).fetch()
    };

    let weather = post(format!("/mcp/{}/weather", far.id), MCP_EXAMPLE).await;
    let text = &weather.result()["content"][0]["text"];
    assert!(text.as_str().unwrap().contains("Dublin"), "{weather:?}");

    let task = post(format!("/a2a/{}", far.id), A2A_EXAMPLE).await;
    let tools = task.mcp_artifact();
    assert_eq!(tools["result"]["tools"][0]["name"], "get_weather");
    assert_eq!(tools["id"], 1);
}
