//! Whose key goes where, and what comes of a model that fails.

use super::*;

const OPERATORS_KEY: &str = "sk-operator-83d0a6c41e";

async fn agent(user: &User, mut fields: Value) -> String {
    fields["name"] = "a".into();
    text(&user.post("/v1/agents", fields).await["agentId"])
}

#[tokio::test]
async fn with_no_model_a_run_says_what_to_set() {
    let node = platform().start().await;
    let user = User::operator(&node).await;
    for (fields, variable) in [
        (json!({}), "OPENAI_API_KEY"),
        (json!({ "modelProvider": "anthropic" }), "ANTHROPIC_API_KEY"),
    ] {
        let body = run_body(&agent(&user, fields).await, "hi");
        for path in [RUN, STREAM] {
            let message = user.refused(502, "POST", path, body.clone()).await;
            assert!(
                message.contains(variable) && message.contains("`model`"),
                "{message}"
            );
        }
    }
}

#[tokio::test]
async fn each_compatible_provider_gets_the_operators_key_and_a_users_server_never_does() {
    let (model, users_server) = (Model::echo().await, Model::echo().await);
    let providers = [
        "openai",
        "mistral",
        "groq",
        "ollama",
        "openrouter",
        "xai",
        "custom",
    ];
    let account = |name| {
        (
            name,
            json!({ "base_url": model.url(), "api_key": format!("key-{name}") }),
        )
    };
    let mut accounts = Value::from_iter(providers.map(account));
    accounts["openai"]["api_key"] = Value::Null;
    let mut node = platform().set("providers", accounts).start().await;
    node.kill();
    node.process = Process::spawn(node.command().env("OPENAI_API_KEY", "key-openai"));
    eventually("the node", async || {
        node.get("/v1/models").send().await.ok()
    })
    .await;
    let user = User::operator(&node).await.admit("a").await;

    for provider in providers {
        let shared = agent(&user, json!({ "modelProvider": provider })).await;
        let mut events = user.stream("POST", STREAM, run_body(&shared, "hi")).await;
        assert_eq!(events.until("final").await["content"], "echo: hi");
        let sent = model.backend.last_request().header("authorization");
        assert_eq!(sent, Some(format!("Bearer key-{provider}")));

        let own = json!({ "modelProvider": provider, "modelBaseUrl": users_server.url() });
        user.run(&agent(&user, own).await, "hi").await;
        assert_eq!(
            users_server.backend.last_request().header("authorization"),
            None
        );
    }
    let usage = user.get("/v1/usage/summary").await;
    assert_eq!(usage["totalTokens"], 14 * 15, "{usage:#}");
    assert!(
        usage["events"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["isByok"] == false)
    );
}

#[tokio::test]
async fn the_operators_server_may_be_local_and_a_users_may_not() {
    let model = Model::echo().await;
    let spec = platform()
        .set("outbound_allow", Value::Null)
        .set("model", model.setting());
    let s = Scene::with(spec, model, json!({})).await;
    let message = s
        .user
        .refused(502, "POST", RUN, run_body(&s.agent, "hi"))
        .await;
    assert!(message.contains("outbound_allow"), "{message}");
    s.model.backend.assert_never_called();
    let result = s.user.run(&agent(&s.user, json!({})).await, "hi").await;
    assert_eq!(result["response"], "echo: hi");
}

#[tokio::test]
async fn passing_failures_are_retried_within_bounds() {
    let s = Scene::new().await;
    let fail_with = |statuses: &[u16]| {
        (statuses.iter()).for_each(|&status| s.model.push(Turn::Fail(status, "busy".into())));
    };
    fail_with(&[429, 500, 503]);
    assert_eq!(s.user.run(&s.agent, "hi").await["usage"]["totalTokens"], 15);
    fail_with(&[429]);
    s.stream(&s.session().await, "hi")
        .await
        .until("final")
        .await;
    assert_eq!(s.model.requests().len(), 6);
    for (statuses, total) in [(&[500; 4][..], 10), (&[404], 11)] {
        fail_with(statuses);
        let message = s
            .user
            .refused(502, "POST", RUN, run_body(&s.agent, "hi"))
            .await;
        assert!(message.contains("busy"), "{message}");
        assert_eq!(s.model.requests().len(), total);
    }

    let swamped = Backend::fixed((
        http::StatusCode::TOO_MANY_REQUESTS,
        [("Retry-After", "3600")],
    ))
    .await;
    let far = agent(&s.user, json!({ "modelBaseUrl": swamped.url("") })).await;
    let message = s.user.refused(502, "POST", RUN, run_body(&far, "hi")).await;
    assert!(message.contains("retry after 3600s"), "{message}");
    assert_eq!(swamped.requests().len(), 1);
}

#[tokio::test]
async fn a_silent_model_times_out() {
    let spec = platform().set("model_timeout_secs", 1);
    let model = Model::answering(|_| Turn::text("a b").held(&Gate::default())).await;
    let s = Scene::with(spec, model, json!({})).await;
    let message = s
        .user
        .refused(502, "POST", RUN, run_body(&s.agent, "hi"))
        .await;
    assert!(message.contains("model_timeout_secs"), "{message}");
    let mut events = s.stream(&s.session().await, "hi").await;
    assert_eq!(events.until("error").await["message"], message);
}

#[tokio::test]
async fn a_reply_that_is_no_answer_is_a_failure() {
    let s = Scene::new().await;
    let piece = r#"data: {"choices":[{"index":0,"delta":{"content":"Half an"}}]}"#;
    for (kind, body) in [
        ("text/html", "<p>hello</p>".to_owned()),
        ("application/json", "{}".to_owned()),
        (
            "application/json",
            r#"{"error":{"message":"no"}}"#.to_owned(),
        ),
        ("text/event-stream", format!("{piece}\n\n")),
    ] {
        let server = Backend::fixed(([("Content-Type", kind)], body)).await;
        let id = agent(&s.user, json!({ "modelBaseUrl": server.url("") })).await;
        s.user.refused(502, "POST", RUN, run_body(&id, "hi")).await;
        let events = s.user.stream("POST", STREAM, run_body(&id, "hi")).await;
        assert_eq!(kinds(&events.rest().await).last(), Some(&"error"));
    }
}

#[tokio::test]
async fn a_compatible_servers_loose_stream_is_understood() {
    let s = Scene::new().await;
    let function = |name| json!({ "name": name, "arguments": "{}" });
    let calls = json!([
        { "id": "a", "function": function("first") },
        { "id": "b", "index": u32::MAX, "function": function("second") },
    ]);
    let complete = async move |request: String| {
        let delta = match request.contains("tool_call_id") {
            true => json!({ "content": "Done" }),
            false => json!({ "tool_calls": calls }),
        };
        let end = json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] });
        let usage = json!({ "choices": [{ "delta": {} }], "usage": { "prompt_tokens": 3 } });
        format!("data: {end}\n\ndata: {usage}\n\n")
    };
    let server = Backend::serve(Router::new().fallback(complete)).await;
    let id = agent(&s.user, json!({ "modelBaseUrl": server.url("") })).await;
    let events = s
        .user
        .stream("POST", STREAM, run_body(&id, "hi"))
        .await
        .rest()
        .await;
    let started = events.iter().filter(|it| it["type"] == "tool_start");
    assert_eq!(each(started, "toolName"), ["first", "second"]);
    assert_eq!(events.last().unwrap()["payload"]["usage"]["inputTokens"], 6);
}

#[tokio::test]
async fn no_secret_shows_in_a_reply_stream_log_prompt_or_the_database() {
    let model = Model::echo().await;
    let mut default = model.setting();
    default["api_key"] = OPERATORS_KEY.into();
    let mut s = Scene::with(platform().set("model", default), model, json!({})).await;
    s.node.kill();
    s.node.process = Process::spawn(s.node.command().env("SAPWOOD_LOG", "trace"));
    eventually("the node", async || {
        s.node.get("/v1/models").send().await.ok()
    })
    .await;

    let token = "token-of-a-sandbox-77c1";
    let mut seen = String::new();
    let shared = agent(&s.user, json!({})).await;
    for (id, key) in [(&s.agent, MODEL_KEY), (&shared, OPERATORS_KEY)] {
        for path in [RUN, STREAM] {
            s.model
                .push(Turn::fail(&format!("the key {key} has no credit")));
            let reply = s.user.call("POST", path, run_body(id, "hi")).await.text();
            assert!(reply.contains("the key **** has no credit"), "{reply}");
            seen += &s.user.call("POST", path, run_body(id, "hi")).await.text();
            let mut lent = run_body(id, "hi");
            lent["sandbox"] = json!({ "environmentId": "none", "agentToken": token });
            seen += &s.user.call("POST", path, lent).await.text();
        }
    }
    for path in [
        "/v1/agents",
        "/v1/models",
        "/v1/usage/summary",
        "/v1/sessions/user/ann",
    ] {
        seen += &s.user.get(path).await.to_string();
    }
    seen += &json!([s.logs("").await, s.model.requests()]).to_string();
    seen += &s.node.process.log();
    for file in std::fs::read_dir(s.node.dir().join(format!("state/{}", s.node.id))).unwrap() {
        seen += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    for secret in [MODEL_KEY, OPERATORS_KEY, token, &s.user.key] {
        assert!(!seen.contains(secret), "{secret} shows");
    }
}
