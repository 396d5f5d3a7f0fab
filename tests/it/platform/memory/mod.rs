//! Memory: its routes, its ranking, and its place in a run.

mod embeddings;
mod model;
mod routes;
mod runs;

use serde_json::{Value, json};

use super::support::*;

/// An agent, and the user who calls for it.
#[derive(Clone)]
struct Mind {
    user: User,
    agent: String,
}

impl Mind {
    async fn on(node: &Node) -> Self {
        Self::of(User::operator(node).await.admit("user").await).await
    }

    async fn of(user: User) -> Self {
        let agent = user.post("/v1/agents", json!({"name": "Scout"})).await;
        let agent = agent["agentId"].as_str().unwrap().to_owned();
        Self { user, agent }
    }

    /// The same, through new connections to `node`.
    fn at(&self, node: &Node) -> Self {
        Self {
            user: User::new(node.url(""), self.user.key.clone()),
            agent: self.agent.clone(),
        }
    }

    /// Gives the memory's path.
    async fn keep(&self, content: &str) -> String {
        self.keep_with(json!({ "content": content })).await
    }

    async fn keep_with(&self, mut fields: Value) -> String {
        fields["agentId"] = json!(self.agent);
        let made = self.user.post("/v1/memory", fields).await;
        format!("/v1/memory/{}", made["memoryId"].as_str().unwrap())
    }

    async fn get(&self, rest: &str) -> Value {
        let path = format!("/v1/memory/agents/{}{rest}", self.agent);
        self.user.get(&path).await["data"].take()
    }

    async fn contents(&self, rest: &str) -> Vec<String> {
        let content = |memory: &Value| memory["content"].as_str().unwrap().to_owned();
        let memories = self.get(rest).await;
        memories.as_array().unwrap().iter().map(content).collect()
    }

    async fn find(&self, query: &str) -> Vec<String> {
        let query: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        self.contents(&format!("/retrieve?q={query}")).await
    }

    async fn best(&self, query: &str) -> String {
        self.find(query).await.remove(0)
    }

    async fn comes_to_find(&self, query: &str, wanted: &str) {
        let is_found = async || (self.best(query).await == wanted).then_some(());
        eventually(wanted, is_found).await;
    }
}

/// Starts the node again with another value for `embeddings`.
async fn restart_with(node: &mut Node, embeddings: Value) {
    let path = node.dir().join("config.json");
    let mut config: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    config["embeddings"] = embeddings;
    std::fs::write(path, config.to_string()).unwrap();
    node.restart().await;
}
