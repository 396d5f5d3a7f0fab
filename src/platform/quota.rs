//! How much work one principal may keep.

use crate::platform::Platform;
use crate::platform::api::{Error, Owner, Result};
use crate::platform::db::Sql;

#[derive(Clone, Copy)]
pub enum Quota {
    Tasks,
    Workflows,
    /// Those that are not over, and that no task or other execution began.
    Executions,
}

impl Quota {
    /// Refuses one more. Simultaneous requests may each find the last place free.
    pub async fn check(self, platform: &Platform, owner: &Owner) -> Result<()> {
        platform.db.check_room().await?;
        let (count, what, remedy) = match self {
            Self::Tasks => (
                "SELECT count(*) FROM tasks WHERE owner = $1",
                "tasks",
                "delete",
            ),
            Self::Workflows => (
                "SELECT count(*) FROM workflows WHERE owner = $1",
                "workflows",
                "delete",
            ),
            Self::Executions => (
                r#"SELECT count(*) FROM jobs WHERE owner = $1 AND kind = '"execution"'"#,
                "unfinished executions",
                "cancel",
            ),
        };
        let most = platform.config().work_quota;
        if platform.db.first(count, &[&owner.key()]).await? >= Some(most) {
            return Err(Error::conflict(format_args!(
                "a principal can have {most} {what}: {remedy} some, or have the operator raise \
                 `work_quota`"
            )));
        }
        Ok(())
    }
}
