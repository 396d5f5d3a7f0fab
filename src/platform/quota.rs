//! How many things of one kind a principal may keep.

use super::Platform;
use super::api::{Error, Owner, Result};
use super::db::Sql;

#[derive(Clone, Copy)]
pub enum Quota {
    Agents,
    /// Custom and imported ones together.
    Tools,
    ToolKeys,
    McpServers,
    Tasks,
    Workflows,
    /// Those that are not over, and that no task or other execution began.
    Executions,
}

impl Quota {
    /// Refuses one more. Simultaneous requests may each find the last place free.
    pub async fn check(self, platform: &Platform, owner: &Owner) -> Result<()> {
        platform.db.check_room().await?;
        let (table, what) = match self {
            Self::Agents => ("agents", "agents"),
            Self::Tools => ("tools", "tools"),
            Self::ToolKeys => ("tool_keys", "tool keys"),
            Self::McpServers => ("mcp_servers", "MCP servers"),
            Self::Tasks => ("tasks", "tasks"),
            Self::Workflows => ("workflows", "workflows"),
            Self::Executions => ("jobs", "unfinished executions"),
        };
        let (condition, remedy) = match self {
            Self::Executions => (r#"AND kind = '"execution"'"#, "cancel"),
            _ => ("", "delete"),
        };
        let count = format!("SELECT count(*) FROM {table} WHERE owner = $1 {condition}");
        let most = platform.config().work_quota;
        if platform.db.first(&count, &[&owner.key()]).await? >= Some(most) {
            return Err(Error::conflict(format_args!(
                "a principal can have {most} {what}: {remedy} some, or have the operator raise \
                 `work_quota`"
            )));
        }
        Ok(())
    }
}
