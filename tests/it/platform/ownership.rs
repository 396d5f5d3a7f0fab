//! One principal makes one of everything, and another tries every route on it.

use serde_json::{Value, json};

use super::support::*;

/// Those that name nothing of anyone's, or only filter a list.
const IMPERSONAL: [&str; 2] = ["{providerKey}", "/v1/sessions/user/{initiator}"];

/// Those that name an agent in their body or their query.
const NAMING_AN_AGENT: [&str; 8] = [
    "POST /v1/agents/run",
    "POST /v1/agents/run/stream",
    "POST /v1/memory",
    "POST /v1/oauth/connect",
    "POST /v1/sessions",
    "POST /v1/tasks",
    "POST /v1/tool-keys/map",
    "POST /v1/wallets",
];

/// For each parameter in a route, with what precedes it where the name is not enough, an id.
async fn one_of_everything(owner: &User, model: &Model) -> Vec<(&'static str, String)> {
    let make = async |path: &str, body: Value, member: &str| {
        let made = owner.post(path, body).await;
        let id = made.get(member).unwrap_or(&made["data"][member]);
        id.as_str().unwrap_or_else(|| panic!("{made}")).to_owned()
    };
    let agent = owner.agent_on(model).await;
    let mut events = owner
        .stream("POST", "/v1/agents/run/stream", run_body(&agent, "hi"))
        .await;
    let done = events.until("done").await;
    let [run, session] = ["runId", "sessionId"].map(|it| done[it].as_str().unwrap().to_owned());
    let tool = json!({ "name": "t", "description": "d", "endpoint": model.url(), "method": "GET" });
    let tool = make("/v1/tools", tool, "toolId").await;
    let key = make(
        "/v1/tool-keys",
        json!({ "keyName": "k", "value": "hush-hush" }),
        "keyId",
    )
    .await;
    let mapping =
        json!({ "toolId": tool, "keyId": key, "contextId": agent, "contextType": "agent" });
    let server = json!({ "name": "s", "transportType": "http", "url": model.url() });
    let workflow = owner.workflow(chain([approval_node("ask")])).await;
    let execution = owner.execute(&workflow, json!({})).await;
    let last = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    let assignments = format!("/v1/agents/{agent}/tools");

    let state = make(
        "/v1/oauth/connect",
        json!({ "providerKey": "own" }),
        "state",
    )
    .await;
    let callback = format!("/v1/oauth/callback/own?code=c&state={state}");
    owner
        .call("GET", &callback, Value::Null)
        .await
        .assert_status(302);
    let connection =
        owner.get("/v1/oauth/connections").await["connections"][0]["connectionId"].take();
    vec![
        (
            "api-keys/{id}",
            make("/v1/auth/api-keys", json!({ "principalId": "owner" }), "id").await,
        ),
        (
            "agents/tools/{id}",
            make(&assignments, json!({ "toolId": tool }), "id").await,
        ),
        ("map/{id}", make("/v1/tool-keys/map", mapping, "id").await),
        ("connections/{id}", connection.as_str().unwrap().to_owned()),
        (
            "{serverId}",
            make("/v1/mcp/servers", server, "serverId").await,
        ),
        (
            "{memoryId}",
            make(
                "/v1/memory",
                json!({ "agentId": agent, "content": "c" }),
                "memoryId",
            )
            .await,
        ),
        (
            "{walletId}",
            make("/v1/wallets", json!({ "agentId": agent }), "id").await,
        ),
        (
            "{taskId}",
            make(
                "/v1/tasks",
                json!({ "agentId": agent, "title": "t" }),
                "taskId",
            )
            .await,
        ),
        ("{workflowId}", last(&workflow)),
        ("{executionId}", last(&execution)),
        ("{agentId}", agent),
        ("{sessionId}", session),
        ("{runId}", run),
        ("{toolId}", tool),
        ("{keyId}", key),
        ("{initiator}", "owner".into()),
        ("{token}", "USDC".into()),
        ("{transferId}", "any".into()),
        ("{name}", "any".into()),
    ]
}

#[tokio::test]
async fn anothers_resource_is_refused_on_every_route_and_is_in_no_list() {
    let (model, tokens) = (
        Model::echo().await,
        json!({ "access_token": "a", "token_type": "bearer" }),
    );
    let provider = Backend::fixed(axum::Json(tokens)).await;
    let url = provider.url("/");
    let own = json!({ "client_id": "i", "client_secret": "s", "auth_url": url, "token_url": url });
    let node = platform()
        .set("oauth_providers", json!({ "own": own }))
        .start()
        .await;
    let operator = User::operator(&node).await;
    let (owner, other) = (operator.admit("owner").await, operator.admit("other").await);
    let ids = one_of_everything(&owner, &model).await;
    let id = |name| &ids.iter().find(|(it, _)| *it == name).unwrap().1;
    // What any route needs, so that none refuses the body before it looks at the owner.
    let body = json!({
        "agentId": id("{agentId}"), "toolId": id("{toolId}"), "keyId": id("{keyId}"),
        "contextId": id("{agentId}"), "contextType": "agent", "providerKey": "own",
        "messages": [{ "role": "user", "content": "x" }], "title": "x", "content": "x", "value": "x",
        "amount": "1", "to": format!("0x{}", "1".repeat(40)), "approvalToken": "x", "enabled": true,
    });

    let document = node.get_json("/openapi.json").await;
    let paths = document["paths"].as_object().unwrap().keys();
    let routes = Vec::from_iter(paths.filter(|path| path.starts_with("/v1/")).cloned());
    assert!(routes.len() > 90, "{routes:?}");
    let mut faults = Vec::new();
    for route in routes
        .iter()
        .filter(|it| !IMPERSONAL.iter().any(|part| it.contains(part)))
    {
        let fill = |path: String, (name, id): &(&str, String)| {
            path.replace(name, &[&name[..name.find('{').unwrap()], id].concat())
        };
        let path = ids.iter().fold(route.clone(), fill);
        assert!(!path.contains('{'), "make something for {route}");
        let path = format!("{path}?uri=x&q=x&owner=owner&ownerId=owner&principalId=owner");
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let name = format!("{method} {route}");
            if route.contains('{') || NAMING_AN_AGENT.contains(&&*name) {
                let request = other.request(method.parse().unwrap(), &path).json(&body);
                let status = request.send().await.unwrap().status().as_u16();
                faults
                    .extend((status != 403 && status != 405).then(|| format!("{name}: {status}")));
            } else if method == "GET" && !route.ends_with("/stream") {
                let listed = other.call(method, &path, Value::Null).await.text();
                let mut private = ids.iter().filter(|(_, id)| id.len() > 16);
                let shown = private.find(|(_, id)| listed.contains(id));
                faults.extend(shown.map(|(what, _)| format!("{name} shows {what}")));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
