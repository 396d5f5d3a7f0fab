//! The platform. Its shares and quotas are tried in `platform::tenants` and `platform::runs::bounds`.

mod counts;
mod fields;
mod runs;
mod tools;
mod workflows;

use serde_json::{Value, json};

use crate::platform::support::*;

/// A user with an agent, on a node under the cap.
struct Scene {
    // First, so that it reads the node's peak before the node ends.
    _cap: MemoryCap,
    node: Node,
    user: User,
    model: Model,
    agent: String,
}

impl Scene {
    async fn new() -> Self {
        let (node, _cap) = super::capped(platform()).await;
        let user = User::operator(&node).await.admit("ada").await;
        let model = Model::answering(|_| Turn::text("ok")).await;
        let agent = user.agent_on(&model).await;
        Self {
            _cap,
            node,
            user,
            model,
            agent,
        }
    }
}

fn letters(count: usize) -> String {
    "x".repeat(count)
}

fn many(count: usize, item: impl FnMut(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

#[track_caller]
fn assert_names(message: &str, limit: &str) {
    assert!(message.contains(limit), "no {limit:?} in {message:.500}");
}
