//! What agents remember from one session to the next.

use std::sync::Arc;

use super::Platform;
use super::api::Result;
use super::db::Param;

/// The summaries of the `limit` memories that best match `query`, best first.
pub async fn recall(
    _platform: &Arc<Platform>,
    _agent: &impl Param,
    _query: &str,
    _limit: usize,
) -> Result<Vec<String>> {
    Ok(Vec::new())
}

/// Keeps something drawn from a conversation, unless the agent remembers just that already.
pub async fn remember(
    _platform: &Arc<Platform>,
    _agent: &impl Param,
    _session: Option<&impl Param>,
    _content: &str,
) -> Result<()> {
    Ok(())
}
