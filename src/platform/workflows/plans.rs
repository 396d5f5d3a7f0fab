//! Stored definitions, and the plans of those run lately. A stored definition never changes, so
//! no node's copy can go stale.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::plan::Plan;
use crate::platform::api::{Error, Result};
use crate::platform::db::Sql;

/// Of the definitions' text.
const MAX_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Plans(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    plans: HashMap<String, Arc<Plan>>,
    bytes: usize,
}

impl Plans {
    pub(super) async fn get(&self, db: &impl Sql, id: &str) -> Result<Arc<Plan>> {
        if let Some(plan) = self.0.lock().plans.get(id) {
            return Ok(plan.clone());
        }
        let content = text(db, id).await?;
        let definition = serde_json::from_str(&content).map_err(Error::internal)?;
        let plan = Arc::new(Plan::new(definition)?);

        let mut kept = self.0.lock();
        if kept.bytes + content.len() > MAX_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += content.len();
        kept.plans.insert(id.to_owned(), plan.clone());
        Ok(plan)
    }
}

pub(super) async fn text(db: &impl Sql, id: &str) -> Result<String> {
    let find = "SELECT content FROM definitions WHERE id = $1";
    let content = db.first(find, &[&id]).await?;
    content.ok_or_else(|| Error::not_found("definition", id))
}
