//! Command lines, and `agy`, against scripts that stand in for the agents.

use serde_json::json;

use super::deck::*;
use crate::support::*;

#[tokio::test]
async fn a_command_line_is_built_in_order_and_text_stays_text() {
    let deck = Deck::start().await;
    deck.install(
        "codex",
        r#"printf '%s\n' "$@" > args.new; mv args.new args"#,
    );
    let prompt = "--help '\"$(touch pwned)\" \x1b[0m";
    let mut fields = json!({"prompt": prompt, "permission": "Workspace-Write", "model_name": "m1 high", "additional_args": "--model m2 --search"});
    assert_eq!(
        deck.task(fields.clone()).await["command"],
        r#"codex --no-alt-screen --no-daemon --sandbox workspace-write -c 'model_reasoning_effort="high"' --model m2 --search"#
    );
    assert!(
        deck.lines("args", 11)
            .await
            .ends_with("--search\n--\n--help '\"$(touch pwned)\" ␛[0m\n")
    );

    std::fs::remove_file(deck.dir().join("args")).unwrap();
    fields["model_name"] = json!("-`touch pwned`'\"$(touch pwned)\x1b[0m");
    fields["additional_args"] = json!("--yolo");
    deck.task(fields).await;
    assert!(
        deck.lines("args", 6)
            .await
            .contains("--no-daemon\n--model=-`touch pwned`'\"$(touch pwned)\x1b[0m\n--yolo\n")
    );
    assert!(!deck.dir().join("pwned").exists());
}

#[tokio::test]
async fn agy_is_followed_through_its_log() {
    let deck = Deck::start().await;
    deck.install("agy", AGY);
    let agy = deck.task(json!({"model": "agy", "prompt": "one"})).await;
    let second = deck.prompt(&agy, "fail").await;
    assert_eq!(deck.answer(&agy, &agy).await, "re: one");
    assert_eq!(
        deck.turn(&agy, &second, "failed").await["error"],
        "re: fail"
    );
}

#[tokio::test]
async fn a_prompt_keeps_its_turn_when_the_holder_is_slow_to_answer_a_restarted_node() {
    let mut deck = Deck::start().await;
    deck.install("agy", AGY);
    let agy = deck.task(json!({"model": "agy", "prompt": "one"})).await;
    deck.answer(&agy, &agy).await;
    let late = deck.prompt(&agy, "late").await;
    let holder = deck.lines("holder", 1).await;
    deck.kill();
    deck.write("released", "");
    deck.lines("heard", 2).await;
    signal("STOP", &holder).await;
    deck.restart().await;
    signal("CONT", &holder).await;
    assert_eq!(deck.answer(&agy, &late).await, "re: late");
    assert_eq!(deck.turns(&agy).await.len(), 2);
    assert_eq!(deck.lines("heard", 2).await, "one\nlate\n");
    let newest = deck.get_json(&at(&agy, "/turns?last=1")).await;
    assert_eq!(newest, json!(deck.turns(&agy).await[1..]));
}

#[tokio::test]
async fn a_conversation_that_is_returned_to_repeats_no_turn() {
    let deck = Deck::start().await;
    deck.install(
        "claude",
        r#"own=$(echo ~/state/*/terminals/sessions/$TERMDECK_SESSION_ID)
        while read -r conversation word; do
            file=~/$conversation.jsonl stamp=$(date -u +%FT%T.%3NZ)
            printf '{"timestamp":"'$stamp'",%s}\n' >> $file \
                '"type":"user","message":{"content":"'$word'"}' \
                '"type":"assistant","message":{"content":"re: '$word'"}' \
                '"type":"system","subtype":"turn_duration"'
            echo '{"session_id":"'$conversation'","transcript_path":"'$file'"}' > $own/start-hook.json
            echo done
        done"#,
    );
    let claude = deck.open(json!({"model": "claude"})).await;
    for (conversation, word) in [("a", "one"), ("b", "two"), ("a", "three")] {
        deck.press(&claude, &format!("{conversation} {word}\r"))
            .await;
        let answer = json!(format!("re: {word}"));
        eventually(word, async || {
            deck.turns(&claude)
                .await
                .pop()
                .filter(|it| it["answer"] == answer)
        })
        .await;
    }
    assert_eq!(deck.turns(&claude).await.len(), 3);
}

#[tokio::test]
async fn a_result_is_written_back_once_and_never_to_a_shell() {
    let mut deck = Deck::start().await;
    deck.install("agy", AGY);
    let folder = deck.write("gone/file", "").with_file_name("");
    let lost = deck.open(json!({"model": "agy", "cwd": folder})).await;
    signal("TERM", &deck.lines("gone/holder", 1).await).await;
    deck.until(&lost, "", "dormant", json!(true)).await;
    std::fs::remove_dir_all(folder).unwrap();
    let (shell, agent) = (
        deck.open(json!({})).await,
        deck.open(json!({"model": "agy"})).await,
    );
    let mut children = Vec::new();
    for parent in [&shell, &lost, &agent] {
        let fields = json!({"model": "agy", "prompt": "one", "cwd": "~", "write_back": true, "origin_session": parent["session_id"]});
        children.push(deck.task(fields).await);
    }
    for child in &children {
        deck.answer(child, child).await;
    }
    let written = eventually("the result", async || {
        deck.turns(&agent).await.into_iter().next()
    })
    .await;
    let id = text(&children[2]["session_id"]);
    assert_eq!(
        written["prompt"],
        format!("[TermDeck task {id} completed]\nre: one")
    );
    deck.restart().await;
    for child in &children {
        deck.close(child).await;
    }
    let turns = deck.turns(&agent).await;
    let results = turns.iter().filter(|it| it["prompt"] == written["prompt"]);
    assert_eq!(results.count(), 1);
    assert_eq!(deck.turns(&shell).await.len(), 0);
    let missed = deck.turns(&lost).await;
    assert_eq!(
        Vec::from_iter(missed.iter().map(|it| &it["state"])),
        ["undelivered"]
    );
}

#[tokio::test]
async fn a_result_waits_for_room_although_its_child_and_the_node_have_gone() {
    let mut deck = Deck::start().await;
    let dialog = r"[ $TERMDECK_SESSION_NAME = parent ] && read -rp '(y/n)' && printf '\e[2J'";
    deck.install("agy", &format!("{dialog}{AGY}"));
    let parent = deck.open(json!({"model": "agy", "title": "parent"})).await;
    deck.until(&parent, "", "needs_attention", json!(true))
        .await;
    let filler = "x".to_owned() + &" ".repeat((1 << 20) - 1);
    for _ in 0..16 {
        deck.prompt(&parent, &filler).await;
    }
    let fields = json!({"model": "agy", "title": "child", "prompt": "one", "write_back": true, "origin_session": "parent"});
    let child = deck.task(fields).await;
    deck.answer(&child, &child).await;
    deck.close(&child).await;
    let id = text(&child["session_id"]);
    deck.delete(&format!("/api/closed/{id}"))
        .fetch()
        .await
        .assert_status(200);
    deck.restart().await;

    let newest = async || deck.get_json(&at(&parent, "/turns?last=1")).await[0]["prompt"].take();
    assert!(newest().await == filler);
    deck.press(&parent, "\r").await;
    let written = eventually("the result", async || {
        Some(newest().await).filter(|it| *it != filler)
    });
    assert_eq!(
        written.await,
        format!("[TermDeck task {id} completed]\nre: one")
    );
}

#[tokio::test]
async fn an_agent_that_cannot_start_says_why() {
    let mut deck = Deck::start().await;
    deck.install("codex", "");
    deck.write("bin/codex", "#!/dev/null\n");
    deck.install("agy", "echo 'unknown option --fast' >&2; exit 2");
    for (model, code, cause) in [
        ("codex", 126, "Permission denied"),
        ("agy", 2, "unknown option"),
    ] {
        let session = deck.task(json!({"model": model, "prompt": "one"})).await;
        let error = deck.turn(&session, &session, "undelivered").await["error"].take();
        assert!(text(&error).starts_with(&format!("the process exited with code {code}: ")));
        deck.restart().await;
        let shown = deck.get_json(&at(&session, "")).await;
        let refusal = deck
            .try_call(&at(&session, "/prompt"), json!({"text": "two"}))
            .await;
        let detail = refusal.assert_status(409).json()["detail"].take();
        for said in [
            &error,
            &session["prompt_error"],
            &shown["exit_message"],
            &detail,
        ] {
            assert!(text(said).contains(cause), "{said}");
        }
    }
}
