//! When calendars are busy.

use chrono_tz::Tz;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::agenda::Agenda;
use super::call::{Call, required, zone};
use super::error::{Error, Result};
use super::moment::{Instant, Window, parse_zone, rfc3339};
use super::role::Role;
use super::tables::EVENTS;
use crate::sandbox::rows::Row;

const MAX_CALENDARS: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Query {
    time_min: Option<String>,
    time_max: Option<String>,
    time_zone: Option<String>,
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    id: String,
}

pub fn query(call: &Call) -> Result<Value> {
    let query: Query = call.body()?;
    let zone = query.time_zone.as_deref().map_or(Ok(Tz::UTC), parse_zone)?;
    let from = required("timeMin", query.time_min.as_deref())?;
    let to = required("timeMax", query.time_max.as_deref())?;
    let window = Window::parse(Some(from), Some(to), zone)?;
    let items = query.items.unwrap_or_default();
    if items.len() > MAX_CALENDARS {
        return Err(Error::invalid(format!(
            "items may name at most {MAX_CALENDARS} calendars."
        )));
    }
    let mut calendars = Map::new();
    for Item { id } in items {
        let answer = match call.calendar(&id, Role::FreeBusyReader) {
            Ok(calendar) => {
                let periods = busy(call, &calendar, window)?.into_iter();
                let periods = periods.map(|(start, end)| {
                    json!({
                        "start": rfc3339(start, zone),
                        "end": rfc3339(end, zone),
                    })
                });
                json!({"busy": periods.collect::<Value>()})
            }
            Err(_) => json!({"errors": [{"domain": "global", "reason": "notFound"}], "busy": []}),
        };
        calendars.insert(id, answer);
    }
    let bound = |at: Option<Instant>| at.map(|at| rfc3339(at, Tz::UTC));
    Ok(json!({
        "kind": "calendar#freeBusy",
        "timeMin": bound(window.from),
        "timeMax": bound(window.to),
        "calendars": calendars,
    }))
}

/// In order, cut to the window, and joined where they touch.
fn busy(call: &Call, calendar: &Row, window: Window) -> Result<Vec<(Instant, Instant)>> {
    let events = call.tx.find(&EVENTS, "calendar_id", calendar.str("id"));
    call.budget.spend(events.len())?;
    let opaque = events
        .into_iter()
        .filter(|event| event.str("transparency") != "transparent");
    let agenda = Agenda {
        zone: zone(calendar),
        window,
        expand: true,
        show_deleted: false,
    };
    let mut periods: Vec<_> = agenda
        .of(call, opaque)?
        .into_iter()
        .map(|one| (one.span.0.at, one.span.1.at))
        .map(|(start, end)| {
            (
                start.max(window.from.unwrap_or(start)),
                end.min(window.to.unwrap_or(end)),
            )
        })
        .filter(|(start, end)| start < end)
        .collect();
    periods.sort_unstable();
    periods.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1;
        if touches {
            kept.1 = kept.1.max(next.1);
        }
        touches
    });
    Ok(periods)
}
