//! Keys, principals and the rate limit.

use http::Method;
use serde_json::{Value, json};

use super::support::*;

const ME: &str = "/v1/auth/me";
const KEYS: &str = "/v1/auth/api-keys";

#[tokio::test]
async fn a_key_stands_for_its_principal_until_it_is_revoked() {
    let node = platform().start().await;
    let operator = User::operator(&node).await;
    let (owner, other) = (operator.admit("0xAbC").await, operator.admit("b").await);
    let me = json!({ "principalId": "0xAbC", "principalType": "user" });
    assert_eq!(owner.get(ME).await, me);
    assert_eq!(
        node.get(ME).bearer_auth(&owner.key).fetch().await.json(),
        me
    );

    let second = owner.post(KEYS, json!({ "principalId": "0xabc" })).await;
    other.refused(403, "POST", KEYS, me).await;
    let reserved = json!({ "principalId": "Operator" });
    operator.refused(400, "POST", KEYS, reserved).await;
    let listed = owner.get(&format!("{KEYS}?principalId=b")).await;
    assert_eq!(listed.as_array().unwrap().len(), 2);
    assert_eq!(listed[0]["id"], second["id"]);
    assert!(!listed.to_string().contains("ak_"));

    let first = format!("{KEYS}/{}", listed[1]["id"].as_str().unwrap());
    other.refused(403, "DELETE", &first, Value::Null).await;
    assert_eq!(
        owner.ok("DELETE", &first, Value::Null).await["revoked"],
        true
    );
    owner.refused(401, "GET", ME, Value::Null).await;
}

#[tokio::test]
async fn an_initiator_counts_only_with_the_operators_key() {
    let node = platform().start().await;
    let operator = User::operator(&node).await;
    let user = operator.admit("a").await;
    for (caller, seen) in [(&operator, "b"), (&user, "a")] {
        let request = caller.request(Method::GET, ME).header("x-initiator", "b");
        assert_eq!(request.fetch().await.json()["principalId"], seen);
    }
    let alone = node.get(ME).header("x-initiator", "b").fetch().await;
    assert_eq!(alone.assert_status(401).json()["error"], "Unauthorized");
}

#[tokio::test]
async fn errors_have_one_form_and_name_the_field() {
    let node = platform().start().await;
    let operator = User::operator(&node).await;
    let message = operator.refused(400, "POST", KEYS, Value::Null).await;
    assert_eq!(message, "principalId is required");
    let mistyped = json!({ "principalId": 7 });
    let message = operator.refused(400, "POST", KEYS, mistyped).await;
    assert_eq!(message, "principalId must be a string");
    operator.refused(404, "GET", "/v1/none", Value::Null).await;
    operator.refused(405, "PUT", ME, Value::Null).await;
    let large = json!({ "label": "x".repeat(11 * MIB) });
    operator.refused(413, "POST", KEYS, large).await;
}

#[tokio::test]
async fn an_issued_key_opens_nothing_else_and_reaches_no_backend() {
    let (node, backend) = (platform().start().await, Backend::mcp().await);
    node.register("echo", &backend).await;
    let user = User::operator(&node).await.admit("a").await;
    let proxied = user.request(Method::GET, "/grants");
    let proxied = proxied.header("X-Forwarded-For", "192.0.2.7");
    proxied.fetch().await.assert_status(401);

    let path = format!("/mcp/{}/echo", node.id);
    user.post(&path, tools_list()).await;
    assert_eq!(backend.last_request().header("x-api-key"), None);
}

#[tokio::test]
async fn a_peer_is_a_principal_while_it_has_the_grant() {
    let [near, far] = line([platform(), platform()]).await;
    let peer = User::new(near.url(&format!("/peer/{}", far.id)), String::new());
    let message = peer.refused(403, "GET", ME, Value::Null).await;
    assert!(message.contains("sapwood grant"), "{message}");

    let id = near.id.to_string();
    run(far.command().args(["grant", &id, "platform"]))
        .await
        .success();
    assert_eq!(peer.get(ME).await["principalId"], id);
    peer.refused(403, "POST", KEYS, json!({ "principalId": id }))
        .await;
    run(far.command().args(["revoke", &id])).await.success();
    peer.refused(403, "GET", ME, Value::Null).await;
}

#[tokio::test]
async fn request_121_of_a_minute_is_refused() {
    let node = platform().set("rate_limit", Value::Null).start().await;
    let operator = User::operator(&node).await;
    let user = operator.admit("a").await;
    for _ in 0..120 {
        user.get(ME).await;
    }
    let reply = user.call("GET", ME, Value::Null).await;
    let wait = reply.assert_status(429).json()["retryAfter"].take();
    assert!((1..=60).contains(&wait.as_u64().unwrap()));
    assert_eq!(reply.header("Retry-After"), wait.to_string());
    operator.get(ME).await;
}

#[tokio::test]
async fn a_node_with_another_encryption_key_does_not_start() {
    let mut node = platform().start().await;
    // The first request makes the database.
    let user = User::operator(&node).await.admit("first").await;
    user.get("/v1/agents").await;
    node.kill();
    let file = format!("state/{}/encryption.key", node.id);
    std::fs::write(node.dir().join(file), "ab".repeat(32)).unwrap();
    let complaint = run(&mut node.command()).await.failure();
    assert!(complaint.contains("encryption_key_path"), "{complaint}");
}
