//! `/v1/sessions`.

use super::*;

#[tokio::test]
async fn a_session_is_made_read_renamed_and_deleted() {
    let s = Scene::new().await;
    let made = s
        .user
        .post(
            "/v1/sessions",
            json!({ "agentId": s.agent, "source": "cli" }),
        )
        .await;
    let id = text(&made["data"]["sessionId"]);
    let expected = json!({
        "sessionId": id, "agentId": s.agent, "initiator": "Ann", "title": null,
        "model": { "provider": "openai", "modelId": "scripted" }, "source": "cli",
        "initiatorType": "cli", "createdAt": made["data"]["createdAt"],
    });
    assert_eq!(made["data"], expected);

    let title = s.run(&id, &"lengthy ".repeat(20)).await["title"].take();
    assert_eq!(title, format!("{}…", "lengthy ".repeat(7).trim()));
    let path = format!("/v1/sessions/{id}");
    s.user
        .refused(400, "PATCH", &path, json!({ "title": " " }))
        .await;
    let renamed = s.user.ok("PATCH", &path, json!({ "title": "Mine" })).await;
    assert_eq!(renamed["data"]["title"], "Mine");
    assert_eq!(s.run(&id, "more").await["title"], "Mine");

    let chat = format!("/v1/agents/sessions/{id}/chat");
    let mut read = s.user.get(&path).await["data"].take();
    assert_eq!(read, s.user.get(&chat).await["data"]);
    let roles = each(read["history"].as_array().unwrap(), "role");
    assert_eq!(roles, ["user", "assistant", "user", "assistant"]);
    let newest = s.user.get(&format!("{chat}?limit=1")).await["history"].take();
    assert_eq!(newest, json!([read["history"][3]]));
    (read["tasks"], read["childSessions"]) = (json!([]), json!([]));
    let full = format!("{path}/full");
    assert_eq!(s.user.get(&full).await["data"], read);

    let bob = s.operator.admit("bob").await;
    for (method, path) in [
        ("GET", &path),
        ("GET", &chat),
        ("GET", &full),
        ("PATCH", &path),
        ("DELETE", &path),
    ] {
        bob.refused(403, method, path, json!({ "title": "His" }))
            .await;
    }
    bob.refused(403, "POST", "/v1/sessions", json!({ "agentId": s.agent }))
        .await;
    let deleted = s.user.ok("DELETE", &path, Value::Null).await;
    assert_eq!(deleted, json!({ "data": { "sessionId": id } }));
    s.user.refused(404, "GET", &path, Value::Null).await;
}

#[tokio::test]
async fn sessions_are_listed_by_agent_and_initiator() {
    let s = Scene::new().await;
    let (other, bob) = (
        s.user.agent_on(&s.model).await,
        s.operator.admit("bob").await,
    );
    let bobs = bob.agent_on(&s.model).await;
    for (user, agent, initiator, title) in [
        (&s.user, &s.agent, "0xAb", "1"),
        (&s.user, &s.agent, "else", "2"),
        (&s.user, &other, "0xab", "3"),
        (&bob, &bobs, "0xab", "4"),
    ] {
        let body = json!({ "agentId": agent, "initiator": initiator, "title": title });
        user.post("/v1/sessions", body).await;
    }
    for (user, path, expected) in [
        (&s.user, format!("agent/{}", s.agent), "21"),
        (&s.user, format!("agent/{}?offset=1", s.agent), "1"),
        (&s.user, format!("list/{}/0XAB", s.agent), "1"),
        (&s.user, "user/0xAB".into(), "31"),
        (&s.operator, "user/0xab".into(), "431"),
        (&bob, "user/else".into(), ""),
    ] {
        let listed = user.get(&format!("/v1/sessions/{path}")).await;
        assert_eq!(
            each(listed["data"].as_array().unwrap(), "title").concat(),
            expected
        );
    }
    for path in [
        format!("agent/{}", s.agent),
        format!("list/{}/0xab", s.agent),
    ] {
        bob.refused(403, "GET", &format!("/v1/sessions/{path}"), Value::Null)
            .await;
    }
}
