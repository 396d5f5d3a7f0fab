//! Workflows and their executions.

mod approvals;
mod executions;
mod library;
mod nodes;
mod peers;

use serde_json::{Value, json};

use super::support::*;

async fn author() -> (Node, User) {
    let node = platform().start().await;
    let user = User::operator(&node).await.admit("author").await;
    (node, user)
}

fn sub_workflow(id: &str, workflow: &str) -> Value {
    json!({"id": id, "type": "workflow", "workflowId": workflow})
}

#[track_caller]
fn assert_failed(execution: &Value, cause: &str) {
    assert_eq!(execution["status"], "failed", "{execution}");
    assert!(
        text_of(&execution["errorMessage"]).contains(cause),
        "{execution}"
    );
    assert_eq!(execution["error"], execution["errorMessage"]);
}
