//! Tasks and their schedules.

mod modes;
mod routes;
mod schedules;

use serde_json::{Value, json};

use super::support::*;

const TASKS: &str = "/v1/tasks";

struct Scene {
    node: Node,
    user: User,
    model: Model,
    agent: String,
}

impl Scene {
    async fn new() -> Self {
        Self::on(platform()).await
    }

    async fn on(spec: Spec) -> Self {
        let (node, model) = (spec.start().await, Model::echo().await);
        let user = User::operator(&node).await.admit("owner").await;
        let agent = user.agent_on(&model).await;
        Self {
            node,
            user,
            model,
            agent,
        }
    }

    /// A task that starts now.
    async fn due(&self, mut fields: Value) -> String {
        fields["scheduledFor"] = time_in(seconds(0)).into();
        self.user.task(&self.agent, fields).await
    }

    /// A task that waits to be executed.
    async fn later(&self, mut fields: Value) -> String {
        fields["scheduledFor"] = time_in(seconds(3600)).into();
        self.user.task(&self.agent, fields).await
    }

    async fn execute(&self, task: &str) -> Value {
        self.user
            .post(&format!("{task}/execute"), Value::Null)
            .await
    }

    fn asked(&self) -> Vec<String> {
        self.model.requests().iter().map(last_text).collect()
    }
}

fn id(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn time(value: &Value) -> chrono::DateTime<chrono::Utc> {
    text_of(value).parse().unwrap()
}
