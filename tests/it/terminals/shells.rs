//! Shells: their life, their prompts and the command line.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::deck::*;
use crate::support::*;

#[tokio::test]
async fn a_shell_outlives_the_node_and_reports_its_exit_code() {
    let mut deck = Deck::start().await;
    let title = "-x \"$(touch pwned)\" \x1b[31m";
    let shell = deck
        .open(json!({"title": title, "output_path": "logs/raw"}))
        .await;
    deck.prompt(&shell, "KEPT=$TERMDECK_SESSION_NAME; echo > ready")
        .await;
    deck.lines("ready", 1).await;
    deck.restart().await;
    let sent = deck
        .prompt(&shell, "echo \"$KEPT\" | tee kept; exit 7")
        .await;
    assert_eq!(deck.lines("kept", 1).await, format!("{title}\n"));
    deck.until(&shell, "", "exit_code", json!(7)).await;
    deck.turn(&shell, &sent, "sent").await;
    assert_eq!(
        deck.get_json(&at(&shell, "/task-result")).await["status"],
        "error"
    );
    deck.try_call(&at(&shell, "/prompt"), json!({"text": "x"}))
        .await
        .assert_status(409);
    assert!(deck.lines("logs/raw", 1).await.contains(title));
    assert!(!deck.dir().join("pwned").exists());

    deck.close(&shell).await;
    deck.get(&at(&shell, "")).fetch().await.assert_status(404);
    assert_eq!(deck.get_json("/api/closed").await[0]["title"], title);
    let reopen = format!("/api/closed/{}/reopen", text(&shell["session_id"]));
    assert_eq!(deck.call(&reopen, json!({})).await["running"], true);
}

#[tokio::test]
async fn prompts_arrive_whole_and_in_order() {
    for program in ["/bin/bash", "/bin/sh"] {
        let deck = Deck::on(sapwood().start().await, &[("SHELL", program)]).await;
        let shell = deck.open(json!({})).await;
        let prompts = Vec::from_iter((0..100).map(|n| format!("echo {n} >> order")));
        join_all(prompts.iter().map(|it| deck.prompt(&shell, it))).await;
        let turns = deck.get_json(&at(&shell, "/turns")).await;
        let accepted = turns
            .as_array()
            .unwrap()
            .iter()
            .map(|it| text(&it["prompt"]).split(' ').nth(1).unwrap());
        assert_eq!(
            Vec::from_iter(deck.lines("order", 100).await.lines()),
            Vec::from_iter(accepted)
        );

        let long = "0123456789".repeat(20_000);
        deck.prompt(&shell, &format!("echo '{long}\t\x1b[201~\x03' > long"))
            .await;
        assert!(
            deck.lines("long", 1).await == format!("{long}\t␃\n"),
            "{program}"
        );
    }
}

#[tokio::test]
async fn closing_ends_every_process_and_a_lost_holder_leaves_a_dormant_session() {
    let deck = Deck::start().await;
    let shell = deck.open(json!({})).await;
    deck.prompt(&shell, "kill -TERM $PPID").await;
    deck.until(&shell, "", "dormant", json!(true)).await;
    let stubborn = "(setsid env -i sh -c 'trap \"\" TERM HUP; echo $$ >> pids; exec sleep 300' &)";
    deck.prompt(&shell, &format!("echo $$ $PPID >> pids; {stubborn}"))
        .await;
    let pids = deck.lines("pids", 2).await;
    assert!(pids.split_whitespace().all(is_alive));
    deck.close(&shell).await;
    assert!(!pids.split_whitespace().step_by(2).any(is_alive));
    eventually("the holder's end", async || {
        (!pids.split_whitespace().any(is_alive)).then_some(())
    })
    .await;

    deck.prompt(&deck.open(json!({})).await, "echo $$ $PPID > left")
        .await;
    let left = deck.lines("left", 1).await;
    drop(deck);
    eventually("the end of all", async || {
        (!left.split_whitespace().any(is_alive)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn refusals_leave_nothing_and_retries_act_once() {
    let deck = Deck::start().await;
    for (status, fields) in [
        (422, json!({})),
        (422, json!({"prompt": 7})),
        (400, json!({"prompt": " "})),
        (400, json!({"prompt": "x", "model": "other"})),
        (400, json!({"prompt": "x", "permission": "plan"})),
        (400, json!({"prompt": "x", "cwd": "/no/such"})),
        (400, json!({"prompt": "x", "project": "other"})),
        (400, json!({"prompt": "x", "fork": true})),
        (400, json!({"prompt": "x", "additional_args": "'"})),
        (400, json!({"prompt": "x", "session_ref": "other"})),
        (
            400,
            json!({"prompt": "x", "model": "none", "worktree": true}),
        ),
        (424, json!({"prompt": "x", "model": "agy"})),
    ] {
        let reply = deck.try_call("/api/terminals/task", fields).await;
        assert!(!reply.assert_status(status).json()["detail"].is_null());
    }
    assert_eq!(deck.get_json("/api/sessions").await, json!([]));

    let first = deck.open(json!({"title": "first"})).await;
    deck.open(json!({"title": "last"})).await;
    let items = json!([{"name": "a"}, {"name": "bad", "cwd": "/no/such"}, {"name": "b"}]);
    let batch = json!({"model": "none", "prompt": "echo >> ran", "after": "FIRST", "terminals": items, "request_id": "r"});
    for _ in 0..2 {
        let report = deck.call("/api/terminals/batch", batch.clone()).await;
        assert_eq!([&report["created"], &report["failed"]], [2, 1]);
        deck.call(
            &at(&first, "/prompt"),
            json!({"text": "echo >> ran", "request_id": "r"}),
        )
        .await;
    }
    let listed = deck.get_json("/api/sessions").await;
    let titles = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["title"]));
    assert_eq!(Vec::from_iter(titles), ["first", "a", "b", "last"]);
    assert_eq!(deck.lines("ran", 3).await, "\n\n\n");
}

#[tokio::test]
async fn the_command_line_starts_attaches_and_closes() {
    let deck = Deck::start().await;
    let term = async |args: &[&str]| run(deck.command().arg("term").args(args)).await.success();
    let id = term(&["start", "--title", "inner"]).await;
    term(&["prompt", "inner", "echo earlier-$((6*7))", "--wait"]).await;
    assert!(term(&["list"]).await.contains(id.trim()));

    let outer = deck.open(json!({})).await;
    let binary = deck.command().get_program().to_str().unwrap().to_owned();
    let attach = format!(
        "stty cols 90 rows 30; '{binary}' --config config.json term attach inner; echo $? > left"
    );
    deck.prompt(&outer, &attach).await;
    let shows = |screen: &Value| text(&screen["text"]).contains("earlier-42");
    eventually("the screen", async || {
        Some(deck.get_json(&at(&outer, "/screen")).await).filter(shows)
    })
    .await;
    deck.press(&outer, "stty size > size\r").await;
    assert_eq!(deck.lines("size", 1).await, "30 90\n");
    deck.press(&outer, "\x1d").await;
    assert_eq!(deck.lines("left", 1).await, "0\n");
    term(&["close", "inner"]).await;
    assert!(!term(&["list"]).await.contains(id.trim()));
}

#[tokio::test]
async fn closing_ends_what_a_killed_holder_left_behind() {
    let deck = Deck::start().await;
    let shell = deck.open(json!({})).await;
    let stubborn = "setsid sh -c 'echo $$ > orphan; exec sleep 300' &";
    deck.prompt(&shell, &format!("echo $PPID > holder; {stubborn}"))
        .await;
    let orphan = deck.lines("orphan", 1).await;
    signal("KILL", &deck.lines("holder", 1).await).await;
    deck.until(&shell, "", "dormant", json!(true)).await;
    assert_eq!(
        deck.prompt(&shell, "true").await["session"]["running"],
        true
    );
    assert!(is_alive(orphan.trim()));
    deck.close(&shell).await;
    assert!(!is_alive(orphan.trim()));
}

#[tokio::test]
async fn a_session_is_told_of_itself_described_and_forgotten() {
    let env = [("CLAUDECODE", "1"), ("CLAUDE_CONFIG_DIR", "kept")];
    let deck = Deck::on(sapwood().start().await, &env).await;
    let shell = deck.open(json!({"description": "first"})).await;
    let own = "$TERMDECK_SESSION_ID $TERMDECK_PROJECT $TERMDECK_CWD $TERMDECK_SESSION_URL";
    let print = format!("echo {own} $SAPWOOD_URL $CLAUDECODE $CLAUDE_CONFIG_DIR > told");
    deck.prompt(&shell, &print).await;
    let own = ["session_id", "project", "cwd", "termdeck_url"].map(|it| text(&shell[it]));
    let told = format!("{} {} kept\n", own.join(" "), deck.url(""));
    assert_eq!(deck.lines("told", 1).await, told);

    for (description, append, result) in [
        (" next ", true, "first\nnext"),
        ("first", true, "first\nnext"),
        ("new", false, "new"),
    ] {
        let body = json!({"description": description, "append": append});
        assert_eq!(
            deck.call(&at(&shell, "/description"), body).await["description"],
            result
        );
    }
    let closed = format!("/api/closed/{}", own[0]);
    deck.delete(&closed).fetch().await.assert_status(404);
    deck.close(&shell).await;
    assert_eq!(deck.turns(&shell).await.len(), 1);
    deck.delete(&closed).fetch().await.assert_status(200);
    deck.get(&at(&shell, "/turns"))
        .fetch()
        .await
        .assert_status(404);
}
