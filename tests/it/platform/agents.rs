//! Agents, and the list of models.

use serde_json::{Value, json};

use super::support::*;

const AGENTS: &str = "/v1/agents";

#[tokio::test]
async fn an_agent_keeps_its_fields_and_hides_its_key() {
    let (node, model) = (platform().start().await, Model::echo().await);
    let user = User::operator(&node).await.admit("0xAbC").await;
    let mut fields = json!({
        "name": "Scout", "description": "d", "instructions": "i\u{0}", "persona": "p",
        "greeting": "g", "conversationStarters": ["a"], "avatar": "v", "modelProvider": "custom",
        "modelId": "m", "modelBaseUrl": model.url(), "temperature": 0.7, "maxTokens": 9,
        "topP": 0.5, "presencePenalty": 1.0, "frequencyPenalty": -1.0, "commonTools": ["t"],
        "metadata": { "a": null }, "a2aEnabled": true, "a2aSkills": [{ "id": "s", "name": "S" }],
    });
    let mut body = fields.clone();
    (body["modelApiKey"], body["owner"], body["odd"]) = (MODEL_KEY.into(), "b".into(), 1.into());
    let made = user.post(AGENTS, body).await;
    let id = made["agentId"].as_str().unwrap();
    for added in ["agentId", "createdAt", "ownerType"] {
        fields[added] = made[added].clone();
    }
    fields["owner"] = "0xAbC".into();
    assert_eq!(made["data"], fields);
    let path = format!("{AGENTS}/{id}");
    assert_eq!(user.get(&path).await, made);

    let changed = user
        .ok("PUT", &path, json!({ "name": "Sage", "persona": null }))
        .await;
    fields["name"] = "Sage".into();
    fields.as_object_mut().unwrap().remove("persona");
    assert_eq!(changed["data"], fields);
    let key_sent = async || {
        user.run(id, "hi").await;
        model.backend.last_request().header("authorization")
    };
    assert_eq!(key_sent().await, Some(format!("Bearer {MODEL_KEY}")));
    user.ok("PUT", &path, json!({ "modelApiKey": null })).await;
    assert_eq!(key_sent().await, None);

    assert_eq!(user.ok("DELETE", &path, Value::Null).await["success"], true);
    user.refused(404, "GET", &path, Value::Null).await;
    assert_eq!(user.get("/v1/usage/summary").await["callCount"], 2);
}

#[tokio::test]
async fn a_faulty_field_is_named() {
    let node = platform().start().await;
    let user = User::operator(&node).await;
    assert_eq!(
        user.refused(400, "POST", AGENTS, Value::Null).await,
        "name is required"
    );
    for (field, value, named) in [
        ("name", json!(" "), "name"),
        ("temperature", json!("hot"), "temperature"),
        ("temperature", json!(3), "temperature"),
        ("maxTokens", json!(0), "maxTokens"),
        ("modelProvider", json!("acme"), "modelProvider"),
        ("modelProvider", json!("custom"), "modelBaseUrl"),
        ("modelBaseUrl", json!("ftp://127.0.0.1/"), "modelBaseUrl"),
        (
            "modelBaseUrl",
            json!("http://a:b@127.0.0.1/"),
            "modelBaseUrl",
        ),
        ("modelApiKey", json!("a\nb"), "modelApiKey"),
        ("instructions", json!("x".repeat(2 * MIB)), "instructions"),
    ] {
        let mut body = json!({ "name": "a" });
        body[field] = value;
        let message = user.refused(400, "POST", AGENTS, body).await;
        assert!(message.contains(named), "{message}");
    }
    assert_eq!(user.get(AGENTS).await["data"], json!([]));
}

#[tokio::test]
async fn lists_are_the_callers_own_and_come_in_pages() {
    let node = platform().start().await;
    let operator = User::operator(&node).await;
    let (ann, bob) = (operator.admit("Ann").await, operator.admit("bob").await);
    ann.post(AGENTS, json!({ "name": "1" })).await;
    operator
        .post(AGENTS, json!({ "name": "2", "owner": "ANN" }))
        .await;
    let bobs = bob.post(AGENTS, json!({ "name": "3" })).await;
    for (caller, query, expected) in [
        (&ann, "", "21"),
        (&ann, "?owner=ann", "21"),
        (&ann, "?owner=bob", ""),
        (&operator, "", "321"),
        (&operator, "?owner=aNN", "21"),
        (&operator, "?limit=1&offset=1", "2"),
    ] {
        let listed = caller.get(&format!("{AGENTS}{query}")).await;
        let names = listed["data"].as_array().unwrap().iter();
        let names: String = names.map(|it| it["name"].as_str().unwrap()).collect();
        assert_eq!(names, expected, "{query}");
    }
    let path = format!("{AGENTS}/{}", bobs["agentId"].as_str().unwrap());
    for method in ["GET", "PUT", "DELETE"] {
        ann.refused(403, method, &path, Value::Null).await;
    }
}

#[tokio::test]
async fn models_are_listed_without_a_key_and_the_operators_is_the_default() {
    let node = platform()
        .set("model", json!({ "provider": "ollama", "id": "tiny" }))
        .set("providers", json!({ "groq": { "models": ["swift"] } }))
        .start()
        .await;
    let listed = node.get("/v1/models").fetch().await.json();
    assert_eq!(
        listed["data"][0],
        json!({ "provider": "ollama", "modelId": "tiny" })
    );
    assert_eq!(listed["grouped"]["groq"][0]["modelId"], "swift");
    assert_eq!(listed["grouped"].as_object().unwrap().len(), 8);

    let user = User::operator(&node).await;
    for (fields, provider, id) in [
        (json!({ "name": "a" }), "ollama", "tiny"),
        (
            json!({ "name": "a", "modelId": "other" }),
            "ollama",
            "other",
        ),
        (
            json!({ "name": "a", "modelId": "gpt-4o" }),
            "openai",
            "gpt-4o",
        ),
        (
            json!({ "name": "a", "modelProvider": "groq" }),
            "groq",
            "swift",
        ),
    ] {
        let agent = user.post(AGENTS, fields).await;
        assert_eq!([&agent["modelProvider"], &agent["modelId"]], [provider, id]);
    }
}
