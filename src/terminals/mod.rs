//! Coding agents and shells in terminals that outlive the node. `docs/terminals.md` has the API.
//!
//! A [`holder`] process owns each terminal. Here a [`driver`] follows each holder, and moves the
//! session's [`ledger`] of turns by what the agent's [`transcript`] records.

mod agent;
mod attach;
mod batch;
mod command;
mod driver;
mod error;
mod extract;
mod fields;
mod finish;
mod git;
mod holder;
mod id;
mod launch;
mod ledger;
mod life;
mod project;
mod prompt;
mod record;
mod roster;
mod routes;
mod session;
mod store;
mod task;
mod text;
mod tools;
mod transcript;
mod turn;
mod worktree;
mod write_back;

#[cfg(test)]
pub use self::transcript::fuzz;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::attach::{Control, send};
use self::error::{Error, Result};
pub use self::holder::run_if_asked as hold_if_asked;
use self::id::Owner;
use self::record::View;
use self::roster::Roster;
use self::session::Session;
use self::store::Store;
pub use self::text::MAX_PROMPT;
pub use self::turn::{Turn, TurnState};
use crate::access::{Class, Grants};
use crate::part::{Context, Part};

struct Terminals {
    /// Holds the sessions' folders and worktrees.
    folder: PathBuf,
    /// Where programs on this machine reach the node.
    url: String,
    store: Store,
    /// How long a closed session is kept.
    history: Option<Duration>,
    grants: Arc<Grants>,
    /// The open ones, in the order in which they are listed.
    sessions: Mutex<Vec<Arc<Session>>>,
    roster: Roster,
    stop: CancellationToken,
}

pub async fn open(context: &Context<'_>) -> anyhow::Result<Part> {
    let state = context.state.path().canonicalize()?;
    let terminals = Arc::new(Terminals {
        folder: state.join("terminals"),
        url: context.url.clone(),
        store: Store::new(state.join("terminals.db")),
        history: context.bridge.config().history(),
        grants: context.bridge.grants().clone(),
        sessions: Mutex::default(),
        roster: Default::default(),
        stop: context.stop.clone(),
    });
    if terminals.store.exists()
        && let Err(error) = terminals.restore().await
        // Only a database that has yet to get its tables needs room to be opened.
        && !error.is_disk_full()
    {
        return Err(error.into());
    }
    Ok(Part {
        class: Class::Terminals,
        routes: Box::new(|| routes::all(terminals)),
        refuse: |problem| Error::from(problem).into_response(),
        keys: None,
    })
}

impl Terminals {
    fn visible(&self, asker: Owner) -> Vec<Arc<Session>> {
        let sessions = self.sessions.lock();
        sessions
            .iter()
            .filter(|it| asker.sees(it.owner))
            .cloned()
            .collect()
    }

    fn find(&self, asker: Owner, id: &str) -> Result<Arc<Session>> {
        let sessions = self.sessions.lock();
        let found = sessions
            .iter()
            .find(|it| it.id.as_str() == id && asker.sees(it.owner));
        (found.cloned()).ok_or_else(|| Error::not_found(format_args!("no open session {id:?}")))
    }

    /// The session with this id, or else the only one with this title, in any case.
    fn find_named(&self, asker: Owner, name: &str) -> Result<Arc<Session>> {
        self.find(asker, name).or_else(|missing| {
            let (mut titled, wanted) = (self.visible(asker), name.trim().to_lowercase());
            titled.retain(|it| it.state().record.title.to_lowercase() == wanted);
            match titled.len() {
                0 | 1 => titled.pop().ok_or(missing),
                count => Err(Error::conflict(format_args!(
                    "{count} open sessions have the title {name:?}: use an id"
                ))),
            }
        })
    }

    fn view(&self, session: &Session) -> View {
        let state = session.state();
        state.record.clone().view(&self.url, state.activity())
    }
}
