//! The real Codex and Claude Code, against a scripted model, in a network with only loopback.

use std::os::unix::process::CommandExt;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::deck::*;
use super::model::Model;
use crate::support::*;

const CODEX_CONFIG: &str = r#"
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics = { enabled = false }
feedback = { enabled = false }
otel = { exporter = "none", metrics_exporter = "none" }
features = { apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false, daemon_updates = false, in_app_updates = false, api_key_model_discovery = false }
model_providers.mock = { name = "mock", base_url = "URL/v1", env_key = "MOCK_KEY", wire_api = "responses", request_max_retries = 0, stream_max_retries = 0 }
projects."TRUSTED".trust_level = "trusted"
"#;

/// A node with the example config's ports, and the launch fields for a trusted folder.
async fn stage(agent: &str) -> (Deck, Model, Value) {
    let model = Model::start().await;
    let url = model.server.url("");
    let path = format!(
        "{}:/usr/bin:/bin",
        outside_path("TERMINAL_AGENTS").display()
    );
    let env = [
        ("PATH", &*path),
        ("MOCK_KEY", "dummy"),
        ("ANTHROPIC_BASE_URL", &url),
        ("ANTHROPIC_AUTH_TOKEN", "dummy"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("DISABLE_ERROR_REPORTING", "1"),
        ("DISABLE_TELEMETRY", "1"),
    ];
    let example: Value =
        serde_json::from_str(include_str!("../../../node-config.example.json")).unwrap();
    let deck = Deck::on(
        sapwood()
            .set("also_listen", &example["also_listen"])
            .start()
            .await,
        &env,
    )
    .await;
    let folder = deck.dir().join("work");
    std::fs::create_dir(&folder).unwrap();
    let folder = folder.to_str().unwrap();
    deck.write(
        ".codex/config.toml",
        &CODEX_CONFIG.replace("URL", &url).replace("TRUSTED", folder),
    );
    let claude = json!({"hasCompletedOnboarding": true, "projects": {folder: {"hasTrustDialogAccepted": true}}});
    deck.write(".claude.json", &claude.to_string());
    let permission = if agent == "codex" {
        "read-only"
    } else {
        "manual"
    };
    (
        deck,
        model,
        json!({"model": agent, "cwd": folder, "permission": permission}),
    )
}

fn with(fields: &Value, more: Value) -> Value {
    let mut fields = fields.as_object().unwrap().clone();
    fields.extend(more.as_object().unwrap().clone());
    fields.into()
}

async fn turns(agent: &str) {
    let (deck, model, fields) = stage(agent).await;
    let it = deck
        .task(with(
            &fields,
            json!({"prompt": "- \"$(x)\" @first", "title": "-t '$(x)'"}),
        ))
        .await;
    assert_eq!(deck.answer(&it, &it).await, "re: first");
    let latest = deck.get_json(&at(&it, "/task")).await["latest_turn"].take();
    assert_eq!(
        [&latest["text"], &latest["turn_id"]],
        [&json!("re: first"), &it["turn_id"]]
    );

    let stopped = deck.prompt(&it, "say @slow1").await;
    deck.turn(&it, &stopped, "working").await;
    deck.call(&at(&it, "/interrupt"), json!({})).await;
    deck.turn(&it, &stopped, "interrupted").await;

    let slow = deck.prompt(&it, "say @slow2").await;
    deck.turn(&it, &slow, "working").await;
    let queued = deck.prompt(&it, "!say\n\t@queued @queued").await;
    assert_eq!(queued["queued"], true);
    model.released.send_replace(true);
    assert_eq!(deck.answer(&it, &slow).await, "re: slow2");
    assert_eq!(deck.answer(&it, &queued).await, "re: queued");

    let failed = deck
        .turn(&it, &deck.prompt(&it, "say @fail").await, "failed")
        .await;
    assert!(text(&failed["error"]).contains("scripted refusal"));

    let tool = deck.prompt(&it, "say @tool").await;
    deck.turn(&it, &tool, "needs_attention").await;
    assert!(!deck.dir().join("work/approved").exists());
    deck.press(&it, "\r").await;
    assert_eq!(deck.answer(&it, &tool).await, "re: tool");
    assert!(deck.dir().join("work/approved").exists());
    assert_eq!(
        deck.get_json(&at(&it, "/turns"))
            .await
            .as_array()
            .unwrap()
            .len(),
        6
    );
}

async fn conversations(agent: &str) {
    let (mut deck, model, fields) = stage(agent).await;
    let it = deck
        .task(with(&fields, json!({"prompt": "say @slow"})))
        .await;
    deck.turn(&it, &it, "working").await;
    let next = deck.prompt(&it, "say @next").await;
    deck.kill();
    model.released.send_replace(true);
    deck.restart().await;
    assert_eq!(deck.answer(&it, &it).await, "re: slow");
    assert_eq!(deck.answer(&it, &next).await, "re: next");

    let forking = json!({"prompt": "say @fork", "fork": true, "origin_session": it["session_id"], "write_back": true});
    let fork = deck.task(forking).await;
    assert_eq!(deck.answer(&fork, &fork).await, "re: fork");
    let asked = model
        .server
        .requests()
        .into_iter()
        .map(|it| String::from_utf8_lossy(&it.body).into_owned());
    let asked = asked
        .filter(|it| it.contains("say @fork"))
        .max_by_key(String::len)
        .unwrap();
    assert_eq!(
        [
            asked.matches("say @slow").count(),
            asked.matches("say @next").count()
        ],
        [1, 1]
    );
    let written = eventually("the write-back", async || {
        deck.get_json(&at(&it, "/turns")).await.get(2).cloned()
    })
    .await;
    assert_eq!(
        written["prompt"],
        format!(
            "[TermDeck task {} completed]\nre: fork",
            text(&fork["session_id"])
        )
    );
    deck.answer(&it, &written).await;
    deck.restart().await;
    let conversation = deck.get_json(&at(&it, "")).await["agent_session_id"].take();
    deck.close(&it).await;
    assert_eq!(
        deck.get_json(&at(&it, "/turns"))
            .await
            .as_array()
            .unwrap()
            .len(),
        3
    );

    let resumed = deck
        .open(with(&fields, json!({"session_ref": conversation})))
        .await;
    let long = format!("{} @long", "0123456789".repeat(20_000));
    assert_eq!(
        deck.answer(&resumed, &deck.prompt(&resumed, &long).await)
            .await,
        "re: long"
    );
    assert_eq!(
        deck.get_json(&at(&resumed, "")).await["agent_session_id"],
        conversation
    );
    let is_whole = |body: &str| body.contains(&long) && body.contains("say @next");
    assert!(
        model
            .server
            .requests()
            .iter()
            .any(|it| is_whole(&String::from_utf8_lossy(&it.body)))
    );
}

async fn trust(agent: &str) {
    let (deck, _model, fields) = stage(agent).await;
    // A lone word is typed, and a longer prompt is an argument.
    for (folder, prompt) in [("typed", "hello"), ("argument", "say hello")] {
        let cwd = deck
            .write(&format!("{folder}/.codex/config.toml"), "")
            .with_file_name("..");
        run(std::process::Command::new("git")
            .args(["init", "-q"])
            .arg(&cwd))
        .await
        .success();
        let it = deck
            .task(with(&fields, json!({"prompt": prompt, "cwd": cwd})))
            .await;
        deck.turn(&it, &it, "needs_attention").await;
        assert_eq!(deck.prompt(&it, "say @later").await["queued"], true);
        if agent == "claude" {
            deck.press(&it, "\x1b[B").await;
            tokio::time::sleep(seconds(1)).await;
        }
        deck.press(&it, "\r").await;
        deck.answer(&it, &it).await;
        deck.close(&it).await;
    }
}

async fn linked_child(agent: &str) {
    let (deck, _model, fields) = stage(agent).await;
    let parent = deck.open(json!({"cwd": fields["cwd"]})).await;
    let curl = r#"curl -sS -X POST http://127.0.0.1:8530/api/terminals/task -H 'Content-Type: application/json' \
  -d "{\"model\":\"codex\",\"model_name\":\"gpt-5.6-luna xhigh\",\"permission\":\"full-access\",\"title\":\"reviewer\",\"prompt\":\"Review this.\",\"origin_session\":\"$TERMDECK_SESSION_ID\"}""#;
    deck.prompt(&parent, &format!("{curl} > child; echo >> child"))
        .await;
    let child: Value = serde_json::from_str(&deck.lines("work/child", 1).await).unwrap();
    assert_eq!(child["spawned_by_session_id"], parent["session_id"]);
    // Codex offers a newer model first. The second choice keeps this one.
    deck.turn(&child, &child, "needs_attention").await;
    deck.press(&child, "\x1b[B\r").await;
    deck.answer(&child, &child).await;

    let mut stranger = std::process::Command::new("curl");
    stranger.env_clear().uid(65534).current_dir("/");
    stranger.args(["-s", "-w", "%{http_code}", &deck.url("/api/sessions")]);
    assert!(run(&mut stranger).await.success().ends_with("401"));
}

async fn joining(agent: &str) {
    let (deck, model, fields) = stage(agent).await;
    let it = deck
        .task(with(&fields, json!({"prompt": "say @slow"})))
        .await;
    deck.turn(&it, &it, "working").await;
    let id = text(&it["session_id"]);
    let follow_up = format!("/api/terminals/task/{id}/prompt");
    let second = deck
        .call(
            &follow_up,
            json!({"prompt": "say @second", "bracketed": false}),
        )
        .await;
    assert_eq!(second["queued"], false);
    model.released.send_replace(true);
    let second = deck.turn(&it, &second, "completed").await;
    assert_eq!(second["answer"], "re: second");
    // Claude Code makes a turn of its own for it.
    let (joined, first) = match agent {
        "codex" => (&it["turn_id"], "re: second"),
        _ => (&Value::Null, "re: slow"),
    };
    assert_eq!(&second["merged_into"], joined);
    assert_eq!(deck.answer(&it, &it).await, first);

    let mut git = std::process::Command::new("sh");
    let script = "git init -q; git -c user.name=Test -c user.email=test@example.com commit --allow-empty -m base";
    run(git.args(["-ec", script]).current_dir(text(&it["cwd"])))
        .await
        .success();
    let fork = deck
        .task(json!({"prompt": "say @fork", "origin_session": id, "fork": true, "worktree": true}))
        .await;
    assert_eq!(deck.answer(&fork, &fork).await, "re: fork");
    let is_inside =
        |body: &[u8]| String::from_utf8_lossy(body).contains(text(&fork["worktree_path"]));
    assert!(model.server.requests().iter().any(|it| is_inside(&it.body)));

    let conversation = deck.get_json(&at(&it, "")).await["agent_session_id"].take();
    deck.close(&it).await;
    deck.call(&format!("/api/closed/{id}/reopen"), json!({}))
        .await;
    assert_eq!(
        deck.answer(&it, &deck.prompt(&it, "say @again").await)
            .await,
        "re: again"
    );
    assert_eq!(
        deck.get_json(&at(&it, "")).await["agent_session_id"],
        conversation
    );
}

async fn crowd(agent: &str) {
    let (deck, _model, fields) = stage(agent).await;
    let it = deck.open(fields).await;
    let prompts = Vec::from_iter((0..100).map(|n| format!("say @n{n}")));
    let sent = join_all(prompts.iter().map(|prompt| deck.prompt(&it, prompt))).await;
    // Each waits for the one before it, so they are awaited in the order of their acceptance.
    let mut previous = Value::Null;
    for turn in deck.turns(&it).await {
        let n = sent
            .iter()
            .position(|it| it["turn_id"] == turn["turn_id"])
            .unwrap();
        let turn = deck.turn(&it, &turn, "completed").await;
        assert_eq!(turn["answer"], format!("re: n{n}"));
        let started = |it: &Value| it["started_at"].as_str().map(|it| it.replace('Z', ""));
        assert!(started(&previous) < started(&turn));
        previous = turn;
    }
    assert_eq!(deck.turns(&it).await.len(), 100);
}

macro_rules! cases {
    ($($name:ident: $case:ident($agent:literal),)*) => {$(
        #[tokio::test]
        #[ignore = "needs root and TERMINAL_AGENTS"]
        async fn $name() {
            let network = Namespace::new();
            let _inside = network.enter();
            $case($agent).await;
        }
    )*};
}

cases! {
    codex_gives_each_turn_its_own_outcome: turns("codex"),
    claude_gives_each_turn_its_own_outcome: turns("claude"),
    codex_survives_a_restart_forks_and_resumes: conversations("codex"),
    claude_survives_a_restart_forks_and_resumes: conversations("claude"),
    codex_asks_for_trust_and_loses_no_prompt: trust("codex"),
    claude_asks_for_trust_and_loses_no_prompt: trust("claude"),
    codex_takes_a_prompt_mid_turn_and_is_reopened: joining("codex"),
    claude_takes_a_prompt_mid_turn_and_is_reopened: joining("claude"),
    codex_answers_a_hundred_prompts_in_order: crowd("codex"),
    claude_answers_a_hundred_prompts_in_order: crowd("claude"),
    plain_curl_in_a_session_starts_a_linked_child: linked_child("codex"),
}
