//! What one principal, or its model's server, can take of a node.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use futures_util::stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

/// A server whose reply never ends.
async fn endless(status: u16, piece: String) -> Backend {
    let (status, piece) = (http::StatusCode::from_u16(status), Bytes::from(piece));
    let status = status.unwrap();
    let reply = move || {
        let body = Body::from_stream(stream::repeat(Ok::<_, Infallible>(piece)));
        async move { (status, [("Content-Type", "application/json")], body) }
    };
    Backend::serve(Router::new().fallback(reply)).await
}

#[tokio::test]
async fn a_users_model_server_cannot_answer_without_end() {
    let s = Scene::new().await;
    let filler = "x".repeat(64 << 10);
    for (provider, status, piece) in [
        ("openai", 200, filler.clone()),
        ("google", 200, filler.clone()),
        ("anthropic", 200, format!(": {filler}\n\n")),
        ("openai", 400, filler.clone()),
    ] {
        let server = endless(status, piece).await;
        let fields = json!({ "modelProvider": provider, "modelBaseUrl": server.url("/v1") });
        let body = run_body(&s.user.agent_with(&s.model, fields).await, "hi");
        let message = s.user.refused(502, "POST", RUN, body.clone()).await;
        assert!(message.contains("10485760"), "{provider}: {message}");
        let error = s
            .user
            .stream("POST", STREAM, body)
            .await
            .until("error")
            .await;
        assert!(text(&error["message"]).contains("cut short"), "{error}");
    }
}

#[tokio::test]
async fn a_users_model_server_gets_its_own_path_query_and_key() {
    let s = Scene::new().await;
    let fields = json!({ "modelBaseUrl": format!("{}?version=1", s.model.url()) });
    let agent = s.user.agent_with(&s.model, fields).await;
    assert_eq!(s.user.run(&agent, "hi").await["response"], "echo: hi");
    let request = s.model.backend.last_request();
    assert_eq!(request.target, "/v1/chat/completions?version=1");
    let host = format!("127.0.0.1:{}", s.model.backend.port);
    assert_eq!(request.header("host"), Some(host));
    assert_eq!(
        request.header("authorization"),
        Some(format!("Bearer {MODEL_KEY}"))
    );
}

#[tokio::test]
async fn one_principal_cannot_take_all_room_for_runs() {
    let (s, gate) = (Scene::new().await, Gate::default());
    let session = s.session().await;
    s.model.push(Turn::text("a b").held(&gate));
    let mut first = s.stream(&session, "first").await;
    first.until("token").await;
    let small = s.body(&session, "wait");
    for _ in 1..1000 {
        let started = s.user.request(http::Method::POST, STREAM).json(&small);
        assert_eq!(started.send().await.unwrap().status(), 200);
    }
    // It would take 33 of the 24 seats that are left.
    let large = s.body(&session, &"x".repeat(8 * MIB));
    let message = s.user.refused(429, "POST", STREAM, large).await;
    assert!(message.starts_with("ann has too many runs"), "{message}");

    let bob = s.operator.admit("bob").await;
    let agent = bob.agent_on(&s.model).await;
    assert_eq!(bob.run(&agent, "hi").await["response"], "echo: hi");
}

#[tokio::test]
async fn the_calls_of_one_step_share_the_room_for_outputs() {
    let s = Scene::new().await;
    let _tool = s.weather().await;
    s.model.push(weather_in(&["Long"; 128]));
    let session = s.session().await;
    s.run(&session, "Weather?").await;
    let history = s.history(&session).await;
    let results = each(
        history[1]["metadata"]["toolCalls"].as_array().unwrap(),
        "result",
    );
    assert_eq!(results.len(), 128);
    assert!(results.iter().all(|it| it.len() == 96 << 10));
}

#[tokio::test]
async fn a_server_that_never_hangs_up_does_not_keep_its_connection() {
    let s = Scene::new().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let input = json!({ "input": { "url": url } });
    let (reply, ()) = tokio::join!(s.user.post("/v1/tools/web_scraper/invoke", input), async {
        let (mut socket, _) = listener.accept().await.unwrap();
        assert!(socket.read(&mut [0; 4096]).await.unwrap() > 0);
        let page = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
        socket.write_all(page).await.unwrap();
        let closed = within(PATIENCE, "the node to hang up", socket.read_u8()).await;
        assert!(closed.is_err());
    });
    assert_eq!(reply["output"], "ok");
}

#[tokio::test]
async fn an_agents_allowance_cannot_be_dodged() {
    let spec = platform().set("rate_limit", 3);
    let s = Scene::with(spec, Model::echo().await, json!({})).await;
    let idle = s.user.agent_on(&s.model).await;
    for _ in 0..3 {
        s.user.run(&s.agent, "hi").await;
    }
    let (body, path) = (run_body(&s.agent, "hi"), format!("{RUN}?agentId={idle}"));
    s.user.refused(429, "POST", &path, body.clone()).await;
    let path = format!("/v1/sessions/list/{}/stream", s.agent);
    s.user.refused(429, "GET", &path, Value::Null).await;

    s.user
        .stream("POST", STREAM, body)
        .await
        .until("final")
        .await;
    s.user.run(&idle, "hi").await;
}

#[tokio::test]
async fn a_revoked_key_reads_no_more_logs() {
    let s = Scene::new().await;
    let mut streams = Vec::new();
    for path in ["stream".to_owned(), format!("agents/{}", s.agent)] {
        let path = format!("/v1/logs/{path}");
        streams.push(s.user.stream("GET", &path, Value::Null).await);
    }
    let key = text(&s.user.get("/v1/auth/api-keys").await[0]["id"]);
    let path = format!("/v1/auth/api-keys/{key}");
    s.operator.ok("DELETE", &path, Value::Null).await;
    s.operator.run(&s.agent, "hi").await;
    for stream in streams {
        assert!(stream.rest().await.is_empty());
    }
}

#[tokio::test]
async fn a_run_refuses_more_tools_than_any_model_could_read() {
    let s = Scene::new().await;
    for name in 0..17 {
        let tool = json!({ "name": name.to_string(), "description": "x".repeat(250 << 10) });
        s.user.post("/v1/tools", tool).await;
    }
    let body = run_body(&s.agent, "hi");
    let message = s.user.refused(409, "POST", RUN, body).await;
    assert!(message.contains("delete some tools"), "{message}");
    s.user.ok("DELETE", "/v1/tools/0", Value::Null).await;
    assert_eq!(s.user.run(&s.agent, "hi").await["response"], "echo: hi");
}
