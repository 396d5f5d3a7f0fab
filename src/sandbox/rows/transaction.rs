//! One call's view of an environment.

use std::sync::Arc;

use super::overlay::Slot;
use super::schema::COUNTERS;
use super::{Base, Cell, Fields, Key, Layout, Overlay, Row, Table, Type, fields, layout};

/// How much one environment may write in its life.
#[derive(Clone, Copy)]
pub struct Quota {
    pub changes: usize,
    pub bytes: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{table} has no column {column}")]
    NoColumn { table: &'static str, column: String },
    #[error("{column} of {table} must be of type {}", format!("{kind:?}").to_lowercase())]
    WrongType {
        table: &'static str,
        column: String,
        kind: Type,
    },
    #[error("a row of {table} needs its {column}")]
    NoKey {
        table: &'static str,
        column: &'static str,
    },
    #[error("{0} already has a row with this key")]
    Duplicate(&'static str),
    #[error("the key of a row of {0} cannot change")]
    KeyChanged(&'static str),
    #[error("the row of {0} no longer exists")]
    Gone(&'static str),
    #[error("the environment is full: it takes at most {0} {1}")]
    Full(usize, &'static str),
}

/// A point to which a transaction can go back.
#[derive(Clone, Copy)]
pub struct Savepoint(usize);

/// Reads see the transaction's own writes, in the order in which the rows were made.
///
/// A write does not return an error. The first one that cannot be done spoils the transaction:
/// nothing of it is kept, and the caller is told why in place of the handler's reply. Unless it is
/// committed, a transaction undoes itself when dropped.
pub struct Transaction<'a> {
    pub(super) base: &'a Base,
    overlay: &'a mut Overlay,
    quota: Quota,
    start: usize,
    error: Option<WriteError>,
}

impl<'a> Transaction<'a> {
    pub fn begin(base: &'a Base, overlay: &'a mut Overlay, quota: Quota) -> Self {
        let start = overlay.position();
        Self {
            base,
            overlay,
            quota,
            start,
            error: None,
        }
    }

    /// Why the transaction is spoilt, if it is.
    pub fn error(&self) -> Option<&WriteError> {
        self.error.as_ref()
    }

    /// Keeps the writes, if there are any, once `store` has taken them.
    pub fn commit(
        mut self,
        store: impl FnOnce(usize, Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        if let Some(error) = self.error.take() {
            return Err(error.into());
        }
        if self.overlay.position() > self.start {
            store(self.start, self.overlay.encode(self.start)?)?;
            self.start = self.overlay.position();
        }
        Ok(())
    }

    pub fn get(&self, table: &Table, key: impl Into<Key>) -> Option<Row> {
        let (number, layout) = self.open(table);
        let parts = key.into().0.into_iter().zip(&layout.indexes[0]);
        let key: Option<Vec<_>> = parts
            .map(|(cell, &place)| cell.into_type(layout.kind(place)))
            .collect();
        self.look_up(number, 0, &key?)
            .next()
            .map(|(_, row)| row.clone())
    }

    pub fn scan(&self, table: &Table) -> impl Iterator<Item = Row> + use<'_, 'a> {
        let (number, _) = self.open(table);
        let seeded = &self.base.tables[number as usize].rows;
        let rows = &self.overlay.rows;
        let kept = (0..).zip(seeded).filter_map(move |(position, row)| {
            rows.get(&(number, position))
                .map_or(Some(row), Option::as_ref)
        });
        let added = rows.range((number, seeded.len() as u32)..=(number, u32::MAX));
        kept.chain(added.filter_map(|(_, row)| row.as_ref()))
            .cloned()
    }

    /// The rows whose `column` holds `value`, which may be null. It scans unless the column is
    /// indexed or is the whole key.
    pub fn find(&self, table: &Table, column: &str, value: impl Into<Cell>) -> Vec<Row> {
        let (number, layout) = self.open(table);
        let Some(place) = layout.place(column) else {
            return Vec::new();
        };
        let Some(value) = value.into().into_type(layout.kind(place)) else {
            return Vec::new();
        };
        let Some(index) = layout.indexes.iter().position(|index| *index == [place]) else {
            return self
                .scan(table)
                .filter(|row| row.cells()[place] == value)
                .collect();
        };
        let value = [value];
        let mut found: Vec<_> = self.look_up(number, index, &value).collect();
        found.sort_by_key(|(slot, _)| *slot);
        found.into_iter().map(|(_, row)| row.clone()).collect()
    }

    /// Like [`Self::find`] for an indexed column, but it reads only the rows that are asked for,
    /// from either end. A seeded row that was changed to `value` follows those that always had it.
    pub fn matching<V: Into<Cell>>(
        &self,
        table: &Table,
        column: &str,
        value: V,
    ) -> impl DoubleEndedIterator<Item = Row> + use<'_, 'a, V> {
        let (number, layout) = self.open(table);
        let index = table.indexes.iter().position(|name| *name == column);
        let index = 1 + index.unwrap_or_else(|| panic!("{column} has no index"));
        let place = layout.indexes[index][0];
        let value = value.into();
        let hash = layout::hash([&value].into_iter());
        let seeded = &self.base.tables[number as usize];
        let written = self.overlay.candidates(number, index, hash);
        let newcomers = written.filter(move |&position| {
            let before = seeded.rows.get(position as usize);
            before.is_none_or(|row| layout::hash(row.indexed(index)) != hash)
        });
        (seeded.candidates(index, hash).chain(newcomers))
            .filter_map(move |position| self.overlay.row(self.base, (number, position)))
            .filter(move |row| row.cells()[place] == value)
            .cloned()
    }

    /// The row that was made last, of those that remain.
    pub fn last(&self, table: &Table) -> Option<Row> {
        let (number, _) = self.open(table);
        let (_, end) = self.overlay.unused_slot(self.base, number);
        let row = |position| self.overlay.row(self.base, (number, position));
        (0..end).rev().find_map(row).cloned()
    }

    /// Adds a row, and gives it as stored. Columns that `fields` omits get their defaults.
    pub fn insert(&mut self, table: &Table, fields: Fields) -> Row {
        let (number, layout) = self.open(table);
        let (row, filled) = layout.fill(layout.defaults(), fields);
        let slot = filled.and_then(|()| match self.slot_of(&row) {
            Ok(_) => Err(WriteError::Duplicate(table.name)),
            Err(_) => Ok(self.overlay.unused_slot(self.base, number)),
        });
        self.write(slot, Some(row.clone()));
        row
    }

    /// Writes `fields`, and no others, to the present row with `row`'s key, and gives the result.
    pub fn update(&mut self, row: &Row, fields: Fields) -> Row {
        let slot = self.slot_of(row);
        let present = slot
            .as_ref()
            .ok()
            .and_then(|&slot| self.overlay.row(self.base, slot));
        let (updated, filled) = row
            .layout()
            .fill(present.unwrap_or(row).cells().into(), fields);
        let slot = filled.and(match updated.indexed(0).eq(row.indexed(0)) {
            true => slot,
            false => Err(WriteError::KeyChanged(row.layout().table.name)),
        });
        self.write(slot, Some(updated.clone()));
        updated
    }

    /// Removes the row with `row`'s key, if it is still there.
    pub fn delete(&mut self, row: &Row) {
        if let slot @ Ok(_) = self.slot_of(row) {
            self.write(slot, None);
        }
    }

    /// A number above every earlier one of this name, and no less than `floor`.
    pub fn next_number(&mut self, name: &str, floor: i64) -> i64 {
        let Some(counter) = self.get(&COUNTERS, name) else {
            self.insert(&COUNTERS, fields! { "name" => name, "last" => floor });
            return floor;
        };
        let next = floor.max(
            counter
                .integer("last")
                .unwrap_or_default()
                .saturating_add(1),
        );
        self.update(&counter, fields! { "last" => next });
        next
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.overlay.position())
    }

    /// Undoes the writes since `savepoint`. A spoilt transaction stays spoilt.
    pub fn roll_back(&mut self, savepoint: Savepoint) {
        self.overlay.rewind(savepoint.0.max(self.start));
    }

    /// Rises with each write to the environment, and lasts: a sync token that needs no row.
    pub fn revision(&self) -> usize {
        self.overlay.position()
    }

    /// Each row of `table` that was written since `revision`, once, as it last was.
    pub fn written_since(&self, table: &Table, revision: usize) -> Vec<Row> {
        let rows = self
            .overlay
            .log
            .iter()
            .skip(revision)
            .map(|change| change.row());
        let latest: indexmap::IndexMap<_, _> = rows
            .filter(|row| row.layout().table.name == table.name)
            .map(|row| (super::diff::Identity(row), row))
            .collect();
        latest.into_values().cloned().collect()
    }

    fn open(&self, table: &Table) -> (u32, &'a Arc<Layout>) {
        let number = self.base.number_of(table.name);
        let number = number.unwrap_or_else(|| panic!("the service does not list {}", table.name));
        (number as u32, &self.base.tables[number].layout)
    }

    fn look_up<'s>(
        &'s self,
        table: u32,
        index: usize,
        value: &'s [Cell],
    ) -> impl Iterator<Item = (Slot, &'s Row)> {
        let hash = layout::hash(value.iter());
        let seeded = self.base.tables[table as usize].candidates(index, hash);
        seeded
            .filter(move |&position| !self.overlay.rows.contains_key(&(table, position)))
            .chain(self.overlay.candidates(table, index, hash))
            .filter_map(move |position| {
                Some((
                    (table, position),
                    self.overlay.row(self.base, (table, position))?,
                ))
            })
            .filter(move |(_, row)| row.indexed(index).eq(value))
    }

    fn slot_of(&self, row: &Row) -> Result<Slot, WriteError> {
        let table = row.layout().table;
        let key: Vec<_> = row.indexed(0).cloned().collect();
        let found = self.look_up(self.open(table).0, 0, &key).next();
        found
            .map(|(slot, _)| slot)
            .ok_or(WriteError::Gone(table.name))
    }

    /// Writes go on in a spoilt transaction, so that its handler finds what it expects.
    fn write(&mut self, slot: Result<Slot, WriteError>, row: Option<Row>) {
        let written = slot.and_then(|slot| {
            self.overlay.write(self.base, slot, row);
            if self.overlay.position() > self.quota.changes {
                return Err(WriteError::Full(self.quota.changes, "changes to rows"));
            }
            if self.overlay.weight() > self.quota.bytes {
                return Err(WriteError::Full(self.quota.bytes, "bytes"));
            }
            Ok(())
        });
        self.error = self.error.take().or(written.err());
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.overlay.rewind(self.start);
    }
}
