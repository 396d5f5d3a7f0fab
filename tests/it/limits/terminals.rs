//! The limits in `docs/terminals.md`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::MEGABYTES;
use super::ladder::*;
use crate::support::*;
use crate::terminals::deck::*;

async fn start() -> (Deck, MemoryCap) {
    let deck = Deck::start().await;
    deck.install("codex", "echo 'Do you trust this folder?'; read -r");
    let cap = MemoryCap::on(&deck, MEGABYTES);
    (deck, cap)
}

/// An agent at a dialog, for which prompts wait.
async fn stuck(deck: &Deck) -> Value {
    let agent = deck.open(json!({"model": "codex"})).await;
    deck.until(&agent, "", "needs_attention", json!(true)).await
}

#[tokio::test]
async fn each_size_is_allowed_up_to_its_limit() {
    let (deck, _cap) = start().await;
    let agent = stuck(&deck).await;
    let open = |field: &str, size| ask("POST /api/sessions", json!({field: "x".repeat(size)}));
    let to_agent = |rest, field: &str, size| {
        ask(
            &format!("POST {}", at(&agent, rest)),
            json!({field: " ".repeat(size - 1) + "x"}),
        )
    };
    let batch = |mut shared: Value, items| {
        // An unknown model fails each item, but not the batch.
        shared["model"] = json!("other");
        shared["terminals"] = json!(vec![json!({"name": "item"}); items]);
        ask("POST /api/terminals/batch", shared)
    };
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let key = deck.operator_key().await;
    let ladder = Ladder {
        node: &deck,
        key: &key,
        base: "",
        max_body: 8 << 20,
    };
    ladder
        .climb(&[
            (8 << 20, "8388608 bytes", &|size| {
                ask("POST /api/sessions", json!({})).padded_to(size)
            }),
            (8 << 20, "8388608 bytes", &|size| {
                ask("POST /api/terminals/mcp", ping.clone()).padded_to(size)
            }),
            (250_000, "250000 JSON values", &|count| {
                ask("POST /api/sessions", json!({"x": vec![0; count - 1]}))
            }),
            (1024, "title is over the limit of 1024", &|size| {
                open("title", size)
            }),
            (1024, "after is over the limit of 1024", &|size| {
                open("after", size)
            }),
            (200, "request_id is over the limit of 200", &|size| {
                open("request_id", size)
            }),
            (4096, "output_path is over the limit of 4096", &|size| {
                open("output_path", size)
            }),
            (16 << 10, "additional_args is over the limit", &|size| {
                open("additional_args", size)
            }),
            (64 << 10, "description is over the limit", &|size| {
                open("description", size)
            }),
            (1 << 20, "prompt is over the limit of 1048576", &|size| {
                to_agent("/prompt", "text", size)
            }),
            (64 << 10, "65536 bytes", &|size| {
                to_agent("/input", "data", size)
            }),
            (32, "1 to 32 items", &|count| {
                batch(json!({"prompt": "x"}), count)
            }),
            (1 << 20, "prompt is over the limit", &|size| {
                batch(json!({"prompt": "x".repeat(size)}), 2)
            }),
            (4096, "cwd is over the limit", &|size| {
                batch(json!({"prompt": "x", "cwd": "x".repeat(size)}), 32)
            }),
        ])
        .await;
}

#[tokio::test]
async fn a_session_holds_so_many_prompts() {
    let (deck, _cap) = start().await;
    for (count, size) in [(1000, 1), (16, 1 << 20)] {
        let (agent, prompt) = (stuck(&deck).await, "x".repeat(size));
        for _ in 0..count {
            assert_eq!(deck.prompt(&agent, &prompt).await["queued"], true);
        }
        let refusal = deck
            .try_call(&at(&agent, "/prompt"), json!({"text": "x"}))
            .await;
        let said = refusal.assert_status(429).text();
        assert!(
            said.contains("1000 open turns, of 16777216 bytes"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn of_many_launches_at_once_only_one_gets_the_last_seat() {
    let mut deck = Deck::start().await;
    let first = deck.open(json!({})).await;
    deck.kill();
    let file = deck.dir().join(format!("state/{}/terminals.db", deck.id));
    // Dormant sessions count too, and take no process.
    let copy = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 511)
        INSERT INTO sessions SELECT i, owner, i, NULL, NULL, json_set(record, '$.id', i || '')
        FROM sessions, n";
    rusqlite::Connection::open(file)
        .unwrap()
        .execute_batch(copy)
        .unwrap();
    deck.restart().await;
    let _cap = MemoryCap::on(&deck, MEGABYTES);

    let launches = (0..10).map(|_| deck.try_call("/api/sessions", json!({})));
    let mut replies = join_all(launches).await;
    replies.retain(|reply| reply.status != 200);
    assert_eq!(replies.len(), 9);
    for reply in replies {
        assert!(reply.assert_status(429).text().contains("512 sessions"));
    }
    assert_eq!(
        deck.get_json("/api/sessions")
            .await
            .as_array()
            .unwrap()
            .len(),
        512
    );
    deck.close(&first).await;
    deck.open(json!({})).await;
}

#[tokio::test]
async fn a_flood_leaves_only_its_end_and_no_wait_is_too_long() {
    let (deck, _cap) = start().await;
    let shell = deck.open(json!({})).await;
    let sent = deck.prompt(&shell, "seq -f %064g 10000; exit").await;
    deck.until(&shell, "", "exit_code", json!(0)).await;
    let screen = deck.get_json(&at(&shell, "/screen")).await;
    assert!(text(&screen["text"]).contains("010000"));
    let kept = text(&screen["scrollback"]).len();
    assert!((63 << 10..=64 << 10).contains(&kept), "{kept}");
    let turn = format!("/turns/{}?wait=36000", text(&sent["turn_id"]));
    assert_eq!(deck.get_json(&at(&shell, &turn)).await["state"], "sent");
}

#[tokio::test]
async fn a_long_first_prompt_is_no_argument_and_a_long_transcript_has_pages() {
    let (deck, _cap) = start().await;
    deck.install(
        "codex",
        r#"echo $# > "$TERMDECK_SESSION_NAME"; echo 'Do you trust it?'; read -r"#,
    );
    for (size, arguments) in [(16 << 10, "4\n"), ((16 << 10) + 1, "2\n")] {
        let (title, prompt) = (size.to_string(), "a ".to_owned() + &"x".repeat(size - 2));
        deck.task(json!({"title": title, "prompt": prompt})).await;
        assert_eq!(deck.lines(&title, 1).await, arguments);
    }

    let entries = r#"seq -f '{"content":"%g"}' 1600 >&3; echo $PPID"#;
    deck.install("agy", &AGY.replace("echo $PPID", entries));
    let agy = deck.task(json!({"model": "agy", "prompt": "one"})).await;
    deck.answer(&agy, &agy).await;
    let (mut rest, mut seen) = ("/task".to_owned(), 0);
    loop {
        let page = deck.get_json(&at(&agy, &rest)).await["transcript"].take();
        let count = page["tail"].as_array().unwrap().len();
        seen += count;
        if page["has_more"] == false {
            break;
        }
        assert_eq!(count, 160);
        rest = format!("/task?before={}", page["before"]);
    }
    assert_eq!(seen, 1602);
}
