//! The net change of an environment since a snapshot.

use std::hash::{Hash, Hasher};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Overlay, Row};

#[derive(Clone, Default, serde::Serialize, JsonSchema)]
pub struct Diff {
    pub inserts: Vec<Entry>,
    pub updates: Vec<Update>,
    pub deletes: Vec<Entry>,
}

/// A row that was made or removed.
#[derive(Clone, JsonSchema)]
#[schemars(with = "Columns", rename = "Row")]
pub struct Entry(pub Row);

/// A row that was changed. Like a whole row, it is written with its `__table__`.
#[derive(Clone, JsonSchema)]
pub struct Update {
    #[schemars(with = "Columns")]
    pub before: Row,
    #[schemars(with = "Columns")]
    pub after: Row,
}

type Columns = serde_json::Map<String, serde_json::Value>;

impl Diff {
    pub fn since(overlay: &Overlay, position: usize) -> Self {
        let mut ends = IndexMap::new();
        for change in overlay.log.iter().skip(position) {
            if !change.row().layout().table.hidden {
                let (_, last) = ends
                    .entry(Identity(change.row()))
                    .or_insert((&change.before, &None));
                *last = &change.after;
            }
        }
        let mut diff = Self::default();
        for (first, last) in ends.into_values() {
            match (first.clone(), last.clone()) {
                (None, Some(row)) => diff.inserts.push(Entry(row)),
                (Some(row), None) => diff.deletes.push(Entry(row)),
                (Some(before), Some(after)) if before != after => {
                    diff.updates.push(Update { before, after })
                }
                _ => {}
            }
        }
        diff
    }
}

impl Update {
    /// The columns that differ.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let pairs = self.before.columns().zip(self.after.cells());
        pairs
            .filter(|((_, old), new)| old != new)
            .map(|((name, _), _)| name)
    }
}

/// Compares rows by table and primary key.
pub(super) struct Identity<'a>(pub &'a Row);

impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.layout().table.name == other.0.layout().table.name
            && self.0.indexed(0).eq(other.0.indexed(0))
    }
}

impl Eq for Identity<'_> {}

impl Hash for Identity<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.indexed(0).for_each(|cell| cell.hash(state));
    }
}

const TABLE: &str = "__table__";

fn write_columns<M: SerializeMap>(row: &Row, mut map: M) -> Result<M::Ok, M::Error> {
    for (name, cell) in row.columns() {
        map.serialize_entry(name, &cell.to_json())?;
    }
    map.end()
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        write_columns(self, to.serialize_map(None)?)
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry(TABLE, self.0.layout().table.name)?;
        write_columns(&self.0, map)
    }
}

impl Serialize for Update {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry(TABLE, self.after.layout().table.name)?;
        map.serialize_entry("before", &self.before)?;
        map.serialize_entry("after", &self.after)?;
        map.end()
    }
}
