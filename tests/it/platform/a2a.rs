//! Hosted agents as A2A agents, at `/v1/a2a`.

use serde_json::{Value, json};

use super::support::*;

pub fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params })
}

pub fn v1(text: &str, context: Option<&str>) -> Value {
    let parts = [json!({ "text": text })];
    json!({ "message": { "messageId": "m", "role": "ROLE_USER", "parts": parts, "contextId": context } })
}

fn early(id: &str, text: &str) -> Value {
    json!({ "id": id, "message": { "role": "user", "parts": [{ "type": "text", "text": text }] } })
}

struct Desk {
    node: Node,
    model: Model,
    operator: User,
    owner: User,
    agent: String,
    path: String,
}

impl Desk {
    async fn new() -> Self {
        let (node, model) = (platform().start().await, Model::echo().await);
        let operator = User::operator(&node).await;
        let owner = operator.admit("owner").await;
        let fields = json!({
            "instructions": "private words", "persona": "A guide", "a2aSkills": [{ "name": "maps" }],
        });
        let agent = owner.agent_with(&model, fields).await;
        let path = format!("/v1/a2a/{agent}");
        Self {
            node,
            model,
            operator,
            owner,
            agent,
            path,
        }
    }

    async fn ask(&self, method: &str, params: Value) -> Value {
        let mut reply = self.owner.post(&self.path, rpc(method, params)).await;
        assert_eq!(reply["id"], 7);
        match reply.get("error") {
            Some(error) => error["code"].clone(),
            None => reply["result"].take(),
        }
    }

    async fn stream(&self, method: &str, params: Value) -> Events {
        self.owner
            .stream("POST", &self.path, rpc(method, params))
            .await
    }
}

#[tokio::test]
async fn the_card_needs_no_key_and_hides_the_instructions() {
    let desk = Desk::new().await;
    let card = format!("/.well-known/agent.json?agentId={}", desk.agent);
    let card = desk.node.get_json(&card).await;
    assert_eq!(card["url"], desk.node.url(&desk.path));
    assert_eq!(card["description"], "A guide");
    assert_eq!(card["capabilities"]["streaming"], true);
    assert_eq!(card["skills"][0]["id"], "maps");
    assert!(!card.to_string().contains("private"));
    desk.owner
        .refused(400, "GET", "/.well-known/agent.json", Value::Null)
        .await;
}

#[tokio::test]
async fn each_version_is_answered_in_its_own_spelling() {
    let desk = Desk::new().await;
    let task = desk.ask("tasks/send", early("mine", "one")).await;
    assert_eq!(
        (&task["id"], &task["status"]["state"]),
        (&json!("mine"), &json!("completed"))
    );
    let answer = json!([{ "type": "text", "text": "echo: one" }]);
    assert_eq!(task["status"]["message"]["parts"], answer);
    assert_eq!(desk.ask("tasks/get", json!({ "id": "mine" })).await, task);

    let parts = [json!({ "kind": "text", "text": "two" })];
    let task = desk
        .ask("message/send", json!({ "message": { "parts": parts } }))
        .await;
    assert_eq!(task["kind"], "task");
    assert_eq!(
        task["artifacts"][0]["parts"][0],
        json!({ "kind": "text", "text": "echo: two" })
    );

    let task = desk.ask("SendMessage", v1("three", None)).await["task"].take();
    assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
    assert_eq!(task["history"][1]["role"], "ROLE_AGENT");

    let listed = desk
        .owner
        .get(&format!("{}/tasks?limit=2", desk.path))
        .await;
    assert_eq!(
        (&listed["total"], &listed["tasks"][0]["id"]),
        (&json!(3), &task["id"])
    );
    let first = desk.ask("ListTasks", json!({ "pageSize": 2 })).await;
    let rest = desk
        .ask("ListTasks", json!({ "pageToken": first["nextPageToken"] }))
        .await;
    assert_eq!(rest["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(rest["tasks"][0]["id"], "mine");
}

#[tokio::test]
async fn a_context_is_a_conversation_and_is_its_callers_own() {
    let desk = Desk::new().await;
    let other = desk.operator.admit("other").await;
    let send = |text| rpc("SendMessage", v1(text, Some("c")));
    other.refused(403, "POST", &desk.path, send("no")).await;
    let agent = format!("/v1/agents/{}", desk.agent);
    desk.owner
        .ok("PUT", &agent, json!({ "a2aEnabled": true }))
        .await;

    let task = desk.owner.post(&desk.path, send("one")).await["result"]["task"].take();
    desk.owner.post(&desk.path, send("two")).await;
    assert_eq!(desk.model.texts_of("user"), ["one", "two"]);
    other.post(&desk.path, send("three")).await;
    assert_eq!(desk.model.texts_of("user"), ["three"]);

    let theirs = other
        .post(&desk.path, rpc("GetTask", json!({ "id": task["id"] })))
        .await;
    assert_eq!(theirs["error"]["code"], -32001);
    let tasks = format!("{}/tasks", desk.path);
    assert_eq!(other.get(&tasks).await["total"], 1);
    assert_eq!(desk.owner.get(&tasks).await["total"], 3);

    for text in ["a", "b"] {
        desk.ask("tasks/send", early("same", text)).await;
    }
    assert_eq!(desk.model.texts_of("user"), ["a", "b"]);
}

#[tokio::test]
async fn a_stream_brings_the_text_as_it_is_written() {
    let (desk, gate) = (Desk::new().await, Gate::default());
    desk.model.push(Turn::text("one two").held(&gate));
    let mut events = desk.stream("SendStreamingMessage", v1("go", None)).await;
    let task = events.next().await.unwrap()["result"]["task"].take();
    let piece = events.next().await.unwrap()["result"]["artifactUpdate"].take();
    assert_eq!(piece["artifact"]["parts"][0]["text"], "one ");
    drop(events);

    let rejoined = desk
        .stream("SubscribeToTask", json!({ "id": task["id"] }))
        .await;
    let plain = format!(
        "{}/tasks/{}/stream",
        desk.path,
        task["id"].as_str().unwrap()
    );
    let plain = desk.owner.stream("GET", &plain, Value::Null).await;
    gate.open();
    let [.., whole, end] = &rejoined.rest().await[..] else {
        panic!()
    };
    let whole = &whole["result"]["artifactUpdate"];
    assert_eq!(
        (&whole["append"], &whole["lastChunk"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(whole["artifact"]["parts"][0]["text"], "one two");
    assert_eq!(
        end["result"]["statusUpdate"]["status"]["state"],
        "TASK_STATE_COMPLETED"
    );
    let [status, artifact] = ["TaskStatusUpdateEvent", "TaskArtifactUpdateEvent"];
    assert_eq!(kinds(&plain.rest().await), [status, status, artifact]);

    let events = desk
        .stream("tasks/sendSubscribe", early("e", "x"))
        .await
        .rest()
        .await;
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| &it["method"])),
        [status, artifact, status]
    );
    assert_eq!(events[2]["params"]["final"], true);
    assert_eq!(events[2]["params"]["taskId"], "e");
}

#[tokio::test]
async fn a_task_can_be_canceled_once_and_its_context_goes_on() {
    let desk = Desk::new().await;
    desk.model
        .push(Turn::text("never ends").held(&Gate::default()));
    let mut events = desk
        .stream("SendStreamingMessage", v1("go", Some("c")))
        .await;
    let id = json!({ "id": events.next().await.unwrap()["result"]["task"]["id"] });
    desk.model.wait_for_requests(1).await;
    let canceled = desk.ask("CancelTask", id.clone()).await;
    assert_eq!(canceled["status"]["state"], "TASK_STATE_CANCELED");
    let end = events.rest().await.pop().unwrap();
    assert_eq!(end["result"]["statusUpdate"]["status"], canceled["status"]);
    assert_eq!(desk.ask("CancelTask", id).await, -32002);
    let next = desk.ask("SendMessage", v1("again", Some("c"))).await;
    assert_eq!(next["task"]["status"]["state"], "TASK_STATE_COMPLETED");
}

#[tokio::test]
async fn a_task_fails_with_its_model_or_its_node() {
    let mut desk = Desk::new().await;
    desk.model.push(Turn::fail("out of ink"));
    let task = desk.ask("tasks/send", early("a", "x")).await;
    assert_eq!(task["status"]["state"], "failed");
    assert!(task["status"].to_string().contains("out of ink"));

    desk.model
        .push(Turn::text("never ends").held(&Gate::default()));
    desk.stream("tasks/sendSubscribe", early("b", "x"))
        .await
        .next()
        .await;
    assert_eq!(desk.ask("tasks/send", early("b", "x")).await, -32004);
    desk.node.restart().await;
    desk.owner = User::new(desk.owner.base.clone(), desk.owner.key.clone());
    assert_eq!(
        desk.ask("tasks/get", json!({ "id": "b" })).await["status"]["state"],
        "failed"
    );
}

#[tokio::test]
async fn mistakes_get_their_codes() {
    let desk = Desk::new().await;
    let file =
        json!({ "message": { "parts": [{ "raw": "AA==", "mediaType": "application/pdf" }] } });
    let mut unknown_task = v1("x", None);
    unknown_task["message"]["taskId"] = "none".into();
    for (method, params, code) in [
        ("tasks/guess", json!({}), -32601),
        ("tasks/send", json!({}), -32602),
        ("SendMessage", v1(" ", None), -32602),
        ("tasks/send", early(&"x".repeat(300), "x"), -32602),
        ("tasks/get", json!({ "id": "none" }), -32001),
        ("SendMessage", unknown_task, -32001),
        ("tasks/pushNotification/set", json!({}), -32003),
        ("SendMessage", file, -32005),
    ] {
        assert_eq!(desk.ask(method, params).await, code, "{method}");
    }
    for envelope in [
        json!([]),
        json!({ "id": 1, "method": "tasks/get" }),
        json!({ "jsonrpc": "2.0", "id": 1 }),
    ] {
        let reply = desk.owner.call("POST", &desk.path, envelope).await;
        assert_eq!(reply.assert_status(400).json()["error"]["code"], -32600);
    }
    assert!(desk.model.requests().is_empty());
}

#[tokio::test]
async fn an_image_must_be_inline_or_on_the_web() {
    let desk = Desk::new().await;
    let mut params = v1("", None);
    params["message"]["parts"] = json!([{ "url": "file:///a.png", "mediaType": "image/png" }]);
    assert_eq!(desk.ask("SendMessage", params).await, -32005);
    desk.model.backend.assert_never_called();
}
