//! Tasks: work that an agent does later, or again and again.

use std::sync::Arc;

use super::Platform;
use super::api::Result;
use super::db::{Json, Param, Sql};

pub type Task = serde_json::Value;

/// Newest first.
pub async fn of_session(platform: &Arc<Platform>, session: &impl Param) -> Result<Vec<Task>> {
    let find = "SELECT details FROM tasks WHERE session_id = $1 ORDER BY id DESC";
    let rows: Vec<Json<Task>> = platform.db.all(find, &[session]).await?;
    Ok(rows.into_iter().map(|row| row.0).collect())
}
