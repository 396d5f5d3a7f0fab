//! Agents' wallets on EVM chains.

use std::sync::Arc;

use super::Platform;
use super::api::Result;
use super::db::{Param, Sql};

pub async fn has_active(platform: &Arc<Platform>, agent: &impl Param) -> Result<bool> {
    let find = "SELECT active FROM wallets WHERE agent_id = $1 AND active = 1 LIMIT 1";
    Ok(platform.db.first(find, &[agent]).await?.unwrap_or(false))
}
