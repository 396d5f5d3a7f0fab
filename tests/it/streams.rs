//! Exchanges that are long, large, many or cut short, across a relay.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use reqwest::RequestBuilder;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

const OPEN_EXCHANGES_PER_PEER: usize = 2048;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\
                       Transfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n";
const SIZED: &str = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\ndata: 1\n\n";

/// A line of nodes whose last serves a bare socket, as a service and as its agent.
struct Rig {
    near: Node,
    relay: Node,
    far: Node,
    backend: TcpListener,
}

impl Rig {
    async fn start() -> Self {
        let backend = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = backend.local_addr().unwrap();
        let far = sapwood().a2a_port(address.port());
        let [near, relay, far] = line([sapwood(), sapwood(), far]).await;
        far.register_with(json!({"service": "raw", "endpoint": format!("http://{address}/mcp")}))
            .await;
        Self {
            near,
            relay,
            far,
            backend,
        }
    }

    /// Each way to reach the service: a client's call, its event stream, and a tunnel.
    fn ways(&self) -> [RequestBuilder; 3] {
        let (near, far) = (&self.near, self.far.id);
        let tunnel = near.post(&format!("/peer/{far}/mesh/mcp/raw"));
        [
            (near.mcp_client(Method::POST, far, "raw")).json(&tools_list()),
            near.mcp_client(Method::GET, far, "raw"),
            (tunnel.header("Accept", "text/event-stream")).json(&tools_list()),
        ]
    }

    /// The next connection, once a request has come on it.
    async fn accept(&self) -> TcpStream {
        let accepted = within(PATIENCE, "a connection", self.backend.accept()).await;
        let (mut connection, _) = accepted.unwrap();
        assert_ne!(connection.read(&mut [0; 4096]).await.unwrap(), 0);
        connection
    }

    /// Answers `request` with `start`, and returns both ends once the caller has its first event.
    async fn open(&self, request: RequestBuilder, start: &str) -> (reqwest::Response, TcpStream) {
        let (response, connection) = tokio::join!(request.send(), async {
            let mut connection = self.accept().await;
            connection.write_all(start.as_bytes()).await.unwrap();
            connection
        });
        let mut response = response.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), "data: 1\n\n");
        (response, connection)
    }

    async fn open_every_kind(&self) -> Vec<(reqwest::Response, TcpStream)> {
        let mut open = Vec::new();
        for start in [CHUNKED, SIZED] {
            for request in self.ways() {
                open.push(self.open(request, start).await);
            }
        }
        open
    }
}

async fn assert_closes(mut connection: TcpStream) {
    let mut rest = Vec::new();
    let closing = connection.read_to_end(&mut rest);
    let _ = within(seconds(20), "the backend's connection to close", closing).await;
}

async fn assert_breaks(mut response: reqwest::Response) {
    let end = within(seconds(20), "the body to break", response.chunk()).await;
    assert!(end.is_err(), "{} looks finished: {end:?}", response.url());
}

#[tokio::test]
async fn hanging_up_in_mid_body_reaches_the_backend() {
    let rig = Rig::start().await;
    for (response, connection) in rig.open_every_kind().await {
        drop(response);
        assert_closes(connection).await;
    }
}

#[tokio::test]
async fn hanging_up_before_the_head_reaches_the_backend() {
    let rig = Rig::start().await;
    let lone = rig.near.post(&format!("/mcp/{}/raw", rig.far.id));
    let card = rig.near.get(&format!("/a2a/{}", rig.far.id));
    let others = [lone.json(&tools_list()), card];
    for request in rig.ways().into_iter().chain(others) {
        let connection = tokio::select! {
            early = request.send() => panic!("nothing has answered: {early:?}"),
            connection = rig.accept() => connection,
        };
        assert_closes(connection).await;
    }
}

#[tokio::test]
async fn a_backend_that_dies_in_mid_body_breaks_it() {
    let rig = Rig::start().await;
    for (response, connection) in rig.open_every_kind().await {
        drop(connection);
        assert_breaks(response).await;
    }
}

#[tokio::test]
async fn a_lone_call_whose_stream_gives_no_response_fails() {
    let rig = Rig::start().await;
    for ending in ["", "0\r\n\r\n"] {
        let list = tools_list();
        let (reply, ()) = tokio::join!(rig.near.mcp(rig.far.id, "raw", &list), async {
            let answer = [CHUNKED, ending].concat();
            let mut connection = rig.accept().await;
            connection.write_all(answer.as_bytes()).await.unwrap();
        });
        assert!(reply.internal_error(502).contains("stream"));
    }
}

#[tokio::test]
async fn a_far_node_that_is_killed_in_mid_body_breaks_it() {
    let mut rig = Rig::start().await;
    let open = rig.open_every_kind().await;
    rig.far.kill();
    for (response, _connection) in open {
        assert_breaks(response).await;
    }
}

#[tokio::test]
async fn a_relay_that_is_killed_in_mid_body_breaks_it_at_both_ends() {
    let mut rig = Rig::start().await;
    let open = rig.open_every_kind().await;
    rig.relay.kill();
    for (response, connection) in open {
        assert_breaks(response).await;
        assert_closes(connection).await;
    }
}

#[tokio::test]
async fn a_large_result_and_an_awkward_id_pass_unchanged() {
    let text = "naïve ☃ 🌳 \\u00e9 ".repeat(MIB);
    let answer = format!(r#"{{"jsonrpc":"2.0", "id":9007199254740993, "result":"{text}"}}"#);
    assert!(answer.len() > 16 * MIB);
    let event = format!("event: message\ndata: {answer}\n\n");
    let as_json = Backend::fixed(([("Content-Type", "application/json")], answer.clone())).await;
    let as_event = Backend::fixed(([("Content-Type", "text/event-stream")], event.clone())).await;
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood()]).await;

    let mut call = echo("naïve ☃ 🌳");
    call["id"] = json!((1u64 << 53) + 1);
    for (backend, as_sent) in [(as_json, &answer), (as_event, &event)] {
        far.register("big", &backend).await;
        let request = near.mcp_client(Method::POST, far.id, "big").json(&call);
        assert!(request.fetch().await.body == *as_sent);
        assert!(near.mcp(far.id, "big", &call).await.body == answer);
        for seen in backend.requests() {
            assert_eq!(seen.body, call.to_string());
        }
    }
}

#[cfg(feature = "demo")]
#[tokio::test]
async fn two_peers_that_both_use_id_1_get_their_own_answers() {
    let backend = Backend::weather().await;
    let [one, far, other] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("weather", &backend).await;
    let calls = [
        (&one, "Dublin"),
        (&other, "Lisbon"),
        (&one, "Oslo"),
        (&other, "Quito"),
    ];
    futures_util::future::join_all(calls.map(async |(caller, city)| {
        let call = tool_call("get_weather", json!({"city": city}));
        let reply = caller.mcp(far.id, "weather", &call).await;
        assert!(reply.result().to_string().contains(city), "{reply:?}");
        assert_eq!(reply.json()["id"], 1);
    }))
    .await;

    let requests = backend.requests().into_iter();
    let uses = requests.filter_map(|seen| {
        Some((
            seen.header("Mcp-Session-Id")?,
            seen.header("X-From-Peer-Id")?,
        ))
    });
    let uses: std::collections::BTreeSet<_> = uses.collect();
    let [(first, _), (second, _)] = &Vec::from_iter(uses)[..] else {
        panic!("each peer must have one session");
    };
    assert_ne!(first, second);
}

#[tokio::test]
async fn a_peer_at_its_limit_starves_no_other() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut files = getrlimit(Resource::Nofile);
    files.current = Some(files.maximum.unwrap_or(u64::MAX).min(10_000)).max(files.current);
    setrlimit(Resource::Nofile, files).unwrap();

    let silence = async || Body::from_stream(stream::pending::<std::io::Result<Bytes>>());
    let silent = Backend::serve(Router::new().fallback(silence)).await;
    let backend = Backend::mcp().await;
    let [greedy, far, other] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("silent", &silent).await;
    far.register("echo", &backend).await;

    let open = async |_| {
        let request = greedy.mcp_client(Method::GET, far.id, "silent");
        request.send().await.unwrap()
    };
    let opening = stream::iter(0..OPEN_EXCHANGES_PER_PEER).map(open);
    let mut streams: Vec<_> = opening.buffer_unordered(32).collect().await;
    assert!(streams.iter().all(|response| response.status() == 200));
    other.call_echo(far.id, "not starved").await;
    let refused = greedy.mcp(far.id, "echo", &tools_list()).await;
    assert!(refused.internal_error(503).contains("too many"));
    assert_eq!(backend.requests().len(), 1);

    streams.pop();
    greedy.call_echo(far.id, "there is room again").await;
}

#[tokio::test]
#[ignore = "takes two minutes"]
async fn slow_a_call_that_is_silent_for_two_minutes_completes() {
    const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
    const SILENCE: Duration = seconds(125);
    let late_head = async || {
        tokio::time::sleep(SILENCE).await;
        ANSWER
    };
    let late_body = async move || {
        let answer = async move { std::io::Result::Ok(late_head().await) };
        Body::from_stream(stream::once(answer))
    };
    let late_head = Backend::serve(Router::new().fallback(late_head)).await;
    let late_body = Backend::serve(Router::new().fallback(late_body)).await;
    let [near, _relay, far] = line([sapwood(), sapwood(), sapwood()]).await;
    far.register("head", &late_head).await;
    far.register("body", &late_body).await;

    let patient = client_builder().build().unwrap();
    let call = async |service| {
        let request = patient.post(near.url(&format!("/mcp/{}/{service}", far.id)));
        assert_eq!(request.json(&tools_list()).fetch().await.body, ANSWER);
    };
    let both = async { tokio::join!(call("head"), call("body")) };
    within(SILENCE + PATIENCE, "the answers", both).await;
}
