//! How a service describes its tables.

use super::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Text,
    Integer,
    Float,
    Boolean,
    Timestamp,
    Date,
    Json,
    Bytes,
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    pub kind: Type,
    /// As JSON.
    default: Option<&'static str>,
}

impl Column {
    pub const fn new(name: &'static str, kind: Type) -> Self {
        Self {
            name,
            kind,
            default: None,
        }
    }

    pub const fn text(name: &'static str) -> Self {
        Self::new(name, Type::Text)
    }

    pub const fn integer(name: &'static str) -> Self {
        Self::new(name, Type::Integer)
    }

    pub const fn float(name: &'static str) -> Self {
        Self::new(name, Type::Float)
    }

    pub const fn boolean(name: &'static str) -> Self {
        Self::new(name, Type::Boolean)
    }

    pub const fn timestamp(name: &'static str) -> Self {
        Self::new(name, Type::Timestamp)
    }

    pub const fn date(name: &'static str) -> Self {
        Self::new(name, Type::Date)
    }

    pub const fn json(name: &'static str) -> Self {
        Self::new(name, Type::Json)
    }

    pub const fn bytes(name: &'static str) -> Self {
        Self::new(name, Type::Bytes)
    }

    /// What a row that omits this column holds, in place of null: `"false"`, `"0"`, `"[]"`, or
    /// for a text column the bare text.
    pub const fn default(self, value: &'static str) -> Self {
        Self {
            default: Some(value),
            ..self
        }
    }

    pub(super) fn initial(&self) -> Cell {
        let Some(text) = self.default else {
            return Cell::Null;
        };
        let cell = match self.kind {
            Type::Text | Type::Timestamp | Type::Date => Some(Cell::from(text)),
            _ => serde_json::from_str::<serde_json::Value>(text)
                .ok()
                .map(Cell::from),
        };
        cell.and_then(|cell| cell.into_type(self.kind))
            .unwrap_or_else(|| panic!("the default of {} is not of its type", self.name))
    }
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    /// The columns of the primary key.
    pub key: &'static [&'static str],
    /// A template has these, and any others that its seed's rows name.
    pub columns: &'static [Column],
    pub indexes: &'static [&'static str],
    pub hidden: bool,
}

impl Table {
    pub const fn new(
        name: &'static str,
        key: &'static [&'static str],
        columns: &'static [Column],
    ) -> Self {
        Self {
            name,
            key,
            columns,
            indexes: &[],
            hidden: false,
        }
    }

    /// The columns by which `Transaction::find` needs no scan.
    pub const fn indexed(self, indexes: &'static [&'static str]) -> Self {
        Self { indexes, ..self }
    }

    /// For a service's own state: stored like any table, but unknown to diffs and assertions.
    pub const fn hidden(self) -> Self {
        Self {
            hidden: true,
            ..self
        }
    }
}

/// Every service has this one, for `Transaction::next_number`.
pub(super) static COUNTERS: Table = Table::new(
    "_counters",
    &["name"],
    &[Column::text("name"), Column::integer("last")],
)
.hidden();
