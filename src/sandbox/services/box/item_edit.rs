//! Making, changing and trashing files and folders.

use chrono::Utc;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, Reference, nullable};
use super::collections::{self, CollectionReference};
use super::error::{Error, Result};
use super::item::{Item, Kind};
use super::shared_link::LinkSettings;
use super::tables::FOLDERS;
use crate::sandbox::rows::{Fields, fields};
use crate::sandbox::service::Response;

const MAX_NAME: usize = 255;

#[derive(Deserialize)]
struct NewFolder {
    name: String,
    parent: Reference,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Changes {
    name: Option<String>,
    description: Option<String>,
    parent: Option<Reference>,
    tags: Option<Vec<String>>,
    #[serde(default, deserialize_with = "nullable")]
    shared_link: Option<Option<LinkSettings>>,
    #[serde(default, deserialize_with = "nullable")]
    collections: Option<Option<Vec<CollectionReference>>>,
}

pub fn create_folder(call: &mut Call) -> Result<Response> {
    let new: NewFolder = call.body()?;
    check_name(&new.name)?;
    let parent = Item::find(call.tx, Kind::Folder, &new.parent.id)?;
    check_free(call, &parent, &new.name, None)?;
    let row = call.insert(&FOLDERS, fresh(call, &parent, &new.name, new.description));
    let kind = Kind::Folder;
    let mut folder = Item { kind, row }.full(call.tx);
    folder["item_collection"] =
        json!({ "total_count": 0, "entries": [], "offset": 0, "limit": 100 });
    call.created(folder)
}

pub fn update(call: &mut Call, kind: Kind, id: &str) -> Result<Response> {
    let item = unchanged_item(call, kind, id)?;
    let changes: Changes = call.body()?;
    let mut fields = touched(call, &item);
    if changes.name.is_some() || changes.parent.is_some() {
        let name = changes.name.as_deref();
        fields.extend(placed(call, &item, name, changes.parent.as_ref())?);
    }
    if let (Kind::File, Some(name)) = (kind, &changes.name) {
        fields.set("extension", extension(name));
    }
    fields.set_some("description", changes.description);
    fields.set_some("tags", changes.tags.map(Value::from));
    let link = |settings: LinkSettings| settings.applied_to(&item);
    fields.set_some(
        "shared_link",
        changes.shared_link.map(|sent| sent.map(link)),
    );
    if let Some(wanted) = changes.collections {
        let ids = collections::assign(call, &item, &wanted.unwrap_or_default())?;
        fields.set("collections", ids);
    }
    let row = call.tx.update(&item.row, fields);
    call.ok(Item { kind, row }.full(call.tx))
}

pub fn trash(call: &mut Call, kind: Kind, id: &str) -> Result<Response> {
    let item = unchanged_item(call, kind, id)?;
    if item.is_root() {
        return Err(Error::bad_request("the root folder cannot be deleted"));
    }
    let now = Utc::now();
    let trashed = fields! { "item_status" => "trashed", "trashed_at" => now, "modified_at" => now };
    call.tx.update(&item.row, trashed);
    Ok(Response::empty(StatusCode::NO_CONTENT))
}

/// The item, unless `If-Match` names another state of it.
pub fn unchanged_item(call: &Call, kind: Kind, id: &str) -> Result<Item> {
    let item = Item::find(call.tx, kind, id)?;
    let sent = call.request.header("if-match");
    match sent.map(|etag| etag.trim_matches('"')) {
        Some(etag) if etag != "*" && etag != item.row.str("etag") => Err(Error::of_status(
            StatusCode::PRECONDITION_FAILED,
            format!("the {} has changed since that etag", kind.name()),
        )),
        _ => Ok(item),
    }
}

/// The columns with which a file or a folder starts.
pub fn fresh(call: &Call, parent: &Item, name: &str, description: Option<String>) -> Fields {
    let (actor, now) = (call.actor(), Utc::now());
    fields! {
        "name" => name,
        "description" => description.unwrap_or_default(),
        "parent_id" => parent.id(),
        "etag" => "0",
        "sequence_id" => "0",
        "created_by_id" => actor,
        "modified_by_id" => actor,
        "owned_by_id" => actor,
        "created_at" => now,
        "modified_at" => now,
        "content_created_at" => now,
        "content_modified_at" => now,
    }
}

/// The columns that every edit writes.
pub fn touched(call: &Call, item: &Item) -> Fields {
    fields! {
        "etag" => successor(item.row.str("etag")),
        "modified_by_id" => call.actor(),
        "modified_at" => Utc::now(),
    }
}

/// The next of a count that is kept as text.
pub fn successor(count: &str) -> String {
    let count: u64 = count.parse().unwrap_or(0);
    count.wrapping_add(1).to_string()
}

/// The columns that rename an item, move it, or both.
pub fn placed(
    call: &Call,
    item: &Item,
    name: Option<&str>,
    parent: Option<&Reference>,
) -> Result<Fields> {
    if item.is_root() {
        let message = "the root folder cannot be renamed or moved";
        return Err(Error::bad_request(message));
    }
    name.map_or(Ok(()), check_name)?;
    let name = name.unwrap_or(item.name());
    let parent = match parent {
        Some(parent) => Some(Item::find(call.tx, Kind::Folder, &parent.id)?),
        None => item.ancestors(call.tx).next(),
    };
    let mut fields = fields! { "name" => name };
    if let Some(parent) = parent {
        if parent.is(item) || parent.ancestors(call.tx).any(|above| above.is(item)) {
            return Err(Error::bad_request("a folder cannot move below itself"));
        }
        // A seed may give two items of a folder one name, and either may be sent back as it is.
        if name != item.name() || parent.id() != item.row.str("parent_id") {
            check_free(call, &parent, name, Some(item))?;
        }
        fields.set("parent_id", parent.id());
    }
    Ok(fields)
}

pub fn check_name(name: &str) -> Result<()> {
    let forbidden = |letter: char| letter.is_control() || matches!(letter, '/' | '\\');
    if matches!(name.trim(), "" | "." | "..") || name.contains(forbidden) {
        let message = "a name cannot be blank, . or .., or hold a slash or a control character";
        return Err(Error::bad_request(message));
    }
    if name.chars().count() > MAX_NAME {
        let message = format!("a name has at most {MAX_NAME} characters");
        return Err(Error::bad_request(message));
    }
    Ok(())
}

/// The item in `folder` that has this name, in any case.
pub fn holder(call: &Call, folder: &Item, name: &str, except: Option<&Item>) -> Option<Item> {
    let name = name.to_lowercase();
    folder.children(call.tx).find(|child| {
        child.name().to_lowercase() == name && !except.is_some_and(|item| item.is(child))
    })
}

fn check_free(call: &Call, folder: &Item, name: &str, except: Option<&Item>) -> Result<()> {
    match holder(call, folder, name, except) {
        Some(holder) => Err(Error::name_in_use(json!([holder.mini(call.tx)]))),
        None => Ok(()),
    }
}

pub fn extension(name: &str) -> Option<String> {
    let (_, extension) = name.rsplit_once('.')?;
    Some(extension.to_lowercase())
}
