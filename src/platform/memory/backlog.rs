//! Giving vectors to the memories that lack one from the present model.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::embedder::{self, Model};
use super::record::MAX_EMBEDDED;
use super::store::{self, Stored};
use crate::config::Embeddings;
use crate::platform::api::{Error, Result};
use crate::platform::db::Sql;
use crate::platform::{Platform, offload};

const BATCH: usize = 32;

/// Between attempts. The embedder has longer pauses of its own, so these cost next to nothing.
const PAUSE: Duration = Duration::from_secs(1);

/// Starts the task that does so. It sleeps while there is nothing to do.
pub fn start(platform: &Arc<Platform>) {
    if matches!(platform.config().embeddings, Embeddings::None) {
        return;
    }
    let shared = platform.clone();
    platform.spawn(async move {
        loop {
            let platform = shared.clone();
            match offload::movable(async move { work(&platform).await }).await {
                Ok(true) => {}
                Ok(false) => shared.memories.backlog.notified().await,
                Err(error) => {
                    tracing::debug!("cannot embed memories yet: {error}");
                    let pause = shared.memories.embedder.pause_left().max(PAUSE);
                    tokio::time::sleep(pause).await;
                }
            }
        }
    });
}

/// Does one batch, and tells whether there was one.
async fn work(platform: &Arc<Platform>) -> Result<bool> {
    let any = "SELECT serial FROM memories LIMIT 1";
    if platform.db.first::<i64>(any, &[]).await?.is_none() {
        return Ok(false);
    }
    let unavailable = || Error::bad_gateway("the model is unavailable");
    let name = embedder::name(platform).await.ok_or_else(unavailable)?;
    if next_batch(platform, name, 1).await?.is_empty() {
        return Ok(false);
    }
    let model = embedder::when_ready(platform).await;
    let model = model.ok_or_else(unavailable)?;
    let _one_node_at_a_time = platform.locks.acquire("memory backlog").await?;
    embed(platform, &model, &next_batch(platform, name, BATCH).await?).await?;
    Ok(true)
}

/// Those that never had a vector come first. `<>` would not use the index.
async fn next_batch(platform: &Platform, name: &str, size: usize) -> Result<Vec<Stored>> {
    for side in ['<', '>'] {
        let stale = format!("model {side} $1 ORDER BY model, serial LIMIT $2");
        let batch = store::select(platform, &stale, &[&name, &size], false).await?;
        if !batch.is_empty() {
            return Ok(batch);
        }
    }
    Ok(Vec::new())
}

pub(super) async fn embed(platform: &Platform, model: &Model, batch: &[Stored]) -> Result<()> {
    let texts = batch.iter().map(|stored| {
        let mut text = stored.memory.details.text();
        text.truncate(text.floor_char_boundary(MAX_EMBEDDED));
        text
    });
    let vectors = model.embed(platform, texts.collect()).await?;
    let mut by_agent = IndexMap::<_, Vec<_>>::new();
    for (stored, vector) in batch.iter().zip(vectors) {
        let own = by_agent.entry(&stored.memory.details.agent_id).or_default();
        own.push((stored, vector.map(|vector| vector.to_bytes())));
    }
    for (agent, vectors) in by_agent {
        store::attach(platform, agent, &model.name, vectors).await?;
    }
    Ok(())
}
