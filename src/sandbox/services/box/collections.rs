//! Collections, of which Box has one: Favorites.

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;

use super::call::{Call, Id, Reference, USUAL};
use super::error::Result;
use super::item::{Item, Kind};
use super::tables::{COLLECTED, COLLECTIONS};
use super::{listing, view};
use crate::sandbox::rows::{Fields, Row, Transaction, fields};
use crate::sandbox::service::Response;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a collection is an object with an id")]
pub enum CollectionReference {
    Object(Reference),
    Bare(Id),
}

pub fn list(call: &Call) -> Result<Response> {
    let all: Vec<_> = call.tx.scan(&COLLECTIONS).collect();
    Ok(Response::ok(&call.page(&all, USUAL, view)?))
}

pub fn get(call: &Call, id: &str) -> Result<Response> {
    call.ok(view(&call.row(&COLLECTIONS, id)?))
}

pub fn items(call: &Call, id: &str) -> Result<Response> {
    call.row(&COLLECTIONS, id)?;
    let entries = call.tx.matching(&COLLECTED, "collection_id", id);
    let items = entries.filter_map(|entry| Item::named_by(call.tx, &entry));
    Ok(Response::ok(&listing::page(call, items.collect())?))
}

/// The collections that a file or a folder is in.
pub fn of(tx: &Transaction, item: &Row) -> Value {
    let ids = ids(item.json("collections")).into_iter();
    let rows = ids.filter_map(|id| tx.get(&COLLECTIONS, id));
    rows.map(|row| view(&row)).collect()
}

/// Reads a `collections` column.
pub fn ids(stored: Option<&Value>) -> IndexSet<&str> {
    let ids = stored.and_then(Value::as_array).into_iter().flatten();
    ids.filter_map(Value::as_str).collect()
}

/// A row of [`COLLECTED`].
pub fn entry(collection: &str, kind: Kind, item: &str) -> Fields {
    fields! { "collection_id" => collection, "item_type" => kind.name(), "item_id" => item }
}

/// Indexes `item` under these collections alone, and gives its new `collections` column.
pub fn assign(call: &mut Call, item: &Item, wanted: &[CollectionReference]) -> Result<Value> {
    for id in ids(item.row.json("collections")) {
        if let Some(entry) = call.tx.get(&COLLECTED, [id, item.kind.name(), item.id()]) {
            call.tx.delete(&entry);
        }
    }
    let wanted = wanted.iter().map(|reference| match reference {
        CollectionReference::Object(Reference { id }) | CollectionReference::Bare(id) => &**id,
    });
    let wanted: IndexSet<&str> = wanted.collect();
    for id in &wanted {
        call.row(&COLLECTIONS, id)?;
        call.tx.insert(&COLLECTED, entry(id, item.kind, item.id()));
    }
    Ok(wanted.into_iter().collect())
}

fn view(collection: &Row) -> Value {
    view::object(collection, &["name", "collection_type"], Value::Null)
}
