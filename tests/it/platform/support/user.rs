//! A node set up for the platform, and the principals who call it.

use std::process::Command;

use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::*;

/// A node whose tools may reach the tests' servers, and which has no rate limit.
pub fn platform() -> Spec {
    platform_on(fresh_database().as_deref())
}

pub fn platform_on(database: Option<&str>) -> Spec {
    sapwood()
        .set("outbound_allow", ["127.0.0.1"])
        .set("rate_limit", 0)
        .set("embeddings", "none")
        .set("database_url", database)
}

/// The URL of a new, empty database, if the tests have been given a PostgreSQL server.
pub fn fresh_database() -> Option<String> {
    let server = std::env::var("SAPWOOD_TEST_POSTGRES").ok()?;
    let name = format!("test_{:x}", rand::random::<u64>());
    let mut psql = Command::new("psql");
    psql.args(["--quiet", &format!("{server}/postgres"), "--command"]);
    let made = psql.arg(format!("CREATE DATABASE {name}")).status();
    assert!(made.expect("no psql").success());
    Some(format!("{server}/{name}"))
}

/// The holder of a key.
#[derive(Clone)]
pub struct User {
    pub key: String,
    /// The node's URL.
    pub base: String,
    client: reqwest::Client,
}

impl User {
    pub fn new(base: String, key: String) -> Self {
        let client = client();
        Self { key, base, client }
    }

    pub async fn operator(node: &Node) -> Self {
        Self::new(node.url(""), node.operator_key().await)
    }

    /// Has this user, who must be the operator, issue a key for the principal `name`.
    pub async fn admit(&self, name: &str) -> Self {
        let new = json!({ "principalId": name, "principalType": "user" });
        let made = self.post("/v1/auth/api-keys", new).await;
        Self::new(self.base.clone(), made["key"].as_str().unwrap().to_owned())
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.base));
        request.header("x-api-key", &self.key)
    }

    /// Sends `body` unless it is null, and gives the reply whatever its status.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        let request = self.request(method.parse().unwrap(), path);
        match body {
            Value::Null => request.fetch().await,
            body => request.json(&body).fetch().await,
        }
    }

    /// The JSON of a reply that must be a success.
    pub async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let reply = self.call(method, path, body).await;
        assert!(reply.status / 100 == 2, "{method} {path}: {reply:?}");
        match reply.status {
            204 => Value::Null,
            _ => reply.json(),
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.ok("POST", path, body).await
    }

    /// The message of an error that must have this status and the platform's form.
    pub async fn refused(&self, status: u16, method: &str, path: &str, body: Value) -> String {
        let reply = self.call(method, path, body).await;
        assert_eq!(reply.status, status, "{method} {path}: {reply:?}");
        let error = reply.json();
        let reason = http::StatusCode::from_u16(status).unwrap();
        assert_eq!(error["statusCode"], status);
        assert_eq!(error["error"].as_str(), reason.canonical_reason());
        error["message"].as_str().unwrap().to_owned()
    }
}
