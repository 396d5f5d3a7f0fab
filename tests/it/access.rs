//! Who may use the HTTP port, and what a browser can be made to do with it.

use http::Method;

use crate::support::*;

/// One request to each route of the bridge.
fn bridge_routes(node: &Node) -> Vec<reqwest::RequestBuilder> {
    let id = node.id;
    [
        (Method::GET, "/topology".into()),
        (Method::POST, "/send".into()),
        (Method::GET, "/recv".into()),
        (Method::POST, format!("/mcp/{id}/echo")),
        (Method::GET, format!("/a2a/{id}")),
        (Method::POST, format!("/a2a/{id}")),
        (Method::POST, "/route".into()),
        (Method::POST, "/register".into()),
        (Method::DELETE, "/register/echo".into()),
        (Method::GET, "/services".into()),
        (Method::GET, "/health".into()),
    ]
    .map(|(method, path): (_, String)| node.request(method, &path))
    .into()
}

async fn assert_all_refused(node: &Node, (name, value): (&str, &str), status: u16) {
    for request in bridge_routes(node) {
        let what = format!("{name}: {value} on {request:?}");
        let reply = request.header(name, value).fetch().await;
        assert_eq!(reply.status, status, "{what}");
    }
}

#[tokio::test]
async fn foreign_hosts_origins_and_sites_are_refused_and_take_nothing() {
    let node = sapwood().start().await;
    node.send(node.id, "private").await;
    for header in [
        ("Host", "foreign.example"),
        ("Host", "localhost.foreign.example"),
        ("Host", "127.0.0.1.foreign.example:9002"),
        ("Origin", "https://foreign.example"),
        ("Origin", "http://localhost@foreign.example"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
    ] {
        assert_all_refused(&node, header, 403).await;
    }
    assert_eq!(node.recv().await.body, "private");
}

#[tokio::test]
async fn loopback_and_allowed_names_are_accepted() {
    let spec = sapwood().set("allowed_hosts", ["node.example"]);
    let node = spec.start().await;
    for (name, value) in [
        ("Host", "localhost:9002"),
        ("Host", "[::1]:9002"),
        ("Host", "Node.Example:9002"),
        ("Origin", "http://localhost:5173"),
        ("Origin", "https://node.example"),
        ("Sec-Fetch-Site", "none"),
    ] {
        let reply = node.get("/topology").header(name, value).fetch().await;
        assert_eq!(reply.status, 200, "{name}: {value}");
    }
}

#[tokio::test]
async fn a_proxied_request_is_not_the_nodes_user() {
    let node = sapwood().start().await;
    for header in [
        ("Forwarded", "for=192.0.2.7"),
        ("X-Forwarded-For", "192.0.2.7"),
    ] {
        assert_all_refused(&node, header, 401).await;
    }
    let reply = node.get("/recv").header("Forwarded", "for=192.0.2.7");
    assert!(reply.fetch().await.text().contains("sapwood key"));
}

#[tokio::test]
async fn the_operators_key_opens_the_door_and_lasts() {
    let mut node = sapwood().start().await;
    let key = node.operator_key().await;
    let parts: Vec<_> = key.splitn(3, '_').collect();
    assert!(
        matches!(parts[..], ["ak", _, _]) && !key.contains('\n'),
        "{key}"
    );
    node.restart().await;
    assert_eq!(node.operator_key().await, key);

    let from_afar = async |name: &str, value: &str| {
        let request = node.get("/topology").header("Host", "foreign.example");
        let request = request.header("X-Forwarded-For", "192.0.2.7");
        request.header(name, value).fetch().await.status
    };
    assert_eq!(from_afar("X-API-Key", &key).await, 200);
    assert_eq!(
        from_afar("Authorization", &format!("Bearer {key}")).await,
        200
    );
    for wrong in [&key[..key.len() - 1], &format!("{key}0"), ""] {
        assert!(matches!(from_afar("X-API-Key", wrong).await, 401 | 403));
    }
    assert!(!node.process.log().contains(&key));
}

#[tokio::test]
async fn keys_cookies_and_origins_stay_on_their_side_of_the_mesh() {
    let headers = [
        ("Content-Type", "text/html"),
        ("Set-Cookie", "session=planted"),
        ("Access-Control-Allow-Origin", "*"),
        ("Content-Security-Policy", "default-src *"),
    ];
    let backend = Backend::fixed((headers, "<script></script>")).await;
    let [near, far] = pair_serving(&backend).await;
    let key = near.operator_key().await;
    let reply = (near.mcp_client(Method::POST, far.id, "echo"))
        .header("X-API-Key", &key)
        .bearer_auth(&key)
        .header("Cookie", "session=mine")
        .header("Origin", "http://localhost:5173")
        .json(&tools_list())
        .fetch()
        .await;

    let seen = backend.last_request();
    for name in ["X-API-Key", "Authorization", "Cookie", "Origin"] {
        assert_eq!(seen.header(name), None, "{name}");
    }
    for name in ["Set-Cookie", "Access-Control-Allow-Origin"] {
        assert!(!reply.headers.contains_key(name), "{reply:?}");
    }
    assert_cannot_run(&reply);
}

#[tokio::test]
async fn what_a_peer_sent_cannot_run_in_a_browser() {
    let [a, b] = pair().await;
    a.send(b.id, "<script></script>").await;
    assert_cannot_run(&b.get("/recv").fetch().await);
    assert_cannot_run(&a.get(&format!("/a2a/{}", b.id)).fetch().await);
}

#[track_caller]
fn assert_cannot_run(reply: &Reply) {
    assert_eq!(
        reply.assert_status(200).header("Content-Security-Policy"),
        "sandbox"
    );
    assert_eq!(reply.header("X-Content-Type-Options"), "nosniff");
}

#[tokio::test]
async fn a_peer_cannot_climb_out_of_a_relay_path() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    far.send(far.id, "private").await;
    for start in [format!("/mcp/{}/echo", far.id), format!("/a2a/{}", far.id)] {
        for climb in [
            "/../recv",
            "/../../recv",
            "/../../../recv",
            "/..%2F..%2Frecv",
        ] {
            let request = format!("GET {start}{climb} HTTP/1.1\r\nHost: localhost\r\n\r\n");
            near.raw(request.as_bytes()).await;
        }
    }
    assert_eq!(far.try_recv().await.unwrap().body, "private");
    assert!(
        backend
            .requests()
            .iter()
            .all(|seen| !seen.target.contains("recv"))
    );
}

#[tokio::test]
async fn broken_http_does_not_stop_the_node() {
    let node = sapwood().start().await;

    for request in [
        b"\x16\x03\x01\x02\x00\r\n\r\n".as_slice(),
        b"GET /recv HTTP/1.1\r\nHost: \xff\r\n\r\n",
        b"POST /send HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
        b"GET /mcp/%ff/%00 HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ] {
        let status = node.raw(request).await;
        assert!(
            status.is_empty() || status.starts_with("HTTP/1.1 4"),
            "{status}"
        );
    }
    assert_eq!(node.get_json("/health").await["status"], "ok");
}

#[tokio::test]
async fn outsize_headers_do_not_cross_the_mesh() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    for (size, status) in [(60_000, 200), (70_000, 431)] {
        let request = near.mcp_client(Method::POST, far.id, "echo");
        let request = request.header("X-Note", "x".repeat(size));
        let reply = request.json(&tools_list()).fetch().await;
        reply.assert_status(status);
    }
}

#[tokio::test]
async fn an_image_tag_takes_nothing_where_browsers_send_no_fetch_metadata() {
    let spec = sapwood().set("allowed_hosts", ["node.example"]);
    let node = spec.start().await;
    let status = async |path, host, referer: Option<&str>| {
        let mut request = node.get(path).header("User-Agent", "Mozilla/5.0");
        if let Some(referer) = referer {
            request = request.header("Referer", referer);
        }
        request.header("Host", host).fetch().await.status
    };
    for (path, admitted) in [("/recv", 204), ("/inbox", 200)] {
        for referer in [None, Some("http://foreign.example/")] {
            assert_eq!(status(path, "node.example:9002", referer).await, 403);
        }
        let own_page = Some("http://node.example:9002/page");
        assert_eq!(status(path, "node.example:9002", own_page).await, admitted);
        assert_eq!(status(path, "localhost:9002", None).await, admitted);
    }
}

#[tokio::test]
async fn a_login_in_a_url_reaches_its_backend_and_no_listing() {
    let (node, backend) = (sapwood().start().await, Backend::mcp().await);
    let url = backend.url("/mcp");
    for (login, header) in [("a:b", "Basic YTpi"), (":b", "Basic OmI=")] {
        let endpoint = url.replace("://", &format!("://{login}@"));
        node.register_with(serde_json::json!({"service": "echo", "endpoint": endpoint}))
            .await;
        node.call_echo(node.id, "hello").await;
        assert_eq!(
            backend.last_request().header("Authorization").unwrap(),
            header
        );
        assert_eq!(node.get_json("/services").await["echo"]["endpoint"], url);
    }
}
