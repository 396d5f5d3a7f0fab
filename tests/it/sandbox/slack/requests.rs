//! The ways in which a call can arrive, and the templates that it can meet.

use serde_json::json;

use super::*;
use crate::sandbox::support::Sandbox;

#[tokio::test]
async fn arguments_come_from_the_query_a_form_or_json() {
    let slack = Slack::start().await;
    let post = |path: &str, content_type: &str, body: &'static str| {
        slack
            .0
            .post(path)
            .header("content-type", content_type)
            .body(body)
    };
    let form = "application/x-www-form-urlencoded";
    let parts = "--b\r\nContent-Disposition: form-data; name=\"text\"\r\n\r\na b\r\n--b--\r\n";
    for request in [
        slack.get("/chat.postMessage?channel=%23general&text=a+b"),
        slack
            .0
            .post("/api/chat.postMessage?channel=general&text=a%20b"),
        post(
            "/chat.postMessage?channel=general&text=lost",
            form,
            "text=a+b",
        ),
        post(
            "/chat.postMessage?channel=general",
            form,
            r#"{"text": "a b", "thread_ts": null}"#,
        ),
        post(
            "/chat.postMessage?channel=general",
            form,
            r#"blocks=[{"type":"markdown","text":"a+b"}]"#,
        ),
        post(
            "/chat.postMessage?channel=general",
            "multipart/form-data; boundary=b",
            parts,
        ),
    ] {
        assert_eq!(request.fetch().await.json()["message"]["text"], "a b");
    }
    for (request, status, error) in [
        (
            post("/auth.test", "application/json", "{"),
            200,
            "invalid_json",
        ),
        (
            post("/auth.test", "application/json", "[]"),
            200,
            "json_not_object",
        ),
        (
            post("/auth.test", "multipart/form-data", "x"),
            200,
            "invalid_form_data",
        ),
        (slack.get("/chat.sing"), 404, "unsupported_endpoint"),
        (slack.delete("/chat.delete"), 405, "method_not_allowed"),
    ] {
        let reply = request.fetch().await.assert_status(status).json();
        assert_has(&reply, json!({ "ok": false, "error": error }));
    }
}

#[tokio::test]
async fn false_in_a_form_is_false() {
    let slack = Slack::start().await;
    for (word, private) in [("false", false), ("0", false), ("true", true), ("1", true)] {
        let request = slack.0.post("/conversations.create");
        let reply = request
            .body(format!("name=is-{word}&is_private={word}"))
            .fetch()
            .await;
        assert_eq!(reply.json()["channel"]["is_private"], private);
    }
}

#[tokio::test]
async fn each_tool_reaches_its_method() {
    let slack = Slack::start().await;
    let tools = slack.tools().await;
    assert_eq!(tools.len(), 27);
    let arguments = json!({ "channel": "ovens", "name": "x", "topic": "x", "text": "x", "query": "x", "user": BASIL, "users": HAZEL, "ts": THREAD, "timestamp": THREAD });
    for tool in tools {
        let (Ok(reply) | Err(reply)) = slack.tool(&tool, arguments.clone()).await;
        assert!(
            reply.starts_with(r#"{"ok":"#) && !reply.contains("unsupported_endpoint"),
            "{tool}: {reply}"
        );
    }
    assert_eq!(slack.added("messages").await[0]["message_text"], "x");
}

#[tokio::test]
async fn the_base_template_is_usable() {
    let slack = Slack(Replica::start("slack_base").await);
    assert_eq!(slack.ok("auth.test", json!({})).await["user_id"], AGENT);
    assert!(
        slack
            .all("conversations.list", json!({}), "channels", "id")
            .await
            .is_empty()
    );
    let posted = slack.post(&slack.create("first").await, "hello").await;
    assert_eq!(slack.ts("first", "hello").await, posted);
}

#[tokio::test]
async fn a_seed_may_have_any_message_ids_in_any_order() {
    let ids = ["9.5", "a", "4102444800.000000", "b", "10.000000", "c", "d"];
    let messages = ids.map(|id| json!({ "message_id": id, "channel_id": "C1" }));
    let mut seed = json!({
        "channels": [{ "channel_id": "C1", "channel_name": "odd" }],
        "channel_members": [{ "channel_id": "C1", "user_id": AGENT }],
        "messages": messages,
    });
    let sandbox = Sandbox::start().await;
    let import = async |seed: &Value| {
        sandbox
            .import_files(&[("seeds/slack/odd.json", seed.to_string())])
            .await
    };
    import(&seed).await.success();
    seed["messages"][0]["created_at"] = "soon".into();
    assert!(import(&seed).await.failure().contains("messages[0]"));

    let slack = Slack(Replica::on(sandbox, "odd").await);
    let posted = slack.post("odd", "Later still").await;
    assert_eq!(posted, "4102444800.000001");
    let history = slack
        .all(
            "conversations.history",
            json!({ "channel": "odd" }),
            "messages",
            "ts",
        )
        .await;
    assert_eq!(
        history,
        [
            &*posted,
            "4102444800.000000",
            "10.000000",
            "9.5",
            "d",
            "c",
            "b",
            "a"
        ]
    );
}
