//! Messages, MCP, A2A, stdio, topics and gossip.

use futures_util::{StreamExt, stream};
use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::capped;
use crate::support::*;

/// Two capped nodes, the second of which serves `shell`, and as `any` a server that agrees to all.
struct Rig {
    _caps: [MemoryCap; 2],
    near: Node,
    far: Node,
    backend: Backend,
}

impl Rig {
    async fn start() -> Self {
        let backend = Backend::fixed(r#"{"jsonrpc":"2.0","id":1,"result":{}}"#).await;
        let any = json!({"url": backend.url("/mcp"), "allow": ["*"]});
        let services = json!({"any": any, "shell": shell_service()});
        let (far, far_cap) = capped(sapwood().set("services", services)).await;
        let (near, near_cap) = capped(sapwood().dial(&far)).await;
        converge([&near, &far]).await;
        Self {
            _caps: [near_cap, far_cap],
            near,
            far,
            backend,
        }
    }

    fn send(&self) -> RequestBuilder {
        let request = self.near.post("/send");
        request.header("X-Destination-Peer-Id", self.far.id.to_string())
    }

    fn call(&self, service: &str) -> RequestBuilder {
        self.near.mcp_client(Method::POST, self.far.id, service)
    }

    fn ask_agent(&self) -> RequestBuilder {
        self.near.post(&format!("/a2a/{}", self.far.id))
    }
}

/// Its name, the most that is taken, the status past that, and a request of any size.
type Limit<'a> = (&'a str, usize, u16, &'a dyn Fn(usize) -> RequestBuilder);

async fn try_limits(limits: &[Limit<'_>]) {
    for &(name, most, status, request) in limits {
        let reply = request(most).fetch().await;
        let is_error = reply.body.starts_with(b"{") && !reply.json()["error"].is_null();
        assert!(reply.status < 300 && !is_error, "{name}: {reply:?}");
        for size in [most + 1, 10 * most] {
            let reply = request(size).fetch().await;
            let names_it = reply.text().contains(&most.to_string());
            assert!(
                reply.status == status && names_it,
                "{name} of {size}: {reply:?}"
            );
        }
    }
}

fn text(size: usize) -> String {
    "x".repeat(size)
}

/// `message`, padded with spaces to `size` bytes.
fn padded(message: Value, size: usize) -> Vec<u8> {
    let mut json = message.to_string().into_bytes();
    json.extend(b" ".repeat(size - json.len()));
    json
}

/// `SendMessage`, with this JSON as the message's metadata.
fn with_metadata(json: &str) -> String {
    let request = rpc(
        "SendMessage",
        json!({"message": {"parts": [], "metadata": "?"}}),
    );
    request.to_string().replace(r#""?""#, json)
}

fn zeros(count: usize) -> String {
    format!("[0{}]", ",0".repeat(count - 1))
}

#[tokio::test]
async fn bodies() {
    let rig = Rig::start().await;
    let (near, far) = (&rig.near, &rig.far);
    let route = json!({"service": "any", "request": tools_list()});
    let alias = json!({"name": "near", "peer": near.id});
    try_limits(&[
        ("a message", 16 * MIB, 413, &|n| rig.send().body(text(n))),
        ("an MCP request", 16 * MIB, 413, &|n| {
            rig.call("any").body(padded(tools_list(), n))
        }),
        ("an A2A request", 16 * MIB, 413, &|n| {
            rig.ask_agent().body(padded(send_message(""), n))
        }),
        ("a routed call", 16 * MIB, 413, &|n| {
            far.post("/route").body(padded(route.clone(), n))
        }),
        ("a topic's message", 64 << 10, 413, &|n| {
            near.post("/publish/t").body(text(n))
        }),
        ("settings", MIB, 413, &|n| {
            far.post("/aliases").body(padded(alias.clone(), n))
        }),
    ])
    .await;
    assert_eq!(far.recv().await.body.len(), 16 * MIB);
    far.assert_inbox_empty().await;
}

#[tokio::test]
async fn names_times_and_counts_in_a_request() {
    let rig = Rig::start().await;
    let (near, far) = (&rig.near, &rig.far);
    let session = ShellSession::open(near, far).await.unwrap();
    let register = |n| json!({"service": text(n), "endpoint": rig.backend.url("/mcp")});
    let with_id = |n| json!({"jsonrpc": "2.0", "id": text(n - 2), "method": "ping"});
    let with_token = |n| rpc("ping", json!({"_meta": {"progressToken": text(n - 2)}}));
    near.send(near.id, "for the longest wait").await;
    try_limits(&[
        ("a channel's name", 128, 400, &|n| {
            rig.send().header("X-Channel", text(n))
        }),
        ("a wait", 86_400, 400, &|n| {
            near.get(&format!("/recv?wait={n}"))
        }),
        ("a lease", 86_400, 400, &|n| {
            near.get(&format!("/recv?lease={n}"))
        }),
        ("a service's name", 128, 400, &|n| {
            far.post("/register").json(&register(n))
        }),
        ("a topic's name", 256, 400, &|n| {
            near.post(&format!("/publish/{}", text(n)))
        }),
        ("an id", 512, 400, &|n| session.post(&with_id(n))),
        ("a progress token", 512, 400, &|n| {
            session.post(&with_token(n))
        }),
        ("a batch", 100, 400, &|n| {
            session.post(&json!(vec![tools_list(); n]))
        }),
        // `message`, `parts` and `metadata` are the other three.
        ("A2A's values", 100_000, 200, &|n| {
            rig.ask_agent().body(with_metadata(&zeros(n - 3)))
        }),
    ])
    .await;
}

#[tokio::test]
async fn headers() {
    let rig = Rig::start().await;
    let large = |size| rig.call("any").header("X-Note", text(size));
    let many = |count| (0..count).fold(rig.call("any"), |it, n| it.header(format!("x-{n}"), "1"));
    for (request, status, named) in [
        (large(65_000), 200, ""),
        (large(65_536), 431, "65536"),
        (large(655_360), 431, ""),
        (many(90), 200, ""),
        (many(101), 431, ""),
        (many(1000), 431, ""),
    ] {
        let reply = request.json(&tools_list()).fetch().await;
        assert!(reply.assert_status(status).text().contains(named));
    }
}

#[tokio::test]
async fn deep_or_broad_json_is_relayed_and_is_refused_where_it_would_be_read() {
    let rig = Rig::start().await;
    let session = ShellSession::open(&rig.near, &rig.far).await.unwrap();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let (deep, broad) = (nested(MIB), zeros(4 * MIB));
    for json in [&deep, &broad] {
        let request = with_metadata(json);
        rig.call("any").body(request.clone()).fetch().await.result();
        assert!(rig.backend.last_request().body == request);
        let reply = rig.ask_agent().body(request).fetch().await;
        assert!(reply.text().contains("100000"), "{reply:?}");
        let batch = session.request(Method::POST).body(json.clone());
        batch.fetch().await.assert_status(400);
    }
    // The parameters and the message are two levels more, and 128 are too many.
    let ask = |depth| rig.ask_agent().body(with_metadata(&nested(depth))).fetch();
    ask(125).await.result();
    for depth in [126, 1280] {
        assert!(ask(depth).await.text().contains("recursion limit"));
    }
}

#[tokio::test]
async fn cards() {
    let (node, _cap) = capped(sapwood()).await;
    let values = format!(r#"{{"supportedInterfaces":{}}}"#, zeros(MIB));
    for (card, status, named) in [
        (padded(json!({}), 4 * MIB), 200, ""),
        (padded(json!({}), 4 * MIB + 1), 502, "4194304"),
        (padded(json!({}), 40 * MIB), 502, "4194304"),
        (values.into_bytes(), 502, "100000"),
    ] {
        let agent = Backend::fixed(bytes::Bytes::from(card)).await;
        let (far, _cap) = capped(sapwood().a2a_server(&agent).dial(&node)).await;
        let reply = node.get(&format!("/a2a/{}", far.id)).fetch().await;
        assert!(reply.assert_status(status).text().contains(named));
    }
}

#[tokio::test]
async fn a_childs_lines_and_open_calls() {
    let rig = Rig::start().await;
    for (size, status) in [(64 * MIB - 100, 200), (64 * MIB, 502), (640 * MIB, 502)] {
        let session = ShellSession::open(&rig.far, &rig.far).await.unwrap();
        let request = rpc(&format!("pad-{size}"), json!({}));
        let reply = session.post(&request).fetch().await;
        assert_eq!(reply.status, status, "{size}");
        assert!(reply.body.len() > size || reply.text().contains("67108864"));
    }

    let session = ShellSession::open(&rig.near, &rig.far).await.unwrap();
    let batch = json!(vec![rpc("ignore", json!({})); 64]);
    let mut batches = stream::iter(0..65)
        .map(|_| session.post(&batch).fetch())
        .buffer_unordered(65);
    let first = batches.next().await.unwrap();
    assert!(first.internal_error(503).contains("4096"));
}

#[tokio::test]
async fn topics_and_subscribers() {
    let (node, _cap) = capped(sapwood()).await;
    let subscribe = |topic: usize| node.get(&format!("/subscribe/{topic}"));
    let mut open = Vec::new();
    for (count, next_topic) in [(256, 256), (1024, 0)] {
        while open.len() < count {
            let response = subscribe(open.len() % 256).send().await.unwrap();
            assert_eq!(response.status(), 200);
            open.push(response);
        }
        let refusal = subscribe(next_topic).fetch().await;
        assert!(
            refusal
                .assert_status(503)
                .text()
                .contains(&count.to_string())
        );
    }
    node.publish("255", "to the last").await;
    assert!(open[1023].chunk().await.unwrap().is_some());
}

#[tokio::test]
async fn services_and_aliases() {
    let (node, _cap) = capped(sapwood()).await;
    let (endpoint, peer) = (node.url("/mcp"), absent_peer());
    let service = |name| json!({"service": name, "endpoint": endpoint});
    let alias = |name| json!({"name": name, "peer": peer});
    let tables: [(_, &dyn Fn(String) -> Value); 2] =
        [("/register", &service), ("/aliases", &alias)];
    for (route, entry) in tables {
        let add = |number| node.post(route).json(&entry(format!("n{number}"))).fetch();
        for number in 0..1024 {
            add(number).await.assert_status(200);
        }
        assert!(add(1024).await.assert_status(409).text().contains("1024"));
    }
}

#[tokio::test]
async fn the_built_in_agent_keeps_the_latest_256_tasks() {
    let (node, _cap) = capped(sapwood()).await;
    let mut ids = Vec::new();
    for _ in 0..257 {
        let reply = node.a2a(node.id, &send_message("")).await;
        ids.push(reply.result()["task"]["id"].take());
    }
    let get = async |id| node.a2a(node.id, &rpc("GetTask", json!({"id": id}))).await;
    assert!(get(&ids[0]).await.text().contains("only the latest"));
    get(&ids[1]).await.result();
}
