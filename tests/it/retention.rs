//! What the sandboxes and terminals forget. `platform::retention` has the rest.

#[cfg(feature = "sandbox")]
#[tokio::test]
async fn a_run_is_forgotten_once_it_is_old_and_its_environment_has_gone() {
    use serde_json::json;

    use crate::sandbox::support::*;
    use crate::support::*;

    let sandbox = Sandbox::on(sapwood().set("history_secs", 1).start().await).await;
    let lasting = sandbox.environment("slack_default").await;
    let brief = json!({"templateSchema": "slack_default", "ttlSeconds": 5});
    let brief = sandbox.init(brief).await;
    let status =
        async |env: &Environment| sandbox.get(&format!("/results/{}", env.run)).await.status;
    for env in [&brief, &lasting] {
        env.evaluate(wants_message("hi")).await;
        assert_eq!(status(env).await, 200);
    }
    let is_gone = async || (status(&brief).await == 404).then_some(());
    eventually("the run to go", is_gone).await;
    assert_eq!(status(&lasting).await, 200);
}

#[cfg(feature = "terminals")]
#[tokio::test]
async fn a_closed_terminal_is_forgotten_unless_its_worktree_is_still_there() {
    use serde_json::json;

    use crate::support::*;
    use crate::terminals::deck::*;

    let deck = Deck::on(sapwood().set("history_secs", 1).start().await, &[]).await;
    let mut git = std::process::Command::new("sh");
    let script = "git init -q repo && \
        git -C repo -c user.name=Test -c user.email=test@example.com commit -qm First --allow-empty";
    git.env("HOME", deck.dir()).current_dir(deck.dir());
    run(git.args(["-c", script])).await.success();
    let lasting = deck.open(json!({})).await;
    let plain = deck.open(json!({})).await;
    let branched = json!({"cwd": deck.dir().join("repo"), "worktree": true});
    let branched = deck.open(branched).await;
    deck.prompt(&plain, "true").await;
    deck.close(&plain).await;
    deck.close(&branched).await;
    assert_eq!(deck.turns(&plain).await.len(), 1);

    tokio::time::sleep(seconds(1)).await;
    deck.open(json!({})).await;
    let closed = deck.get_json("/api/closed").await;
    assert_eq!(closed[0]["session_id"], branched["session_id"]);
    assert!(closed[1].is_null(), "{closed}");
    deck.get(&at(&plain, "/turns"))
        .fetch()
        .await
        .assert_status(404);
    assert_eq!(deck.get_json(&at(&lasting, "")).await["running"], true);
}

#[cfg(feature = "terminals")]
#[tokio::test]
async fn a_terminal_keeps_its_newest_ten_thousand_turns() {
    use serde_json::json;

    use crate::terminals::deck::*;

    let mut deck = Deck::start().await;
    let shell = deck.open(json!({})).await;
    let (first, second) = (
        deck.prompt(&shell, "true").await,
        deck.prompt(&shell, "true").await,
    );
    deck.close(&shell).await;
    // Sending the turns in between would take too long.
    deck.kill();
    let file = deck.dir().join(format!("state/{}/terminals.db", deck.id));
    let skip =
        r#"UPDATE sessions SET record = replace(record, '"last_serial":2', '"last_serial":10000')"#;
    rusqlite::Connection::open(file)
        .unwrap()
        .execute(skip, [])
        .unwrap();
    deck.restart().await;
    let reopen = format!("/api/closed/{}/reopen", text(&shell["session_id"]));
    deck.call(&reopen, json!({})).await;
    deck.prompt(&shell, "true").await;
    for (sent, status) in [(first, 404), (second, 200)] {
        let path = at(&shell, &format!("/turns/{}", text(&sent["turn_id"])));
        crate::support::Fetch::fetch(deck.get(&path))
            .await
            .assert_status(status);
    }
}
