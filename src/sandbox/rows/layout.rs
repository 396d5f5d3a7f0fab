//! The columns of one table in one template.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use super::{Cell, Fields, Row, Table, Type, WriteError};

#[derive(Debug)]
pub struct Layout {
    pub table: &'static Table,
    /// The declared columns, then the seed's others, each with its type and default.
    columns: IndexMap<Box<str>, (Type, Cell), BuildHasherDefault<NameHasher>>,
    /// The columns of each index. The first is the primary key.
    pub(super) indexes: Vec<Vec<usize>>,
}

/// A scan finds a column by its name in every row, so this must cost less than reading the cell.
/// The names are the service's or the operator's, never chosen to collide.
#[derive(Default)]
struct NameHasher(u64);

impl Hasher for NameHasher {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = self.0.rotate_left(7) ^ u64::from(byte);
        }
    }

    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
    }
}

impl Layout {
    pub(super) fn new<'a>(
        table: &'static Table,
        others: impl Iterator<Item = &'a str>,
    ) -> Arc<Self> {
        let declared = table.columns.iter();
        let mut columns: IndexMap<Box<str>, _, _> = declared
            .map(|column| (column.name.into(), (column.kind, column.initial())))
            .collect();
        for name in others {
            if !columns.contains_key(name) {
                columns.insert(name.into(), (Type::Json, Cell::Null));
            }
        }
        let place = |name: &&str| {
            let place = columns.get_index_of(*name);
            place.unwrap_or_else(|| panic!("{} does not declare {name}", table.name))
        };
        let key = table.key.iter().map(place).collect();
        let secondary = table.indexes.iter().map(|name| vec![place(name)]);
        let indexes = std::iter::once(key).chain(secondary).collect();
        Arc::new(Self {
            table,
            columns,
            indexes,
        })
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.keys().map(|name| &**name)
    }

    pub fn place(&self, column: &str) -> Option<usize> {
        self.columns.get_index_of(column)
    }

    pub fn kind(&self, place: usize) -> Type {
        self.columns[place].0
    }

    pub(super) fn defaults(&self) -> Box<[Cell]> {
        self.columns
            .values()
            .map(|(_, cell)| cell.clone())
            .collect()
    }

    /// `cells`, with `fields` written over them.
    pub(super) fn fill(
        self: &Arc<Self>,
        mut cells: Box<[Cell]>,
        fields: Fields,
    ) -> (Row, Result<(), WriteError>) {
        let table = self.table.name;
        let mut outcome = Ok(());
        for (column, cell) in fields.0 {
            let Some(place) = self.place(&column) else {
                outcome = Err(WriteError::NoColumn {
                    table,
                    column: column.into(),
                });
                continue;
            };
            let kind = self.kind(place);
            match cell.into_type(kind) {
                Some(cell) => cells[place] = cell,
                None => {
                    outcome = Err(WriteError::WrongType {
                        table,
                        column: column.into(),
                        kind,
                    })
                }
            }
        }
        if let Some(at) = self.indexes[0]
            .iter()
            .position(|&place| cells[place].is_null())
        {
            let column = self.table.key[at];
            outcome = outcome.and(Err(WriteError::NoKey { table, column }));
        }
        (Row::new(self.clone(), cells), outcome)
    }
}

/// An index holds hashes, not values, so whoever reads one compares each row that it gives.
pub(super) fn hash<'a>(cells: impl Iterator<Item = &'a Cell>) -> u64 {
    static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut hasher = STATE.build_hasher();
    cells.for_each(|cell| cell.hash(&mut hasher));
    hasher.finish()
}
