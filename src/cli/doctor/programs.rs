//! Checking for the programs that terminals run.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::Report;

const PROGRAMS: [(&str, &str); 4] = [
    ("git", "For worktrees, install git."),
    ("codex", "To use it: npm install -g @openai/codex"),
    (
        "claude",
        "To use it: npm install -g @anthropic-ai/claude-code",
    ),
    ("agy", "To use it, install Google's Antigravity CLI."),
];

/// Each is looked for as a terminal would: on the PATH of the user's login shell.
pub async fn examine(report: &mut Report) {
    let shell = std::env::var_os("SHELL").unwrap_or("/bin/sh".into());
    let found = PROGRAMS.map(|(name, _)| {
        let mut command = Command::new(&shell);
        command.args(["-lc", &format!("command -v {name}")]);
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
        tokio::time::timeout(Duration::from_secs(10), output)
    });
    let found = futures_util::future::join_all(found).await;
    for ((name, cure), output) in PROGRAMS.into_iter().zip(found) {
        match output {
            Ok(Ok(output)) if output.status.success() => {
                let printed = String::from_utf8_lossy(&output.stdout);
                report.ok("program", printed.lines().last().unwrap_or(name));
            }
            _ => report.note("program", format_args!("{name} is not installed"), cure),
        }
    }
}
