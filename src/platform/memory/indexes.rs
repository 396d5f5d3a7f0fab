//! The indexes that this node holds, and keeping each true to the database.

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::index::Index;
use super::store::{self, DELETIONS_KEPT};
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Error, Result};
use crate::platform::db::{Params, Sql};

const MAX_BYTES: usize = 256 << 20;
const MAX_INDEXES: usize = 1024;
const PAGE: usize = 500;

/// Work on an index, or on rows, below these sizes takes less time than waking another thread.
const SMALL_INDEX: usize = 256 << 10;
const FEW_ROWS: usize = 8;

/// With the size of each, the one longest unused first.
#[derive(Default)]
pub struct Indexes(Mutex<IndexMap<AgentId, (Shared, usize)>>);

type Shared = Arc<tokio::sync::Mutex<Index>>;

/// An index, for one search at a time.
pub struct Held(OwnedMutexGuard<Index>);

impl Indexes {
    async fn hold(&self, agent: &AgentId) -> Held {
        let index = {
            let mut all = self.0.lock();
            let entry = all.shift_remove(agent).unwrap_or_default();
            all.insert(agent.clone(), entry.clone());
            if all.len() > MAX_INDEXES {
                all.shift_remove_index(0);
            }
            entry.0
        };
        Held(index.lock_owned().await)
    }

    /// Makes room for the index of `agent`, which has reached `bytes`.
    fn weigh(&self, agent: &AgentId, bytes: usize) {
        let mut all = self.0.lock();
        if let Some((_, size)) = all.get_mut(agent) {
            *size = bytes;
        }
        let total: usize = all.values().map(|(_, size)| size).sum();
        let mut excess = total.saturating_sub(MAX_BYTES);
        all.retain(|other, (_, size)| {
            let stays = excess == 0 || other == agent;
            if !stays {
                excess = excess.saturating_sub(*size);
            }
            stays
        });
    }
}

impl Held {
    pub fn waiting(&self) -> usize {
        self.0.waiting()
    }

    pub async fn read<T: Send + 'static>(
        self,
        work: impl FnOnce(&Index) -> T + Send + 'static,
    ) -> Result<T> {
        let is_long = self.0.bytes() > SMALL_INDEX;
        run(is_long, move || work(&self.0)).await
    }
}

async fn run<T: Send + 'static>(
    is_long: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    match is_long {
        true => (tokio::task::spawn_blocking(work).await).map_err(Error::internal),
        false => Ok(work()),
    }
}

/// The agent's index, with every change that was committed before this call. Safe to cancel:
/// applying a change twice does no harm.
pub async fn current(platform: &Platform, agent: &AgentId, model: Option<&str>) -> Result<Held> {
    let indexes = &platform.memories.indexes;
    let mut held = indexes.hold(agent).await;
    let revision = store::revision(platform, agent).await?.unwrap_or(0);
    let lag = revision - held.0.revision;
    if held.0.model.as_deref() != model
        || held.0.is_worn()
        || !(0..DELETIONS_KEPT / 2).contains(&lag)
    {
        *held.0 = Index::new(model.map(str::to_owned));
    }
    let mut after = held.0.revision;
    if after == revision {
        return Ok(held);
    }
    let is_long = revision - after > FEW_ROWS as i64;
    let deleted = "SELECT serial FROM memory_deletions WHERE agent_id = $1 AND revision > $2";
    for serial in platform.db.all(deleted, &[agent, &after]).await? {
        held.0.remove(serial);
    }
    loop {
        let changed = "agent_id = $1 AND revision > $2 ORDER BY revision LIMIT $3";
        let params: Params = &[agent, &after, &PAGE];
        let page = store::select(platform, changed, params, is_long).await?;
        let next = page.get(PAGE - 1).map(|last| last.revision);
        let apply = move || {
            page.iter().for_each(|stored| held.0.put(stored));
            held
        };
        held = run(is_long, apply).await?;
        indexes.weigh(agent, held.0.bytes());
        match next {
            Some(next) => after = next,
            None => break,
        }
    }
    held.0.revision = revision;
    Ok(held)
}
