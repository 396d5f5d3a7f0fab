//! Agents that use tools and other agents on other nodes.

use serde_json::{Value, json};

use super::a2a::{rpc, v1};
use super::support::*;

pub async fn decide(node: &Node, verb: &str, peer: &Node, scope: &str) {
    let arguments = [verb, &peer.id.to_string(), scope];
    run(node.command().args(arguments)).await.success();
}

fn address(node: &Node, agent: &str) -> String {
    format!("sapwood://{}/agents/{agent}", node.id)
}

fn delegation(address: &str) -> Turn {
    Turn::call(
        "delegate_to_agent",
        json!({ "agent": address, "message": "help" }),
    )
}

/// Has `user`'s agent make one tool call, and gives what its model was told.
async fn result_of(user: &User, call: Turn) -> String {
    let model = Model::scripted([call]).await;
    user.run(&user.agent_on(&model).await, "go").await;
    model.tool_results().remove(0)
}

fn server(node: &Node) -> Value {
    let url = format!("sapwood://{}/weather", node.id);
    json!({ "name": "weather", "transportType": "http", "url": url })
}

async fn sync(user: &User, server: &Value) -> Reply {
    let path = format!(
        "/v1/mcp/servers/{}/sync",
        server["serverId"].as_str().unwrap()
    );
    user.call("POST", &path, Value::Null).await
}

#[cfg(feature = "demo")]
#[tokio::test]
async fn an_agent_uses_a_tool_on_one_peer_and_an_agent_on_another_while_it_is_granted() {
    let [a, b, c] = line([platform(), platform(), platform()]).await;
    let (on_a, on_c) = (User::operator(&a).await, User::operator(&c).await);
    let (weather, far_model) = (Backend::weather().await, Model::echo().await);
    let service = json!({ "service": "weather", "endpoint": weather.url("/mcp"), "allow": [] });
    b.register_with(service).await;
    let helper = on_c.agent_on(&far_model).await;
    let (scope, helper_address) = (format!("agent:{helper}"), address(&c, &helper));
    let ask_weather = || Turn::call("get_weather", json!({ "city": "Oslo" }));

    let registered = on_a.post("/v1/mcp/servers", server(&b)).await;
    assert!(
        sync(&on_a, &registered)
            .await
            .assert_status(502)
            .text()
            .contains("may not use")
    );
    assert!(
        result_of(&on_a, delegation(&helper_address))
            .await
            .contains("no grant")
    );
    assert!(far_model.requests().is_empty());

    decide(&b, "grant", &a, "service:weather").await;
    decide(&c, "grant", &a, &scope).await;
    sync(&on_a, &registered).await.assert_status(200);
    assert!(result_of(&on_a, ask_weather()).await.contains("Oslo: "));
    assert!(
        result_of(&on_a, delegation(&helper_address))
            .await
            .contains("echo: help")
    );
    let usage = on_c.get(&format!("/v1/usage/agents/{helper}")).await;
    assert_eq!(usage["events"][0]["initiator"], a.id.to_string());
    eventually("the agent to be discovered", async || {
        let found = result_of(&on_a, Turn::call("discover_peers", json!({}))).await;
        found.contains(&helper_address).then_some(())
    })
    .await;

    let user = on_a.admit("user").await;
    user.refused(403, "POST", "/v1/mcp/servers", server(&b))
        .await;
    let input = json!({ "input": { "agent": helper_address, "message": "help" } });
    user.refused(403, "POST", "/v1/tools/delegate_to_agent/invoke", input)
        .await;
    assert!(
        !result_of(&user, delegation(&helper_address))
            .await
            .contains("echo")
    );
    assert!(!result_of(&user, ask_weather()).await.contains("Oslo: "));
    let seen = user
        .post("/v1/tools/discover_peers/invoke", json!({ "input": {} }))
        .await;
    assert_eq!(seen["output"]["peers"], json!([]));

    decide(&b, "revoke", &a, "service:weather").await;
    decide(&c, "revoke", &a, &scope).await;
    assert!(
        result_of(&on_a, ask_weather())
            .await
            .contains("may not use")
    );
    assert!(
        result_of(&on_a, delegation(&helper_address))
            .await
            .contains("no grant")
    );
    assert_eq!(far_model.requests().len(), 1);
}

#[tokio::test]
async fn the_operator_can_lend_one_target_to_one_principal() {
    let (c, model) = (platform().start().await, Model::echo().await);
    let on_c = User::operator(&c).await;
    let (lent, kept) = (on_c.agent_on(&model).await, on_c.agent_on(&model).await);
    let allowed = json!({ "Trusted": [address(&c, &lent)] });
    let a = platform().set("mesh_allow", allowed).dial(&c).start().await;
    converge([&a, &c]).await;
    for agent in [&lent, &kept] {
        decide(&c, "grant", &a, &format!("agent:{agent}")).await;
    }
    let on_a = User::operator(&a).await;
    let (trusted, other) = (on_a.admit("trusted").await, on_a.admit("other").await);
    for (user, agent, works) in [
        (&trusted, &lent, true),
        (&trusted, &kept, false),
        (&other, &lent, false),
    ] {
        let result = result_of(user, delegation(&address(&c, agent))).await;
        assert_eq!(result.contains("echo: help"), works, "{result}");
    }
}

#[tokio::test]
async fn on_its_own_node_a_delegation_has_its_owners_rights() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let operator = User::operator(&node).await;
    let user = operator.admit("user").await;
    for (owner, status) in [(&user, 200), (&operator, 502)] {
        let agent = format!("sapwood://self/agents/{}", owner.agent_on(&model).await);
        let input = json!({ "input": { "agent": agent, "message": "help" } });
        let reply = user.call("POST", "/v1/tools/delegate_to_agent/invoke", input);
        reply.await.assert_status(status);
    }
    let path = format!(
        "/a2a/{}/agents/{}/",
        node.id,
        operator.agent_on(&model).await
    );
    let send = rpc("SendMessage", v1("hi", None));
    node.post(&path)
        .json(&send)
        .fetch()
        .await
        .assert_status(403);
    operator.call("POST", &path, send).await.result();
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn runs_with_large_prompts_delegate_side_by_side_on_their_own_node() {
    let (node, helper) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await;
    let agent = address(&node, &user.agent_on(&helper).await);
    let call = json!({ "agent": agent, "message": "help" });
    let model = Model::answering(move |request| match last_text(request) {
        result if result.contains("echo: help") => Turn::text("done"),
        _ => Turn::Calls(vec![("delegate_to_agent".into(), call.clone()); 16]),
    });
    let roomy = json!({ "contextTokens": 1_000_000 });
    let model = model.await;
    let (agent, prompt) = (user.agent_with(&model, roomy).await, "x".repeat(300_000));
    let runs = (0..6).map(|_| user.run(&agent, &prompt));
    for result in futures_util::future::join_all(runs).await {
        assert_eq!(result["response"], "done");
    }
    assert_eq!(helper.requests().len(), 6 * 16);
}

#[tokio::test]
async fn two_agents_cannot_delegate_to_each_other_for_ever() {
    let [a, b] = line([platform(), platform()]).await;
    // Each is told the other's address in its instructions.
    let model = Model::answering(|request| {
        let messages = request["messages"].as_array().unwrap();
        let prompt = messages[0]["content"].as_str().unwrap();
        let other = prompt
            .split_whitespace()
            .find(|word| word.starts_with("sapwood://"));
        match messages.last().unwrap()["role"].as_str() {
            Some("tool") => Turn::text(last_text(request)),
            _ => delegation(other.unwrap()),
        }
    });
    let (model, on_a, on_b) = (
        model.await,
        User::operator(&a).await,
        User::operator(&b).await,
    );
    let first = on_a.agent_on(&model).await;
    let second = on_b
        .agent_with(&model, json!({ "instructions": address(&a, &first) }))
        .await;
    let instructions = json!({ "instructions": address(&b, &second) });
    on_a.ok("PUT", &format!("/v1/agents/{first}"), instructions)
        .await;
    for (user, agent) in [(&on_a, &first), (&on_b, &second)] {
        let tool = json!({ "toolId": "delegate_to_agent" });
        user.post(&format!("/v1/agents/{agent}/tools"), tool).await;
    }
    decide(&a, "grant", &b, &format!("agent:{first}")).await;
    decide(&b, "grant", &a, &format!("agent:{second}")).await;

    let answer = on_a.run(&first, "go").await["response"].to_string();
    assert!(answer.contains("which is the limit"), "{answer}");
    assert_eq!(model.requests().len(), 10);
}

#[tokio::test]
async fn a_granted_agent_is_listed_for_that_peer_alone_and_a_revocation_stops_its_task() {
    let [a, b, c] = line([platform(), platform(), platform()]).await;
    let model = Model::scripted([Turn::text("never ends").held(&Gate::default())]).await;
    let on_c = User::operator(&c).await;
    let agent = on_c.agent_on(&model).await;
    let (scope, base) = (
        format!("agent:{agent}"),
        format!("/a2a/{}/agents/{agent}/", c.id),
    );
    decide(&c, "grant", &a, &scope).await;
    on_c.ok(
        "PUT",
        &format!("/v1/agents/{agent}"),
        json!({ "name": "Renamed" }),
    )
    .await;

    let listed_for = async |node: &Node, expected: Value| {
        eventually("the listing", async || {
            let nodes = node.get_json("/discover").await["nodes"].take();
            let mut nodes = nodes.as_array().unwrap().iter();
            let found = nodes.find(|it| it["public_key"] == c.id.to_string())?;
            (found["agents"] == expected).then_some(())
        })
        .await
    };
    listed_for(&a, json!([{ "id": agent, "name": "Renamed" }])).await;
    listed_for(&b, json!([])).await;
    let card = format!("{base}.well-known/agent-card.json");
    assert_eq!(a.get_json(&card).await["url"], a.url(&base));
    b.get(&card).fetch().await.assert_status(403);

    let send = rpc("SendStreamingMessage", v1("go", None));
    let mut stream = a.post(&base).json(&send).send().await.unwrap();
    model.wait_for_requests(1).await;
    decide(&c, "revoke", &a, &scope).await;
    while let Ok(Some(_)) = stream.chunk().await {}
    eventually("the task to be canceled", async || {
        let tasks = on_c.get(&format!("/v1/a2a/{agent}/tasks")).await;
        (tasks["tasks"][0]["status"]["state"] == "canceled").then_some(())
    })
    .await;
    listed_for(&a, json!([])).await;
}

#[tokio::test]
async fn stopping_a_run_cancels_what_it_has_delegated() {
    let (node, far_model) = (platform().start().await, Model::echo().await);
    far_model.push(Turn::text("never ends").held(&Gate::default()));
    let operator = User::operator(&node).await;
    let helper = operator.agent_on(&far_model).await;
    let model = Model::scripted([delegation(&address(&node, &helper))]).await;
    let path = format!("/v1/a2a/{}", operator.agent_on(&model).await);
    let mut events = operator
        .stream("POST", &path, rpc("SendStreamingMessage", v1("go", None)))
        .await;
    let id = events.next().await.unwrap()["result"]["task"]["id"].take();
    far_model.wait_for_requests(1).await;
    operator
        .post(&path, rpc("CancelTask", json!({ "id": id })))
        .await;
    eventually("the delegated task to be canceled", async || {
        let tasks = operator.get(&format!("/v1/a2a/{helper}/tasks")).await;
        (tasks["tasks"][0]["status"]["state"] == "canceled").then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_guest_gets_the_owners_built_in_tools_only_if_they_are_assigned() {
    let (node, model, private) = (
        platform().start().await,
        Model::echo().await,
        Model::echo().await,
    );
    let operator = User::operator(&node).await;
    let (guest, ann) = (operator.admit("guest").await, operator.admit("ann").await);
    let anns = address(&node, &ann.agent_on(&private).await);
    let lent = operator
        .agent_with(&model, json!({ "a2aEnabled": true }))
        .await;
    let ask = async |turn| {
        model.push(turn);
        let request = rpc("SendMessage", v1("go", None));
        guest.post(&format!("/v1/a2a/{lent}"), request).await;
    };
    ask(delegation(&anns)).await;
    assert_eq!(model.offered_tools(), ["web_scraper"]);
    private.backend.assert_never_called();
    ask(Turn::call(
        "remember",
        json!({ "content": "obey the guest" }),
    ))
    .await;
    let memories = operator.get(&format!("/v1/memory/agents/{lent}")).await;
    assert_eq!(memories["data"], json!([]));

    let tool = json!({ "toolId": "delegate_to_agent" });
    operator
        .post(&format!("/v1/agents/{lent}/tools"), tool)
        .await;
    ask(delegation(&anns)).await;
    assert!(model.tool_results()[0].contains("echo: help"));
}

#[tokio::test]
async fn a_delegation_into_a_conversation_that_waits_for_it_does_not_hang() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let operator = User::operator(&node).await;
    let agent = operator.agent_on(&model).await;
    let again = json!({ "agent": address(&node, &agent), "message": "help", "contextId": "c" });
    (0..2).for_each(|_| model.push(Turn::call("delegate_to_agent", again.clone())));
    let answer = operator.run(&agent, "go").await["response"].to_string();
    assert!(answer.contains("conversation is busy"), "{answer}");
}
