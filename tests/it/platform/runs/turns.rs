//! The loop: what goes to the model, and what comes of its answers.

use super::*;

#[tokio::test]
async fn a_run_sends_the_agents_settings_and_gives_the_result() {
    let fields = json!({
        "instructions": "Be brief.", "persona": "A pilot", "modelId": "mistral-medium",
        "temperature": 0.2, "maxTokens": 50, "topP": 0.9, "presencePenalty": 0.5,
    });
    let prices = json!({ "mistral-medium": { "input": 2, "output": 8 } });
    let s = Scene::with(
        platform().set("prices", prices),
        Model::echo().await,
        fields,
    )
    .await;
    let result = s.user.run(&s.agent, "Hello  there\n").await;
    assert_eq!(result["response"], "echo: Hello  there");
    assert_eq!(result["content"], result["response"]);
    assert_eq!(result["title"], "Hello there");
    assert!(result["traceId"].is_string() && result["durationMs"].is_u64());
    let usage = json!({
        "inputTokens": 10, "outputTokens": 5, "totalTokens": 15, "cachedTokens": 0, "costUsd": 6e-5,
    });
    assert_eq!(result["usage"], usage);

    assert_eq!(s.model.requests().len(), 1);
    let mut request = s.model.last_request();
    let system = s.model.texts_of("system").concat();
    assert!(system.contains("Be brief.") && system.contains("A pilot"));
    (request["messages"], request["tools"]) = (Value::Null, Value::Null);
    let expected = json!({
        "model": "mistral-medium", "stream": false, "messages": null, "tools": null,
        "temperature": 0.2, "max_tokens": 50, "top_p": 0.9, "presence_penalty": 0.5,
    });
    assert_eq!(request, expected);

    s.run(&text(&result["sessionId"]), "Again").await;
    assert_eq!(s.model.texts_of("user"), ["Hello  there\n", "Again"]);
    assert_eq!(s.model.texts_of("assistant"), ["echo: Hello  there"]);
}

#[tokio::test]
async fn messages_of_every_role_and_with_images_reach_the_model() {
    let s = Scene::new().await;
    let function = json!({ "name": "f", "arguments": "{\"a\":1}" });
    let messages = json!([
        { "role": "system", "content": "Use French." },
        { "role": "user", "content": [
            { "type": "text", "text": "Look" },
            { "type": "image_url", "image_url": { "url": "data:image/png;base64,AAAA" } },
            ] },
        { "role": "assistant", "content": "", "tool_calls": [{ "type": "function", "id": "c", "function": function }] },
        { "role": "tool", "content": "42", "tool_call_id": "c" },
        { "role": "tool", "content": "stray", "tool_call_id": "d" },
    ]);
    s.user
        .post(RUN, json!({ "agentId": s.agent, "messages": messages }))
        .await;
    let sent = s.model.last_request()["messages"].take();
    assert_eq!(
        sent.as_array().unwrap()[1..5],
        messages.as_array().unwrap()[..4]
    );
    assert!(sent[5]["role"] == "user" && text(&sent[5]["content"]).ends_with("stray"));
}

#[tokio::test]
async fn a_run_that_cannot_start_is_refused_on_both_routes() {
    let s = Scene::new().await;
    let other = s.user.agent_on(&s.model).await;
    let others_session = text(&s.user.run(&other, "hi").await["sessionId"]);
    let bob = s.operator.admit("bob").await;
    let mut borrowed = run_body(&bob.agent_on(&s.model).await, "hi");
    borrowed["sessionId"] = others_session.clone().into();
    let with = |messages: Value| json!({ "agentId": s.agent, "messages": messages });
    let odd_image = json!([{ "type": "image_url", "image_url": { "url": "a.png" } }]);
    for path in [RUN, STREAM] {
        for (status, body, named) in [
            (400, json!({ "messages": [] }), "agentId"),
            (400, json!({ "agentId": s.agent }), "messages"),
            (400, with(json!([])), "messages"),
            (
                400,
                with(json!([{ "role": "king", "content": "a" }])),
                "messages[0].role",
            ),
            (
                400,
                with(json!([{ "role": "user", "content": 7 }])),
                "messages[0].content",
            ),
            (
                400,
                with(json!([{ "role": "user", "content": odd_image }])),
                "image_url",
            ),
            (404, run_body("none", "hi"), "agent"),
            (404, s.body("none", "hi"), "session"),
            (400, s.body(&others_session, "hi"), "sessionId"),
        ] {
            let message = s.user.refused(status, "POST", path, body).await;
            assert!(message.contains(named), "{message}");
        }
        bob.refused(403, "POST", path, run_body(&s.agent, "hi"))
            .await;
        bob.refused(403, "POST", path, borrowed.clone()).await;
    }
    assert_eq!(s.model.requests().len(), 1);
}

#[tokio::test]
async fn tools_run_side_by_side_and_their_failures_go_to_the_model() {
    let s = Scene::new().await;
    let (backend, gate) = s.weather().await;
    s.model.push(weather_in(&["Slow", "Oslo", "Nowhere"]));
    s.model.push(Turn::call("unheard_of", json!({})));
    s.model.push(Turn::call("weather", json!("{\"city\": ")));
    s.model.push(Turn::text("Cold"));
    let session = s.session().await;
    let (result, ()) = tokio::join!(s.run(&session, "Weather?"), async {
        eventually("all three", async || {
            (backend.requests().len() == 3).then_some(())
        })
        .await;
        gate.open();
    });
    assert_eq!(result["response"], "Cold");
    assert_eq!(result["usage"]["totalTokens"], 60);
    let results = s.model.tool_results();
    assert_eq!(results[..2], ["cold in Slow", "cold in Oslo"]);
    for (result, cause) in results[2..].iter().zip(["404", "unheard_of", "JSON"]) {
        assert!(
            result.contains("\"error\"") && result.contains(cause),
            "{result}"
        );
    }

    let history = s.history(&session).await;
    assert_eq!(each(&history, "content"), ["Weather?", "Cold"]);
    let calls = history[1]["metadata"]["toolCalls"].as_array().unwrap();
    assert_eq!(each(calls, "result"), results);
    assert_eq!(calls[1]["args"], json!({ "city": "Oslo" }));
    assert_eq!(s.logs("").await[0]["tools"].as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn a_model_that_never_answers_is_stopped_after_100_steps() {
    let model = Model::answering(|_| Turn::call("none", json!({}))).await;
    let s = Scene::with(platform(), model, json!({})).await;
    let session = s.session().await;
    let message = s
        .user
        .refused(502, "POST", RUN, s.body(&session, "Go"))
        .await;
    assert!(message.contains("100 steps"), "{message}");
    assert_eq!(s.model.requests().len(), 100);
    assert_eq!(s.user.get("/v1/usage/summary").await["callCount"], 100);
    s.model.push(Turn::text("Done"));
    assert_eq!(s.run(&session, "Stop").await["response"], "Done");
}

#[tokio::test]
async fn runs_on_one_session_queue_up() {
    let (s, gate) = (Scene::new().await, Gate::default());
    s.model.push(Turn::text("one done").held(&gate));
    let session = s.session().await;
    let mut first = s.stream(&session, "one").await;
    first.until("token").await;
    let mut second = s.stream(&session, "two").await;
    second.until("run_started").await;
    s.user.run(&s.agent, "elsewhere").await;
    assert_eq!(s.model.requests().len(), 2);
    gate.open();
    second.until("final").await;
    assert_eq!(s.model.texts_of("assistant"), ["one done"]);
    let said = each(&s.history(&session).await, "content");
    assert_eq!(said, ["one", "one done", "two", "echo: two"]);
}

#[tokio::test]
async fn memories_are_drawn_only_for_an_agent_that_asks_and_come_back_in_its_prompt() {
    let s = Scene::new().await;
    s.user.run(&s.agent, "I keep bees").await;
    let keen = s
        .user
        .agent_with(&s.model, json!({ "autoMemory": true }))
        .await;
    s.operator.run(&keen, "A guest's words").await;
    s.model.push(Turn::text("Nice"));
    s.model
        .push(Turn::text("```json\n[\"The user keeps bees\"]\n```"));
    assert_eq!(
        s.user.run(&keen, "I keep bees").await["usage"]["totalTokens"],
        15
    );
    let path = format!("/v1/memory/agents/{keen}");
    let memory = eventually("a memory", async || {
        s.user.get(&path).await["data"].get(0).cloned()
    })
    .await;
    assert_eq!(
        [&memory["content"], &memory["sourceType"]],
        ["The user keeps bees", "auto"]
    );
    assert_eq!(s.model.requests().len(), 4);

    s.operator.run(&keen, "What about the bees?").await;
    assert!(s.model.texts_of("system")[0].contains("- The user keeps bees"));
}
