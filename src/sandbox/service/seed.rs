//! A template file, before its rows are typed.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::sandbox::rows::Fields;

pub struct Seed<'a> {
    pub tables: BTreeMap<String, Vec<Fields>>,
    /// The files beside the seed file, by relative path, such as `filesystem/notes/a.txt`. A
    /// built-in template has none; text in a column of bytes is stored as its bytes.
    pub files: &'a BTreeMap<String, Bytes>,
}

impl Seed<'_> {
    /// The rows of one table, which may be added to.
    pub fn rows(&mut self, table: &str) -> &mut Vec<Fields> {
        self.tables.entry(table.to_owned()).or_default()
    }
}
