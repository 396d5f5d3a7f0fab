//! Hosted agents, which reach terminals only through tools that the operator has assigned.

use serde_json::{Value, json};

use super::deck::*;
use crate::platform::support::*;

/// Has the agent make one tool call, and gives what its model was told.
async fn result_of(user: &User, agent: &str, model: &Model, tool: &str, input: Value) -> String {
    model.push(Turn::call(tool, input));
    user.run(agent, "go").await;
    model.tool_results().remove(0)
}

#[tokio::test]
async fn an_http_tool_neither_starts_nor_reads_a_terminal() {
    let deck = Deck::on(platform().start().await, &[]).await;
    let (operator, model) = (User::operator(&deck).await, Model::echo().await);
    let agent = operator.agent_on(&model).await;
    let shell = deck.open(json!({})).await;
    for (name, method, path) in [
        ("start", "POST", "/api/sessions".into()),
        ("read", "GET", at(&shell, "/screen")),
        ("relay", "POST", format!("/peer/{}/api/sessions", deck.id)),
    ] {
        let tool = json!({"name": name, "description": "A tool", "schema": {}, "method": method, "endpoint": deck.url(&path)});
        operator.post("/v1/tools", tool).await;
        let result = result_of(&operator, &agent, &model, name, json!({})).await;
        assert!(result.contains("own listeners"), "{result}");
    }
    assert_eq!(
        deck.get_json("/api/sessions")
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

/// Checks that only an agent of the operator's that has been assigned the tools runs a task on `deck`.
async fn delegates(operator: &User, peer: &str, deck: &Deck) {
    deck.install("agy", AGY);
    let (ada, model) = (operator.admit("ada").await, Model::echo().await);
    let url = format!("sapwood://{peer}/terminals");
    let server = json!({"name": "terminals", "transportType": "http", "url": url});
    ada.refused(403, "POST", "/v1/mcp/servers", server.clone())
        .await;
    let server = operator.post("/v1/mcp/servers", server).await;
    let sync = format!("/v1/mcp/servers/{}/sync", text(&server["serverId"]));
    operator.post(&sync, Value::Null).await;
    let assign = async |agent: &str, tool: &str| {
        let path = format!("/v1/agents/{agent}/tools");
        operator.post(&path, json!({"toolId": tool})).await;
    };
    let (own, adas) = (operator.agent_on(&model).await, ada.agent_on(&model).await);
    let task = json!({"model": "agy", "prompt": "one"});

    result_of(operator, &own, &model, "run_task", task.clone()).await;
    assert!(!model.offered_tools().contains(&"run_task".into()));
    assign(&adas, "run_task").await;
    let refusal = result_of(&ada, &adas, &model, "run_task", task.clone()).await;
    assert!(refusal.contains("operator"), "{refusal}");
    assert_eq!(deck.get_json("/api/sessions").await, json!([]));

    assign(&own, "run_task").await;
    assign(&own, "wait_for_turn").await;
    let call = async |tool, input| {
        let result = result_of(operator, &own, &model, tool, input).await;
        serde_json::from_str::<Value>(&result).expect(&result)
    };
    let first = call("run_task", task).await;
    assert_eq!(first["answer"], "re: one");
    let late = json!({"session_id": first["session_id"], "prompt": "late", "wait": 0.1});
    let open = call("run_task", late).await;
    assert_eq!(open["state"], "sent");
    deck.write("released", "");
    let turn = json!({"session_id": open["session_id"], "turn_id": open["turn_id"]});
    assert_eq!(call("wait_for_turn", turn).await["answer"], "re: late");
}

#[tokio::test]
async fn an_agent_delegates_to_a_terminal_here_only_with_assigned_tools() {
    let deck = Deck::on(platform().start().await, &[]).await;
    delegates(&User::operator(&deck).await, "self", &deck).await;
}

#[tokio::test]
async fn an_agent_delegates_to_a_terminal_on_a_peer_only_with_assigned_tools() {
    let far = sapwood();
    let id = far.id().to_string();
    // Even this setting does not lend the node's identity for a shell.
    let allowed = json!({"*": [format!("sapwood://{id}/terminals")]});
    let [near, far] = line([platform().set("mesh_allow", allowed), far]).await;
    let far = Deck::on(far, &[]).await;
    run(far
        .command()
        .args(["grant", &near.id.to_string(), "terminals"]))
    .await
    .success();
    let sessions = format!("/peer/{id}/api/sessions");
    eventually("the peer", async || {
        (near.get(&sessions).fetch().await.status == 200).then_some(())
    })
    .await;
    delegates(&User::operator(&near).await, &id, &far).await;
}

#[tokio::test]
async fn a_workflow_step_that_is_made_again_sends_its_prompt_once() {
    let deck = Deck::on(platform().start().await, &[]).await;
    deck.install("agy", AGY);
    let operator = User::operator(&deck).await;
    let call = async |key: &str, arguments: Value| {
        let meta = json!({"idempotencyKey": key});
        let params = json!({"name": "run_task", "arguments": arguments, "_meta": meta});
        let path = format!("/mcp/{}/terminals", deck.id);
        let reply = operator.post(&path, rpc("tools/call", params)).await;
        let turn = text(&reply["result"]["content"][0]["text"]);
        serde_json::from_str::<Value>(turn).expect(turn)
    };
    let start = json!({"model": "agy", "prompt": "one"});
    let step = tool_node("ask", "sapwood://self/terminals/run_task", start.clone());
    let done = operator.outcome_of(chain([step]), json!({})).await;
    let first = &done["outputData"];
    assert_eq!(first["answer"], "re: one", "{done}");

    // The key with which the step would be made again after a crash.
    let key = format!("{}.0", text(&done["executionId"]));
    assert_eq!(call(&key, start).await["turn_id"], first["turn_id"]);
    let next = json!({"session_id": first["session_id"], "prompt": "two"});
    let sent = call("later", next.clone()).await;
    assert_eq!(sent["answer"], "re: two");
    assert_eq!(call("later", next).await["turn_id"], sent["turn_id"]);
    assert_eq!(deck.get_json("/api/sessions").await[1], Value::Null);
}
