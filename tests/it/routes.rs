//! The class of every route, and `/peer/{id}/…`.

use std::collections::BTreeSet;

use reqwest::RequestBuilder;
use serde_json::Value;

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Bridge,
    Mesh,
    Operator,
}

const ROUTES: &[(&str, Class)] = &[
    ("GET /topology", Class::Bridge),
    ("POST /send", Class::Bridge),
    ("GET /recv", Class::Bridge),
    ("DELETE /recv/{id}", Class::Bridge),
    ("POST /recv/{id}/release", Class::Bridge),
    ("POST /mcp/{peer}/{service}", Class::Bridge),
    ("GET /a2a/{peer}/", Class::Bridge),
    ("POST /register", Class::Bridge),
    ("DELETE /register/{service}", Class::Bridge),
    ("GET /services", Class::Bridge),
    ("GET /health", Class::Bridge),
    ("GET /metrics", Class::Bridge),
    ("POST /route", Class::Bridge),
    ("GET /discover", Class::Bridge),
    ("POST /publish/{topic}", Class::Bridge),
    ("GET /subscribe/{topic}", Class::Bridge),
    ("POST /sign-in", Class::Bridge),
    ("POST /mesh/gossip", Class::Mesh),
    ("POST /mesh/directory", Class::Mesh),
    ("POST /mesh/listing", Class::Mesh),
    ("POST /mesh/inbox", Class::Mesh),
    ("POST /mesh/mcp/{target}", Class::Mesh),
    ("GET /mesh/a2a", Class::Mesh),
    ("GET /mesh/a2a/{target}", Class::Mesh),
    ("GET /aliases", Class::Operator),
    ("POST /aliases", Class::Operator),
    ("DELETE /aliases/{name}", Class::Operator),
    ("GET /inbox", Class::Operator),
    ("DELETE /inbox", Class::Operator),
    ("POST /links", Class::Operator),
    ("DELETE /links", Class::Operator),
    ("POST /links/retry", Class::Operator),
    ("GET /ping/{peer}", Class::Operator),
    ("POST /tickets", Class::Operator),
    ("GET /backup", Class::Operator),
    #[cfg(feature = "sandbox")]
    ("POST /sandbox/import", Class::Operator),
    ("GET /grants", Class::Operator),
    ("POST /grants", Class::Operator),
    ("GET /peer/{peer}/{path}", Class::Operator),
];

/// The method, the path and the description of each operation in the node's OpenAPI document.
async fn operations(node: &Node) -> Vec<(String, String, Value)> {
    let document = node.get("/openapi.json").send().await.unwrap();
    let document: Value = document.json().await.unwrap();
    let mut all = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            all.push((method.to_uppercase(), path.clone(), operation.clone()));
        }
    }
    all
}

#[tokio::test]
async fn the_table_and_the_document_agree() {
    let [node] = line([sapwood()]).await;
    let operations = operations(&node).await;
    for (class, name) in [(Class::Bridge, "bridge"), (Class::Operator, "operator")] {
        let described = operations.iter().filter(|it| it.2["x-class"] == name);
        let described: BTreeSet<_> = described.map(|(_, path, _)| path.as_str()).collect();
        let listed = ROUTES.iter().filter(|(_, of)| *of == class);
        let listed = listed.map(|(route, _)| route.split_once(' ').unwrap().1);
        assert_eq!(described, listed.collect(), "{name}");
    }
    let ids = operations.iter().map(|it| it.2["operationId"].as_str());
    assert_eq!(ids.collect::<BTreeSet<_>>().len(), operations.len());
}

#[tokio::test]
async fn every_operation_is_as_closed_as_the_document_says() {
    let [node, other] = line([sapwood(), sapwood()]).await;
    for (method, pattern, operation) in operations(&node).await {
        let path = pattern.replace(['{', '}'], "");
        let request = |at: &Node, path: &str| at.request(method.parse().unwrap(), path);
        let stranger = request(&node, &path).header("X-Forwarded-For", "192.0.2.7");
        let needs_key = !operation["security"].as_array().unwrap().is_empty();
        let refused = refusal(stranger).await;
        assert_eq!(refused, needs_key.then_some(401), "{method} {pattern}");
        let peer = request(&other, &format!("/peer/{}{path}", node.id));
        assert_eq!(refusal(peer).await, Some(403), "{method} {pattern}");
    }
}

/// The status with which the guard refused the request, if it did.
async fn refusal(request: RequestBuilder) -> Option<u16> {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    if status == 404 {
        assert!(!response.text().await.unwrap().starts_with("no route"));
    }
    matches!(status, 401 | 403).then_some(status)
}

#[tokio::test]
async fn every_route_admits_the_callers_of_its_class() {
    let trusting = sapwood().set("trusted_clients", ["127.0.0.0/8"]);
    let [node, other] = line([sapwood(), trusting]).await;
    let key = node.operator_key().await;
    for &(route, class) in ROUTES {
        let (method, pattern) = route.split_once(' ').unwrap();
        let path = pattern.replace(['{', '}'], "");
        let request = |at: &Node, path: &str| at.request(method.parse().unwrap(), path);
        let proxied = |at| request(at, &path).header("X-Forwarded-For", "192.0.2.7");
        let through = |to: &Node| request(&other, &format!("/peer/{}{path}", to.id));
        let unless = |admitted: bool, status| (!admitted).then_some(status);

        let (bridge, mesh) = (class == Class::Bridge, class == Class::Mesh);
        let trusted = bridge && path != "/sign-in";
        let nested = path.starts_with("/peer");
        for (caller, request, expected) in [
            ("the user", request(&node, &path), None),
            ("a stranger", proxied(&node), Some(401)),
            ("the key", proxied(&node).bearer_auth(&key), None),
            ("a trusted client", proxied(&other), unless(trusted, 401)),
            ("a peer", through(&node), unless(mesh, 403)),
            (
                "a peer with the key",
                through(&node).bearer_auth(&key),
                unless(mesh, 403),
            ),
            ("the own id", through(&other), unless(!nested, 403)),
        ] {
            assert_eq!(refusal(request).await, expected, "{caller}: {route}");
        }
    }
    let unlisted = other.get("/unlisted").header("Forwarded", "for=192.0.2.7");
    assert_eq!(refusal(unlisted).await, Some(401));
}

#[tokio::test]
async fn no_spelling_of_a_closed_route_lets_a_peer_in() {
    let backend = Backend::mcp().await;
    let [near, far] = pair_serving(&backend).await;
    far.send(far.id, "private").await;
    for (path, status) in [
        ("/recv", "403"),
        ("//recv", "403"),
        ("/%72ecv", "403"),
        ("/mesh/../recv", "400"),
        ("/mesh/%2e%2e/recv", "400"),
        ("/mesh/mcp/echo/..%2Fadmin", "400"),
    ] {
        let request = format!(
            "GET /peer/{}{path} HTTP/1.1\r\nHost: localhost\r\n\r\n",
            far.id
        );
        let line = near.raw(request.as_bytes()).await;
        assert!(line.contains(status), "{path}: {line}");
    }
    let odd_method = near.request(
        http::Method::PUT,
        &format!("/peer/{}/mesh/mcp/echo", far.id),
    );
    odd_method.fetch().await.assert_status(405);
    backend.assert_never_called();
    assert_eq!(far.recv().await.body, "private");
}

#[tokio::test]
async fn a_tunnel_carries_a_body_but_no_key_and_nothing_that_can_run() {
    let fields = [("Content-Type", "text/html"), ("Set-Cookie", "a=b")];
    let backend = Backend::fixed((fields, "<script></script>")).await;
    let [near, far] = pair_serving(&backend).await;
    let call = echo(&"x".repeat(3 * MIB)).to_string();
    let pieces: Vec<_> = call.as_bytes().chunks(MIB).map(<[u8]>::to_vec).collect();
    let pieces = futures_util::stream::iter(pieces.into_iter().map(std::io::Result::Ok));
    let reply = (near.post(&format!("/peer/{}/mesh/mcp/echo?a=b", far.id)))
        .header("X-API-Key", near.operator_key().await)
        .body(reqwest::Body::wrap_stream(pieces))
        .fetch()
        .await;
    assert_eq!(reply.assert_status(200).body, "<script></script>");
    assert_eq!(reply.header("Content-Security-Policy"), "sandbox");
    assert!(!reply.headers.contains_key("Set-Cookie"));

    let seen = backend.last_request();
    assert!(seen.body == call);
    assert_eq!(seen.target, "/mcp?a=b");
    assert_eq!(seen.header("X-API-Key"), None);
    assert_eq!(seen.header("X-From-Peer-Id").unwrap(), near.id.to_string());
}
