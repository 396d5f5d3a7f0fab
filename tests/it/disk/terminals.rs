//! Terminals, whose holders go on whatever the disk does.

use serde_json::json;

use super::*;
use crate::terminals::deck::*;

#[tokio::test]
#[ignore = "needs root"]
async fn a_terminal_outlasts_a_full_disk_and_takes_no_prompt_that_is_not_stored() {
    let disk = Disk::new();
    let mut deck = Deck::on(disk.under(sapwood()).start().await, &[]).await;
    disk.fill();
    assert_full(&deck.try_call("/api/sessions", json!({})).await);
    deck.restart().await;
    disk.clear();

    let output = disk.state().join("output");
    let shell = deck.open(json!({"output_path": output})).await;
    let spare = deck.open(json!({})).await;
    disk.fill();
    let (path, padding) = (at(&shell, "/prompt"), "x".repeat(20_000));
    let prompt = async |n| {
        let line = format!("echo {n} >> heard # {padding}");
        deck.try_call(&path, json!({"text": line})).await
    };
    let (count, refusal) = until_refused(prompt).await;
    assert!(refusal.json()["detail"].is_string());
    assert_full(&deck.try_call("/api/sessions", json!({})).await);
    let description = json!({"description": "x".repeat(60_000)});
    assert_full(
        &deck
            .try_call(&at(&shell, "/description"), description)
            .await,
    );
    assert_eq!(deck.get_json(&at(&shell, "")).await["description"], "");
    deck.press(&spare, "echo > pressed\r").await;
    deck.lines("pressed", 1).await;
    deck.close(&spare).await;

    deck.restart().await;
    disk.clear();
    deck.prompt(&shell, "echo last >> heard").await;
    let expected = String::from_iter((0..count).map(|n| format!("{n}\n"))) + "last\n";
    assert_eq!(deck.lines("heard", count + 1).await, expected);
    deck.close(&shell).await;
    deck.kill();
    disk.assert_sound(&deck);
}
