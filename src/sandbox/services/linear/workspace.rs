//! The rows, as one request reads and writes them.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::entity::{Entity, Link};
use super::error::{Error, Result};
use super::tables::{CLOCK, ORGANIZATIONS};
use crate::sandbox::rows::{Fields, Row, Transaction, fields};
use crate::sandbox::service::Budget;

/// A step is a row read or a test of a filter. A field of the reply takes several.
const STEPS: usize = 1_000_000;

pub struct Workspace<'a, 't> {
    pub tx: &'a mut Transaction<'t>,
    pub user: &'a str,
    pub budget: Budget,
}

impl<'a, 't> Workspace<'a, 't> {
    pub fn new(tx: &'a mut Transaction<'t>, user: &'a str) -> Self {
        Self {
            tx,
            user,
            budget: Budget::new(STEPS),
        }
    }

    /// By its id, or by the name that people use: an issue's identifier, a team's key, or `me`.
    pub fn get(&self, entity: Entity, id: &str) -> Result<Row> {
        let table = entity.table();
        let by = |column| {
            self.tx
                .find(table, column, id.to_uppercase())
                .into_iter()
                .next()
        };
        let row = self.tx.get(table, id).or_else(|| match entity {
            Entity::Issue => by("identifier"),
            Entity::Team => by("key"),
            Entity::User if id == "me" => self.tx.get(table, self.user),
            _ => None,
        });
        row.ok_or_else(|| Error::NotFound {
            entity,
            id: id.to_owned(),
        })
    }

    /// Like [`Self::get`], where an archived row counts as gone.
    pub fn live(&self, entity: Entity, id: &str) -> Result<Row> {
        let row = self.get(entity, id)?;
        is_live(&row).then_some(row).ok_or_else(|| Error::NotFound {
            entity,
            id: id.to_owned(),
        })
    }

    pub fn organization(&self) -> Option<Row> {
        self.tx.scan(&ORGANIZATIONS).next()
    }

    pub fn organization_id(&self) -> Option<String> {
        self.organization()
            .map(|organization| organization.str("id").to_owned())
    }

    pub fn find(&self, entity: Entity, column: &str, value: &str) -> Result<Vec<Row>> {
        let rows = self.tx.find(entity.table(), column, value);
        self.budget.spend(1 + rows.len())?;
        Ok(rows)
    }

    /// The rows that `link` leads to, archived ones included.
    pub fn follow(&self, row: &Row, link: Link) -> Result<Vec<Row>> {
        let rows: Vec<_> = match link {
            Link::One(entity, column) => row
                .text(column)
                .and_then(|id| self.tx.get(entity.table(), id))
                .into_iter()
                .collect(),
            Link::Many(entity, column) => return self.find(entity, column, row.str("id")),
            Link::Through(entity, table, from, to) => {
                let pairs = self
                    .tx
                    .find(table, from, row.str("id"))
                    .into_iter()
                    .filter(is_live);
                pairs
                    .filter_map(|pair| self.tx.get(entity.table(), pair.str(to)))
                    .collect()
            }
            Link::All(entity) => self.tx.scan(entity.table()).collect(),
            Link::Nothing => Vec::new(),
        };
        self.budget.spend(1 + 3 * rows.len())?;
        Ok(rows)
    }

    /// The live rows that one of `entity`'s fields leads to.
    pub fn related(&self, entity: Entity, row: &Row, field: &str) -> Result<Vec<Row>> {
        let mut rows = self.follow(row, entity.link(field).unwrap_or(Link::Nothing))?;
        rows.retain(is_live);
        Ok(rows)
    }

    /// The present, but later than every row's `createdAt`: lists rely on the order of the rows.
    pub fn now(&mut self) -> DateTime<Utc> {
        let seeded = self
            .tx
            .get(&CLOCK, "seed")
            .and_then(|clock| clock.timestamp("createdAt"))
            .unwrap_or_default();
        let floor = Utc::now()
            .timestamp_millis()
            .max(seeded.timestamp_millis() + 1);
        DateTime::from_timestamp_millis(self.tx.next_number("clock", floor)).unwrap_or_default()
    }

    /// The id that the caller chose, or else a new one.
    pub fn new_id(&self, entity: Entity, chosen: Option<&str>) -> Result<String> {
        match chosen {
            Some(id) if id.is_empty() || self.tx.get(entity.table(), id).is_some() => {
                Err(Error::invalid(format!("the id {id:?} is empty or in use")))
            }
            Some(id) => Ok(id.to_owned()),
            None => Ok(Uuid::new_v4().to_string()),
        }
    }

    pub fn insert(&mut self, entity: Entity, id: Option<&str>, mut fields: Fields) -> Result<Row> {
        let (id, now) = (self.new_id(entity, id)?, self.now());
        fields.extend(fields! { "id" => id, "createdAt" => now, "updatedAt" => now });
        Ok(self.tx.insert(entity.table(), fields))
    }

    pub fn update(&mut self, row: &Row, mut fields: Fields) -> Row {
        fields.set("updatedAt", self.now());
        self.tx.update(row, fields)
    }

    pub fn archive(&mut self, entity: Entity, id: &str) -> Result<Row> {
        let row = self.live(entity, id)?;
        let now = self.now();
        Ok(self.update(&row, fields! { "archivedAt" => now }))
    }

    /// Refuses a parent that is `row` or lies below it.
    pub fn check_parent(&self, entity: Entity, row: &Row, parent: &Row) -> Result<()> {
        let mut ancestor = Some(parent.clone());
        while let Some(above) = ancestor {
            if above.str("id") == row.str("id") {
                return Err(Error::invalid("parentId would make it its own ancestor"));
            }
            ancestor = self.follow(&above, Link::One(entity, "parentId"))?.pop();
        }
        Ok(())
    }
}

pub fn is_live(row: &Row) -> bool {
    row.is_null("archivedAt")
}
