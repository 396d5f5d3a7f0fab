//! No principal's unattended work can crowd out another's, or exhaust the node.

use serde_json::{Value, json};

use super::support::*;

async fn neighbours(spec: Spec) -> (Node, User, User) {
    let node = spec.start().await;
    let operator = User::operator(&node).await;
    let (busy, calm) = (operator.admit("busy").await, operator.admit("calm").await);
    (node, busy, calm)
}

#[tokio::test]
async fn one_principal_cannot_hold_every_slot() {
    let (_node, busy, calm) = neighbours(platform().set("max_concurrent_jobs", 8)).await;
    let shop = Workshop::open(&busy).await;
    let held = busy
        .workflow(chain([tool_node("a", "held", json!({}))]))
        .await;
    for _ in 0..12 {
        busy.execute(&held, json!({})).await;
    }
    shop.wait_for_calls("held", 6).await;
    assert_eq!(
        calm.outcome_of(chain([]), json!({})).await["status"],
        "completed"
    );
    assert_eq!(shop.calls("held").len(), 6);
    shop.gate.open();
    shop.wait_for_calls("held", 12).await;
}

#[tokio::test]
async fn principals_take_turns_whatever_priority_they_claim() {
    let (_node, busy, calm) = neighbours(platform().set("max_concurrent_jobs", 1)).await;
    let (model, gate) = (Model::echo().await, Gate::default());
    model.push(Turn::text("done").held(&gate));
    for (user, title, priority) in [(&busy, "busy", 99), (&calm, "calm", 0)] {
        let agent = user.agent_on(&model).await;
        for _ in 0..3 {
            let now = time_in(seconds(0));
            let new = json!({"title": title, "priority": priority, "scheduledFor": now});
            user.task(&agent, new).await;
        }
    }
    gate.open();
    model.wait_for_requests(6).await;
    let asked = Vec::from_iter(model.requests().iter().map(last_text));
    assert_eq!(asked, ["busy", "calm"].repeat(3));
}

#[tokio::test]
async fn each_principal_has_a_quota_of_tasks_workflows_and_executions() {
    let (_node, busy, calm) = neighbours(platform().set("work_quota", 1)).await;
    let model = Model::echo().await;
    for user in [&busy, &calm] {
        let agent = user.agent_on(&model).await;
        let task = user.task(&agent, json!({})).await;
        let workflow = user.workflow(chain([approval_node("a")])).await;
        let execution = user.execute(&workflow, json!({})).await;
        let path = format!("/v1/workflows/{workflow}");
        let new =
            json!({"title": "More", "agentId": agent, "name": "More", "definition": chain([])});
        let (fork, execute) = (format!("{path}/fork"), format!("{path}/execute"));
        for path in ["/v1/tasks", "/v1/workflows", &fork, &execute] {
            let message = user.refused(409, "POST", path, new.clone()).await;
            assert!(message.contains("work_quota"), "{message}");
        }
        user.ok("DELETE", &task, Value::Null).await;
        user.post("/v1/tasks", new).await;
        user.approve(&execution).await;
        let has_room = async || {
            let reply = user.call("POST", &execute, Value::Null).await;
            (reply.status == 200).then_some(())
        };
        eventually("room for an execution", has_room).await;
    }
}

#[tokio::test]
async fn each_principal_has_a_quota_of_agents_tools_keys_and_servers() {
    let (_node, busy, calm) = neighbours(platform().set("work_quota", 1)).await;
    let server = Backend::mcp().await;
    let new = json!({
        "name": "One", "keyName": "k", "value": "v", "transportType": "http",
        "url": server.url("/mcp"),
    });
    for path in [
        "/v1/agents",
        "/v1/tools",
        "/v1/tool-keys",
        "/v1/mcp/servers",
    ] {
        busy.post(path, new.clone()).await;
        let message = busy.refused(409, "POST", path, new.clone()).await;
        assert!(message.contains("work_quota"), "{message}");
        calm.post(path, new.clone()).await;
    }
    let servers = busy.get("/v1/mcp/servers").await;
    let id = text_of(&servers["servers"][0]["serverId"]);
    let sync = format!("/v1/mcp/servers/{id}/sync");
    busy.refused(409, "POST", &sync, Value::Null).await;
}

#[tokio::test]
async fn a_list_that_would_take_too_much_memory_is_refused() {
    let (_node, user, _) = neighbours(platform()).await;
    let refused = async |list: &str| {
        let message = user.refused(400, "GET", list, Value::Null).await;
        assert!(message.contains("lower limit"), "{message}");
    };
    let long = json!({"nodes": [], "note": "x".repeat(1_000_000)});
    for _ in 0..68 {
        user.workflow(long.clone()).await;
    }
    refused("/v1/workflows").await;
    assert!(user.get("/v1/workflows?limit=1").await[0].is_object());

    // Here the bytes are in the journals.
    let long = chain(
        (0..34)
            .map(|id| json!({"id": id.to_string(), "type": "input"}))
            .chain([approval_node("end")]),
    );
    let (workflow, agent) = (
        user.workflow(long).await,
        user.agent_on(&Model::echo().await).await,
    );
    for _ in 0..2 {
        let new = json!({"workflowId": workflow, "workflowInputs": "x".repeat(1_000_000)});
        let task = user.task(&agent, new).await;
        user.post(&format!("{task}/execute"), Value::Null).await;
    }
    refused(&format!("/v1/workflows/{workflow}/executions")).await;
}
