//! Git worktrees: making, listing, reviewing, merging and removing them.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{Error, Result};
use super::git::{self, Refusal, git};
use super::id::SessionId;
use super::project::Project;
use super::roster::{Claim, Claimed, Roster};

/// The id of a project's own checkout.
pub const ROOT: &str = "root";

const MAX_DIFF: usize = 300_000;

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Worktree {
    pub path: PathBuf,
    /// The checkout from which it was made, and into which it is merged.
    pub repository: PathBuf,
    pub branch: String,
    pub base_ref: String,
    pub base_commit: String,
    /// Whether its folder and branch were made for this session, and have not been kept.
    pub managed: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListedWorktree")]
pub struct Listed {
    pub id: String,
    project: String,
    name: String,
    pub path: PathBuf,
    branch: String,
    pub is_root: bool,
    pub available: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Review {
    #[serde(flatten)]
    worktree: Worktree,
    current_commit: String,
    clean: bool,
    files: Vec<String>,
    commits: Vec<String>,
    diff: String,
    diff_truncated: bool,
}

/// Unless a caller says otherwise, git's refusal is a conflict with the state of the repository.
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::conflict(refusal)
    }
}

pub fn id_of(path: &Path) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, path.as_os_str().as_encoded_bytes());
    hex::encode(&digest.as_ref()[..6])
}

/// The project's own folder, and then the other worktrees of its repository, if it has one.
pub async fn list(project: &Project) -> Vec<Listed> {
    let entry = |path: &Path, branch: &str, is_root| Listed {
        id: if is_root { ROOT.into() } else { id_of(path) },
        project: project.name.clone(),
        name: match branch {
            "" => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            branch => branch.to_owned(),
        },
        path: path.to_owned(),
        branch: branch.to_owned(),
        is_root,
        available: path.is_dir(),
    };
    let branch = git::branch(&project.root).await.unwrap_or_default();
    let top = git(&project.root, &["rev-parse", "--show-toplevel"])
        .await
        .unwrap_or_default();
    let listing = git(&project.root, &["worktree", "list", "--porcelain", "-z"]).await;
    let listing = listing.unwrap_or_default();
    let others = listing.split("\0\0").filter_map(|block| {
        let field = |name| block.split('\0').find_map(|line| line.strip_prefix(name));
        let path = field("worktree ").filter(|path| *path != top)?;
        Some(entry(
            path.as_ref(),
            field("branch refs/heads/").unwrap_or_default(),
            false,
        ))
    });
    [entry(&project.root, &branch, true)]
        .into_iter()
        .chain(others)
        .collect()
}

impl Worktree {
    /// Adds a worktree of the repository at `cwd` below `folder`. A refusal leaves nothing behind.
    pub async fn add(
        roster: &Roster,
        cwd: &Path,
        folder: &Path,
        session: &SessionId,
        (branch, base): (Option<&str>, Option<&str>),
    ) -> Result<Self, Refusal> {
        let repository = PathBuf::from(git(cwd, &["rev-parse", "--show-toplevel"]).await?);
        let branch = branch.map_or_else(|| format!("sapwood/{session}"), String::from);
        // Git would expand a name such as `@{-1}` to another branch's.
        let checked = git(cwd, &["check-ref-format", "--branch", &branch]).await;
        if branch.starts_with('-') || !checked.is_ok_and(|name| name == branch) {
            return Err(Refusal(format!("{branch:?} is not a valid branch name")));
        }
        let base_commit = git::commit(cwd, base.unwrap_or("HEAD")).await?;
        let base_ref = match base.filter(|base| *base != "HEAD") {
            Some(base) => base.to_owned(),
            None => Some(git::branch(cwd).await?)
                .filter(|it| !it.is_empty())
                .unwrap_or(base_commit.clone()),
        };
        // This fails if the branch exists, so whatever is removed later was made here.
        git(cwd, &["branch", "--no-track", "--", &branch, &base_commit]).await?;
        let path = folder.join(session.as_str());
        let made = Self {
            path,
            repository,
            branch,
            base_ref,
            base_commit,
            managed: true,
        };
        let args = [
            "worktree",
            "add",
            "--",
            &made.path.to_string_lossy(),
            &made.branch,
        ];
        let alone = made.claim_list(roster).await;
        let added = git(cwd, &args).await;
        drop(alone);
        if let Err(refusal) = added {
            let _ = made.remove(roster, true).await;
            return Err(refusal);
        }
        Ok(made)
    }

    /// All checkouts of a repository share one list of worktrees.
    async fn claim_list<'a>(&self, roster: &'a Roster) -> Claimed<'a> {
        let shared = git(&self.repository, &["rev-parse", "--git-common-dir"]).await;
        let shared = self.repository.join(shared.unwrap_or_default());
        roster.claim(Claim::Worktrees(shared)).await
    }

    /// A worktree that was there before the session.
    pub async fn existing(project: &Project, listed: Listed) -> Result<Self, Refusal> {
        let head = git::commit(&project.root, "HEAD").await?;
        let fork_point = git(&listed.path, &["merge-base", "HEAD", &head]).await;
        Ok(Self {
            base_ref: git::branch(&project.root).await?,
            base_commit: fork_point.unwrap_or(head),
            repository: project.root.clone(),
            path: listed.path,
            branch: listed.branch,
            managed: false,
        })
    }

    pub async fn review(self) -> Result<Review> {
        let (path, base) = (&self.path, self.base_commit.as_str());
        let range = format!("{base}..HEAD");
        let log = [
            "log",
            "-100",
            "--no-show-signature",
            "--format=%h%x09%cI%x09%s",
            &range,
            "--",
        ];
        let diff = ["diff", "--no-color", "--no-ext-diff", base, "--"];
        let (current_commit, files, commits, mut diff) = tokio::try_join!(
            git::commit(path, "HEAD"),
            git::changes(path),
            git(path, &log),
            git(path, &diff),
        )?;
        if !diff.is_empty() {
            diff.push('\n');
        }
        let cut = diff.char_indices().nth(MAX_DIFF).map(|(at, _)| at);
        diff.truncate(cut.unwrap_or(diff.len()));
        Ok(Review {
            worktree: self,
            current_commit,
            clean: files.is_empty(),
            files,
            commits: commits.lines().map(String::from).collect(),
            diff,
            diff_truncated: cut.is_some(),
        })
    }

    /// Merges the branch into `target`, or changes nothing. Gives the commit that it merged.
    pub async fn merge(&self, roster: &Roster, target: &str) -> Result<String> {
        let main = &self.repository;
        let _alone = roster.claim(Claim::Merge(main.clone())).await;
        for (folder, branch) in [(&self.path, self.branch.as_str()), (main, target)] {
            let refuse = |why| Err(Error::conflict(format_args!("{} {why}", folder.display())));
            if !git::changes(folder).await?.is_empty() {
                return refuse("has uncommitted changes".into());
            }
            if branch.is_empty() || git::branch(folder).await? != branch {
                return refuse(format!("is not on the branch {branch:?}"));
            }
            if git::commit(folder, "MERGE_HEAD").await.is_ok() {
                return refuse("has a merge in progress".into());
            }
        }
        let tip = git::commit(&self.path, "HEAD").await?;
        let message = format!("Merge branch '{}'", self.branch);
        let how = [
            "merge",
            "--no-ff",
            "--commit",
            "--no-squash",
            "--no-overwrite-ignore",
        ];
        let Err(refusal) = git(main, &[&how[..], &["-m", &message, &tip]].concat()).await else {
            return Ok(tip);
        };
        let unmerged = git(main, &["diff", "--name-only", "--diff-filter=U", "-z"]).await;
        if git::commit(main, "MERGE_HEAD").await.is_ok() {
            git(main, &["merge", "--abort"]).await?;
        }
        let unmerged = unmerged.unwrap_or_default();
        let conflicts = Vec::from_iter(unmerged.split_terminator('\0'));
        let reason = match conflicts.is_empty() {
            true => refusal.0,
            false => format!(
                "the merge conflicts in {}, and was undone",
                conflicts.join(", ")
            ),
        };
        Err(Error::conflict(reason).with("conflicts", json!(conflicts)))
    }

    /// Whether nothing has been done in the worktree since `commit`.
    pub async fn is_at(&self, commit: &str) -> Result<bool, Refusal> {
        let branch = format!("refs/heads/{}", self.branch);
        Ok(git::changes(&self.path).await?.is_empty()
            && git::commit(&self.path, "HEAD").await? == commit
            && git::commit(&self.path, &branch).await? == commit)
    }

    /// Removes the folder and the branch. Only `discarding` lets uncommitted work go with them.
    pub async fn remove(&self, roster: &Roster, discarding: bool) -> Result<(), Refusal> {
        let _alone = self.claim_list(roster).await;
        let path = self.path.to_string_lossy();
        let force: &[&str] = if discarding { &["--force"] } else { &[] };
        let args = [&["worktree", "remove"], force, &["--", &path]].concat();
        match git(&self.repository, &args).await {
            Err(refusal) if self.path.exists() => return Err(refusal),
            _ => {}
        }
        let branch = format!("refs/heads/{}", self.branch);
        if git::commit(&self.repository, &branch).await.is_ok() {
            git(&self.repository, &["branch", "-D", "--", &self.branch]).await?;
        }
        Ok(())
    }
}
