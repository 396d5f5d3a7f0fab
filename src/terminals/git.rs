//! Running the user's `git`.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(300);
const MAX_OUTPUT: u64 = 4 << 20;
const MAX_COMPLAINT: u64 = 4 << 10;

/// What git said when it failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

/// Gives the output, cut at a limit and without its last line break.
pub async fn git(folder: &Path, args: &[&str]) -> Result<String, Refusal> {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder).args(args).kill_on_drop(true);
    for redirection in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
    ] {
        command.env_remove(redirection);
    }
    // Looking must not take the index's lock from an agent that is committing.
    command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let run = async {
        let mut child = tokio::task::spawn_blocking(move || command.spawn()).await??;
        let output = read(child.stdout.take().expect("stdout is piped"), MAX_OUTPUT);
        let complaint = read(child.stderr.take().expect("stderr is piped"), MAX_COMPLAINT);
        tokio::try_join!(child.wait(), output, complaint)
    };
    let outcome = tokio::time::timeout(PATIENCE, run).await;
    match outcome.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok((status, output, _)) if status.success() => Ok(output),
        Ok((_, output, complaint)) => {
            let said = if complaint.is_empty() {
                output
            } else {
                complaint
            };
            Err(Refusal(format!("git {} failed: {said:.4000}", args[0])))
        }
        Err(error) => Err(Refusal(format!("cannot run git: {error}"))),
    }
}

async fn read(mut pipe: impl AsyncRead + Unpin, limit: u64) -> std::io::Result<String> {
    let mut kept = Vec::new();
    (&mut pipe).take(limit).read_to_end(&mut kept).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    kept.pop_if(|last| *last == b'\n');
    Ok(String::from_utf8_lossy(&kept).into_owned())
}

/// The commit that `name` stands for. No name is taken for an option.
pub async fn commit(folder: &Path, name: &str) -> Result<String, Refusal> {
    let name = format!("{name}^{{commit}}");
    git(
        folder,
        &["rev-parse", "--verify", "--end-of-options", &name],
    )
    .await
}

/// The branch that is checked out, which is empty if none is.
pub async fn branch(folder: &Path) -> Result<String, Refusal> {
    git(folder, &["branch", "--show-current"]).await
}

/// The lines of `git status`, whatever the user's settings hide.
pub async fn changes(folder: &Path) -> Result<Vec<String>, Refusal> {
    let args = [
        "status",
        "--porcelain",
        "--untracked-files=normal",
        "--ignore-submodules=none",
    ];
    Ok(git(folder, &args)
        .await?
        .lines()
        .map(String::from)
        .collect())
}
