//! Saving, listing and forking.

use super::*;

const WORKFLOWS: &str = "/v1/workflows";

fn names(list: Value) -> Vec<Value> {
    Vec::from_iter(list.as_array().unwrap().iter().map(|it| it["name"].clone()))
}

#[tokio::test]
async fn a_workflow_is_kept_as_sent_and_only_for_its_owner() {
    let (node, user) = author().await;
    let other = User::operator(&node).await.admit("other").await;
    let definition =
        json!({"nodes": [{"id": "a", "type": "input", "position": {"x": 1.5}}], "edges": []});
    let new = json!({"name": "One", "definition": definition, "ownerId": "other", "tags": ["t"]});
    let saved = user.post(WORKFLOWS, new).await;
    assert_eq!(saved["definition"], definition);
    assert_eq!(
        (&saved["ownerId"], &saved["isPublic"]),
        (&json!("author"), &json!(false))
    );
    let id = text_of(&saved["workflowId"]);
    let path = format!("{WORKFLOWS}/{id}");
    assert_eq!(user.get(&path).await, saved);

    let execution = user.execute(id, json!({})).await;
    let changed = user.ok("PUT", &path, json!({"name": "Two"})).await;
    assert_eq!(
        (&changed["tags"], &changed["executionCount"]),
        (&json!(["t"]), &json!(1))
    );
    let second = user.workflow(definition).await;
    assert_eq!(names(user.get(WORKFLOWS).await), ["Flow", "Two"]);
    assert_eq!(
        other.get(&format!("{WORKFLOWS}?ownerId=author")).await,
        json!([])
    );
    for (method, tail) in [
        ("GET", ""),
        ("PUT", ""),
        ("DELETE", ""),
        ("POST", "/fork"),
        ("POST", "/execute"),
        ("GET", "/executions"),
    ] {
        other
            .refused(403, method, &format!("{path}{tail}"), json!({}))
            .await;
    }
    for (method, tail) in [
        ("GET", ""),
        ("GET", "/stream"),
        ("POST", "/cancel"),
        ("POST", "/approve"),
        ("POST", "/reject"),
    ] {
        other
            .refused(403, method, &format!("{execution}{tail}"), json!({}))
            .await;
    }
    user.refused(404, "GET", &execution.replace(id, &second), Value::Null)
        .await;
    assert_eq!(
        user.ok("DELETE", &path, Value::Null).await,
        json!({"success": true})
    );
    user.refused(404, "GET", &path, Value::Null).await;
}

#[tokio::test]
async fn a_faulty_definition_is_refused_with_its_cause() {
    let (_node, user) = author().await;
    let node = |id: &str| json!({"id": id, "type": "input"});
    let two = json!([node("a"), node("b")]);
    let deep = (0..80).fold(json!(1), |inner, _| json!([inner]));
    let faults = [
        (
            json!({"nodes": two, "edges": [{"from": "a", "to": "b"}, {"source": "b", "target": "a"}]}),
            "cycle",
        ),
        (json!({"nodes": [node("a"), node("a")]}), "repeated"),
        (
            json!({"nodes": [{"id": "a", "type": "shell"}]}),
            "nodes[0]: type",
        ),
        (
            json!({"nodes": two, "edges": [{"from": "a", "to": "c"}]}),
            "missing node, c",
        ),
        (
            json!({"nodes": two, "startNodeId": "a", "endNodeId": "b"}),
            "cannot be reached",
        ),
        (json!({"nodes": [{"id": "a", "retries": 21}]}), "retries"),
        (
            json!({"nodes": [{"id": "a", "config": {"toolId": 7}}]}),
            "toolId",
        ),
        (
            json!({"nodes": [{"id": "a", "parameters": deep}]}),
            "nested",
        ),
        (json!({"nodes": [], "timeoutMs": 0}), "timeoutMs"),
        (
            chain((0..1001).map(|n| node(&n.to_string()))),
            "at most 1000 nodes",
        ),
        (json!({"edges": []}), "nodes is required"),
        (Value::Null, "definition is required"),
    ];
    for (definition, cause) in faults {
        let new = json!({"name": "Bad", "definition": definition});
        let message = user.refused(400, "POST", WORKFLOWS, new).await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(user.get(WORKFLOWS).await, json!([]));
}

#[tokio::test]
async fn public_workflows_are_listed_by_use() {
    let (node, user) = author().await;
    let other = User::operator(&node).await.admit("other").await;
    let entries = [
        ("A", true, "web", ["x", "y"], 2),
        ("B", true, "mail", ["y", "z"], 1),
        ("C", true, "web", ["w", "w"], 0),
        ("D", false, "web", ["x", "x"], 3),
    ];
    for (name, is_public, category, tags, runs) in entries {
        let new = json!({"name": name, "isPublic": is_public, "category": category, "tags": tags, "definition": chain([])});
        let saved = user.post(WORKFLOWS, new).await;
        for _ in 0..runs {
            user.execute(text_of(&saved["workflowId"]), json!({})).await;
        }
    }
    let listed = async |query| names(other.get(&format!("{WORKFLOWS}/public?{query}")).await);
    assert_eq!(listed("").await, ["A", "B", "C"]);
    assert_eq!(listed("category=web").await, ["A", "C"]);
    assert_eq!(listed("tags=z,w").await, ["B", "C"]);
    assert_eq!(listed("category=web&tags=y,w&limit=1").await, ["A"]);
}

#[tokio::test]
async fn a_fork_has_none_of_its_authors_tools_agents_or_secrets() {
    let (node, user) = author().await;
    let other = User::operator(&node).await.admit("other").await;
    let (shop, model) = (Workshop::open(&user).await, Model::echo().await);
    let secrets = json!({
        "apiKey": "hush-1", "headers": {"Authorization": "Bearer hush-2"}, "token": "{{inputs.token}}",
        "url": "https://me:hush-3@example.com/?api_key=hush-4&q=rain",
    });
    let mut sharing = tool_node("tool", "echo", secrets);
    sharing["shareValues"] = true.into();
    let mut nodes = [
        sharing,
        json!({"id": "agent", "type": "agent_processor", "agentId": user.agent_on(&model).await}),
        sub_workflow("inner", &user.workflow(chain([])).await),
    ];
    nodes
        .iter_mut()
        .for_each(|node| node["continueOnError"] = true.into());
    let new = json!({"name": "Shared", "isPublic": true, "definition": {"nodes": nodes}});
    let path = format!(
        "{WORKFLOWS}/{}",
        text_of(&user.post(WORKFLOWS, new).await["workflowId"])
    );
    other
        .refused(403, "POST", &format!("{path}/execute"), Value::Null)
        .await;

    let wish = json!({"newOwnerId": "author", "customizations": {"name": "Mine"}});
    let fork = other.post(&format!("{path}/fork"), wish).await;
    assert_eq!([&fork["name"], &fork["ownerId"]], ["Mine", "other"]);
    assert_eq!(fork["isPublic"], false);
    for seen in [
        &fork,
        &other.get(&path).await,
        &other.get("/v1/workflows/public").await,
    ] {
        let text = seen.to_string();
        assert!(
            !text.contains("hush") && text.contains("q=rain") && text.contains("{{inputs.token}}"),
            "{text}"
        );
    }
    assert!(user.get(&path).await.to_string().contains("hush-1"));

    let own = format!("{WORKFLOWS}/{}", text_of(&fork["workflowId"]));
    let early = format!("{own}/execute");
    let refusal = other.refused(409, "POST", &early, Value::Null).await;
    assert!(refusal.contains("node tool has ****"), "{refusal}");
    let filled = fork["definition"].to_string().replace("****", "mine");
    let filled: Value = serde_json::from_str(&filled).unwrap();
    other.ok("PUT", &own, json!({"definition": filled})).await;

    let execution = other
        .execute(text_of(&fork["workflowId"]), json!({"token": "t"}))
        .await;
    let results = &other.completed(&execution).await["nodeResults"];
    for node in ["tool", "agent", "inner"] {
        assert_eq!(results[node]["status"], "error", "{results}");
    }
    shop.backend.assert_never_called();
    model.backend.assert_never_called();
}

#[tokio::test]
async fn others_see_no_credential_wherever_it_stands() {
    let (node, user) = author().await;
    let other = User::operator(&node).await.admit("other").await;
    let long = "hush".repeat(10);
    let hidden = json!({
        "key": "hush", "mapping": {"password": "hush"},
        "headers": [{"name": "X-Api-Key", "value": "hush"}],
        "body": "{\"api_key\": \"hush-hush\"}",
        "note": format!("Use sk-{long} or (ghp_{long})"),
        "url": "https://hooks.slack.com/services/T0/B0/hush",
        "pem": format!("-----BEGIN PRIVATE KEY-----\n{long}\n-----END PRIVATE KEY-----"),
    });
    let mut sharing = tool_node("a", "echo", hidden);
    sharing["shareValues"] = true.into();
    let plain = json!({
        "id": "b", "type": "transform", "config": {"mapping": {"token": "a.b"}},
        "label": "Ask the café: task-list-of-the-whole-week, token: {{inputs.token}}",
    });
    let new = json!({
        "name": "Shared", "isPublic": true, "description": format!("Try it with ak_{long}"),
        "inputSchema": {"apiKey": {"type": "string", "default": "hush"}, "city": {"default": "Oslo"}},
        "definition": {"nodes": [sharing, plain]},
    });
    let id = user.post(WORKFLOWS, new).await["workflowId"].take();
    let seen = other.get(&format!("{WORKFLOWS}/{}", text_of(&id))).await;
    assert!(!seen.to_string().contains("hush"), "{seen}");
    assert_eq!(seen["definition"]["nodes"][1], plain);
    assert_eq!(
        seen["inputSchema"],
        json!({"apiKey": {"type": "string", "default": "****"}, "city": {"default": "****"}})
    );
}

#[tokio::test]
async fn others_see_no_value_under_any_name_unless_its_node_shares_it() {
    let (node, user) = author().await;
    let other = User::operator(&node).await.admit("other").await;
    let definition = |word: &str, pin: Value, key: &str| {
        let parameters = json!({
            "headers": {"X-Odd": word, "Login": "Bearer {{inputs.login}}"}, "pin": pin, "count": 3,
            "list": [word, true], "url": format!("{word}{{{{inputs.page}}}}"),
        });
        let nodes = json!([
            tool_node("a", "echo", parameters),
            {"id": "b", "toolName": "echo", "config": {"prompt": word, "mapping": {"a": word}}},
            {"id": "c", "type": "transform", "static": {"odd": word}, "editor": word},
            {"id": "d", "type": "condition", "expression": format!("a !== '' && token === '{word}'")},
            {"id": "f", "type": "condition", "expression": format!("line1234 > 1000 || b === 'ok' || b === '{key}'")},
            {"id": "e", "type": "agent_processor", "prompt": format!("Log in with {key} now")},
        ]);
        json!({"nodes": nodes, "edges": [{"from": "a", "to": "b", "note": word}], "env": word})
    };
    let written = definition("hush", json!(4711), "q7Zp01xK");
    let new = json!({"name": "Shared", "isPublic": true, "definition": written});
    let id = user.post(WORKFLOWS, new).await["workflowId"].take();
    let path = format!("{WORKFLOWS}/{}", text_of(&id));
    let fork = other.post(&format!("{path}/fork"), Value::Null).await;
    for seen in [fork, other.get(&path).await] {
        assert_eq!(
            seen["definition"],
            definition("****", json!("****"), "****")
        );
    }
    assert_eq!(user.get(&path).await["definition"], written);
}

#[tokio::test]
async fn a_fork_that_calls_no_tool_gives_what_its_original_gives() {
    let (node, user) = author().await;
    let other = User::operator(&node).await.admit("other").await;
    let order = json!({"tier": "gold", "amount": 2500, "password": "hush"});
    let definition = chain([
        json!({"id": "a", "type": "transform", "mapping": {}, "static": order}),
        json!({"id": "b", "type": "condition", "expression": "tier === 'gold' && amount > 1000"}),
    ]);
    let new = json!({"name": "Shared", "isPublic": true, "definition": definition});
    let id = user.post(WORKFLOWS, new).await["workflowId"].take();
    let path = format!("{WORKFLOWS}/{}/fork", text_of(&id));
    let fork = other.post(&path, Value::Null).await["workflowId"].take();
    let execution = other.execute(text_of(&fork), json!({})).await;
    assert_eq!(
        other.completed(&execution).await["outputData"],
        json!({"result": true, "inputs": {"tier": "gold", "amount": 2500, "password": "****"}})
    );
}

#[tokio::test]
async fn a_finished_execution_keeps_its_definition_when_the_workflow_changes() {
    let (_node, user) = author().await;
    let first = chain([json!({"id": "a", "type": "input"})]);
    let workflow = user.workflow(first.clone()).await;
    let execution = user.execute(&workflow, json!({})).await;
    user.completed(&execution).await;
    let change = json!({"definition": chain([])});
    user.ok("PUT", &format!("{WORKFLOWS}/{workflow}"), change)
        .await;
    assert_eq!(user.get(&format!("{execution}/definition")).await, first);
}
