//! `sapwood backup` and `sapwood restore`.

use std::cell::Cell;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// Small and large in turn, since the large ones are kept in files.
fn message(number: usize) -> String {
    format!("{number} {}", "x".repeat(number % 2 * 40_000))
}

async fn back_up(node: &Node, to: &Path) {
    run(node.command().arg("backup").arg(to)).await.success();
}

/// A node on a machine that has nothing but the archive.
async fn restored(archive: &Path) -> Node {
    let mut node = sapwood().set("PrivateKeyPath", Value::Null).start().await;
    node.kill();
    std::fs::remove_dir_all(node.dir().join("state")).unwrap();
    run(node.command().arg("restore").arg(archive))
        .await
        .success();
    node.restart().await;
    node.id = node.topology().await["our_public_key"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    node
}

#[tokio::test]
async fn a_backup_under_load_has_every_message_up_to_some_moment() {
    let (node, dir) = (sapwood().start().await, TempDir::new().unwrap());
    let (archive, sent) = (dir.path().join("backup.tar"), Cell::new(0));
    let load = async {
        loop {
            node.send(node.id, message(sent.get())).await;
            sent.set(sent.get() + 1);
        }
    };
    let backup = async {
        eventually("some load", async || (sent.get() > 50).then_some(())).await;
        let before = sent.get();
        back_up(&node, &archive).await;
        before
    };
    let before = tokio::select! { before = backup => before, never = load => never };

    let copy = restored(&archive).await;
    assert_eq!(
        (copy.id, copy.operator_key().await),
        (node.id, node.operator_key().await)
    );
    let mut received = 0;
    while let Some(found) = copy.try_recv().await {
        assert!(found.body == message(received), "message {received}");
        received += 1;
    }
    assert!(received >= before, "{received} of {before}");
}

#[cfg(all(feature = "platform", feature = "sandbox"))]
#[tokio::test]
async fn a_backup_under_load_has_the_agents_secrets_and_results() {
    use serde_json::json;

    use crate::platform::support::{MODEL_KEY, Model, User};
    let (model, dir) = (Model::echo().await, TempDir::new().unwrap());
    let settings = json!({ "provider": "openai", "id": "scripted", "base_url": model.url() });
    let node = sapwood()
        .set("outbound_allow", ["127.0.0.1"])
        .set("rate_limit", 0);
    let node = node
        .set("model", &settings)
        .set("embeddings", "none")
        .start()
        .await;
    let user = User::operator(&node).await.admit("user").await;
    let agent = user.agent_on(&model).await;
    let session = user.run(&agent, "first").await["sessionId"].take();
    let session = session.as_str().unwrap();

    let template = json!({ "templateService": "slack", "templateName": "slack_default" });
    let environment = user.post("/api/platform/initEnv", template).await;
    let start = json!({ "envId": environment["environmentId"] });
    let run_id = user.post("/api/platform/startRun", start).await["runId"].take();
    let post = format!(
        "{}/chat.postMessage",
        environment["environmentUrl"].as_str().unwrap()
    );
    user.post(&post, json!({ "channel": "#general", "text": "hi" }))
        .await;
    let spec = json!({ "assertions": [{ "diff_type": "added", "entity": "messages" }] });
    let evaluate = json!({ "runId": run_id, "expectedOutput": spec });
    user.post("/api/platform/evaluateRun", evaluate).await;
    let results = format!("/api/platform/results/{}", run_id.as_str().unwrap());

    let archive = dir.path().join("backup.tar");
    let load = async {
        loop {
            user.run(&agent, "more").await;
            user.post(&post, json!({ "channel": "#general", "text": "more" }))
                .await;
        }
    };
    tokio::select! { () = back_up(&node, &archive) => {}, () = load => {} }

    let mut copy = restored(&archive).await;
    let config = copy.dir().join("config.json");
    let mut edited: Value = std::fs::read_to_string(&config).unwrap().parse().unwrap();
    edited["outbound_allow"] = json!(["127.0.0.1"]);
    std::fs::write(config, edited.to_string()).unwrap();
    copy.restart().await;
    let there = User::new(copy.url(""), user.key.clone());
    assert_eq!(there.get(&results).await, user.get(&results).await);
    assert_eq!(there.get(&results).await["passed"], true);
    there.run_in(&agent, session, "second").await;
    assert_eq!(model.texts_of("user"), ["first", "second"]);
    let sent_key = model.backend.last_request().header("authorization");
    assert_eq!(sent_key.unwrap(), format!("Bearer {MODEL_KEY}"));
}

#[tokio::test]
async fn a_stopped_node_is_backed_up_and_only_a_whole_archive_restores() {
    let (mut node, dir) = (sapwood().start().await, TempDir::new().unwrap());
    node.send(node.id, message(1)).await;
    node.kill();
    let archive = dir.path().join("backup.tar");
    back_up(&node, &archive).await;
    let restore =
        async |node: &Node, file: &Path| run(node.command().arg("restore").arg(file)).await;
    assert!(
        restore(&node, &archive)
            .await
            .failure()
            .contains("not empty")
    );

    let state = node.dir().join("state").join(node.id.to_string());
    std::fs::remove_dir_all(&state).unwrap();
    let whole = std::fs::read(&archive).unwrap();
    let mut flipped = whole.clone();
    flipped[memchr::memmem::find(&whole, b"xxxxxxxx").unwrap()] ^= 1;
    for (bytes, complaint) in [
        (&whole[..whole.len() / 2], "not a whole"),
        (&flipped, "damaged"),
    ] {
        let bad = dir.path().join("bad.tar");
        std::fs::write(&bad, bytes).unwrap();
        assert!(restore(&node, &bad).await.failure().contains(complaint));
        assert_eq!(state.read_dir().unwrap().count(), 0);
    }
    let mut other = sapwood().start().await;
    other.kill();
    std::fs::remove_dir_all(other.dir().join("state")).unwrap();
    assert!(
        restore(&other, &archive)
            .await
            .failure()
            .contains("the config names the key")
    );

    restore(&node, &archive).await.success();
    node.restart().await;
    assert!(node.recv().await.body == message(1));
}

#[tokio::test]
async fn a_backup_leaves_the_databases_locked() {
    let (node, dir) = (sapwood().start().await, TempDir::new().unwrap());
    back_up(&node, &dir.path().join("backup.tar")).await;
    let state = node.dir().join("state").join(node.id.to_string());
    let other = rusqlite::Connection::open(state.join("node.db")).unwrap();
    other.busy_timeout(std::time::Duration::ZERO).unwrap();
    let error = other.execute_batch("PRAGMA user_version").unwrap_err();
    assert!(error.to_string().contains("locked"), "{error}");
}

#[tokio::test]
async fn a_backup_goes_into_a_pipe_that_is_named() {
    let (node, dir) = (sapwood().start().await, TempDir::new().unwrap());
    let pipe = dir.path().join("pipe");
    let made = std::process::Command::new("mkfifo").arg(&pipe).status();
    assert!(made.unwrap().success());
    let path = pipe.clone();
    let reading = std::thread::spawn(move || std::fs::read(path).unwrap());
    back_up(&node, &pipe).await;
    assert!(!pipe.is_file());
    assert!(memchr::memmem::find(&reading.join().unwrap(), b"manifest.json").is_some());
}

#[tokio::test]
async fn a_backup_without_its_encryption_key_replaces_nothing() {
    let dir = TempDir::new().unwrap();
    let (archive, key) = (dir.path().join("backup.tar"), dir.path().join("key"));
    std::fs::write(&key, "ab".repeat(32)).unwrap();
    let node = sapwood().set("encryption_key_path", &key).start().await;
    std::fs::write(&archive, "earlier").unwrap();
    std::fs::remove_file(key).unwrap();
    let outcome = run(node.command().arg("backup").arg(&archive)).await;
    assert!(outcome.failure().contains("cannot read"));
    assert_eq!(std::fs::read(&archive).unwrap(), b"earlier");
}

#[tokio::test]
async fn a_restore_writes_nothing_outside_its_folder() {
    let (mut node, dir) = (sapwood().start().await, TempDir::new().unwrap());
    node.kill();
    std::fs::remove_dir_all(node.dir().join("state")).unwrap();
    let (archive, outside) = (dir.path().join("bad.tar"), node.dir().join("out"));
    let absolute = outside.to_str().unwrap();
    for name in ["../../../out", "inbox/../../../../out", absolute] {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(0);
        header.set_cksum();
        std::fs::write(&archive, header.as_bytes()).unwrap();
        let outcome = run(node.command().arg("restore").arg(&archive)).await;
        assert!(outcome.failure().contains("it holds"));
        assert!(!outside.exists());
    }
}
