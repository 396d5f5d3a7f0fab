//! A template's rows, which every environment made from it shares.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::schema::COUNTERS;
use super::{Cell, Fields, Layout, Row, Table, Transaction};

/// Beyond this, a seed's rows are not of one table.
const MAX_COLUMNS: usize = 256;

pub struct Base {
    pub(super) tables: Vec<BaseTable>,
}

pub(super) struct BaseTable {
    pub layout: Arc<Layout>,
    pub rows: Vec<Row>,
    /// Hash, index and the row's position, sorted.
    entries: Vec<(u64, u32, u32)>,
}

/// Tables and columns are stored by name, so that a service can gain either.
#[derive(Serialize, Deserialize)]
struct StoredTable {
    name: String,
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

impl BaseTable {
    fn new(layout: Arc<Layout>, rows: Vec<Row>) -> Self {
        let mut entries = Vec::with_capacity(rows.len() * layout.indexes.len());
        for (position, row) in (0..).zip(&rows) {
            entries.extend(
                row.hashes()
                    .map(|(index, hash)| (hash, index as u32, position)),
            );
        }
        entries.sort_unstable();
        Self {
            layout,
            rows,
            entries,
        }
    }

    fn build(table: &'static Table, seed: Vec<Fields>) -> anyhow::Result<Self> {
        let named = seed
            .iter()
            .flat_map(|row| row.0.iter().map(|(name, _)| &**name));
        let layout = Layout::new(table, named);
        let name = table.name;
        ensure!(
            layout.names().len() <= MAX_COLUMNS,
            "{name} has more than {MAX_COLUMNS} columns"
        );
        let mut rows = Vec::with_capacity(seed.len());
        for (at, fields) in seed.into_iter().enumerate() {
            let (row, outcome) = layout.fill(layout.defaults(), fields);
            outcome.with_context(|| format!("{name}[{at}]"))?;
            rows.push(row);
        }
        let mut seen = HashMap::with_capacity(rows.len());
        for (at, row) in rows.iter().enumerate() {
            if let Some(first) = seen.insert(super::diff::Identity(row), at) {
                bail!(
                    "{name}[{at}]: it has the same {} as {name}[{first}]",
                    table.key.join(" and ")
                );
            }
        }
        Ok(Self::new(layout, rows))
    }

    /// The positions, rising, of the rows that may have this value in this index.
    pub fn candidates(
        &self,
        index: usize,
        hash: u64,
    ) -> impl DoubleEndedIterator<Item = u32> + use<'_> {
        let wanted = (hash, index as u32);
        let first = self
            .entries
            .partition_point(|entry| (entry.0, entry.1) < wanted);
        let from_first = &self.entries[first..];
        let count = from_first.partition_point(|entry| (entry.0, entry.1) == wanted);
        from_first[..count].iter().map(|entry| entry.2)
    }
}

impl Base {
    /// An error names the row at fault.
    pub fn build(
        tables: &[&'static Table],
        mut seed: BTreeMap<String, Vec<Fields>>,
    ) -> anyhow::Result<Self> {
        let built = tables
            .iter()
            .copied()
            .chain([&COUNTERS])
            .map(|table| BaseTable::build(table, seed.remove(table.name).unwrap_or_default()));
        let base = Self {
            tables: built.collect::<anyhow::Result<_>>()?,
        };
        if let Some((name, _)) = seed.iter().find(|(_, rows)| !rows.is_empty()) {
            let known: Vec<_> = base.layouts().map(|layout| layout.table.name).collect();
            bail!("{name} is not one of the tables {}", known.join(", "));
        }
        Ok(base)
    }

    /// What `view` shows now.
    pub fn freeze(view: &Transaction) -> Self {
        let tables = view.base.tables.iter().map(|table| {
            BaseTable::new(
                table.layout.clone(),
                view.scan(table.layout.table).collect(),
            )
        });
        Self {
            tables: tables.collect(),
        }
    }

    pub fn encode(&self) -> anyhow::Result<Vec<u8>> {
        let stored = self.tables.iter().map(|table| StoredTable {
            name: table.layout.table.name.into(),
            columns: table.layout.names().map(Into::into).collect(),
            rows: table.rows.iter().map(|row| row.cells().into()).collect(),
        });
        Ok(postcard::to_stdvec(&stored.collect::<Vec<_>>())?)
    }

    pub fn decode(tables: &[&'static Table], bytes: &[u8]) -> anyhow::Result<Self> {
        let mut stored: Vec<StoredTable> = postcard::from_bytes(bytes)?;
        let tables = tables.iter().copied().chain([&COUNTERS]).map(|table| {
            let found = stored.iter().position(|stored| stored.name == table.name);
            let (columns, rows) = found
                .map(|at| stored.swap_remove(at))
                .map_or_else(Default::default, |stored| (stored.columns, stored.rows));
            let layout = Layout::new(table, columns.iter().map(String::as_str));
            let places: Vec<_> = columns
                .iter()
                .filter_map(|name| layout.place(name))
                .collect();
            let rows = rows.into_iter().map(|stored| {
                let mut cells = layout.defaults();
                for (&place, cell) in places.iter().zip(stored) {
                    cells[place] = cell;
                }
                Row::new(layout.clone(), cells)
            });
            let rows = rows.collect();
            BaseTable::new(layout, rows)
        });
        Ok(Self {
            tables: tables.collect(),
        })
    }

    /// The tables that diffs and assertions know.
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        let layouts = self.tables.iter().map(|table| &*table.layout);
        layouts.filter(|layout| !layout.table.hidden)
    }

    pub fn row_count(&self) -> usize {
        self.tables.iter().map(|table| table.rows.len()).sum()
    }

    pub(super) fn number_of(&self, table: &str) -> Option<usize> {
        self.tables
            .iter()
            .position(|own| own.layout.table.name == table)
    }
}
