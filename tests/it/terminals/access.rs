//! Who may reach a terminal.

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::deck::*;
use crate::support::*;

fn tool(name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

#[tokio::test]
async fn a_peer_needs_the_grant_and_sees_only_its_own() {
    let [near, far] = pair().await;
    let far = Deck::on(far, &[]).await;
    converge([&near, &*far]).await;
    let private = far.open(json!({"title": "private"})).await;
    let through = |path: &str| format!("/peer/{}{path}", far.id);
    let start = async |fields| {
        near.post(&through("/api/sessions"))
            .json(&fields)
            .fetch()
            .await
    };
    eventually("a refusal", async || {
        (start(json!({})).await.status == 403).then_some(())
    })
    .await;
    near.mcp(far.id, "terminals", &tool("list_sessions", json!({})))
        .await
        .assert_status(403);

    let granted = run(far
        .command()
        .args(["grant", &near.id.to_string(), "terminals"]))
    .await;
    assert!(granted.stderr.contains("a shell on this machine"));
    for rest in ["", "/turns", "/screen", "/task", "/task-result", "/attach"] {
        near.get(&through(&at(&private, rest)))
            .fetch()
            .await
            .assert_status(404);
    }
    start(json!({"origin_session": "private"}))
        .await
        .assert_status(400);
    start(json!({"project": private["project"]}))
        .await
        .assert_status(400);
    let own = start(json!({})).await.assert_status(200).json();
    let listed =
        run(near
            .command()
            .args(["call", &far.id.to_string(), "terminals", "list_sessions"]))
        .await
        .success();
    assert!(listed.contains(text(&own["session_id"])) && !listed.contains("private"));
    let ran = near
        .mcp(
            far.id,
            "terminals",
            &tool(
                "run_task",
                json!({"session_id": own["session_id"], "prompt": "echo > ran"}),
            ),
        )
        .await;
    assert!(text(&ran.result()["content"][0]["text"]).contains("\"sent\""));
    far.lines("ran", 1).await;

    let url = near
        .url(&through(&at(&own, "/attach")))
        .replace("http", "ws");
    let client = tokio_websockets::ClientBuilder::from_uri(url.parse().unwrap());
    let (mut socket, _) = client.connect().await.unwrap();
    assert!(socket.next().await.unwrap().unwrap().is_binary());
    run(far.command().args(["revoke", &near.id.to_string()]))
        .await
        .success();
    within(PATIENCE, "the cut", async {
        while let Some(Ok(_)) = socket.next().await {}
    })
    .await;
}

#[tokio::test]
async fn pages_and_the_nodes_own_programs_get_no_terminal_here_or_on_a_peer() {
    let [near, far] = pair().await;
    run(far
        .command()
        .args(["grant", &near.id.to_string(), "terminals"]))
    .await
    .success();
    for (name, value, status) in [
        ("Origin", "https://example.com", 403),
        ("Origin", "http://localhost:1", 403),
        ("Host", "example.com", 403),
        ("X-Forwarded-For", "192.0.2.7", 401),
    ] {
        for path in [
            "/api/sessions".into(),
            format!("/peer/{}/api/sessions", far.id),
        ] {
            for request in [near.post(&path), near.get(&path)] {
                request
                    .header(name, value)
                    .fetch()
                    .await
                    .assert_status(status);
            }
        }
    }
    let posing = json!({"service": "terminals", "endpoint": "http://127.0.0.1:1"});
    near.post("/register")
        .json(&posing)
        .fetch()
        .await
        .assert_status(403);

    let call = tool("start_session", json!({}));
    let envelope = json!({"service": "terminals", "request": call});
    let parts = json!([{"text": envelope.to_string()}]);
    let message = json!({"message": {"messageId": "m", "role": "ROLE_USER", "parts": parts}});
    let a2a = json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": message});
    let mut script = String::new();
    for id in [near.id, far.id] {
        for path in ["/api/sessions".into(), format!("/peer/{id}/api/sessions")] {
            let url = near.url(&path);
            script += &format!(
                "curl -s --noproxy '*' -o /dev/null -w '%{{http_code}} ' {url} >> reads\n"
            );
        }
        for (path, body) in [
            ("/api/sessions".into(), &json!({})),
            (format!("/peer/{id}/api/sessions"), &json!({})),
            (format!("/mcp/{id}/terminals"), &call),
            (format!("/mcp/{id}/%74erminals"), &call),
            (format!("/a2a/{id}"), &a2a),
            ("/route".into(), &envelope),
            ("/send".into(), &envelope),
        ] {
            let url = near.url(&path);
            script += &format!(
                "curl -s --noproxy '*' -H 'X-Destination-Peer-Id: {id}' -d '{body}' {url} >> replies\n"
            );
        }
    }
    let service = json!({"service": "tool", "allow": [], "command": "sh", "args": ["-c", script + "touch finished"]});
    near.post("/register")
        .bearer_auth(near.operator_key().await)
        .json(&service)
        .fetch()
        .await
        .assert_status(200);
    near.mcp(near.id, "tool", &call).await;
    eventually("the server's calls", async || {
        near.dir().join("finished").exists().then_some(())
    })
    .await;
    let reads = std::fs::read_to_string(near.dir().join("reads")).unwrap();
    assert_eq!(reads, "401 ".repeat(4));
    let replies = std::fs::read_to_string(near.dir().join("replies")).unwrap();
    assert!(
        replies.contains("operator's key") && replies.contains("own service"),
        "{replies}"
    );
    for node in [&near, &far] {
        assert_eq!(node.get_json("/api/sessions").await, json!([]));
    }
}
