//! Environments and their changes.

use serde_json::json;

use super::*;
use crate::sandbox::support::*;

#[tokio::test]
#[ignore = "needs root"]
async fn a_call_that_cannot_be_stored_changes_nothing() {
    let disk = Disk::new();
    let mut sandbox = Sandbox::on(disk.under(sapwood()).start().await).await;
    let new = json!({"templateSchema": "slack_default"});
    disk.fill();
    refusal(
        &sandbox.post("/initEnv", new.clone()).await,
        507,
        "disk_full",
    );
    stop_fill_and_start(&disk, &mut sandbox.node).await;
    disk.clear();

    let env = sandbox.environment("slack_default").await;
    let spare = sandbox.environment("slack_default").await;
    let text = "word ".repeat(4000);
    for _ in 0..100 {
        say(&spare, &text).await;
    }
    disk.fill();
    let message = json!({"channel": "general", "text": text});
    let post = async |_| env.post("/chat.postMessage").json(&message).fetch().await;
    let (count, refused) = until_refused(post).await;
    assert_eq!(refused.json()["ok"], false);
    until_refused(async |_| sandbox.post("/initEnv", new.clone()).await).await;
    for _memory_and_then_disk in 0..2 {
        let diff = sandbox.post("/diffRun", json!({"runId": env.run})).await;
        let diff = Diff(diff.assert_status(200).json()["diff"].take());
        assert_eq!(diff.inserts("messages").len(), count);
        sandbox.node.restart().await;
    }
    let deleted = sandbox.delete(&format!("/env/{}", spare.id)).await;
    deleted.assert_status(200);
    say(&sandbox.environment("slack_default").await, &text).await;
    sandbox.node.kill();
    disk.assert_sound(&sandbox.node);
}
