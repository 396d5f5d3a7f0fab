//! Calendars themselves.

use serde_json::{Value, json};

use super::call::{Body, Call, etag, new_id, required, text};
use super::error::{Error, Result};
use super::property::{self, Kind, Property};
use super::role::Role;
use super::tables::{CALENDARS, EVENTS};
use super::{acl, calendar_list, event, settings};
use crate::sandbox::rows::{Fields, Row, fields};

pub const PROPERTIES: &[Property] = &[
    Property("summary", "summary", Kind::Text),
    Property("description", "description", Kind::Text),
    Property("location", "location", Kind::Text),
    Property("timeZone", "time_zone", Kind::Zone),
];

pub fn insert(call: &mut Call) -> Result<Value> {
    let body: Body = call.body()?;
    required("summary", text(&body, "summary")?)?;
    let id = format!("c_{}@group.calendar.google.com", new_id());
    let mut fields = fields! {
        "id" => &id,
        "owner_id" => call.user(),
        "data_owner" => &call.email,
        "time_zone" => settings::time_zone(call),
    };
    fields.extend(property::read(&body, PROPERTIES, &Value::Null)?);
    let calendar = call.insert(&CALENDARS, fields);
    calendar_list::subscribe(call, &id, Role::Owner, Fields::new());
    acl::grant(call, &id, "user", Some(&call.email.clone()), Role::Owner);
    Ok(show(&calendar))
}

pub fn get(call: &Call, id: &str) -> Result<Value> {
    Ok(show(&call.calendar(id, Role::FreeBusyReader)?))
}

pub fn edit(call: &mut Call, id: &str) -> Result<Value> {
    let calendar = call.calendar(id, Role::Owner)?;
    call.check_etag(&calendar)?;
    let body: Body = call.body()?;
    if body.contains_key("summary") {
        required("summary", text(&body, "summary")?)?;
    }
    let fields = property::read(&body, PROPERTIES, &show(&calendar))?;
    Ok(show(&call.update(&calendar, fields)))
}

pub fn delete(call: &mut Call, id: &str) -> Result<()> {
    let calendar = call.calendar(id, Role::Owner)?;
    if calendar.str("id") == call.email {
        return Err(Error::forbidden(
            "A primary calendar cannot be deleted, only cleared.",
        ));
    }
    call.check_etag(&calendar)?;
    call.update(&calendar, fields! { "deleted" => true });
    Ok(())
}

pub fn clear(call: &mut Call, id: &str) -> Result<()> {
    let calendar = call.calendar(id, Role::Owner)?;
    let events = call.tx.find(&EVENTS, "calendar_id", calendar.str("id"));
    call.budget.spend(events.len())?;
    for event in events.iter().filter(|event| !event::is_cancelled(event)) {
        call.update(event, fields! { "status" => "cancelled" });
    }
    Ok(())
}

fn show(calendar: &Row) -> Value {
    let mut resource =
        json!({"kind": "calendar#calendar", "etag": etag(calendar), "id": calendar.str("id")});
    if let Some(owner) = calendar.text("data_owner") {
        resource["dataOwner"] = owner.into();
    }
    property::show(resource, calendar, PROPERTIES)
}
