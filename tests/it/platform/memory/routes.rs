use super::*;

#[tokio::test]
async fn a_memory_is_made_changed_and_deleted() {
    let node = platform().start().await;
    let mind = Mind::on(&node).await;
    let user = &mind.user;
    let path = mind.keep(&"é".repeat(300)).await;
    let made = user.get(&path).await;
    assert_eq!(made["data"]["memoryId"], made["memoryId"]);
    assert_eq!(made["summary"], "é".repeat(200));
    let defaults = json!({
        "agentId": mind.agent, "memoryType": "semantic", "importanceScore": 0.5, "tags": [],
        "sourceType": "manual", "accessCount": 0, "isActive": true,
    });
    for (field, value) in defaults.as_object().unwrap() {
        assert_eq!(&made[field], value, "{field}");
    }

    let change =
        json!({"content": "drinks tea\u{0}", "tags": ["diet"], "memoryType": "procedural"});
    let changed = user.ok("PATCH", &path, change).await;
    assert_eq!(changed["summary"], "drinks tea\u{0}");
    assert_eq!(changed["createdAt"], made["createdAt"]);
    user.ok("PATCH", &path, json!({"summary": "Tea"})).await;
    let changed = user.ok("PATCH", &path, json!({"content": "green tea"}));
    assert_eq!(changed.await["summary"], "Tea");

    assert_eq!(mind.get("/retrieve?q=tea").await[0]["accessCount"], 1);
    assert_eq!(user.get(&path).await["accessCount"], 1);
    user.ok("PATCH", &path, json!({"isActive": false})).await;
    assert!(mind.find("tea").await.is_empty() && mind.contents("").await.is_empty());
    user.ok("PATCH", &path, json!({"isActive": true})).await;
    assert_eq!(mind.find("tea").await, ["green tea"]);

    assert_eq!(user.call("DELETE", &path, Value::Null).await.status, 204);
    user.refused(404, "GET", &path, Value::Null).await;
    assert!(mind.find("tea").await.is_empty());
    mind.keep("coffee").await;
    assert_eq!(mind.find("tea").await, ["coffee"]);
}

#[tokio::test]
async fn lists_and_stats_count_active_memories() {
    let node = platform().start().await;
    let mind = Mind::on(&node).await;
    assert_eq!(mind.get("/stats").await["avgImportance"], 0.0);
    for (content, kind, importance, is_active) in [
        ("low", "episodic", 0.1, true),
        ("high", "semantic", 0.9, true),
        ("middle", "episodic", 0.2, true),
        ("off", "procedural", 1.0, false),
    ] {
        mind.keep_with(json!({
            "content": content, "memoryType": kind, "importanceScore": importance,
            "isActive": is_active,
        }))
        .await;
    }
    assert_eq!(mind.contents("").await, ["high", "middle", "low"]);
    assert_eq!(mind.contents("?type=episodic").await, ["middle", "low"]);
    assert_eq!(mind.contents("?limit=1&offset=1").await, ["middle"]);
    assert_eq!(mind.contents("/retrieve?limit=2").await, ["high", "middle"]);
    assert_eq!(
        mind.get("/stats").await,
        json!({"total": 3, "episodic": 2, "semantic": 1, "procedural": 0, "avgImportance": 0.4})
    );
}

#[tokio::test]
async fn words_outrank_importance_which_settles_ties() {
    let node = platform().start().await;
    let mind = Mind::on(&node).await;
    for memory in [
        json!({"content": "likes tea", "importanceScore": 0.6}),
        json!({"content": "likes jazz", "importanceScore": 0.4}),
        json!({"content": "The sailing boats", "importanceScore": 0}),
        json!({"content": "x1", "tags": ["travel"], "importanceScore": 0}),
        json!({"content": "x2", "summary": "Allergies", "importanceScore": 0}),
        json!({"content": "the deadline is in May", "importanceScore": 1}),
    ] {
        mind.keep_with(memory).await;
    }
    let other = Mind::of(mind.user.clone()).await;
    other.keep("sails the boat she likes").await;

    let found = mind.find("does she like the boat?").await;
    assert_eq!(found[..3], ["The sailing boats", "likes tea", "likes jazz"]);
    assert_eq!(found.len(), 6);
    assert_eq!(mind.best("travel").await, "x1");
    assert_eq!(mind.best("allergy").await, "x2");
}

#[tokio::test]
async fn bad_input_names_its_field() {
    let node = platform().start().await;
    let mind = Mind::on(&node).await;
    let path = mind.keep("unchanged").await;
    for (field, value) in [
        ("content", json!(" ")),
        ("content", json!("x".repeat(70_000))),
        ("summary", json!("x".repeat(5000))),
        ("memoryType", json!("dream")),
        ("importanceScore", json!(1.5)),
        ("importanceScore", json!("high")),
        ("tags", json!("one")),
        ("tags", json!(vec!["tag"; 65])),
    ] {
        let mut body = json!({"agentId": mind.agent, "content": "fine"});
        body[field] = value;
        for (method, path) in [("POST", "/v1/memory"), ("PATCH", &path)] {
            let message = mind.user.refused(400, method, path, body.clone()).await;
            assert!(message.contains(field), "{message}");
        }
    }
    let create = async |status, body| mind.user.refused(status, "POST", "/v1/memory", body).await;
    assert_eq!(create(400, json!({})).await, "agentId is required");
    create(404, json!({"agentId": "none", "content": "x"})).await;
    let list = format!("/v1/memory/agents/{}?type=dream", mind.agent);
    mind.user.refused(400, "GET", &list, Value::Null).await;
    assert_eq!(mind.contents("").await, ["unchanged"]);
}

#[tokio::test]
async fn memories_belong_to_their_agents_owner() {
    let node = platform().start().await;
    let mind = Mind::on(&node).await;
    let path = mind.keep("private").await;
    let other = User::operator(&node).await.admit("other").await;
    let of_agent = |rest| format!("/v1/memory/agents/{}{rest}", mind.agent);
    let body = json!({"agentId": mind.agent, "content": "planted"});
    for (method, path) in [
        ("POST", "/v1/memory"),
        ("GET", &path),
        ("PATCH", &path),
        ("DELETE", &path),
        ("GET", &of_agent("")),
        ("GET", &of_agent("/stats")),
        ("GET", &of_agent("/retrieve?q=private")),
    ] {
        other.refused(403, method, path, body.clone()).await;
    }
    let agent = format!("/v1/agents/{}", mind.agent);
    mind.user.ok("DELETE", &agent, Value::Null).await;
    mind.user.refused(404, "GET", &path, Value::Null).await;
}

/// On PostgreSQL the reader is another node.
#[tokio::test]
async fn an_index_follows_every_change() {
    let nodes = replicas(2, platform).await;
    let writer = Mind::on(&nodes[0]).await;
    let reader = writer.at(nodes.last().unwrap());
    let mut paths = Vec::new();
    for number in 0..520 {
        paths.push(writer.keep(&format!("note n{number}")).await);
    }
    assert_eq!(reader.best("n3").await, "note n3");
    assert_eq!(reader.best("n519").await, "note n519");

    let change = json!({"content": "now n3 and n4"});
    writer.user.ok("PATCH", &paths[7], change).await;
    writer.user.ok("DELETE", &paths[3], Value::Null).await;
    let found = reader.find("n3 n4").await;
    assert_eq!(found[..2], ["now n3 and n4", "note n4"]);
    assert!(found.len() == 10 && !found.contains(&"note n3".to_owned()));
    assert_eq!(reader.best("n7").await, "note n519");
}
