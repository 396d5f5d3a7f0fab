//! The calls on single events.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::call::{Body, Call, new_id, required, text, zone};
use super::error::{Error, Result};
use super::event::{self, ATTENDEE, IDENTITY, PROPERTIES};
use super::moment::{Moment, NOW, localize};
use super::role::Role;
use super::tables::{ATTENDEES, EVENTS, OWN_GUESTS};
use super::{phrase, property};
use crate::sandbox::rows::{Fields, Row, fields};

const MAX_ATTENDEES: usize = 1000;
const MAX_PHRASE_BYTES: usize = 1024;
const MAX_ID_BYTES: usize = 1024;
/// Where the ids of new attendees start, clear of those that a seed is given.
const FIRST_ATTENDEE: i64 = 1_000_000;

pub fn get(call: &Call, calendar: &str, id: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Reader)?;
    Ok(event::show(call, &event::find(call, &calendar, id)?))
}

pub fn insert(call: &mut Call, calendar: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Writer)?;
    let body: Body = call.body()?;
    if let Some(uid) = text(&body, "iCalUID")?
        && !body.contains_key("recurringEventId")
        && with_uid(call, &calendar, uid).is_some()
    {
        return Err(Error::duplicate("iCalUID", uid));
    }
    create(call, &calendar, &body, Fields::new())
}

pub fn import(call: &mut Call, calendar: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Writer)?;
    let body: Body = call.body()?;
    let uid = required("iCalUID", text(&body, "iCalUID")?)?;
    require_times(&body)?;
    if let Some(event) = with_uid(call, &calendar, uid) {
        return change(call, &calendar, &event, &body);
    }
    let organizer = body
        .get("organizer")
        .and_then(|organizer| organizer["email"].as_str());
    let organizer = organizer.filter(|email| *email != call.email);
    let fields = organizer
        .map(|email| fields! { "organizer_email" => email, "organizer_id" => None::<&str> });
    create(call, &calendar, &body, fields.unwrap_or_default())
}

pub fn quick_add(call: &mut Call, calendar: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Writer)?;
    let text = required("text", call.param("text"))?;
    if text.len() > MAX_PHRASE_BYTES {
        return Err(Error::invalid(format!(
            "text may have at most {MAX_PHRASE_BYTES} bytes."
        )));
    }
    let zone = zone(&calendar);
    let (start, end) = phrase::read(text, NOW.with_timezone(&zone).naive_local());
    let moment = |local| {
        Moment {
            at: localize(local, zone),
            zone,
            all_day: false,
        }
        .to_json()
    };
    let body = [
        ("summary", json!(text)),
        ("start", moment(start)),
        ("end", moment(end)),
    ];
    let body = body
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    create(call, &calendar, &body, Fields::new())
}

/// Both update and patch keep what the body omits.
pub fn edit(call: &mut Call, calendar: &str, id: &str) -> Result<Value> {
    let (calendar, event) = writable(call, calendar, id)?;
    let body: Body = call.body()?;
    if call.request.method == "PUT" {
        require_times(&body)?;
    }
    change(call, &calendar, &event, &body)
}

pub fn delete(call: &mut Call, calendar: &str, id: &str) -> Result<()> {
    let (_, event) = writable(call, calendar, id)?;
    if event::is_cancelled(&event) {
        return Err(Error::not_found("Event", id));
    }
    store(call, &event, fields! { "status" => "cancelled" });
    Ok(())
}

pub fn relocate(call: &mut Call, calendar: &str, id: &str) -> Result<Value> {
    let (_, event) = writable(call, calendar, id)?;
    let destination = call.calendar(
        required("destination", call.param("destination"))?,
        Role::Writer,
    )?;
    if !event.is_null("recurring_event_id") {
        return Err(Error::invalid(
            "An instance cannot move to another calendar without its series.",
        ));
    }
    let fields = fields! { "calendar_id" => destination.str("id") };
    for exception in call.tx.find(&EVENTS, "recurring_event_id", event.str("id")) {
        call.update(&exception, fields.clone());
    }
    let event = call.update(&event, fields);
    Ok(event::show(call, &event))
}

fn writable(call: &Call, calendar: &str, id: &str) -> Result<(Row, Row)> {
    let calendar = call.calendar(calendar, Role::Writer)?;
    let event = event::find(call, &calendar, id)?;
    call.check_etag(&event)?;
    Ok((calendar, event))
}

fn with_uid(call: &Call, calendar: &Row, uid: &str) -> Option<Row> {
    let mut events = call.tx.find(&EVENTS, "ical_uid", uid).into_iter();
    events.find(|event| {
        event.str("calendar_id") == calendar.str("id") && event.is_null("recurring_event_id")
    })
}

fn require_times(body: &Body) -> Result<()> {
    let missing = ["start", "end"]
        .into_iter()
        .find(|name| body.get(*name).is_none_or(Value::is_null));
    missing.map_or(Ok(()), |name| Err(Error::required(name)))
}

fn create(call: &mut Call, calendar: &Row, body: &Body, overrides: Fields) -> Result<Value> {
    let id = text(body, "id")?.map_or_else(new_id, str::to_owned);
    if !(1..=MAX_ID_BYTES).contains(&id.len())
        || !id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        return Err(Error::invalid(format!(
            "An event's id has 1 to {MAX_ID_BYTES} letters, digits, _ and -."
        )));
    }
    if call.tx.get(&EVENTS, &id).is_some() {
        return Err(Error::duplicate("Event", &id));
    }
    let mut fields = fields! {
        "id" => &id,
        "calendar_id" => calendar.str("id"),
        "ical_uid" => format!("{id}@google.com"),
        "html_link" => event::link(&id),
        "creator_id" => call.user(),
        "creator_email" => &call.email,
        "organizer_id" => call.user(),
        "organizer_email" => &call.email,
    };
    fields.extend(overrides);
    fields.extend(property::read(body, PROPERTIES, &Value::Null)?);
    fields.extend(property::read(body, IDENTITY, &Value::Null)?);
    let event = call.insert(&EVENTS, fields);
    if let Some(series) = event.text("recurring_event_id") {
        event::find(call, calendar, series)?;
        event::moment(&event, "original_start_time", zone(calendar))?;
    }
    let derived = check_times(call, calendar, &event)?;
    let event = call.tx.update(&event, derived);
    invite(call, &event, body)?;
    Ok(event::show(call, &event))
}

fn change(call: &mut Call, calendar: &Row, event: &Row, body: &Body) -> Result<Value> {
    let mut fields = property::read(body, PROPERTIES, &event::show(call, event))?;
    let is_sent = |column| fields.get(column).is_some();
    let moves = is_sent("start") || is_sent("end");
    if moves || is_sent("recurrence") {
        let derived = check_times(call, calendar, &event.with(fields.clone()))?;
        if moves {
            fields.extend(derived);
        }
    }
    fields.set(
        "sequence",
        event.integer("sequence").unwrap_or(0).saturating_add(1),
    );
    let event = store(call, event, fields);
    invite(call, &event, body)?;
    Ok(event::show(call, &event))
}

/// Updates a stored event, or adds the exception row for an instance.
fn store(call: &mut Call, event: &Row, fields: Fields) -> Row {
    if call.tx.get(&EVENTS, event.str("id")).is_some() {
        return call.update(event, fields);
    }
    let mut copy = event.to_fields();
    copy.set("html_link", event::link(event.str("id")));
    copy.extend(fields);
    call.insert(&EVENTS, copy)
}

/// Gives the columns that derive from the times, if those make sense.
fn check_times(call: &Call, calendar: &Row, event: &Row) -> Result<Fields> {
    let (start, end) = event::span(event, zone(calendar))?;
    if start.all_day != end.all_day {
        return Err(Error::invalid(
            "start and end must both be dates or both be times.",
        ));
    }
    if end.at < start.at {
        return Err(Error::invalid(
            "The time range is empty: end is before start.",
        ));
    }
    if let Some(series) = event::series(event, (start, end))? {
        if !event.is_null("recurring_event_id") {
            return Err(Error::invalid(
                "An instance cannot have a recurrence of its own.",
            ));
        }
        series.check(call.budget)?;
    }
    Ok(event::derived((start, end)))
}

/// Replaces the attendees, if the body has any.
fn invite(call: &mut Call, event: &Row, body: &Body) -> Result<()> {
    let attendees = match body.get("attendees") {
        None => return Ok(()),
        Some(Value::Null) => &[][..],
        Some(Value::Array(attendees)) if attendees.len() <= MAX_ATTENDEES => attendees,
        Some(_) => {
            return Err(Error::invalid(format!(
                "attendees must be a list of at most {MAX_ATTENDEES}."
            )));
        }
    };
    let id = event.str("id");
    for attendee in call.tx.find(&ATTENDEES, "event_id", id) {
        call.tx.delete(&attendee);
    }
    if !event.is_null("recurring_event_id") && call.tx.get(&OWN_GUESTS, id).is_none() {
        call.tx.insert(&OWN_GUESTS, fields! { "id" => id });
    }
    call.budget.spend(attendees.len() * 10)?;
    let mut invited = HashSet::new();
    for attendee in attendees {
        let attendee = attendee
            .as_object()
            .ok_or_else(|| Error::invalid("An attendee is an object with an email."))?;
        let email = required("attendee email", text(attendee, "email")?)?;
        if !email.contains('@') {
            return Err(Error::invalid(format!("Invalid attendee email: {email}")));
        }
        if invited.insert(email.to_lowercase()) {
            let mut fields = property::read(attendee, ATTENDEE, &Value::Null)?;
            fields.extend(fields! { "id" => attendee_id(call), "event_id" => id });
            call.tx.insert(&ATTENDEES, fields);
        }
    }
    Ok(())
}

fn attendee_id(call: &mut Call) -> i64 {
    loop {
        let id = call.tx.next_number("attendee", FIRST_ATTENDEE);
        if call.tx.get(&ATTENDEES, id).is_none() {
            return id;
        }
    }
}
