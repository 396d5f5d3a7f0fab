//! Finishing a session's worktree: keeping, merging or discarding it.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Terminals;
use super::error::{Error, Result};
use super::id::SessionId;
use super::record::View;
use super::roster::{Claim, Claimed};
use super::session::Session;
use super::worktree::Worktree;

#[derive(Deserialize, JsonSchema)]
pub struct Finish {
    action: String,
    target_branch: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Finished {
    action: String,
    path: PathBuf,
    branch: String,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Outcome {
    Kept {
        managed: bool,
        session: Box<View>,
    },
    Merged {
        target_branch: String,
        session_id: SessionId,
    },
    Discarded {
        session_id: SessionId,
    },
}

impl Session {
    pub fn worktree(&self) -> Result<Worktree> {
        let worktree = self.state().record.worktree.clone();
        worktree.ok_or_else(|| Error::conflict("this session has no worktree"))
    }
}

impl Terminals {
    pub async fn finish(self: &Arc<Self>, session: &Session, finish: Finish) -> Result<Finished> {
        let _alone = self
            .roster
            .claim(Claim::Session(session.id.to_string()))
            .await;
        session.state().check_open()?;
        let (worktree, session_id) = (session.worktree()?, session.id.clone());
        let action = finish.action.trim().to_lowercase();
        let outcome = match action.as_str() {
            "keep" => {
                let kept = Worktree {
                    managed: false,
                    ..worktree.clone()
                };
                session
                    .edit(&self.store, |it| it.worktree = Some(kept))
                    .await?;
                Outcome::Kept {
                    managed: false,
                    session: Box::new(self.view(session)),
                }
            }
            "merge" => {
                let _removal = self.claim_own(session, &worktree)?;
                let target = finish.target_branch.filter(|it| !it.trim().is_empty());
                let target_branch = target.unwrap_or(worktree.base_ref.clone());
                let merged = worktree.merge(&self.roster, &target_branch).await?;
                self.remove(session, &worktree, Some(&merged)).await?;
                Outcome::Merged {
                    target_branch,
                    session_id,
                }
            }
            "discard" => {
                let _removal = self.claim_own(session, &worktree)?;
                self.remove(session, &worktree, None).await?;
                Outcome::Discarded { session_id }
            }
            _ => {
                return Err(Error::conflict(format_args!(
                    "unknown action {action:?}: expected keep, merge or discard"
                )));
            }
        };
        Ok(Finished {
            action,
            path: worktree.path,
            branch: worktree.branch,
            outcome,
        })
    }

    fn claim_own(&self, session: &Session, worktree: &Worktree) -> Result<Claimed<'_>> {
        if !worktree.managed {
            return Err(Error::conflict(
                "this worktree was kept, or was not made for this session: use git to merge or remove it",
            ));
        }
        self.claim_removal(&session.id, &worktree.path)
    }

    /// If the worktree cannot be removed, the session stays open, and starts again on its next use.
    async fn remove(
        self: &Arc<Self>,
        session: &Session,
        worktree: &Worktree,
        merged: Option<&str>,
    ) -> Result<()> {
        let _life = self.halt(session).await?;
        if let Some(commit) = merged
            && !worktree.is_at(commit).await?
        {
            return Err(Error::conflict(format_args!(
                "{commit} was merged, but the worktree changed meanwhile, and was kept"
            )));
        }
        worktree.remove(&self.roster, merged.is_none()).await?;
        {
            let record = &mut session.state().record;
            (record.worktree, record.cwd) = (None, worktree.repository.clone());
        }
        self.shelve(session).await
    }
}
