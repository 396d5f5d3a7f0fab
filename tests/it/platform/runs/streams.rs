//! Streamed runs, and rejoining them.

use super::*;

fn rejoin_path(event: &Value) -> String {
    format!("/v1/agents/runs/{}/stream", text(&event["runId"]))
}

#[tokio::test]
async fn a_stream_has_each_event_in_both_spellings() {
    let s = Scene::new().await;
    let _tool = s.weather().await;
    s.model.push(weather_in(&["Tromsø"]));
    s.model.push(Turn::text("Very cold"));
    let session = s.session().await;
    let mut events = s.stream(&session, "Weather?").await.rest().await;
    let run_id = events[0]["runId"].clone();
    for (seq, event) in (1..).zip(&mut events) {
        let event = event.as_object_mut().unwrap();
        assert_eq!(event.remove("seq"), Some(seq.into()));
        assert_eq!(event.remove("runId").as_ref(), Some(&run_id));
    }
    let result = &events[8]["payload"];
    let expected = [
        json!({ "type": "run_started", "sessionId": session }),
        json!({ "type": "tool_start", "toolName": "weather", "input": { "city": "Tromsø" } }),
        json!({ "type": "toolStart", "toolName": "weather", "input": r#"{"city":"Tromsø"}"# }),
        json!({ "type": "tool_end", "toolName": "weather", "output": "cold in Tromsø" }),
        json!({ "type": "toolEnd", "toolName": "weather", "output": "cold in Tromsø" }),
        json!({ "type": "token", "content": "Very " }),
        json!({ "type": "token", "content": "cold" }),
        json!({ "type": "done", "sessionId": session, "usage": result["usage"] }),
        json!({ "type": "final", "content": "Very cold", "payload": result }),
    ];
    assert_eq!(events, expected);
    assert_eq!(result["usage"]["totalTokens"], 30);
    assert_eq!(
        s.model.last_request()["stream_options"]["include_usage"],
        true
    );

    s.model.push(Turn::fail("no luck"));
    let events = s.stream(&session, "Again").await.rest().await;
    assert_eq!(kinds(&events), ["run_started", "error"]);
    assert!(text(&events[1]["message"]).contains("no luck"));
}

#[tokio::test]
async fn a_run_is_rejoined_while_it_goes_and_after() {
    let (s, gate) = (Scene::new().await, Gate::default());
    s.model.push(Turn::text("a b c").held(&gate));
    let mut first = s.stream(&s.session().await, "Go").await;
    let token = first.until("token").await;
    assert_eq!(
        first.next_of_any().await,
        Some(json!({ "type": "keepalive" }))
    );
    drop(first);

    let path = rejoin_path(&token);
    let second = s
        .user
        .stream("POST", &path, json!({ "after": token["seq"] }))
        .await;
    gate.open();
    let later = second.rest().await;
    assert_eq!(kinds(&later), ["token", "token", "done", "final"]);
    let replay = async |after: Value| s.user.stream("POST", &path, after).await.rest().await;
    assert_eq!(replay(Value::Null).await[2..], later);
    assert_eq!(replay(json!({ "after": 4 })).await, later[2..]);
    assert!(replay(json!({ "after": u64::MAX })).await.is_empty());

    let bob = s.operator.admit("bob").await;
    bob.refused(403, "POST", &path, Value::Null).await;
    s.user
        .refused(404, "POST", "/v1/agents/runs/none/stream", Value::Null)
        .await;
}

#[tokio::test]
async fn a_run_that_others_pushed_out_of_memory_is_rejoined_for_15_minutes() {
    let spec = platform().set("database_url", Value::Null);
    let s = Scene::with(spec, Model::echo().await, json!({})).await;
    let first = s.stream(&s.session().await, "a b").await.rest().await;
    for _ in 0..4 {
        s.model.push(Turn::text("x".repeat(MIB)));
        let request = s.user.request(http::Method::POST, STREAM);
        request
            .json(&run_body(&s.agent, "Go"))
            .fetch()
            .await
            .assert_status(200);
    }
    let path = rejoin_path(&first[0]);
    let again = s.user.stream("POST", &path, json!({ "after": 2 })).await;
    assert_eq!(again.rest().await, first[2..]);

    // Only the database outlives the node.
    let Scene { mut node, user, .. } = s;
    node.restart().await;
    assert_eq!(
        user.stream("POST", &path, Value::Null).await.rest().await,
        first
    );

    let file = node.dir().join(format!("state/{}/platform.db", node.id));
    for (minutes, status) in [(14, 200), (1, 404)] {
        node.kill();
        let age = "UPDATE replays SET seen_at = seen_at - ?1";
        (rusqlite::Connection::open(&file)
            .unwrap()
            .execute(age, [minutes * 60_000]))
        .unwrap();
        node.restart().await;
        user.call("POST", &path, Value::Null)
            .await
            .assert_status(status);
    }
}

#[tokio::test]
#[ignore = "needs SAPWOOD_TEST_POSTGRES"]
async fn another_node_on_the_database_rejoins_queues_and_shows_logs() {
    let folder = tempfile::tempdir().unwrap();
    let key = folder.path().join("key");
    std::fs::write(&key, "ab".repeat(32)).unwrap();
    let url = fresh_database().expect("no SAPWOOD_TEST_POSTGRES");
    let spec = || {
        platform()
            .set("database_url", &url)
            .set("encryption_key_path", &key)
    };
    let (s, gate) = (
        Scene::with(spec(), Model::echo().await, json!({})).await,
        Gate::default(),
    );
    let other = spec().start().await;
    let there = User::new(other.url(""), s.user.key.clone());
    let mut logs = there.stream("GET", "/v1/logs/stream", Value::Null).await;

    s.model.push(Turn::text("a b c").held(&gate));
    let session = s.session().await;
    let mut here = s.stream(&session, "one").await;
    let token = here.until("token").await;
    let mut rejoined = there
        .stream("POST", &rejoin_path(&token), json!({ "after": 1 }))
        .await;
    assert_eq!(rejoined.next().await, Some(token));
    let mut queued = there.stream("POST", STREAM, s.body(&session, "two")).await;
    gate.open();
    assert_eq!(rejoined.rest().await, here.rest().await);
    queued.until("final").await;
    assert_eq!(s.model.texts_of("assistant"), ["a b c"]);
    let mut said = each(
        &[logs.until("log").await, logs.until("log").await],
        "message",
    );
    said.sort();
    assert_eq!(said, ["a b c", "echo: two"]);
}
