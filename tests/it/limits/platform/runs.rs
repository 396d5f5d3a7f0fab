//! What a model may answer, and what a session may grow to.

use super::*;

const RUN: &str = "/v1/agents/run";

#[tokio::test]
async fn one_answer() {
    let s = Scene::new().await;
    let calls = |count| Turn::Calls(vec![("absent".into(), json!({})); count]);
    for (turn, limit) in [
        (calls(128), None),
        (calls(129), Some("128 tool calls")),
        (calls(1280), Some("128 tool calls")),
        (Turn::text(letters(8 * MIB)), None),
        (Turn::text(letters(8 * MIB + 1)), Some("8 MiB")),
    ] {
        s.model.push(turn);
        let body = run_body(&s.agent, "hi");
        match limit {
            None => drop(s.user.post(RUN, body).await),
            Some(limit) => assert_names(&s.user.refused(502, "POST", RUN, body).await, limit),
        }
    }
    let dense = Backend::fixed(format!("[{}0]", "0,".repeat(5_000_000))).await;
    let fields = json!({ "modelBaseUrl": dense.url("/v1") });
    let body = run_body(&s.user.agent_with(&s.model, fields).await, "hi");
    assert_names(
        &s.user.refused(502, "POST", RUN, body).await,
        "500000 JSON values",
    );
}

#[tokio::test]
async fn the_arguments_of_one_answer() {
    let s = Scene::new().await;
    let zeros = |count: usize| format!(r#"{{"a":[{}0]}}"#, "0,".repeat(count - 2));
    let text = |size| json!({ "a": letters(size) }).to_string();
    for (calls, arguments, limit) in [
        (2, zeros(250_000), None),
        (2, zeros(250_001), Some("500000 JSON values")),
        (10, zeros(400_000), Some("500000 JSON values")),
        (2, text(4 * MIB), Some("8 MiB")),
    ] {
        let turn = Turn::Calls(vec![("absent".into(), arguments.into()); calls]);
        for path in [RUN, "/v1/agents/run/stream"] {
            s.model.push(turn.clone());
            let reply = s.user.call("POST", path, run_body(&s.agent, "hi")).await;
            assert_names(&reply.text(), limit.unwrap_or(r#""response":"ok""#));
        }
    }
}

#[tokio::test]
async fn a_run_loads_no_more_of_earlier_turns_than_it_can_use() {
    let mut s = Scene::new().await;
    let long = Backend::fixed(letters(9 * MIB)).await;
    s.user.post_tool("long", &long.url("/")).await;
    (0..6).for_each(|_| s.model.push(Turn::call("long", json!({}))));
    let agent = (s.user)
        .agent_with(&s.model, json!({ "contextTokens": 100_000_000 }))
        .await;
    let session = s.user.run(&agent, "go").await["sessionId"].take();
    let mut refused = run_body(&agent, &letters(9 * MIB));
    refused["sessionId"] = session.clone();
    for _ in 0..3 {
        s.model.push(Turn::fail("no"));
        s.user.refused(502, "POST", RUN, refused.clone()).await;
    }

    // The session now holds 81 MiB.
    s.node.restart().await;
    let user = s.user.reconnected();
    user.run(&agent, "warm").await;
    let _cap = MemoryCap::on(&s.node, peak_megabytes(&s.node) + 40);
    user.run_in(&agent, text_of(&session), "more").await;
    assert_eq!(s.model.tool_results().len(), 6);
}

fn peak_megabytes(node: &Node) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.process.pid())).unwrap();
    let mut words = status.split_once("VmHWM:").unwrap().1.split_whitespace();
    words.next().unwrap().parse::<u64>().unwrap() / 1000
}

#[tokio::test]
async fn inline_images_are_summarised_away_at_24_mib() {
    let s = Scene::new().await;
    let session = s.user.run(&s.agent, "hi").await["sessionId"].take();
    let url = format!("data:image/png;base64,{}", letters(7 * MIB));
    let content = json!([{ "type": "image_url", "image_url": { "url": url } }]);
    let messages = json!([{ "role": "user", "content": content }]);
    let body = json!({ "agentId": s.agent, "sessionId": session, "messages": messages });
    for images in [1, 2, 3, 1] {
        s.user.post(RUN, body.clone()).await;
        assert_eq!(s.model.backend.last_request().body.len() / MIB, 7 * images);
    }
}
