//! Running the user's `git`.

use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::try_join;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(300);
/// Hooks write to git's stderr, and one's background job may hold it open long after git ends.
const LINGER: Duration = Duration::from_millis(200);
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
        let stdout = child.stdout.take().expect("stdout is piped");
        let stderr = child.stderr.take().expect("stderr is piped");
        let (mut output, mut complaint) = (Vec::new(), Vec::new());
        let status = {
            let mut complaining = pin!(read(stderr, &mut complaint, MAX_COMPLAINT));
            let mut ended = pin!(try_join(
                child.wait(),
                read(stdout, &mut output, MAX_OUTPUT)
            ));
            tokio::select! {
                _ = &mut complaining => ended.await?.0,
                ended = &mut ended => {
                    let _ = tokio::time::timeout(LINGER, complaining).await;
                    ended?.0
                }
            }
        };
        std::io::Result::Ok((status, text(output), text(complaint)))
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

async fn read(
    mut pipe: impl AsyncRead + Unpin,
    kept: &mut Vec<u8>,
    limit: u64,
) -> std::io::Result<()> {
    (&mut pipe).take(limit).read_to_end(kept).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink())
        .await
        .map(drop)
}

fn text(mut output: Vec<u8>) -> String {
    output.pop_if(|last| *last == b'\n');
    String::from_utf8_lossy(&output).into_owned()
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
