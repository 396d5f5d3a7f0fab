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

    // Work on a value this large makes its calls from another thread than the mesh's.
    let word = "x".repeat(300_000);
    let done = user
        .outcome_of(definition.clone(), json!({ "word": word }))
        .await;
    assert!(text_of(&done["outputData"]["result"]).contains(&word));

    let guest = user.admit("guest").await;
    assert_failed(
        &guest.outcome_of(definition, json!({"word": "hello"})).await,
        "mesh_allow",
    );
}

#[tokio::test]
async fn the_calls_of_a_delegation_that_is_retried_keep_their_keys() {
    let (_node, user) = author().await;
    let (shop, pay) = (Workshop::open(&user).await, Turn::call("echo", json!({})));
    let turns = [
        pay.clone(),
        Turn::fail("down"),
        pay.clone(),
        Turn::text("a"),
        pay,
    ];
    let model = Model::scripted(turns).await;
    let agent = format!("sapwood://self/agents/{}", user.agent_on(&model).await);
    let step = json!({
        "id": "a", "type": "agent_processor", "agentId": agent, "retries": 1, "retryDelayMs": 1,
    });
    let workflow = user.workflow(chain([step])).await;
    for _ in 0..2 {
        user.completed(&user.execute(&workflow, json!({})).await)
            .await;
    }
    let keys = shop.keys("echo");
    assert!(
        keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2],
        "{keys:?}"
    );
}
