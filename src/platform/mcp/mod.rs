//! MCP servers, whose tools agents use.

use crate::config::Secret;

/// A sandbox environment's MCP server, lent to one run.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lent {
    pub environment_id: String,
    pub token: Secret,
}
