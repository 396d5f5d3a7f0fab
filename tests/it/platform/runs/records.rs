//! Usage and logs.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn usage_adds_up_all_calls_that_match() {
    let s = Scene::with(
        platform(),
        Model::echo().await,
        json!({ "modelId": "gpt-4o" }),
    )
    .await;
    let (unpriced, bob) = (
        s.user.agent_on(&s.model).await,
        s.operator.admit("bob").await,
    );
    let first = s.user.run(&s.agent, "a").await;
    let session = text(&first["sessionId"]);
    s.run(&session, "b").await;
    s.operator.run(&s.agent, "c").await;
    s.user.run(&unpriced, "d").await;
    bob.run(&bob.agent_on(&s.model).await, "e").await;

    let (of_agent, of_session) = (format!("agents/{}", s.agent), format!("sessions/{session}"));
    for (user, path, calls, priced) in [
        (&s.user, of_agent.clone(), 3, 3),
        (&s.user, of_session.clone(), 2, 2),
        (&s.user, format!("{of_agent}?initiator=Operator"), 1, 1),
        (&s.user, "summary".into(), 4, 3),
        (
            &s.user,
            "summary?owner=bob&from=2020-01-01&to=2999-01-01T00:00:00Z".into(),
            4,
            3,
        ),
        (&s.user, "summary?from=2999-01-01".into(), 0, 0),
        (&s.user, "summary?to=2020-01-01".into(), 0, 0),
        (&s.operator, "summary".into(), 5, 3),
        (&s.operator, "summary?owner=BOB".into(), 1, 0),
    ] {
        let report = user.get(&format!("/v1/usage/{path}")).await;
        let totals = [
            "callCount",
            "totalInputTokens",
            "totalOutputTokens",
            "totalTokens",
        ];
        assert_eq!(
            totals.map(|it| report["data"][it].clone()),
            [1, 10, 5, 15].map(|it| it * calls),
            "{path}"
        );
        assert_eq!(report["events"].as_array().unwrap().len(), calls);
        let cost = report["totalCostUsd"].as_f64().unwrap();
        assert!((cost - 75e-6 * f64::from(priced)).abs() < 1e-12, "{path}");
    }

    let page = s
        .user
        .get(&format!("/v1/usage/{of_agent}?limit=1&offset=2"))
        .await;
    assert_eq!(page["callCount"], 3);
    let event = &page["events"][0];
    let expected = json!({
        "eventId": event["eventId"], "agentId": s.agent, "sessionId": session, "initiator": "Ann",
        "traceId": first["traceId"], "provider": "openai", "modelId": "gpt-4o", "purpose": "run",
        "inputTokens": 10, "outputTokens": 5, "totalTokens": 15, "cachedTokens": 0, "costUsd": 75e-6,
        "isByok": true, "durationMs": event["durationMs"], "createdAt": event["createdAt"],
    });
    assert_eq!(page["events"], json!([expected]));
    let message = s
        .user
        .refused(400, "GET", "/v1/usage/summary?from=soon", Value::Null)
        .await;
    assert!(message.contains("from"), "{message}");
    for path in [of_agent, of_session] {
        bob.refused(403, "GET", &format!("/v1/usage/{path}"), Value::Null)
            .await;
    }
}

#[tokio::test]
async fn each_run_writes_a_log_which_is_listed_and_streamed() {
    let s = Scene::new().await;
    let (other, bob) = (
        s.user.agent_on(&s.model).await,
        s.operator.admit("bob").await,
    );
    let path = format!("/v1/logs/agents/{}", s.agent);
    let mut of_agent = s.user.stream("GET", &path, Value::Null).await;
    let mut of_user = s.user.stream("GET", "/v1/logs/stream", Value::Null).await;
    let mut of_all = s
        .operator
        .stream("GET", "/v1/logs/stream", Value::Null)
        .await;

    bob.run(&bob.agent_on(&s.model).await, "bob's").await;
    s.user.run(&other, "other").await;
    let session = text(&s.user.run(&s.agent, &"é".repeat(600)).await["sessionId"]);
    s.model.push(Turn::fail("no luck"));
    let error = s
        .user
        .refused(502, "POST", RUN, run_body(&s.agent, "hi"))
        .await;

    let logs = s.logs("").await;
    assert_eq!(each(&logs, "status"), ["error", "success"]);
    assert_eq!(
        each(&logs, "message"),
        [error, format!("echo: {}", "é".repeat(506))]
    );
    assert_eq!(s.logs("?limit=1").await, logs[..1]);
    assert_eq!(s.logs(&format!("?sessionId={session}")).await, logs[1..]);
    for mut log in logs.into_iter().rev() {
        assert!(log["action"] == "run" && log["responseTime"].is_u64());
        log["type"] = "log".into();
        assert_eq!(of_agent.next().await, Some(log));
    }
    assert_eq!(of_user.until("log").await["message"], "echo: other");
    assert_eq!(of_all.until("log").await["message"], "echo: bob's");
    bob.refused(403, "GET", &path, Value::Null).await;
}

#[tokio::test]
async fn a_burst_of_logs_arrives_whole_and_once() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = Model::answering(move |it| Turn::text(last_text(it)).held(&held)).await;
    let s = Scene::with(platform(), model, json!({})).await;
    let mut logs = s.user.stream("GET", "/v1/logs/stream", Value::Null).await;
    let texts = Vec::from_iter((0..200).map(|at| format!("{at:03}")));
    tokio::join!(
        join_all(texts.iter().map(|it| s.user.run(&s.agent, it))),
        async {
            s.model.wait_for_requests(texts.len()).await;
            gate.open();
        }
    );
    let mut seen = Vec::new();
    for _ in &texts {
        seen.push(text(&logs.until("log").await["message"]));
    }
    seen.sort();
    assert_eq!(seen, texts);
    s.user.run(&s.agent, "last").await;
    assert_eq!(logs.until("log").await["message"], "last");
}
