//! `sapwood eval` with a hosted agent.

use serde_json::json;

use super::support::*;
use crate::platform::support::*;

#[tokio::test]
async fn a_hosted_agent_gets_the_environments_tools_for_one_run() {
    let sandbox = Sandbox::on(platform().start().await).await;
    let suite = message_suite("Echo", &["one", "two"]).to_string();
    sandbox
        .import_files(&[("suites/echo.json", suite)])
        .await
        .success();
    let model = Model::answering(|request| {
        let mut tools = request["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|tool| tool["function"]["name"].as_str());
        let last = request["messages"].as_array().unwrap().last().unwrap();
        match tools.find(|name| name.ends_with("chat_postMessage")) {
            Some(tool) if last["role"] == "user" => Turn::call(
                tool,
                json!({ "channel": "general", "text": last_text(request) }),
            ),
            Some(_) => Turn::text("posted"),
            None => Turn::text("no tool"),
        }
    })
    .await;
    let user = User::operator(&sandbox.node).await;
    let agent = user.agent_on(&model).await;

    let eval = async |agent: &str| {
        run(sandbox
            .node
            .command()
            .args(["eval", "Echo", "--agent", agent]))
        .await
    };
    assert!(eval(&agent).await.success().contains("2 of 2 passed"));
    assert_eq!(user.run(&agent, "three").await["response"], "no tool");
    assert!(
        eval("nobody")
            .await
            .failure()
            .contains("cannot find the agent")
    );
}
