//! Hubs, and the items in them.

use chrono::Utc;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::{Call, USUAL};
use super::error::{Error, Result};
use super::item::{Item, ItemReference};
use super::tables::{HUB_ITEMS, HUBS};
use super::view;
use crate::sandbox::rows::{Fields, Row, fields};
use crate::sandbox::service::Response;

/// The header that every call about hubs needs.
pub const VERSION: (&str, &str) = ("box-version", "2025.0");

const MAX_OPERATIONS: usize = 1000;

#[derive(Deserialize)]
struct Settings {
    title: Option<String>,
    description: Option<String>,
    is_ai_enabled: Option<bool>,
    is_collaboration_restricted_to_enterprise: Option<bool>,
    can_non_owners_invite: Option<bool>,
    can_shared_link_be_created: Option<bool>,
}

#[derive(Deserialize)]
struct Batch {
    operations: Vec<ItemOperation>,
}

#[derive(Deserialize)]
struct ItemOperation {
    action: Action,
    item: ItemReference,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add,
    Remove,
}

pub fn check_version(call: &Call) -> Result<()> {
    let (name, version) = VERSION;
    if call.request.header(name) == Some(version) {
        return Ok(());
    }
    let message = format!("hubs need the header {name}: {version}");
    Err(Error::bad_request(message))
}

fn changes(call: &Call) -> Result<Fields> {
    let sent: Settings = call.body()?;
    if (sent.title.as_ref()).is_some_and(|title| title.trim().is_empty()) {
        return Err(Error::bad_request("title cannot be blank"));
    }
    let mut fields = fields! { "updated_by_id" => call.actor(), "updated_at" => Utc::now() };
    fields.set_some("title", sent.title);
    fields.set_some("description", sent.description);
    fields.set_some("is_ai_enabled", sent.is_ai_enabled);
    fields.set_some(
        "is_collaboration_restricted_to_enterprise",
        sent.is_collaboration_restricted_to_enterprise,
    );
    fields.set_some("can_non_owners_invite", sent.can_non_owners_invite);
    fields.set_some(
        "can_shared_link_be_created",
        sent.can_shared_link_be_created,
    );
    Ok(fields)
}

pub fn create(call: &mut Call) -> Result<Response> {
    let mut hub = changes(call)?;
    hub.get("title").ok_or_else(|| Error::missing("title"))?;
    hub.extend(fields! { "created_by_id" => call.actor(), "created_at" => Utc::now() });
    let hub = call.insert(&HUBS, hub);
    call.created(view(call, &hub))
}

pub fn get(call: &Call, id: &str) -> Result<Response> {
    call.ok(view(call, &call.row(&HUBS, id)?))
}

pub fn update(call: &mut Call, id: &str) -> Result<Response> {
    let (hub, changes) = (call.row(&HUBS, id)?, changes(call)?);
    let hub = call.tx.update(&hub, changes);
    call.ok(view(call, &hub))
}

pub fn list(call: &Call) -> Result<Response> {
    let query = call.param("query").unwrap_or_default().to_lowercase();
    let hubs = call.tx.scan(&HUBS).filter(|hub| {
        let holds = |column| hub.str(column).to_lowercase().contains(&query);
        holds("title") || holds("description")
    });
    let view = |hub: &Row| view(call, hub);
    let by = call.choice(
        "sort",
        &[
            "name",
            "updated_at",
            "last_accessed_at",
            "view_count",
            "relevance",
        ],
    )?;
    let descending = call.is_descending()?;
    if by.is_none() && !descending {
        return Ok(Response::ok(&call.marked_page(hubs, USUAL, view)?));
    }
    let mut hubs: Vec<_> = hubs.collect();
    match by {
        Some("name") => hubs.sort_by_cached_key(|hub| hub.str("title").to_lowercase()),
        Some("updated_at") => hubs.sort_by_key(|hub| hub.timestamp("updated_at")),
        Some("view_count") => hubs.sort_by_key(|hub| hub.integer("view_count")),
        _ => {}
    }
    if descending {
        hubs.reverse();
    }
    Ok(Response::ok(&call.marked_page(
        hubs.into_iter(),
        USUAL,
        view,
    )?))
}

pub fn items(call: &Call) -> Result<Response> {
    let id = call
        .param("hub_id")
        .ok_or_else(|| Error::missing("hub_id"))?;
    call.row(&HUBS, id)?;
    let entries = call.tx.matching(&HUB_ITEMS, "hub_id", id);
    let items = entries.filter_map(|entry| Item::named_by(call.tx, &entry));
    let view = |item: &Item| view::object(&item.row, &["name"], Value::Null);
    Ok(Response::ok(&call.marked_page(items, USUAL, view)?))
}

/// Each operation succeeds or fails alone. The reply tells of them twice: as Box does, in
/// `operations`, and as Agent-Diff does, in `results`.
pub fn manage_items(call: &mut Call, id: &str) -> Result<Response> {
    call.row(&HUBS, id)?;
    let batch: Batch = call.body()?;
    if batch.operations.len() > MAX_OPERATIONS {
        let message = format!("a call has at most {MAX_OPERATIONS} operations");
        return Err(Error::bad_request(message));
    }
    let (mut operations, mut results) = (Vec::new(), Vec::new());
    for ItemOperation { action, item } in &batch.operations {
        let outcome = apply(call, id, *action, item);
        let item = json!({ "type": item.kind.name(), "id": &*item.id });
        let mut operation = json!({ "action": action, "item": item, "status": 200 });
        let mut result = json!({ "status": "success", "item": item });
        if let Err(error) = outcome {
            operation["status"] = error.status.as_u16().into();
            operation["error"] = error.message.as_str().into();
            result["status"] = "error".into();
            result["error"] = error.message.into();
        }
        operations.push(operation);
        results.push(result);
    }
    let reply = json!({ "operations": operations, "results": results });
    Ok(Response::ok(&reply))
}

fn apply(call: &mut Call, hub: &str, action: Action, item: &ItemReference) -> Result<()> {
    let present = (call.tx.matching(&HUB_ITEMS, "item_id", &*item.id))
        .find(|entry| entry.str("hub_id") == hub && entry.str("item_type") == item.kind.name());
    match (action, present) {
        (Action::Add, None) => add(call, hub, &Item::find(call.tx, item.kind, &item.id)?),
        (Action::Remove, Some(entry)) => call.tx.delete(&entry),
        (Action::Add, Some(_)) => {
            let message = "the hub already has this item";
            return Err(Error::of_status(StatusCode::CONFLICT, message));
        }
        (Action::Remove, None) => return Err(Error::not_found("item in the hub", &item.id)),
    }
    Ok(())
}

fn add(call: &mut Call, hub: &str, item: &Item) {
    let last = call.tx.matching(&HUB_ITEMS, "hub_id", hub).next_back();
    let last = last.and_then(|entry| entry.integer("position"));
    let entry = fields! {
        "hub_id" => hub,
        "item_id" => item.id(),
        "item_type" => item.kind.name(),
        "item_name" => item.name(),
        "position" => last.unwrap_or(0).saturating_add(1),
        "added_by_id" => call.actor(),
        "added_at" => Utc::now(),
    };
    call.insert(&HUB_ITEMS, entry);
}

fn view(call: &Call, hub: &Row) -> Value {
    let columns = [
        "title",
        "description",
        "created_at",
        "updated_at",
        "view_count",
        "is_ai_enabled",
        "is_collaboration_restricted_to_enterprise",
        "can_non_owners_invite",
        "can_shared_link_be_created",
    ];
    let others = json!({
        "created_by": view::user(call.tx, hub, "created_by_id"),
        "updated_by": view::user(call.tx, hub, "updated_by_id"),
    });
    view::object(hub, &columns, others)
}
