//! One event: when it is, who comes, and how it is shown.

use chrono::SecondsFormat;
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::call::{Call, etag, zone};
use super::colors;
use super::error::{Error, Result};
use super::moment::{Instant, Moment};
use super::property::{self, Kind, Property};
use super::recurrence::{Series, parse_date};
use super::tables::{ATTENDEES, EVENTS, OWN_GUESTS};
use crate::sandbox::rows::{Cell, Fields, Row, fields};

pub const PROPERTIES: &[Property] = &[
    Property(
        "status",
        "status",
        Kind::OneOf(&["confirmed", "tentative", "cancelled"]),
    ),
    Property("summary", "summary", Kind::Text),
    Property("description", "description", Kind::Text),
    Property("location", "location", Kind::Text),
    Property("colorId", "color_id", Kind::Color(colors::EVENT.len())),
    Property("start", "start", Kind::Object),
    Property("end", "end", Kind::Object),
    Property("recurrence", "recurrence", Kind::List),
    Property(
        "transparency",
        "transparency",
        Kind::OneOf(&["opaque", "transparent"]),
    ),
    Property(
        "visibility",
        "visibility",
        Kind::OneOf(&["default", "public", "private", "confidential"]),
    ),
    Property(
        "eventType",
        "event_type",
        Kind::OneOf(&[
            "default",
            "birthday",
            "focusTime",
            "fromGmail",
            "outOfOffice",
            "workingLocation",
        ]),
    ),
    Property("reminders", "reminders", Kind::Object),
    Property("guestsCanModify", "guests_can_modify", Kind::Flag),
    Property(
        "guestsCanInviteOthers",
        "guests_can_invite_others",
        Kind::Flag,
    ),
    Property(
        "guestsCanSeeOtherGuests",
        "guests_can_see_other_guests",
        Kind::Flag,
    ),
    Property("extendedProperties", "extended_properties", Kind::Object),
    Property("conferenceData", "conference_data", Kind::Object),
    Property("attachments", "attachments", Kind::List),
    Property("source", "source", Kind::Object),
];

/// What only the making of an event sets.
pub const IDENTITY: &[Property] = &[
    Property("iCalUID", "ical_uid", Kind::Text),
    Property("recurringEventId", "recurring_event_id", Kind::Text),
    Property("originalStartTime", "original_start_time", Kind::Object),
];

pub const ATTENDEE: &[Property] = &[
    Property("email", "email", Kind::Text),
    Property("displayName", "display_name", Kind::Text),
    Property(
        "responseStatus",
        "response_status",
        Kind::OneOf(&["needsAction", "declined", "tentative", "accepted"]),
    ),
    Property("optional", "optional", Kind::Flag),
    Property("organizer", "organizer", Kind::Flag),
];

pub fn is_cancelled(event: &Row) -> bool {
    event.str("status") == "cancelled"
}

/// The start and the end, from the JSON that was sent: the derived columns of a seed are local
/// times.
pub fn span(event: &Row, zone: Tz) -> Result<(Moment, Moment)> {
    Ok((moment(event, "start", zone)?, moment(event, "end", zone)?))
}

pub fn moment(event: &Row, column: &str, zone: Tz) -> Result<Moment> {
    Moment::parse(
        column,
        event.json(column).ok_or_else(|| Error::required(column))?,
        zone,
    )
}

pub fn derived((start, end): (Moment, Moment)) -> Fields {
    let time = |moment: Moment| (!moment.all_day).then_some(moment.at);
    let date = |moment: Moment| moment.all_day.then(|| moment.local().date());
    fields! {
        "start_datetime" => time(start),
        "end_datetime" => time(end),
        "start_date" => date(start),
        "end_date" => date(end),
    }
}

pub fn series(event: &Row, (start, end): (Moment, Moment)) -> Result<Option<Series>> {
    let Some(lines) = event
        .json("recurrence")
        .and_then(Value::as_array)
        .filter(|lines| !lines.is_empty())
    else {
        return Ok(None);
    };
    Series::parse(
        lines.iter().map(|line| line.as_str().unwrap_or_default()),
        start,
        end,
    )
    .map(Some)
}

pub fn instance_id(series: &Row, at: Instant) -> String {
    format!("{}_{}", series.str("id"), at.format("%Y%m%dT%H%M%SZ"))
}

/// One instance of a series, as a row that is stored only once it is edited.
pub fn instance(series: &Row, span: (Moment, Moment)) -> Row {
    let mut fields = fields! {
        "id" => instance_id(series, span.0.at),
        "recurring_event_id" => series.str("id"),
        "recurrence" => Cell::Null,
        "start" => span.0.to_json(),
        "end" => span.1.to_json(),
        "original_start_time" => span.0.to_json(),
    };
    fields.extend(derived(span));
    series.with(fields)
}

/// The stored instances of a series, each with the start that it stands in for.
pub fn exceptions(call: &Call, series: &Row, zone: Tz) -> Vec<(Instant, Row)> {
    let rows = call
        .tx
        .find(&EVENTS, "recurring_event_id", series.str("id"))
        .into_iter();
    rows.filter_map(|row| Some((moment(&row, "original_start_time", zone).ok()?.at, row)))
        .collect()
}

/// A stored event, or the instance that `id` names.
pub fn find(call: &Call, calendar: &Row, id: &str) -> Result<Row> {
    let missing = || Error::not_found("Event", id);
    let stored = |id: &str| {
        call.tx
            .get(&EVENTS, id)
            .filter(|event| event.str("calendar_id") == calendar.str("id"))
    };
    if let Some(event) = stored(id) {
        return Ok(event);
    }
    let (parent, start) = id.rsplit_once('_').ok_or_else(missing)?;
    let parent = stored(parent).ok_or_else(missing)?;
    let first = span(&parent, zone(calendar))?;
    let at = parse_date(start, first.0.zone, first.0.local().time()).map_err(|_| missing())?;
    let mut exceptions = exceptions(call, &parent, first.0.zone).into_iter();
    if let Some((_, exception)) = exceptions.find(|(original, _)| *original == at) {
        return Ok(exception);
    }
    match series(&parent, first)? {
        Some(series) if series.includes(at, call.budget)? => Ok(instance(&parent, series.span(at))),
        _ => Err(missing()),
    }
}

pub fn attendees(call: &Call, event: &Row) -> Vec<Row> {
    let own = call.tx.find(&ATTENDEES, "event_id", event.str("id"));
    match event.text("recurring_event_id") {
        Some(series) if own.is_empty() && call.tx.get(&OWN_GUESTS, event.str("id")).is_none() => {
            call.tx.find(&ATTENDEES, "event_id", series)
        }
        _ => own,
    }
}

pub fn link(id: &str) -> String {
    format!("https://calendar.google.com/calendar/event?eid={id}")
}

pub fn show(call: &Call, event: &Row) -> Value {
    let id = event.str("id");
    let resource =
        json!({"kind": "calendar#event", "etag": etag(event), "id": id, "htmlLink": link(id)});
    let mut resource = property::show(property::show(resource, event, PROPERTIES), event, IDENTITY);
    resource["sequence"] = event.integer("sequence").unwrap_or(0).into();
    if event.is_null("reminders") {
        resource["reminders"] = json!({"useDefault": true});
    }
    for (name, column) in [("created", "created_at"), ("updated", "updated_at")] {
        if let Some(time) = event.timestamp(column) {
            resource[name] = time.to_rfc3339_opts(SecondsFormat::Millis, true).into();
        }
    }
    let person = |email: &str| match email.eq_ignore_ascii_case(&call.email) {
        true => json!({"email": email, "self": true}),
        false => json!({"email": email}),
    };
    for (name, column) in [
        ("creator", "creator_email"),
        ("organizer", "organizer_email"),
    ] {
        if let Some(email) = event.text(column) {
            resource[name] = person(email);
        }
    }
    let attendees = attendees(call, event);
    if !attendees.is_empty() {
        let show =
            |attendee: &Row| property::show(person(attendee.str("email")), attendee, ATTENDEE);
        resource["attendees"] = attendees.iter().map(show).collect();
    }
    resource
}
