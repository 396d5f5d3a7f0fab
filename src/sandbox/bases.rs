//! The templates whose rows are in memory.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::id::TemplateId;
use super::memory::{Charge, Gauge};
use super::rows::Base;
use super::service::Service;
use super::storage::Sql;
use super::{Error, Result, Sandbox, limits};
use crate::store::Held;

/// A template's rows, which count against the node's memory for as long as anything holds them.
pub struct Resident {
    pub base: Base,
    pub charge: Charge,
}

impl Resident {
    pub fn new(base: Base, memory: &Gauge) -> Arc<Self> {
        let charge = memory.charge(base.weight());
        Arc::new(Self { base, charge })
    }
}

#[derive(Default)]
pub struct Bases {
    loaded: Mutex<Loaded>,
    /// So that a crowd of first callers loads a template once.
    loading: Mutex<()>,
}

/// The node's thread locks this, and freeing a large template takes a while: do that outside.
#[derive(Default)]
struct Loaded {
    all: HashMap<TemplateId, Weak<Resident>>,
    /// The last to be loaded, kept for the next environment.
    spares: VecDeque<(TemplateId, Arc<Resident>)>,
}

impl Sandbox {
    /// A template's rows, for a worker that does not hold the database.
    pub fn base(&self, service: &Service, id: TemplateId) -> Result<Arc<Resident>> {
        if let Some(resident) = self.bases.peek(id) {
            return Ok(resident);
        }
        let _alone = self.bases.loading.lock();
        if let Some(resident) = self.bases.peek(id) {
            return Ok(resident);
        }
        self.relieve_memory(0);
        let resident = Resident::new(self.read_base(service, id)?, &self.memory);

        let mut loaded = self.bases.loaded.lock();
        loaded.all.retain(|_, it| it.strong_count() > 0);
        loaded.all.insert(id, Arc::downgrade(&resident));
        loaded.spares.push_front((id, resident.clone()));
        let oldest =
            (loaded.spares.len() > limits::SPARE_TEMPLATES).then(|| loaded.spares.pop_back());
        drop(loaded);
        drop(oldest);
        Ok(resident)
    }

    /// Others get the database between two parts, and may delete the template.
    fn read_base(&self, service: &Service, id: TemplateId) -> Result<Base> {
        let count = "SELECT count(*) FROM template_parts WHERE template = ?";
        let count = self.storage.wait().number(count, [id])?;
        let read = |position: i64| -> anyhow::Result<Vec<u8>> {
            let sql = "SELECT content FROM template_parts WHERE template = ? AND position = ?";
            let part = self
                .storage
                .wait()
                .one(sql, (id, position), |row| row.get(0))?;
            Ok(part.ok_or_else(|| Error::not_found(format_args!("template {id}")))?)
        };
        Ok(Base::decode(service.tables, (0..count.max(1)).map(read))?)
    }
}

impl Bases {
    pub fn peek(&self, id: TemplateId) -> Option<Arc<Resident>> {
        self.loaded.lock().all.get(&id)?.upgrade()
    }

    pub fn drop_spares(&self) {
        let spares = std::mem::take(&mut self.loaded.lock().spares);
        drop(spares);
    }

    /// Whether [`Self::collect`] has anything to do.
    pub fn has_garbage(db: &Held) -> Result<bool> {
        Ok(!unused(db)?.is_empty() || db.can_shrink())
    }

    /// Deletes the retired templates that nothing uses any more.
    pub fn collect(&self, mut db: Held) -> Result<()> {
        for id in unused(&db)? {
            db.run("DELETE FROM templates WHERE id = ?", [id])?;
            let resident = self.peek(id);
            self.loaded.lock().spares.retain(|(spare, _)| *spare != id);
            drop(resident);
        }
        db.shrink();
        Ok(())
    }
}

fn unused(db: &Connection) -> Result<Vec<TemplateId>> {
    db.all(
        "SELECT id FROM templates WHERE retired
         AND NOT EXISTS (SELECT 1 FROM tests WHERE template = templates.id)
         AND NOT EXISTS (SELECT 1 FROM environments WHERE template = templates.id)",
        [],
        |row| row.get(0),
    )
}
