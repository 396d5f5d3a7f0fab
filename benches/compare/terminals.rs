//! Terminals, on one Sapwood node.
//!
//! | Row | Method |
//! |---|---|
//! | Shell ready | From the start of a launch until its first prompt, run by bash with no start-up files of the user's, has made a file. The median of 100, bash's own start included |
//! | Bash's own start | `bash -lc :` in the same environment. The median of 20 |
//! | Turn's end known | A stand-in for Claude Code animates its screen. From the write of a turn's last record until a waiting `GET` has answered. The slowest of 20 |
//! | Idle holder | The largest sum of private pages among 100 holders, after 2 s of rest |
//! | Bridge call, node memory | The median of `GET /health`, one at a time, and resident memory: with no terminal, with 100, and with one of those running `yes` |

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use crate::plan::{Group, Plan};
use crate::support::{Fetch, eventually, seconds};

#[allow(dead_code)]
#[path = "../../tests/it/terminals/deck.rs"]
mod deck;
use deck::{Deck, at, text};

const TERMINALS: usize = 100;

pub async fn measure(plan: &Plan) {
    if !plan.includes(Group::Terminals) {
        return;
    }
    let deck = Deck::start().await;
    println!("\n| Terminals | Sapwood |\n|---|--:|");
    bridge(&deck, plan, "no terminal").await;
    let (mut starts, mut holders, mut last) = (Vec::new(), Vec::new(), json!(null));
    for number in 0..TERMINALS {
        let (name, started) = (format!("holder-{number}"), Instant::now());
        last = deck
            .task(json!({"model": "none", "prompt": format!("echo $PPID > {name}")}))
            .await;
        while !deck.dir().join(&name).exists() {
            assert!(started.elapsed() < seconds(30), "the prompt did not run");
            sleep(Duration::from_millis(1)).await;
        }
        starts.push(started.elapsed());
        holders.push(deck.lines(&name, 1).await);
    }
    println!("| Shell ready | {:.1?} |", median(starts));
    let own_starts = (0..20).map(|_| bash_start(&deck)).collect();
    println!("| Bash's own start | {:.1?} |", median(own_starts));
    sleep(seconds(2)).await;
    let private = holders.iter().map(|pid| megabytes(pid.trim(), "Private_"));
    println!("| Idle holder | {:.2} MB |", private.fold(0.0, f64::max));
    bridge(&deck, plan, "100 terminals").await;
    deck.prompt(&last, "yes").await;
    bridge(&deck, plan, "100 terminals, one flooding").await;
    deck.close(&last).await;
    println!("| Turn's end known | {:.1?} |", slowest_end(&deck).await);
}

fn bash_start(deck: &Deck) -> Duration {
    let (mut bash, started) = (std::process::Command::new("bash"), Instant::now());
    bash.args(["-lc", ":"]).env_clear().envs(deck.env.clone());
    assert!(bash.status().unwrap().success());
    started.elapsed()
}

async fn bridge(deck: &Deck, plan: &Plan, when: &str) {
    let (started, mut calls) = (Instant::now(), Vec::new());
    while started.elapsed() < seconds(plan.seconds) {
        let called = Instant::now();
        deck.get("/health").fetch().await.assert_status(200);
        calls.push(called.elapsed());
    }
    let resident = megabytes(&deck.process.pid().to_string(), "Rss:");
    println!("| Bridge call, {when} | {:.0?} |", median(calls));
    println!("| Node memory, {when} | {resident:.1} MB |");
}

async fn slowest_end(deck: &Deck) -> Duration {
    deck.install("claude", "while :; do printf .; sleep 0.1; done");
    let session = deck.open(json!({"model": "claude"})).await;
    let project = text(&session["cwd"]).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let conversation = text(&session["agent_session_id"]);
    let path = deck.write(
        &format!(".claude/projects/{project}/{conversation}.jsonl"),
        "",
    );
    let mut transcript = std::fs::File::create(path).unwrap();
    let (turns, mut slowest) = (at(&session, "/turns"), Duration::ZERO);
    for number in 0..20 {
        let prompt =
            json!({"type": "user", "promptId": number.to_string(), "message": {"content": "go"}});
        writeln!(transcript, "{prompt}").unwrap();
        let turn = eventually("the turn", async || {
            deck.get_json(&turns).await.get(number).cloned()
        })
        .await;
        let ended = Instant::now();
        writeln!(
            transcript,
            r#"{{"type": "system", "subtype": "turn_duration"}}"#
        )
        .unwrap();
        let turn = deck
            .get_json(&format!("{turns}/{}?wait=30", text(&turn["turn_id"])))
            .await;
        slowest = slowest.max(ended.elapsed());
        assert_eq!(turn["state"], "completed");
    }
    slowest
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The sum of the fields of `smaps_rollup` whose names start with `prefix`.
fn megabytes(pid: &str, prefix: &str) -> f64 {
    let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let fields = rollup.lines().filter(|line| line.starts_with(prefix));
    let kibibytes = fields.map(|line| {
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    });
    kibibytes.sum::<f64>() * 1024.0 / 1e6
}
