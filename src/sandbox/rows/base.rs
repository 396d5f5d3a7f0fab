//! A template's rows, which every environment made from it shares.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::schema::COUNTERS;
use super::{Cell, Fields, Layout, Row, Table, Transaction};

/// Beyond this, a seed's rows are not of one table.
const MAX_COLUMNS: usize = 256;

/// Rows are stored in parts of about this size, so that neither we nor SQLite copy all at once.
const PART_BYTES: usize = 1 << 20;

pub struct Base {
    pub(super) tables: Vec<BaseTable>,
}

pub(super) struct BaseTable {
    pub layout: Arc<Layout>,
    pub rows: Vec<Row>,
    /// Hash, index and the row's position, sorted.
    entries: Vec<(u64, u32, u32)>,
}

/// Some rows of one table. Tables and columns are stored by name, so that a service can gain either.
#[derive(Serialize, Deserialize)]
struct Part<'a> {
    name: String,
    columns: Vec<String>,
    rows: Vec<Cow<'a, [Cell]>>,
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

    /// The parts to store, of which each table has at least one.
    pub fn encode(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        let mut parts = Vec::new();
        for table in &self.tables {
            let mut rest = &table.rows[..];
            loop {
                let mut bytes = 0;
                let last = rest.iter().position(|row| {
                    bytes += weight(row);
                    bytes >= PART_BYTES
                });
                let rows;
                (rows, rest) = rest.split_at(last.map_or(rest.len(), |last| last + 1));
                let part = Part {
                    name: table.layout.table.name.into(),
                    columns: table.layout.names().map(Into::into).collect(),
                    rows: rows.iter().map(|row| row.cells().into()).collect(),
                };
                parts.push(postcard::to_io(&part, Vec::with_capacity(bytes))?);
                if rest.is_empty() {
                    break;
                }
            }
        }
        Ok(parts)
    }

    pub fn decode(
        tables: &[&'static Table],
        parts: impl Iterator<Item = anyhow::Result<Vec<u8>>>,
    ) -> anyhow::Result<Self> {
        let empty = |table| (Layout::new(table, std::iter::empty()), Vec::new());
        let mut read = Vec::from_iter(tables.iter().copied().chain([&COUNTERS]).map(empty));
        for part in parts {
            let part: Part = postcard::from_bytes(&part?)?;
            let Some((layout, rows)) = read.iter_mut().find(|it| it.0.table.name == part.name)
            else {
                continue;
            };
            if rows.is_empty() {
                *layout = Layout::new(layout.table, part.columns.iter().map(String::as_str));
            }
            let places = Vec::from_iter(part.columns.iter().filter_map(|name| layout.place(name)));
            rows.extend(part.rows.into_iter().map(|stored| {
                let mut cells = layout.defaults();
                for (&place, cell) in places.iter().zip(stored.into_owned()) {
                    cells[place] = cell;
                }
                Row::new(layout.clone(), cells)
            }));
        }
        let tables = read
            .into_iter()
            .map(|(layout, rows)| BaseTable::new(layout, rows));
        Ok(Self {
            tables: tables.collect(),
        })
    }

    /// The tables that diffs and assertions know.
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        let layouts = self.tables.iter().map(|table| &*table.layout);
        layouts.filter(|layout| !layout.table.hidden)
    }

    /// About how much memory it holds. It reads every row.
    pub fn weight(&self) -> usize {
        let of_table = |table: &BaseTable| {
            size_of_val(&table.entries[..]) + table.rows.iter().map(weight).sum::<usize>()
        };
        self.tables.iter().map(of_table).sum()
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

fn weight(row: &Row) -> usize {
    /// A row's header, and its place in the table.
    const BOOKKEEPING: usize = 64;
    BOOKKEEPING + size_of_val(row.cells()) + row.cells().iter().map(Cell::weight).sum::<usize>()
}
