//! The actor's preferences, which no call changes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::call::Call;
use super::error::{Error, Result};
use super::listing::{self, OTHER_SIZES, Source};
use super::tables::{CALENDARS, SETTINGS};

const DEFAULTS: [(&str, &str); 11] = [
    ("autoAddHangouts", "false"),
    ("dateFieldOrder", "MDY"),
    ("defaultEventLength", "60"),
    ("format24HourTime", "false"),
    ("hideInvitations", "false"),
    ("hideWeekends", "false"),
    ("locale", "en"),
    ("remindOnRespondedEventsOnly", "false"),
    ("showDeclinedEvents", "true"),
    ("useKeyboardShortcuts", "true"),
    ("weekStart", "0"),
];

pub fn list(call: &Call) -> Result<Value> {
    let is_sync = Source::read(call, &SETTINGS, "user_id", call.user())?.is_sync;
    let settings = all(call).into_iter().filter(|_| !is_sync);
    let settings = settings.map(|(name, value)| ((0, name.clone()), show(&name, &value)));
    listing::page(
        call,
        "calendar#settings",
        OTHER_SIZES,
        settings,
        Value::clone,
    )
}

pub fn get(call: &Call, name: &str) -> Result<Value> {
    let value = all(call)
        .remove(name)
        .ok_or_else(|| Error::not_found("Setting", name))?;
    Ok(show(name, &value))
}

pub fn time_zone(call: &Call) -> Option<String> {
    all(call).remove("timezone")
}

fn all(call: &Call) -> BTreeMap<String, String> {
    let primary = call.tx.get(&CALENDARS, &call.email);
    let zone = primary
        .as_ref()
        .and_then(|primary| primary.text("time_zone"))
        .unwrap_or("UTC");
    let seeded = call.tx.find(&SETTINGS, "user_id", call.user());
    let seeded = seeded
        .iter()
        .map(|setting| (setting.str("setting_id"), setting.str("value")));
    let settings = DEFAULTS
        .into_iter()
        .chain([("timezone", zone)])
        .chain(seeded);
    settings
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn show(name: &str, value: &str) -> Value {
    json!({"kind": "calendar#setting", "etag": "\"0\"", "id": name, "value": value})
}
