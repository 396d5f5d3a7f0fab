//! What files and folders have in common.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Id;
use super::error::{Error, Result};
use super::tables::{COMMENTS, FILES, FOLDERS};
use super::{collections, content, view};
use crate::sandbox::rows::{Row, Table, Transaction};

pub const ROOT: &str = "0";

/// The most ancestors that `path_collection` shows.
const MAX_PATH: usize = 100;

/// In the order of listings.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Folder,
    File,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Folder => "folder",
            Self::File => "file",
        }
    }

    pub fn table(self) -> &'static Table {
        match self {
            Self::Folder => &FOLDERS,
            Self::File => &FILES,
        }
    }
}

#[derive(Deserialize)]
pub struct ItemReference {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub id: Id,
}

pub struct Item {
    pub kind: Kind,
    pub row: Row,
}

impl Item {
    /// `None` if it is in the trash.
    pub fn active(kind: Kind, row: Row) -> Option<Self> {
        (row.str("item_status") == "active").then_some(Self { kind, row })
    }

    pub fn find(tx: &Transaction, kind: Kind, id: &str) -> Result<Self> {
        tx.get(kind.table(), id)
            .and_then(|row| Self::active(kind, row))
            .ok_or_else(|| Error::not_found(kind.name(), id))
    }

    /// The item that a row's `item_type` and `item_id` name.
    pub fn named_by(tx: &Transaction, row: &Row) -> Option<Self> {
        let kind = match row.str("item_type") {
            "folder" => Kind::Folder,
            _ => Kind::File,
        };
        Self::find(tx, kind, row.str("item_id")).ok()
    }

    /// The rows of `table` whose `item_type` and `item_id` name this item.
    pub fn attached(&self, tx: &Transaction, table: &Table) -> Vec<Row> {
        let mut rows = tx.find(table, "item_id", self.id());
        rows.retain(|row| row.text("item_type").unwrap_or("file") == self.kind.name());
        rows
    }

    pub fn id(&self) -> &str {
        self.row.str("id")
    }

    pub fn name(&self) -> &str {
        self.row.str("name")
    }

    pub fn is(&self, other: &Self) -> bool {
        self.kind == other.kind && self.id() == other.id()
    }

    pub fn is_root(&self) -> bool {
        self.kind == Kind::Folder && self.id() == ROOT
    }

    /// A folder's active items, folders first.
    pub fn children<'a>(&'a self, tx: &'a Transaction) -> impl Iterator<Item = Self> + 'a {
        [Kind::Folder, Kind::File]
            .into_iter()
            .flat_map(move |kind| {
                tx.matching(kind.table(), "parent_id", self.id())
                    .filter_map(move |row| Self::active(kind, row))
            })
    }

    /// From the parent up to the root. It ends even if a seed's folders form a ring.
    pub fn ancestors<'a>(&self, tx: &'a Transaction) -> impl Iterator<Item = Self> + 'a {
        let parent = |row: &Row| tx.get(&FOLDERS, row.text("parent_id")?);
        let mut seen = HashSet::new();
        let kind = Kind::Folder;
        std::iter::successors(parent(&self.row), parent)
            .take_while(move |row| seen.insert(row.str("id").to_owned()))
            .map(move |row| Self { kind, row })
    }

    pub fn mini(&self, tx: &Transaction) -> Value {
        self.object(tx, &["sequence_id", "etag", "name"], json!({}))
    }

    pub fn full(&self, tx: &Transaction) -> Value {
        let row = &self.row;
        let nearest_first = self.ancestors(tx).take(MAX_PATH);
        let mut path: Vec<_> = nearest_first.map(|folder| folder.mini(tx)).collect();
        path.reverse();
        let mut others = json!({
            "description": row.str("description"),
            "parent": path.last(),
            "path_collection": { "total_count": path.len(), "entries": path },
            "created_by": view::user(tx, row, "created_by_id"),
            "modified_by": view::user(tx, row, "modified_by_id"),
            "owned_by": view::user(tx, row, "owned_by_id"),
            "tags": row.json("tags").unwrap_or(&json!([])),
            "collections": collections::of(tx, row),
        });
        if self.kind == Kind::File {
            others["extension"] = row.str("extension").into();
            others["version_number"] = row.value("version_number");
            others["lock"] = row.value("lock");
            // The column keeps its seeded value, so that commenting does not change the file.
            let comments = tx.matching(&COMMENTS, "file_id", self.id());
            others["comment_count"] = comments.count().into();
        }
        let columns = [
            "sequence_id",
            "etag",
            "name",
            "size",
            "item_status",
            "shared_link",
            "created_at",
            "modified_at",
            "trashed_at",
            "purged_at",
            "content_created_at",
            "content_modified_at",
        ];
        self.object(tx, &columns, others)
    }

    fn object(&self, tx: &Transaction, columns: &[&str], mut others: Value) -> Value {
        if self.kind == Kind::File {
            others["sha1"] = self.row.value("sha_1");
            others["file_version"] = content::newest_version(tx, self).map_or(Value::Null, |row| {
                view::object(&row, &[], json!({ "sha1": row.text("sha_1") }))
            });
        }
        view::object(&self.row, columns, others)
    }
}
