//! What one environment has changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{Base, Cell, Row};

/// A table's number and a position in it. A template's rows come first, then new ones as they
/// were made; a position is never used again.
pub(super) type Slot = (u32, u32);

#[derive(Default)]
pub struct Overlay {
    /// The present row of each slot that was written, or `None` if it was deleted.
    pub(super) rows: BTreeMap<Slot, Option<Row>>,
    /// Table, index, hash and position, for the rows above.
    entries: BTreeSet<(u32, u32, u64, u32)>,
    pub(super) log: Vec<Change>,
    /// About how much memory the log holds.
    weight: usize,
}

pub(super) struct Change {
    slot: Slot,
    pub before: Option<Row>,
    pub after: Option<Row>,
    /// Whether an earlier change wrote this slot.
    rewrites: bool,
}

/// A change holds only the cells that it wrote, so a file's bytes are stored once.
#[derive(Serialize, Deserialize)]
struct StoredChange<'a> {
    table: &'a str,
    position: u32,
    /// `None` deletes the row.
    cells: Option<Vec<(&'a str, Cell)>>,
}

impl Change {
    pub fn row(&self) -> &Row {
        let row = self.after.as_ref().or(self.before.as_ref());
        row.expect("a change has a row on one side")
    }

    fn written(&self) -> impl Iterator<Item = (&str, &Cell)> {
        let columns = self.after.iter().flat_map(Row::columns).enumerate();
        let changed = columns.filter(|(place, (_, cell))| {
            self.before
                .as_ref()
                .is_none_or(|before| before.cells()[*place] != **cell)
        });
        changed.map(|(_, column)| column)
    }

    fn weight(&self) -> usize {
        /// The log's entry, the row's header and its places in the maps.
        const BOOKKEEPING: usize = 256;
        let held: usize = self.written().map(|(_, cell)| cell.weight()).sum();
        BOOKKEEPING + size_of_val(self.row().cells()) + held
    }
}

impl Overlay {
    /// A snapshot: the number of changes so far.
    pub fn position(&self) -> usize {
        self.log.len()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub(super) fn row<'a>(&'a self, base: &'a Base, slot: Slot) -> Option<&'a Row> {
        match self.rows.get(&slot) {
            Some(row) => row.as_ref(),
            None => base.tables[slot.0 as usize].rows.get(slot.1 as usize),
        }
    }

    pub(super) fn unused_slot(&self, base: &Base, table: u32) -> Slot {
        let last = self.rows.range((table, 0)..=(table, u32::MAX)).next_back();
        let seeded = base.tables[table as usize].rows.len() as u32;
        (
            table,
            last.map_or(seeded, |(slot, _)| seeded.max(slot.1 + 1)),
        )
    }

    /// The positions of the written rows that may have this value in this index.
    pub(super) fn candidates(
        &self,
        table: u32,
        index: usize,
        hash: u64,
    ) -> impl DoubleEndedIterator<Item = u32> + use<'_> {
        let entry = |position| (table, index as u32, hash, position);
        self.entries
            .range(entry(0)..=entry(u32::MAX))
            .map(|entry| entry.3)
    }

    pub(super) fn write(&mut self, base: &Base, slot: Slot, after: Option<Row>) {
        let before = self.row(base, slot).cloned();
        if before == after {
            return;
        }
        let rewrites = self.take(slot);
        self.put(slot, after.clone());
        let change = Change {
            slot,
            before,
            after,
            rewrites,
        };
        self.weight += change.weight();
        self.log.push(change);
    }

    /// Undoes every change after `position`.
    pub fn rewind(&mut self, position: usize) {
        while self.log.len() > position
            && let Some(change) = self.log.pop()
        {
            self.weight -= change.weight();
            self.take(change.slot);
            if change.rewrites {
                self.put(change.slot, change.before);
            }
        }
    }

    fn put(&mut self, slot: Slot, row: Option<Row>) {
        for (index, hash) in row.iter().flat_map(Row::hashes) {
            self.entries.insert((slot.0, index as u32, hash, slot.1));
        }
        self.rows.insert(slot, row);
    }

    fn take(&mut self, slot: Slot) -> bool {
        let taken = self.rows.remove(&slot);
        for (index, hash) in taken.iter().flatten().flat_map(Row::hashes) {
            self.entries.remove(&(slot.0, index as u32, hash, slot.1));
        }
        taken.is_some()
    }

    /// The changes after `position`, for [`Self::replay`].
    pub fn encode(&self, position: usize) -> anyhow::Result<Vec<u8>> {
        let stored = self.log[position..].iter().map(|change| StoredChange {
            table: change.row().layout().table.name,
            position: change.slot.1,
            cells: change.after.is_some().then(|| {
                change
                    .written()
                    .map(|(name, cell)| (name, cell.clone()))
                    .collect()
            }),
        });
        // Growing would copy an upload once more.
        let room = Vec::with_capacity(self.log[position..].iter().map(Change::weight).sum());
        Ok(postcard::to_io(&stored.collect::<Vec<_>>(), room)?)
    }

    pub fn replay(&mut self, base: &Base, bytes: &[u8]) -> anyhow::Result<()> {
        for change in postcard::from_bytes::<Vec<StoredChange>>(bytes)? {
            let table = base
                .number_of(change.table)
                .context("a stored table is unknown")?;
            let slot = (table as u32, change.position);
            let layout = &base.tables[table].layout;
            let after = change.cells.map(|written| {
                let before = self.row(base, slot);
                let mut cells = before.map_or_else(|| layout.defaults(), |row| row.cells().into());
                for (name, cell) in written {
                    if let Some(place) = layout.place(name) {
                        cells[place] = cell;
                    }
                }
                Row::new(layout.clone(), cells)
            });
            self.write(base, slot, after);
        }
        Ok(())
    }
}
