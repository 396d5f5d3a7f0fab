//! What agents remember from one session to the next.
//!
//! The database holds the memories and their vectors. Each node keeps an [`index`] of those agents
//! that it has searched lately, and checks it against the agent's revision before each search.

mod backlog;
mod embedder;
mod index;
mod indexes;
mod record;
mod routes;
mod search;
mod store;
pub mod tools;
mod vector;
mod words;

use std::sync::Arc;

use tokio::sync::Notify;

pub use self::backlog::start;
use self::embedder::Embedder;
use self::indexes::Indexes;
use self::record::{Fields, MAX_CONTENT, Memory, Source};
pub use self::routes::routes;
use super::Platform;
use super::agents::AgentId;
use super::api::Result;
use super::sessions::SessionId;

#[derive(Default)]
pub struct Memories {
    embedder: Embedder,
    indexes: Indexes,
    /// Signals that some memory may lack its vector.
    backlog: Notify,
}

/// The summaries of the `limit` memories that best match `query`, best first.
pub async fn recall(
    platform: &Arc<Platform>,
    agent: &AgentId,
    query: &str,
    limit: usize,
) -> Result<Vec<String>> {
    let found = search::search(platform, agent, query, limit).await?;
    Ok(found.into_iter().map(|it| it.details.summary).collect())
}

/// Keeps something drawn from a conversation, unless the agent remembers just that already.
pub async fn remember(
    platform: &Arc<Platform>,
    agent: &AgentId,
    session: Option<&SessionId>,
    content: &str,
) -> Result<()> {
    let fields = Fields {
        content: Some(content[..content.floor_char_boundary(MAX_CONTENT)].to_owned()),
        session_id: session.cloned(),
        ..Fields::default()
    };
    let memory = Memory::new(agent.clone(), fields, Source::Auto)?;
    store::add(platform, memory).await.map(drop)
}
