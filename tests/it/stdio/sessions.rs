//! The node as the Streamable HTTP server of a child, in the revisions with sessions.

use super::puppet::ended;
use super::*;

#[tokio::test]
async fn each_session_has_a_child_until_it_is_deleted() {
    let rig = Rig::start().await;
    let (first, mut one) = rig.open().await;
    let (second, mut two) = rig.open().await;
    let calls = [&first, &second].map(|session| begin(session.post(&tools_list())));
    two.serve("tools/list", json!({"from": 2})).await;
    one.serve("tools/list", json!({"from": 1})).await;
    for (call, from) in calls.into_iter().zip(1..) {
        let reply = call.await.unwrap();
        assert_eq!(reply.header("Content-Type"), "application/json");
        assert_eq!(reply.result()["from"], from);
    }

    first
        .request(Method::DELETE)
        .fetch()
        .await
        .assert_status(200);
    assert_eq!(one.line().await, "");
    ended(one.pid).await;
    first.post(&tools_list()).fetch().await.assert_status(404);
    let initialized = notification("notifications/initialized");
    second.post(&initialized).fetch().await.assert_status(202);
    assert_eq!(two.hear().await, initialized);
}

#[tokio::test]
async fn bad_requests_get_their_status_and_never_reach_the_child() {
    let rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    let with = |name: &'static str, value: &str| {
        let fields = http::HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        session.post(&tools_list()).headers(fields)
    };
    let long = "x".repeat(512);
    let elsewhere = rig.near.mcp_client(Method::POST, rig.far.id, "play/sub");
    let of_other_peer = rig.far.mcp_client(Method::GET, rig.far.id, SERVICE);
    for (status, request) in [
        (400, rig.request(Method::POST).json(&tools_list())),
        (400, rig.request(Method::GET)),
        (400, rig.request(Method::DELETE)),
        (400, with("MCP-Protocol-Version", "1999-01-01")),
        (400, session.post(&initialize())),
        (400, session.post(&json!([tools_list()]))),
        (400, session.post(&json!({"id": 1, "method": "ping"}))),
        (400, session.post(&with_id(tools_list(), [1]))),
        (400, session.post(&with_id(tools_list(), &long))),
        (
            400,
            session.post(&rpc("x", json!({"_meta": {"progressToken": long}}))),
        ),
        (404, with("Mcp-Session-Id", "unknown")),
        (404, of_other_peer.header("Mcp-Session-Id", &session.id)),
        (404, elsewhere.json(&initialize())),
        (406, with("Accept", "application/json")),
        (415, with("Content-Type", "text/plain")),
    ] {
        let reply = request.fetch().await;
        assert!(reply.assert_status(status).json()["error"]["code"].is_i64());
    }
    session.post(&log_line("first")).fetch().await;
    assert_eq!(puppet.hear().await, log_line("first"));
    assert_eq!(rig.stage.started().len(), 1);
}

#[tokio::test]
async fn a_refused_initialize_leaves_no_session_and_no_child() {
    let rig = Rig::start().await;
    let call = begin(rig.request(Method::POST).json(&initialize()));
    let mut puppet = rig.stage.meet().await;
    let request = puppet.hear().await;
    puppet.refuse(&request, -32602).await;
    let reply = call.await.unwrap();
    assert_eq!(reply.json()["error"]["code"], -32602);
    assert!(!reply.headers.contains_key("Mcp-Session-Id"));
    ended(puppet.pid).await;
}

#[tokio::test]
async fn a_huge_id_and_a_huge_result_pass_unchanged_as_json() {
    let mut rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    let request = "{\r\n \"jsonrpc\": \"2.0\",\n \"id\": 9007199254740993,\n \"method\": \"x\",\n \
                   \"params\": {\"n\": 123456789012345678901234567890, \"s\": \"é\\n\"}\n}";
    let call = begin(session.request(Method::POST).body(request));
    let line = puppet.line().await;
    assert!(line.contains(r#"{"n": 123456789012345678901234567890, "s": "é\n"}"#));

    let text = "é🌳ab".repeat(2 * MIB);
    let response = |id: &dyn std::fmt::Display| {
        format!(r#"{{"result": {{"text":"{text}","n":1.10}},"id": {id},"jsonrpc":"2.0"}}"#)
    };
    puppet.say("a banner, not JSON").await;
    puppet
        .say(response(
            &serde_json::from_str::<Value>(&line).unwrap()["id"],
        ))
        .await;
    let reply = call.await.unwrap();
    assert_eq!(reply.header("Content-Type"), "application/json");
    assert!(reply.body == response(&9007199254740993u64), "{reply:?}");
    rig.far.process.wait_for_log("a banner, not JSON").await;
}

#[tokio::test]
async fn each_message_goes_out_once_on_the_stream_that_suits_it() {
    let rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    let call = |id: u32| {
        let params = json!({"_meta": {"progressToken": format!("t{id}")}});
        tokio::spawn(Stream::open(
            session.post(&with_id(rpc("slow", params), id)),
        ))
    };

    // With no stream open it waits. The line after it shows that it has been read.
    puppet.say(log_line("queued")).await;
    puppet.say("read so far").await;
    let is_read = async || rig.far.process.log().find("read so far");
    eventually("the node to read", is_read).await;

    let first = call(10);
    let first_seen = puppet.hear().await;
    puppet.say(log_line("sole")).await;
    let mut first = first.await.unwrap();
    assert_eq!(first.next().await, Some(log_line("sole")));

    let second = call(20);
    let second_seen = puppet.hear().await;
    puppet.say(log_line("any")).await;
    assert_eq!(first.next().await, Some(log_line("any")));

    let mut unprompted = session.listen().await;
    assert_eq!(unprompted.next().await, Some(log_line("queued")));
    let progress = notice("progress", json!({"progressToken": "t20", "progress": 1}));
    puppet.say(log_line("get")).await;
    puppet.say(&progress).await;
    assert_eq!(unprompted.next().await, Some(log_line("get")));
    let mut second = second.await.unwrap();
    assert_eq!(second.next().await, Some(progress));

    for (seen, stream, id) in [(second_seen, &mut second, 20), (first_seen, &mut first, 10)] {
        puppet.answer(&seen, json!({})).await;
        assert_eq!(stream.next().await.unwrap()["id"], id);
        assert_eq!(stream.next().await, None);
    }
    session.request(Method::DELETE).fetch().await;
    assert_eq!(unprompted.next().await, None);
}

#[tokio::test]
async fn the_backlog_keeps_the_newest_and_a_waiting_request_takes_a_post() {
    let rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    for count in 0..1000 {
        puppet.say(log_line(&count.to_string())).await;
    }
    let question = with_id(rpc("roots/list", json!({})), "q");
    puppet.say(format!("{question}\nread so far")).await;
    let is_read = async || rig.far.process.log().find("read so far");
    eventually("the node to read", is_read).await;

    let mut stream = Stream::open(session.post(&tools_list())).await;
    assert_eq!(stream.next().await, Some(question));
    puppet.expect("tools/list").await;
    let answer = json!({"jsonrpc": "2.0", "id": "q", "result": {"roots": []}});
    session.post(&answer).fetch().await.assert_status(202);
    assert_eq!(puppet.hear().await, answer);
    assert_eq!(session.listen().await.next().await, Some(log_line("745")));
}

#[tokio::test]
async fn only_a_notification_cancels() {
    let rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    let cancel = |id| session.post(&notice("cancelled", json!({"requestId": id})));
    let left = begin(session.post(&with_id(tools_list(), "left")));
    let left_seen = puppet.hear().await;
    left.abort();
    let waiting = begin(session.post(&with_id(tools_list(), "waiting")));
    let waiting_seen = puppet.expect("tools/list").await;

    cancel("unknown").fetch().await.assert_status(202);
    for (id, seen) in [("waiting", waiting_seen), ("left", left_seen)] {
        cancel(id).fetch().await.assert_status(202);
        let heard = puppet.expect("notifications/cancelled").await;
        assert_eq!(heard["params"]["requestId"], seen["id"]);
    }
    assert_eq!(waiting.await.unwrap().assert_status(200).text(), "");
}

#[tokio::test]
async fn a_batch_of_2025_03_26_gets_an_array() {
    let rig = Rig::start().await;
    let (session, mut puppet) = rig.open_with("2025-03-26").await;
    let batch = json!([
        with_id(tools_list(), "a"),
        log_line("x"),
        with_id(echo(""), "b")
    ]);
    let call = begin(session.post(&batch));
    puppet.serve("tools/list", json!(1)).await;
    puppet.expect("notifications/message").await;
    puppet.serve("tools/call", json!(2)).await;
    let response = |id, result| json!({"jsonrpc": "2.0", "id": id, "result": result});
    assert_eq!(
        call.await.unwrap().json(),
        json!([response("a", 1), response("b", 2)])
    );

    session
        .post(&json!([log_line("y")]))
        .fetch()
        .await
        .assert_status(202);
    for length in [0, 101] {
        let batch = json!(vec![log_line("z"); length]);
        session.post(&batch).fetch().await.assert_status(400);
    }
}

#[cfg(feature = "demo")]
#[tokio::test]
async fn bare_and_stateless_calls_reach_a_server_of_the_official_sdk() {
    use rmcp::ServiceExt;

    let rig = Rig::start().await;
    let server = async || {
        let puppet = rig.stage.meet().await;
        let serving = sapwood::demo::weather::Weather.serve((puppet.input, puppet.output));
        tokio::spawn(async { serving.await.unwrap().waiting().await });
    };
    let weather = |city| tool_call("get_weather", json!({"city": city}));
    let calls = futures_util::future::join_all(["Dublin", "Lisbon", "Oslo"].map(async |city| {
        let reply = rig.near.mcp(rig.far.id, SERVICE, &weather(city)).await;
        assert!(reply.result().to_string().contains(city), "{reply:?}");
        assert_eq!(reply.json()["id"], 1);
    }));
    tokio::join!(calls, server());
    assert_eq!(rig.stage.started().len(), 1);

    let (reply, ()) = tokio::join!(rig.stateless(&weather("Quito")).fetch(), server());
    assert!(reply.result().to_string().contains("Quito"), "{reply:?}");
}

#[tokio::test]
async fn a_caller_that_stops_reading_does_not_hold_up_the_session_for_good() {
    let rig = Rig::start().await;
    let (session, mut puppet) = rig.open().await;
    let _unread = session.listen().await;
    let line = log_line(&"x".repeat(MIB)).to_string();
    let flood = async {
        for _ in 0..96 {
            puppet.say(&line).await;
        }
    };
    within(PATIENCE, "the node to take the child's output", flood).await;
    let call = begin(session.post(&tools_list()));
    puppet.serve("tools/list", json!("answered")).await;
    assert!(call.await.unwrap().text().contains("answered"));
}

#[tokio::test]
async fn hanging_up_a_lone_call_cancels_it_and_no_other() {
    let rig = Rig::start().await;
    let lone = |accept| {
        let request = rig.near.post(&format!("/mcp/{}/{SERVICE}", rig.far.id));
        begin(request.header("Accept", accept).json(&tools_list()))
    };
    let answered = lone("*/*");
    let mut puppet = rig.stage.greet("2025-11-25").await;
    puppet.expect("notifications/initialized").await;
    puppet.serve("tools/list", json!({})).await;
    answered.await.unwrap().result();

    for accept in ["*/*", "text/event-stream"] {
        let answered = lone(accept);
        let seen = puppet.expect("tools/list").await;
        puppet.say(log_line("working")).await;
        puppet.answer(&seen, json!({})).await;
        answered.await.unwrap().assert_status(200);

        let left = lone(accept);
        let seen = puppet.expect("tools/list").await;
        if accept != "*/*" {
            puppet.say(log_line("working")).await;
        }
        left.abort();
        let heard = puppet.expect("notifications/cancelled").await;
        assert_eq!(heard["params"]["requestId"], seen["id"]);
    }
}
