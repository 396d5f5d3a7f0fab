//! A stored row, and the values that make or change one.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, NaiveDate, Utc};
use serde_json::{Map, Value};

use super::{Cell, Layout, layout};

/// Immutable, and cloned by reference. A column that the table lacks reads as null, as does one
/// of another type than the accessor's.
#[derive(Clone, Debug)]
pub struct Row(Arc<Stored>);

#[derive(Debug)]
struct Stored {
    layout: Arc<Layout>,
    cells: Box<[Cell]>,
}

impl Row {
    pub(super) fn new(layout: Arc<Layout>, cells: Box<[Cell]>) -> Self {
        Self(Arc::new(Stored { layout, cells }))
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.0.layout
    }

    pub(super) fn cells(&self) -> &[Cell] {
        &self.0.cells
    }

    /// The values in the columns of one index.
    pub(super) fn indexed(&self, index: usize) -> impl Iterator<Item = &Cell> {
        self.layout().indexes[index]
            .iter()
            .map(|&place| &self.cells()[place])
    }

    /// The row's entry in each index.
    pub(super) fn hashes(&self) -> impl Iterator<Item = (usize, u64)> {
        (0..self.layout().indexes.len()).map(|index| (index, layout::hash(self.indexed(index))))
    }

    pub fn cell(&self, column: &str) -> &Cell {
        let place = self.layout().place(column);
        place.map_or(&Cell::Null, |place| &self.cells()[place])
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, &Cell)> {
        self.layout().names().zip(self.cells())
    }

    pub fn is_null(&self, column: &str) -> bool {
        self.cell(column).is_null()
    }

    pub fn text(&self, column: &str) -> Option<&str> {
        match self.cell(column) {
            Cell::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Text, with null as the empty string.
    pub fn str(&self, column: &str) -> &str {
        self.text(column).unwrap_or_default()
    }

    /// Whether the column holds `true`.
    pub fn flag(&self, column: &str) -> bool {
        *self.cell(column) == Cell::Boolean(true)
    }

    pub fn integer(&self, column: &str) -> Option<i64> {
        match self.cell(column) {
            Cell::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub fn float(&self, column: &str) -> Option<f64> {
        match self.cell(column) {
            Cell::Integer(number) => Some(*number as f64),
            Cell::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn timestamp(&self, column: &str) -> Option<DateTime<Utc>> {
        match self.cell(column) {
            Cell::Timestamp(time) => Some(*time),
            _ => None,
        }
    }

    pub fn date(&self, column: &str) -> Option<NaiveDate> {
        match self.cell(column) {
            Cell::Date(date) => Some(*date),
            _ => None,
        }
    }

    /// An object or a list.
    pub fn json(&self, column: &str) -> Option<&Value> {
        match self.cell(column) {
            Cell::Json(json) => Some(json),
            _ => None,
        }
    }

    pub fn bytes(&self, column: &str) -> Option<&Bytes> {
        match self.cell(column) {
            Cell::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Any column, as a diff shows it.
    pub fn value(&self, column: &str) -> Value {
        self.cell(column).to_json()
    }

    /// The whole row, as a diff shows it.
    pub fn to_json(&self) -> Map<String, Value> {
        let columns = self.columns();
        columns
            .map(|(name, cell)| (name.to_owned(), cell.to_json()))
            .collect()
    }

    /// The start of a copy of this row.
    pub fn to_fields(&self) -> Fields {
        let columns = self.columns();
        columns
            .map(|(name, cell)| (name.to_owned(), cell.clone()))
            .collect()
    }

    /// A row like this one that is stored nowhere. Fields that do not fit are left out.
    pub fn with(&self, fields: Fields) -> Self {
        self.layout().fill(self.cells().into(), fields).0
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.cells() == other.cells()
    }
}

/// Values by column. Of two for one column, the later counts. See [`fields`].
#[derive(Clone, Debug, Default)]
pub struct Fields(pub(super) Vec<(Cow<'static, str>, Cell)>);

impl Fields {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn set(&mut self, column: impl Into<Cow<'static, str>>, value: impl Into<Cell>) {
        self.0.push((column.into(), value.into()));
    }

    /// Leaves the column alone if there is no value.
    pub fn set_some(
        &mut self,
        column: impl Into<Cow<'static, str>>,
        value: Option<impl Into<Cell>>,
    ) {
        if let Some(value) = value {
            self.set(column, value);
        }
    }

    pub fn get(&self, column: &str) -> Option<&Cell> {
        self.0
            .iter()
            .rfind(|(name, _)| name == column)
            .map(|(_, cell)| cell)
    }

    pub fn remove(&mut self, column: &str) -> Option<Cell> {
        let cell = self.get(column).cloned();
        self.0.retain(|(name, _)| name != column);
        cell
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<N: Into<Cow<'static, str>>, V: Into<Cell>> FromIterator<(N, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        Self(
            pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

/// `fields! { "name" => name, "size" => 0 }`, with values of any type that makes a [`Cell`].
macro_rules! fields {
    ($($column:expr => $value:expr),* $(,)?) => {
        <$crate::sandbox::rows::Fields as FromIterator<(&'static str, $crate::sandbox::rows::Cell)>>::from_iter([
            $(($column, $crate::sandbox::rows::Cell::from($value))),*
        ])
    };
}
pub(crate) use fields;

/// A primary key: one value, or an array of them in the order of [`super::Table::key`].
pub struct Key(pub(super) Vec<Cell>);

impl<T: Into<Cell>> From<T> for Key {
    fn from(value: T) -> Self {
        Self(vec![value.into()])
    }
}

impl<T: Into<Cell>, const N: usize> From<[T; N]> for Key {
    fn from(values: [T; N]) -> Self {
        Self(values.map(Into::into).into())
    }
}
