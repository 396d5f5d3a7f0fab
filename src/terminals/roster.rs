//! What is being done to sessions and repositories just now. Work waits only for work on the same
//! thing, as git and its hooks may take minutes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::StatusCode;
use tokio::sync::watch;

use super::Terminals;
use super::error::{Error, Result};
use super::id::{Owner, SessionId};
use super::session::Session;

const MAX_SESSIONS: usize = 512;

/// Claims are made in this order, and before a session's `life`. The exception is `Worktrees`,
/// whose holder waits for nothing but git.
#[derive(Clone, PartialEq)]
pub enum Claim {
    /// A launch, for which its retry waits.
    Request(Owner, String),
    /// Finishing, closing, reopening or forgetting a session.
    Session(String),
    /// A session that is about to start in this folder.
    Seat(SessionId, PathBuf),
    /// A worktree that is about to be removed.
    Removal(PathBuf),
    /// A merge into this checkout.
    Merge(PathBuf),
    /// A repository's list of worktrees, which git cannot read while it is being changed.
    Worktrees(PathBuf),
}

#[derive(Default)]
pub struct Roster(watch::Sender<Vec<Claim>>);

/// Gives its claim up when dropped.
pub struct Claimed<'a>(&'a Roster, Claim);

impl Roster {
    /// Waits until nobody else has made this claim.
    pub async fn claim(&self, claim: Claim) -> Claimed<'_> {
        let mut changes = self.0.subscribe();
        while changes.borrow_and_update().contains(&claim) {
            let _ = changes.changed().await;
        }
        self.add(claim)
    }

    /// The node has one thread, so nothing comes between a caller's checks and this.
    fn add(&self, claim: Claim) -> Claimed<'_> {
        self.0.send_modify(|claims| claims.push(claim.clone()));
        Claimed(self, claim)
    }

    fn count(&self, counts: impl Fn(&Claim) -> bool) -> usize {
        self.0.borrow().iter().filter(|it| counts(it)).count()
    }
}

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        let Self(Roster(claims), own) = self;
        claims.send_modify(|claims| claims.retain(|claim| claim != own));
    }
}

impl Terminals {
    /// Keeps a place for a session until it is listed.
    pub fn claim_seat(&self, id: &SessionId, cwd: &Path) -> Result<Claimed<'_>> {
        let starting = self.roster.count(|it| matches!(it, Claim::Seat(..)));
        if self.sessions.lock().len() + starting >= MAX_SESSIONS {
            return Err(Error::new(
                StatusCode::TOO_MANY_REQUESTS,
                format_args!("{MAX_SESSIONS} sessions are open, which is the limit: close some"),
            ));
        }
        let removes_it = |it: &Claim| matches!(it, Claim::Removal(path) if cwd.starts_with(path));
        if self.roster.count(removes_it) > 0 {
            return Err(Error::conflict(
                "this worktree is being merged or discarded",
            ));
        }
        Ok(self.roster.add(Claim::Seat(id.clone(), cwd.into())))
    }

    /// Keeps new sessions out of a worktree that no session but `own` uses.
    pub fn claim_removal(&self, own: &SessionId, worktree: &Path) -> Result<Claimed<'_>> {
        let uses_it = |other: &Arc<Session>| {
            let record = &other.state().record;
            let base = record.worktree.as_ref().map(|it| &it.repository);
            let mut folders = [Some(&record.cwd), base].into_iter().flatten();
            other.id != *own && folders.any(|it| it.starts_with(worktree))
        };
        let will_use_it =
            |it: &Claim| matches!(it, Claim::Seat(_, cwd) if cwd.starts_with(worktree));
        if self.sessions.lock().iter().any(uses_it) || self.roster.count(will_use_it) > 0 {
            return Err(Error::conflict("another open session uses this worktree"));
        }
        Ok(self.roster.add(Claim::Removal(worktree.into())))
    }
}
