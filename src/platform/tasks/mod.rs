//! Tasks: work that an agent does later, or again and again.

mod brief;
mod progress;
mod routes;
mod runner;
mod task;
mod tool;

pub use self::routes::routes;
pub use self::runner::attend;
pub use self::task::Task;
pub use self::tool::LIST_DUE_TASKS;
use super::Platform;
use super::api::{Page, Result, text_id};
use super::db::{Json, Params};
use super::sessions::SessionId;

text_id!(TaskId);

/// Newest first.
pub async fn of_session(platform: &Platform, session: &SessionId) -> Result<Vec<Task>> {
    let page = Page::default();
    let params: Params = &[&page.limit(), &page.offset(), session];
    select(platform, "session_id = $3", params).await
}

/// The first two of `params` are the limit and the offset.
async fn select(platform: &Platform, condition: &str, params: Params<'_>) -> Result<Vec<Task>> {
    let find =
        format!("SELECT details FROM tasks WHERE {condition} ORDER BY id DESC LIMIT $1 OFFSET $2");
    let rows: Vec<Json<task::Record>> = platform.db.page(&find, params).await?;
    Ok(rows.into_iter().map(|row| row.0.task).collect())
}
