//! An environment as an MCP server.

use serde_json::json;

use super::support::*;

#[tokio::test]
async fn every_service_describes_its_tools() {
    let sandbox = Sandbox::start().await;
    let name = regex_lite::Regex::new("^[A-Za-z0-9_-]{1,64}$").unwrap();
    for service in ["slack", "box", "calendar", "linear"] {
        let env = sandbox.environment(&format!("{service}_default")).await;
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert!(env.mcp("initialize", hello).await["capabilities"]["tools"].is_object());
        let listed = env.mcp("tools/list", json!({})).await;
        let tools = listed["tools"].as_array().unwrap();
        assert!(!tools.is_empty());
        for tool in tools {
            assert!(
                name.is_match(tool["name"].as_str().unwrap()) && tool["description"] != "",
                "{tool}"
            );
            for property in tool["inputSchema"]["properties"]
                .as_object()
                .unwrap()
                .values()
            {
                let kind = property["type"].as_str().unwrap_or("object");
                assert!(
                    ["string", "integer", "number", "boolean", "object", "array"].contains(&kind),
                    "{tool}"
                );
                assert_eq!(kind == "array", property["items"].is_object(), "{tool}");
            }
        }
    }
}

#[tokio::test]
async fn a_tool_acts_on_the_environment_and_reports_refusals() {
    let sandbox = Sandbox::start().await;
    let env = sandbox.environment("slack_default").await;
    let post = async |arguments| env.tool("chat_postMessage", arguments).await;
    assert_eq!(
        post(json!({ "text": "hi" })).await.unwrap_err(),
        "channel is required"
    );
    assert!(
        post(json!({ "channel": "nowhere", "text": "hi" }))
            .await
            .unwrap_err()
            .contains("channel_not_found")
    );
    assert!(
        env.tool("fly", json!({}))
            .await
            .unwrap_err()
            .contains("no tool")
    );
    assert!(env.diff().await.is_empty());

    post(json!({ "channel": "general", "text": "a & b" }))
        .await
        .unwrap();
    let latest = env
        .tool(
            "conversations_history",
            json!({ "channel": "general", "limit": 1 }),
        )
        .await;
    assert!(latest.unwrap().contains("a & b"));
    assert_eq!(env.evaluate(wants_message("a & b")).await["passed"], true);
}
