//! Command lines, and `agy`, against scripts that stand in for the agents.

use serde_json::json;

use super::deck::*;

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
    fields["model_name"] = json!("-`touch pwned`");
    fields["additional_args"] = json!("--yolo");
    deck.task(fields).await;
    assert!(
        deck.lines("args", 6)
            .await
            .contains("--no-daemon\n--model=-`touch pwned`\n--yolo\n")
    );
    assert!(!deck.dir().join("pwned").exists());
}

#[tokio::test]
async fn agy_is_followed_through_its_log() {
    let deck = Deck::start().await;
    deck.install(
        "agy",
        r#"logs=~/.gemini/antigravity-cli/brain/0b0e7c1e-5d0a-4c57-9d55-0d6a1f3e2b11/.system_generated/logs
        while read -r -p '> ' line; do
            mkdir -p $logs
            [ "$line" = fail ] && status=ERROR || status=DONE
            printf '{"type":"USER_INPUT","content":"%s"}\n{"status":"%s","content":"re: %s"}\n' \
                "$line" $status "$line" >> $logs/transcript.jsonl
        done"#,
    );
    let agy = deck.task(json!({"model": "agy", "prompt": "one"})).await;
    let second = deck.prompt(&agy, "fail").await;
    assert_eq!(deck.answer(&agy, &agy).await, "re: one");
    assert_eq!(
        deck.turn(&agy, &second, "failed").await["error"],
        "re: fail"
    );
}
