//! Making, reviewing and finishing git worktrees.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::deck::*;
use crate::support::*;

async fn sh(deck: &Deck, folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command
        .env_clear()
        .envs(deck.env.clone())
        .current_dir(folder);
    run(command.args(["-ec", script])).await.success()
}

/// A node, and a repository on `main` that also has the branch `old`.
async fn stage() -> (Deck, PathBuf) {
    let deck = Deck::start().await;
    deck.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    let main = deck.write("repo/file", "base\n").with_file_name("");
    sh(
        &deck,
        &main,
        "git init -qb main; git add .; git commit -qm base; git branch old",
    )
    .await;
    (deck, main)
}

#[tokio::test]
async fn a_refused_merge_changes_nothing_and_only_what_was_made_is_removed() {
    let (deck, main) = stage().await;
    let fields = |branch| json!({"cwd": main, "worktree": true, "worktree_branch": branch});
    for branch in ["old", "-D", "a b", "@{-1}", "a\x1b[0m"] {
        deck.try_call("/api/sessions", fields(branch))
            .await
            .assert_status(400);
    }
    let session = deck.open(fields("$(touch'x')")).await;
    let (tree, finish) = (
        Path::new(text(&session["cwd"])),
        at(&session, "/worktree/finish"),
    );
    let state = "cat file; git status --porcelain; git rev-parse HEAD; ls $(git rev-parse --git-dir) | grep MERGE_HEAD || :";
    let states = async || [sh(&deck, &main, state).await, sh(&deck, tree, state).await];
    let mut refusal = json!(null);
    for (folder, edit) in [
        (tree, "echo ours > file"),
        (&*main, "echo theirs > file"),
        (tree, "git commit -qam ours"),
        (&*main, "git commit -qam theirs"),
    ] {
        sh(&deck, folder, edit).await;
        let before = states().await;
        refusal = deck
            .try_call(&finish, json!({"action": "merge"}))
            .await
            .assert_status(409)
            .json();
        assert_eq!(states().await, before);
    }
    assert_eq!(refusal["conflicts"], json!(["file"]));
    assert_eq!(deck.get_json(&at(&session, "")).await["running"], true);
    let review = deck.get_json(&at(&session, "/worktree/review")).await;
    assert!(
        text(&review["diff"]).contains("+ours") && text(&review["commits"][0]).ends_with("\tours")
    );

    sh(&deck, &main, "git reset -q --hard HEAD~").await;
    let guest = deck
        .open(json!({"project": "repo", "worktree_id": session["worktree_id"]}))
        .await;
    assert_eq!(guest["cwd"], session["cwd"]);
    for path in [&finish, &at(&guest, "/worktree/finish")] {
        deck.try_call(path, json!({"action": "discard"}))
            .await
            .assert_status(409);
    }
    deck.close(&guest).await;
    deck.call(&finish, json!({"action": "merge"})).await;
    assert_eq!(sh(&deck, &main, "git show HEAD^2:file").await, "ours\n");

    let other = deck
        .open(json!({"cwd": main, "worktree": true, "worktree_base": "old"}))
        .await;
    sh(&deck, text(&other["cwd"]).as_ref(), "echo lost > new").await;
    deck.call(
        &at(&other, "/worktree/finish"),
        json!({"action": "discard"}),
    )
    .await;
    assert!(!tree.exists() && !Path::new(text(&other["cwd"])).exists());
    assert_eq!(sh(&deck, &main, "git branch").await, "* main\n  old\n");
    assert_eq!(deck.get_json("/api/sessions").await, json!([]));
}

#[tokio::test]
async fn a_kept_worktree_stays_and_a_hooks_background_job_holds_nothing_up() {
    let (deck, main) = stage().await;
    deck.install("job", "while [ -e ~/bin/job ]; do sleep 0.1; done &");
    sh(
        &deck,
        &main,
        "mkdir -p .git/hooks; cp ~/bin/job .git/hooks/post-checkout",
    )
    .await;
    let fields = json!({"cwd": main, "worktree": true, "worktree_base": "HEAD"});
    let session = within(PATIENCE, "the launch", deck.open(fields)).await;
    assert_eq!(session["worktree_base_ref"], "main");

    let finish = at(&session, "/worktree/finish");
    let kept = deck.call(&finish, json!({"action": "keep"})).await;
    assert_eq!(kept["session"]["worktree_managed"], false);
    for action in ["merge", "discard", "other"] {
        deck.try_call(&finish, json!({"action": action}))
            .await
            .assert_status(409);
    }
    deck.close(&session).await;
    let listed = deck.get_json("/api/worktrees?project=repo").await;
    assert_eq!(listed[0]["id"], "root");
    assert_eq!(
        [&listed[1]["path"], &listed[1]["available"]],
        [&session["cwd"], &json!(true)]
    );
}

/// Has git's `hook` say that it has begun, and wait for the file `released`.
async fn slow_down(deck: &Deck, main: &Path, hook: &str) {
    deck.install(
        "slow",
        "echo > ~/begun; while [ -e ~/bin/slow -a ! -e ~/released ]; do sleep 0.05; done",
    );
    sh(
        deck,
        main,
        &format!("mkdir -p .git/hooks; cp ~/bin/slow .git/hooks/{hook}"),
    )
    .await;
}

#[tokio::test]
async fn a_slow_merge_holds_up_only_its_own_worktree() {
    let (deck, main) = stage().await;
    let fields = json!({"cwd": main, "worktree": true});
    let session = deck.open(fields.clone()).await;
    let tree = Path::new(text(&session["cwd"]));
    sh(&deck, tree, "echo new > file; git commit -qam new").await;
    slow_down(&deck, &main, "pre-merge-commit").await;

    let finish = at(&session, "/worktree/finish");
    let meanwhile = async {
        deck.lines("begun", 1).await;
        let shell = deck.open(json!({})).await;
        deck.close(&shell).await;
        let reopen = format!("/api/closed/{}/reopen", text(&shell["session_id"]));
        deck.call(&reopen, json!({})).await;
        let other = at(&deck.open(fields).await, "/worktree/finish");
        deck.call(&other, json!({"action": "discard"})).await;
        let inside = deck.try_call("/api/sessions", json!({"cwd": tree})).await;
        assert!(inside.assert_status(409).text().contains("being merged"));
        deck.write("released", "");
    };
    tokio::join!(deck.call(&finish, json!({"action": "merge"})), meanwhile);
    assert_eq!(sh(&deck, &main, "cat file").await, "new\n");
}

#[tokio::test]
async fn a_slow_launch_holds_up_only_its_own_retry() {
    let (deck, main) = stage().await;
    slow_down(&deck, &main, "post-checkout").await;
    let fields = json!({"cwd": main, "worktree": true, "request_id": "once"});
    let meanwhile = async {
        deck.lines("begun", 1).await;
        let namesake = deck.write("other/repo/file", "").with_file_name("");
        let session = deck.open(json!({"cwd": namesake})).await;
        deck.write("released", "");
        session
    };
    let (first, retry, other) =
        tokio::join!(deck.open(fields.clone()), deck.open(fields), meanwhile);
    assert_eq!(first["session_id"], retry["session_id"]);
    assert_eq!([&other["project"], &first["project"]], ["repo", "repo-2"]);
}
