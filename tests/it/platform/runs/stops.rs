//! Runs that are left, cancelled or killed.

use super::*;

#[tokio::test]
async fn a_run_whose_client_leaves_finishes_and_is_recorded() {
    let s = Scene::new().await;
    for (done, path) in [RUN, STREAM].into_iter().enumerate() {
        let (gate, session) = (Gate::default(), s.session().await);
        s.model.push(Turn::text("All done").held(&gate));
        tokio::select! {
            reply = s.user.call("POST", path, s.body(&session, "Go")) => panic!("{reply:?}"),
            () = s.model.wait_for_requests(done + 1) => {}
        }
        assert_eq!(s.logs("").await.len(), done);
        gate.open();
        let log = eventually("the log", async || {
            s.logs(&format!("?sessionId={session}")).await.pop()
        })
        .await;
        assert_eq!([&log["status"], &log["message"]], ["success", "All done"]);
        assert_eq!(
            each(&s.history(&session).await, "content"),
            ["Go", "All done"]
        );
        let usage = s.user.get(&format!("/v1/usage/sessions/{session}")).await;
        assert_eq!(usage["callCount"], 1);
    }
}

#[tokio::test]
async fn a_node_killed_during_a_tool_call_leaves_the_session_usable() {
    let mut s = Scene::new().await;
    let (_tool, session) = (s.weather().await, s.session().await);
    s.model.push(weather_in(&["Slow"]));
    s.stream(&session, "Weather?")
        .await
        .until("tool_start")
        .await;
    s.node.restart().await;

    assert_eq!(s.run(&session, "Well?").await["response"], "echo: Well?");
    assert_eq!(s.model.texts_of("user"), ["Weather?", "Well?"]);
    assert!(s.model.tool_results()[0].contains("stopped"));
    let call = &s.history(&session).await[1]["metadata"]["toolCalls"][0];
    assert_eq!(call["status"], "unfinished");
    assert_eq!(s.user.get("/v1/usage/summary").await["callCount"], 2);
}

#[tokio::test]
async fn a_run_cancelled_during_a_tool_call_leaves_the_session_usable() {
    let s = Scene::new().await;
    let (backend, _gate) = s.weather().await;
    s.model.push(weather_in(&["Slow"]));
    let call = async |method: &str, params: Value| {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        s.user.post(&format!("/v1/a2a/{}", s.agent), body).await
    };
    let message = json!({ "role": "user", "parts": [{ "type": "text", "text": "Weather?" }] });
    tokio::join!(
        call("tasks/send", json!({ "id": "t", "message": message })),
        async {
            eventually("the tool's call", async || backend.requests().pop()).await;
            call("tasks/cancel", json!({ "id": "t" })).await;
        }
    );
    let log = eventually("the log", async || s.logs("").await.pop()).await;
    assert_eq!(log["status"], "warning");
    let result = s.run(&text(&log["sessionId"]), "Well?").await;
    assert_eq!(result["response"], "echo: Well?");
    assert!(s.model.tool_results()[0].contains("stopped"));
}

#[tokio::test]
async fn a_message_that_the_model_refused_is_kept_but_not_sent_again() {
    let s = Scene::new().await;
    let session = s.session().await;
    s.model.push(Turn::fail("unreadable"));
    s.user
        .refused(502, "POST", RUN, s.body(&session, "bad"))
        .await;
    s.run(&session, "good").await;
    assert_eq!(s.model.texts_of("user"), ["good"]);
    assert_eq!(
        each(&s.history(&session).await, "content"),
        ["bad", "good", "echo: good"]
    );
}

#[tokio::test]
async fn what_a_run_spent_is_recorded_though_its_agent_was_deleted_meanwhile() {
    let (s, gate) = (Scene::new().await, Gate::default());
    s.model.push(Turn::text("a b").held(&gate));
    let mut events = s.stream(&s.session().await, "Go").await;
    events.until("token").await;
    s.user
        .ok("DELETE", &format!("/v1/agents/{}", s.agent), Value::Null)
        .await;
    gate.open();
    assert!(text(&events.until("error").await["message"]).contains("deleted"));
    assert_eq!(s.user.get("/v1/usage/summary").await["callCount"], 1);
}
