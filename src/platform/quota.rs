//! How many things of one kind a principal may keep.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::Platform;
use super::api::{Error, Owner, Result};
use super::db::Sql;

/// Counting reads every row, so each count earns one check without a count for this many rows.
const ROWS_PER_PASS: u32 = 64;
const MAX_HOLDERS: usize = 4096;

/// How many more things an owner is known to have room for.
#[derive(Default)]
pub struct Passes(Mutex<HashMap<(Quota, String), u32>>);

impl Passes {
    fn take(&self, holder: &(Quota, String)) -> bool {
        let mut passes = self.0.lock();
        let left = passes.get_mut(holder).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    }

    /// For one who has `count` of `most`, and is about to make another.
    fn earn(&self, holder: (Quota, String), count: u32, most: u32) {
        let mut passes = self.0.lock();
        if passes.len() >= MAX_HOLDERS {
            passes.clear();
        }
        passes.insert(holder, (count / ROWS_PER_PASS).min((most - count) / 2));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
        let holder = (self, owner.key());
        if platform.passes.take(&holder) {
            return Ok(());
        }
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
        let count = platform.db.first(&count, &[&holder.1]).await?.unwrap_or(0);
        if count >= most {
            return Err(Error::conflict(format_args!(
                "a principal can have {most} {what}: {remedy} some, or have the operator raise \
                 `work_quota`"
            )));
        }
        platform.passes.earn(holder, count, most);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_a_quota_stops_at_it_and_reads_few_rows() {
        let (passes, holder, most) = (Passes::default(), (Quota::Agents, String::new()), 100_000);
        let (mut count, mut rows_read) = (0, 0);
        loop {
            if !passes.take(&holder) {
                rows_read += u64::from(count);
                if count >= most {
                    break;
                }
                passes.earn(holder.clone(), count, most);
            }
            count += 1;
        }
        assert_eq!(count, most);
        assert!(rows_read < 100 * u64::from(most), "{rows_read}");
    }
}
