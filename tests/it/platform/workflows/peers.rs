//! Nodes that use tools and agents on another peer.

use super::*;

#[tokio::test]
async fn a_node_uses_a_tool_and_an_agent_on_another_peer() {
    let [near, far] = line([platform(), platform()]).await;
    let (backend, model) = (Backend::mcp().await, Model::echo().await);
    far.register("echo", &backend).await;
    let agent = User::operator(&far).await.agent_on(&model).await;
    let grant = ["grant", &near.id.to_string(), &format!("agent:{agent}")];
    run(far.command().args(grant)).await.success();

    let (user, service) = (
        User::operator(&near).await,
        format!("sapwood://{}/echo", far.id),
    );
    let server = json!({"name": "far", "transportType": "http", "url": service});
    let server = user.post("/v1/mcp/servers", server).await;
    let sync = format!("/v1/mcp/servers/{}/sync", text_of(&server["serverId"]));
    user.post(&sync, Value::Null).await;
    let definition = chain([
        tool_node(
            "direct",
            &format!("{service}/echo"),
            json!({"text": "{{inputs.word}}"}),
        ),
        tool_node("imported", "echo", json!({"text": "{{direct.output}}!"})),
        json!({
            "id": "agent", "type": "agent_processor", "prompt": "Say {{imported.output}}",
            "agentId": format!("sapwood://{}/agents/{agent}", far.id),
        }),
    ]);
    let done = user
        .outcome_of(definition.clone(), json!({"word": "hello"}))
        .await;
    assert_eq!(done["status"], "completed", "{done}");
    assert!(
        text_of(&done["outputData"]["result"]).starts_with("echo: Say hello!"),
        "{done}"
    );

    let guest = user.admit("guest").await;
    assert_failed(
        &guest.outcome_of(definition, json!({"word": "hello"})).await,
        "mesh_allow",
    );
}
