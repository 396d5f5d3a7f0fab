//! The calendars to which the actor subscribes, and how each is shown to them.

use serde_json::{Value, json};

use super::call::{Body, Call, etag, new_id, required, text};
use super::error::{Error, Result};
use super::listing::{self, OTHER_SIZES, Source};
use super::property::{self, Kind, Property};
use super::role::Role;
use super::tables::{CALENDARS, ENTRIES};
use super::{calendars, colors};
use crate::sandbox::rows::{Fields, Row, fields};

const PROPERTIES: &[Property] = &[
    Property("summaryOverride", "summary_override", Kind::Text),
    Property("colorId", "color_id", Kind::Color(colors::CALENDAR.len())),
    Property("backgroundColor", "background_color", Kind::Text),
    Property("foregroundColor", "foreground_color", Kind::Text),
    Property("hidden", "hidden", Kind::Flag),
    Property("selected", "selected", Kind::Flag),
    Property("defaultReminders", "default_reminders", Kind::List),
    Property(
        "notificationSettings",
        "notification_settings",
        Kind::Object,
    ),
];

pub fn list(call: &Call) -> Result<Value> {
    let source = Source::read(call, &ENTRIES, "user_id", call.user())?;
    let (show_hidden, show_deleted) = (
        source.is_sync || call.flag("showHidden")?,
        source.show_deleted,
    );
    let least = call
        .param("minAccessRole")
        .map_or(Ok(Role::None), Role::parse)?;
    let entries = source
        .placed()
        .filter(|(_, entry)| {
            (show_hidden || !entry.flag("hidden")) && Role::stored(entry, "access_role") >= least
        })
        .filter_map(|(place, entry)| {
            Some((
                place,
                (call.tx.get(&CALENDARS, entry.str("calendar_id"))?, entry),
            ))
        })
        .filter(|(_, (calendar, _))| show_deleted || !calendar.flag("deleted"));
    listing::page(
        call,
        "calendar#calendarList",
        OTHER_SIZES,
        entries,
        |(calendar, entry)| show(calendar, entry),
    )
}

pub fn get(call: &Call, id: &str) -> Result<Value> {
    let (calendar, entry) = find(call, id)?;
    Ok(show(&calendar, &entry))
}

pub fn insert(call: &mut Call) -> Result<Value> {
    let body: Body = call.body()?;
    let calendar = call.calendar(required("id", text(&body, "id")?)?, Role::FreeBusyReader)?;
    let fields = property::read(&body, PROPERTIES, &Value::Null)?;
    let entry = subscribe(call, calendar.str("id"), call.role(&calendar), fields);
    Ok(show(&calendar, &entry))
}

/// Adds the actor's entry, or brings back the one that they had.
pub fn subscribe(call: &mut Call, calendar: &str, role: Role, mut fields: Fields) -> Row {
    fields.extend(fields! { "access_role" => role.name(), "deleted" => false });
    if let Some(entry) = call.entry(calendar) {
        return call.update(&entry, fields);
    }
    fields.extend(fields! {
        "id" => new_id(),
        "user_id" => call.user(),
        "calendar_id" => calendar,
        "primary" => calendar == call.email,
    });
    call.insert(&ENTRIES, fields)
}

pub fn edit(call: &mut Call, id: &str) -> Result<Value> {
    let (calendar, entry) = find(call, id)?;
    call.check_etag(&entry)?;
    let fields = property::read(&call.body()?, PROPERTIES, &show(&calendar, &entry))?;
    Ok(show(&calendar, &call.update(&entry, fields)))
}

/// Deleting a calendar leaves its entry, which can then still be removed.
pub fn delete(call: &mut Call, id: &str) -> Result<()> {
    let entry = entry_for(call, id)?;
    if entry.flag("primary") {
        return Err(Error::forbidden(
            "A primary calendar cannot be removed from the list.",
        ));
    }
    call.check_etag(&entry)?;
    call.update(&entry, fields! { "deleted" => true });
    Ok(())
}

fn find(call: &Call, id: &str) -> Result<(Row, Row)> {
    Ok((call.calendar(id, Role::None)?, entry_for(call, id)?))
}

fn entry_for(call: &Call, id: &str) -> Result<Row> {
    call.entry(call.calendar_id(id))
        .filter(|entry| !entry.flag("deleted"))
        .ok_or_else(|| Error::not_found("Calendar list entry", id))
}

fn show(calendar: &Row, entry: &Row) -> Value {
    let resource = json!({
        "kind": "calendar#calendarListEntry",
        "etag": etag(entry),
        "id": calendar.str("id"),
        "accessRole": entry.str("access_role"),
        "defaultReminders": [],
    });
    let mut resource = property::show(resource, calendar, calendars::PROPERTIES);
    if let Some(background) = colors::of_calendar(entry.str("color_id")) {
        resource["backgroundColor"] = background.into();
        resource["foregroundColor"] = colors::FOREGROUND.into();
    }
    if entry.flag("primary") {
        resource["primary"] = true.into();
    }
    if entry.flag("deleted") || calendar.flag("deleted") {
        resource["deleted"] = true.into();
    }
    property::show(resource, entry, PROPERTIES)
}
