//! How many of a thing there may be.

use futures_util::future::join_all;

use super::*;

/// Makes `room` more, of which the next is then refused.
async fn fill(user: &User, path: &str, room: usize, body: impl Fn(usize) -> Value) -> String {
    for at in 0..room {
        user.post(path, body(at)).await;
    }
    user.refused(409, "POST", path, body(room)).await
}

#[tokio::test]
async fn keys_of_a_principal() {
    let s = Scene::new().await;
    let key = |_| json!({ "principalId": "ada" });
    assert_names(
        &fill(&s.user, "/v1/auth/api-keys", 999, key).await,
        "1000 keys",
    );
}

#[tokio::test]
async fn wallets_of_an_agent_and_transfers_that_await_approval() {
    let s = Scene::new().await;
    let purse = Purse::on(&s.node).await;
    purse.limit("USDC", json!({ "amount": "0" })).await;
    let (agent, path) = (purse.as_agent(&s.node).await.user, purse.path("/transfer"));
    assert_names(
        &fill(&agent, &path, 100, |_| order("1", "USDC")).await,
        "100 transfers",
    );

    let wallet = json!({ "agentId": s.agent, "walletType": "external", "externalAddress": PAYEE });
    assert_names(
        &fill(&s.user, "/v1/wallets", 1000, |_| wallet.clone()).await,
        "1000 wallets",
    );
}

#[tokio::test]
async fn tools_of_an_agent() {
    let s = Scene::new().await;
    for at in 0..1025 {
        s.user
            .post("/v1/tools", json!({ "name": format!("t{at}") }))
            .await;
    }
    let offered = async || {
        s.user.run(&s.agent, "hi").await;
        let names = s.model.offered_tools().into_iter();
        Vec::from_iter(names.filter_map(|name| name.strip_prefix('t')?.parse::<usize>().ok()))
    };
    assert_eq!(offered().await, Vec::from_iter(0..512));
    let path = format!("/v1/agents/{}/tools", s.agent);
    let assignment = |at| json!({ "toolId": format!("t{}", 512 + at) });
    assert_names(
        &fill(&s.user, &path, 512, assignment).await,
        "512 assignments",
    );
    assert_eq!(offered().await.len(), 1024);

    for (query, count) in [("", 1000), ("limit=100000", 1025), ("offset=1000", 25)] {
        let page = s
            .user
            .get(&format!("/v1/tools?visibility=private&{query}"))
            .await;
        assert_eq!(page["data"].as_array().unwrap().len(), count);
    }
}

#[tokio::test]
async fn memories_in_one_reply() {
    let s = Scene::new().await;
    for at in 0..1001 {
        let memory = json!({ "agentId": s.agent, "content": format!("fact {at}") });
        s.user.post("/v1/memory", memory).await;
    }
    let long = format!("/retrieve?limit=2000&q={}", letters(40_000));
    for (rest, count) in [
        ("", 200),
        ("?limit=10000", 1000),
        ("/retrieve?q=fact", 10),
        (&long, 200),
    ] {
        let found = s
            .user
            .get(&format!("/v1/memory/agents/{}{rest}", s.agent))
            .await;
        assert_eq!(found["data"].as_array().unwrap().len(), count);
    }
}

#[tokio::test]
async fn more_agents_search_their_memories_than_a_node_keeps_indexes() {
    let s = Scene::new().await;
    let remember = async |agent: &str, content: &str| {
        let memory = json!({ "agentId": agent, "content": content });
        s.user.post("/v1/memory", memory).await;
        let path = format!("/v1/memory/agents/{agent}/retrieve?q=fact");
        let found = s.user.get(&path).await["data"].take();
        let contents = found.as_array().unwrap().iter();
        let mut contents = Vec::from_iter(contents.map(|it| text_of(&it["content"]).to_owned()));
        contents.sort();
        contents
    };
    remember(&s.agent, "fact one").await;
    for at in 0..1024 {
        let (agent, fact) = (s.user.agent_on(&s.model).await, format!("fact {at}"));
        assert_eq!(remember(&agent, &fact).await, [fact.as_str()]);
    }
    assert_eq!(
        remember(&s.agent, "fact two").await,
        ["fact one", "fact two"]
    );
}

#[tokio::test]
async fn executions_of_a_workflow() {
    let mut node = platform_on(None).start().await;
    let user = User::operator(&node).await;
    let workflow = user.workflow(chain([approval_node("ask")])).await;
    let paused = user.execute(&workflow, json!({})).await;
    let oldest = user.execute(&workflow, json!({})).await;
    user.approve(&oldest).await;
    user.completed(&oldest).await;

    // Running as many would take minutes. The next is the 10,050th, and every 50th trims.
    node.kill();
    let copy = "
        WITH RECURSIVE n (at) AS (SELECT 1 UNION ALL SELECT at + 1 FROM n WHERE at < 10047)
        INSERT INTO executions (id, workflow_id, definition_id, details, ending, inputs)
        SELECT id || at, workflow_id, definition_id, details, ending, inputs
        FROM executions, n WHERE job_id IS NULL;
        UPDATE workflows SET runs = 10049";
    let file = node.dir().join(format!("state/{}/platform.db", node.id));
    let db = rusqlite::Connection::open(file).unwrap();
    db.execute_batch(copy).unwrap();
    drop(db);
    node.restart().await;

    let user = user.reconnected();
    user.get(&oldest).await;
    user.execute(&workflow, json!({})).await;
    user.refused(404, "GET", &oldest, Value::Null).await;
    let last = format!("/v1/workflows/{workflow}/executions?offset=9999");
    assert_eq!(user.get(&last).await.as_array().unwrap().len(), 2);
    user.approve(&paused).await;
    user.completed(&paused).await;
}

#[tokio::test]
async fn a2a_tasks_of_a_caller() {
    let (s, gate) = (Scene::new().await, Gate::default());
    let send = async |id: String, text: String| {
        let message = json!({ "role": "user", "parts": [{ "type": "text", "text": text }] });
        let request = rpc("tasks/send", json!({ "id": id, "message": message }));
        s.user.post(&format!("/v1/a2a/{}", s.agent), request).await
    };
    assert!(send(letters(256), "hi".into()).await["result"].is_object());
    assert_names(
        &send(letters(257), "hi".into()).await.to_string(),
        "256 bytes",
    );
    for turns in [2, 4, 6, 6] {
        let task = send("again".into(), letters(MIB + 1)).await;
        assert_eq!(
            task["result"]["history"].as_array().unwrap().len().min(6),
            turns
        );
        assert!(task.to_string().len() < 4 * MIB);
    }

    let before = s.model.requests().len();
    (0..256).for_each(|_| s.model.push(Turn::text("ok").held(&gate)));
    let all = join_all((0..256).map(|id| send(id.to_string(), "hi".into())));
    tokio::join!(all, async {
        let enough = async || (s.model.backend.requests().len() == before + 256).then_some(());
        eventually("256 runs", enough).await;
        assert_names(
            &send("more".into(), "hi".into()).await.to_string(),
            "256 tasks",
        );
        gate.open();
    });
}
