//! Reading files and folders.

use serde_json::{Value, json};

use super::call::{Call, USUAL};
use super::error::Result;
use super::item::{Item, Kind};
use crate::sandbox::service::Response;

pub fn get(call: &Call, kind: Kind, id: &str) -> Result<Response> {
    let item = Item::find(call.tx, kind, id)?;
    let mut object = item.full(call.tx);
    let wanted = call.params("fields");
    if kind == Kind::Folder && (wanted.is_empty() || wanted.contains(&"item_collection")) {
        object["item_collection"] = page(call, item.children(call.tx).collect())?;
    }
    call.ok(object)
}

pub fn children(call: &Call, id: &str) -> Result<Response> {
    let folder = Item::find(call.tx, Kind::Folder, id)?;
    Ok(Response::ok(&page(
        call,
        folder.children(call.tx).collect(),
    )?))
}

/// Folders, then files, each in the order asked for. Entries are small unless `fields` is given.
pub fn page(call: &Call, mut items: Vec<Item>) -> Result<Value> {
    let by = call.choice("sort", &["name", "id", "date", "size"])?;
    let descending = call.is_descending()?;
    items.sort_by_cached_key(|item| {
        let number = match by {
            Some("id") => item.id().parse().ok(),
            Some("date") => (item.row.timestamp("modified_at")).map(|at| at.timestamp_micros()),
            Some("size") => item.row.integer("size"),
            _ => None,
        };
        (number, item.name().to_lowercase())
    });
    if descending {
        items.reverse();
    }
    items.sort_by_key(|item| item.kind);

    let view = |item: &Item| match call.param("fields") {
        Some(_) => item.full(call.tx),
        None => item.mini(call.tx),
    };
    let mut page = call.page(&items, USUAL, view)?;
    page["order"] = json!([
        { "by": "type", "direction": "ASC" },
        { "by": by.unwrap_or("name"), "direction": if descending { "DESC" } else { "ASC" } },
    ]);
    Ok(page)
}
