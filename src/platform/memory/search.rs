//! Finding the memories that best match a query.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::embedder::{self, Model};
use super::index::{Hit, Query};
use super::record::{MAX_EMBEDDED, Memory};
use super::vector::Vector;
use super::{backlog, indexes, store, words};
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Result, Time};

/// How long a search waits for vectors before it makes do with words.
const PATIENCE: Duration = Duration::from_secs(10);

/// How many memories without a vector a search embeds itself.
const MAX_EMBEDDED_NOW: usize = 8;

/// How many more than were asked for get an exact score, in case a sketch misplaced one.
const SPARE: usize = 20;

/// Best first.
pub async fn search(
    platform: &Arc<Platform>,
    agent: &AgentId,
    text: &str,
    limit: usize,
) -> Result<Vec<Memory>> {
    if store::revision(platform, agent).await?.is_none() {
        return Ok(Vec::new());
    }
    // Boxed, so that a run does not carry this state when its agent has no memories.
    Box::pin(rank(platform, agent, text, limit)).await
}

async fn rank(
    platform: &Arc<Platform>,
    agent: &AgentId,
    text: &str,
    limit: usize,
) -> Result<Vec<Memory>> {
    let text = text[..text.floor_char_boundary(MAX_EMBEDDED)].trim();
    let deadline = Instant::now() + PATIENCE;
    let meaning = timeout_at(deadline, embed(platform, text)).await;
    let (model, vector) = meaning.ok().flatten().unzip();
    let query = Arc::new(Query {
        words: words::words(text),
        sketch: vector.as_ref().map(Vector::sketch),
        now: Time::now(),
    });

    let name = embedder::name(platform).await;
    let mut index = indexes::current(platform, agent, name).await?;
    if let Some(model) = model.filter(|_| index.waiting() > 0) {
        platform.memories.backlog.notify_one();
        let query = query.clone();
        let wanted = index.read(move |index| index.most_wanted(&query, MAX_EMBEDDED_NOW));
        let wanted = store::fetch(platform, &wanted.await?).await?;
        // Those that this fails for are still found by their words.
        let _ = timeout_at(deadline, backlog::embed(platform, &model, &wanted)).await;
        index = indexes::current(platform, agent, name).await?;
    }
    let count = limit + vector.as_ref().map_or(0, |_| SPARE);
    let hits = index.read(move |index| index.rank(&query, count)).await?;

    let mut best = rescore(platform, hits, name.zip(vector.as_ref())).await?;
    best.sort_by(|(a, _), (b, _)| a.order(b));
    best.truncate(limit);
    let now = Time::now();
    let serials = Vec::from_iter(best.iter().map(|(hit, _)| hit.serial));
    store::count_access(platform, &serials, now).await?;
    let counted = best.into_iter().map(|(_, memory)| Memory {
        access_count: memory.access_count + 1,
        last_accessed_at: Some(now),
        ..memory
    });
    Ok(counted.collect())
}

async fn embed(platform: &Arc<Platform>, text: &str) -> Option<(Model, Vector)> {
    if text.is_empty() {
        return None;
    }
    let model = embedder::at_hand(platform).await?;
    let vector = model.embed_query(platform, text).await?;
    Some((model, vector))
}

/// Reads the memories that were hit, and replaces each estimated cosine with the true one.
async fn rescore(
    platform: &Platform,
    hits: Vec<Hit>,
    query: Option<(&str, &Vector)>,
) -> Result<Vec<(Hit, Memory)>> {
    let serials = Vec::from_iter(hits.iter().map(|hit| hit.serial));
    let mut hits: HashMap<i64, Hit> = hits.into_iter().map(|hit| (hit.serial, hit)).collect();
    let found = store::fetch(platform, &serials).await?.into_iter();
    let found = found.filter(|stored| stored.memory.details.is_active);
    let scored = found.filter_map(|stored| {
        let mut hit = hits.remove(&stored.serial)?;
        if let (Some((model, asked)), Some(held)) = (query, &stored.vector)
            && model == stored.model
        {
            hit.fit = asked.cosine(&Vector::from_bytes(held)).unwrap_or(hit.fit);
        }
        Some((hit, stored.memory))
    });
    Ok(scored.collect())
}
