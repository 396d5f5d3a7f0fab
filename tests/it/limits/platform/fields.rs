//! What a request may hold.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

/// What the refusal says, the most that works and the least that does not, and the fields that
/// have a given size.
type Row = (&'static str, [usize; 2], fn(usize) -> Value);

/// Sends `base` with each row's fields laid over it.
async fn try_all(user: &User, method: &str, path: &str, base: Value, rows: &[Row]) {
    for &(limit, [most, excess], fields) in rows {
        let body = |size| {
            let mut body = base.as_object().unwrap().clone();
            // The names of tools must differ.
            body.insert("name".into(), limit.into());
            body.extend(fields(size).as_object().unwrap().clone());
            Value::Object(body)
        };
        user.ok(method, path, body(most)).await;
        for size in [excess, 10 * most] {
            assert_names(&user.refused(400, method, path, body(size)).await, limit);
        }
    }
}

const WHOLE_MIB: [usize; 2] = [MIB - 2048, MIB];
const DEFINITION: [usize; 2] = [(256 << 10) - 2048, 256 << 10];

#[tokio::test]
async fn agents_runs_and_memories() {
    let s = Scene::new().await;
    let of_agent = json!({ "agentId": s.agent, "content": "c" });
    #[rustfmt::skip]
    let routes: [(&str, &[Row]); 5] = [
        ("/v1/agents", &[
            ("256 bytes", [256, 257], |n| json!({ "name": letters(n) })),
            ("1048576", WHOLE_MIB, |n| json!({ "instructions": letters(n) })),
            ("8192", [8192, 8193], |n| json!({ "modelApiKey": letters(n) })),
            ("500000 JSON values", [499_990, 500_000], |n| json!({ "other": vec![0; n] })),
        ]),
        ("/v1/auth/api-keys", &[
            ("256", [256, 257], |n| json!({ "principalId": "ada", "label": letters(n) })),
        ]),
        ("/v1/sessions", &[("1024", [1024, 1025], |n| json!({ "title": letters(n) }))]),
        ("/v1/agents/run", &[("10000", [10_000, 10_001], |n| {
            json!({ "messages": many(n, |_| json!({ "role": "user", "content": "a" })) })
        })]),
        ("/v1/memory", &[
            ("65536", [65_536, 65_537], |n| json!({ "content": letters(n) })),
            ("4096", [4096, 4097], |n| json!({ "summary": letters(n) })),
            ("64", [64, 65], |n| json!({ "tags": vec!["t"; n] })),
            ("256", [256, 257], |n| json!({ "tags": [letters(n)] })),
        ]),
    ];
    for (path, rows) in routes {
        try_all(&s.user, "POST", path, of_agent.clone(), rows).await;
    }
}

#[tokio::test]
async fn a_body_may_have_10_mib() {
    let s = Scene::new().await;
    let body = json!({ "name": "a", "other": letters(10 * MIB - 23) });
    assert_eq!(body.to_string().len(), 10 * MIB);
    s.user.post("/v1/agents", body).await;
    for length in [10 * MIB + 1, 100 * MIB] {
        let address = ("127.0.0.1", s.node.api_port);
        let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let head = format!(
            "POST /v1/agents HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
             x-api-key: {}\r\nContent-Length: {length}\r\n\r\n",
            s.user.key
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(b"}") {
            reply.push(
                within(PATIENCE, "a refusal", socket.read_u8())
                    .await
                    .unwrap(),
            );
        }
        assert_names(&String::from_utf8(reply).unwrap(), "10485760");
    }
}

#[tokio::test]
async fn tools_keys_and_servers() {
    let s = Scene::new().await;
    fn headers(count: usize) -> Value {
        (0..count).map(|at| (format!("h{at}"), "v")).collect()
    }
    let base = json!({ "keyName": "k", "transportType": "http", "url": "https://tools.example" });
    #[rustfmt::skip]
    let routes: [(&str, &[Row]); 3] = [
        ("/v1/tools", &[
            ("262144", DEFINITION, |n| json!({ "description": letters(n) })),
            ("100 headers", [100, 101], |n| {
                json!({ "apiSpec": { "baseUrl": "https://tools.example", "headers": headers(n) } })
            }),
        ]),
        ("/v1/tool-keys", &[("16384", [16_384, 16_385], |n| json!({ "value": letters(n) }))]),
        ("/v1/mcp/servers", &[
            ("262144", DEFINITION, |n| json!({ "description": letters(n) })),
            ("100 headers", [100, 101], |n| json!({ "headers": headers(n) })),
        ]),
    ];
    for (path, rows) in routes {
        try_all(&s.user, "POST", path, base.clone(), rows).await;
    }
}

#[tokio::test]
async fn tasks_and_workflows() {
    let s = Scene::new().await;
    const DAY: [usize; 2] = [86_400_000, 86_400_001];
    fn one_node(node: Value) -> Value {
        json!({ "definition": { "nodes": [node] } })
    }
    let base = json!({
        "agentId": s.agent, "title": "t", "scheduledFor": "2999-01-01", "definition": chain([]),
    });
    #[rustfmt::skip]
    let routes: [(&str, &[Row]); 2] = [
        ("/v1/tasks", &[
            ("1024", [1024, 1025], |n| json!({ "title": letters(n) })),
            ("1 MiB", WHOLE_MIB, |n| json!({ "description": letters(n) })),
            ("100", [100, 101], |n| json!({ "subTasks": many(n, |_| json!({ "title": "t" })) })),
            ("512", [512, 513], |n| json!({ "cronExpression": format!("{:n$}", "0 0 * * *") })),
            ("86400000", DAY, |n| json!({ "timeoutMs": n })),
        ]),
        ("/v1/workflows", &[
            ("1 MiB", WHOLE_MIB, |n| one_node(json!({ "id": "a", "label": letters(n) }))),
            ("1000 nodes", [1000, 1001], |n| {
                json!({ "definition": { "nodes": many(n, |id| json!({ "id": id.to_string() })) } })
            }),
            ("definition", [5000, 5001], |n| {
                let edges = many(n, |_| json!({ "from": "a", "to": "b" }));
                json!({ "definition": { "nodes": [{ "id": "a" }, { "id": "b" }], "edges": edges } })
            }),
            ("86400000", DAY, |n| json!({ "definition": { "nodes": [], "timeoutMs": n } })),
            ("20", [20, 21], |n| one_node(json!({ "id": "a", "retries": n }))),
            ("10000", [10_000, 10_001], |n| one_node(json!({ "id": "a", "type": "loop", "iterations": n }))),
            ("256 KiB", DEFINITION, |n| json!({ "description": letters(n) })),
            ("32 tags", [32, 33], |n| json!({ "tags": vec!["t"; n] })),
        ]),
    ];
    for (path, rows) in routes {
        try_all(&s.user, "POST", path, base.clone(), rows).await;
    }

    let first = s.user.post("/v1/tasks", base.clone()).await["taskId"].take();
    for (count, status) in [(100, 200), (101, 400), (1000, 400)] {
        let mut task = base.clone();
        task["dependsOn"] = many(count, |_| first.clone());
        s.user
            .call("POST", "/v1/tasks", task)
            .await
            .assert_status(status);
    }
}

#[tokio::test]
async fn spending_limits() {
    let s = Scene::new().await;
    let purse = Purse::of(&s.user, &s.agent, json!({})).await;
    #[rustfmt::skip]
    let rows: &[Row] = &[
        ("31622400", [31_622_400, 31_622_401], |n| json!({ "periodSec": n })),
        ("10000", [10_000, 10_001], |n| json!({ "maxTransfers": n })),
        ("40 digits", [40, 41], |n| json!({ "amount": "9".repeat(n) })),
    ];
    let path = purse.path("/limits/USDC");
    try_all(&s.user, "PUT", &path, json!({ "amount": "1" }), rows).await;
}
