//! The events of a calendar within a span of time.

use std::collections::HashSet;

use chrono_tz::Tz;
use serde_json::{Value, json};

use super::call::{Call, zone};
use super::error::{Error, Result};
use super::event;
use super::listing::{self, EVENT_SIZES, Source};
use super::moment::{Instant, Moment, NOW, Window, parse_bound};
use super::role::Role;
use super::tables::EVENTS;
use crate::sandbox::rows::{Row, fields};

const MAX_SEARCH_BYTES: usize = 256;
const SEARCHED_BYTES_PER_STEP: usize = 500;

/// A stored event, or one instance of the series in `row`.
pub struct Occurrence {
    pub row: Row,
    pub span: (Moment, Moment),
    is_instance: bool,
}

pub struct Agenda {
    pub zone: Tz,
    pub window: Window,
    /// Whether a series is given as its instances.
    pub expand: bool,
    pub show_deleted: bool,
}

impl Agenda {
    pub fn of(&self, call: &Call, rows: impl IntoIterator<Item = Row>) -> Result<Vec<Occurrence>> {
        let mut found = Vec::new();
        for row in rows {
            let Some(row) = self.visible(call, row) else {
                continue;
            };
            // Only a seed can hold an event without usable times, and no window holds that.
            let Ok(span) = event::span(&row, self.zone) else {
                continue;
            };
            let Some(series) = event::series(&row, span)? else {
                if self.window.overlaps(span.0.at, span.1.at) {
                    found.push(Occurrence {
                        row,
                        span,
                        is_instance: false,
                    });
                }
                continue;
            };
            if !self.expand {
                if !series.starts(self.window, 1, call.budget)?.is_empty() {
                    found.push(Occurrence {
                        row,
                        span,
                        is_instance: false,
                    });
                }
                continue;
            }
            let replaced: HashSet<_> = event::exceptions(call, &row, span.0.zone)
                .into_iter()
                .map(|(at, _)| at)
                .collect();
            let starts = series
                .starts(self.window, usize::MAX, call.budget)?
                .into_iter()
                .filter(|at| !replaced.contains(at));
            found.extend(starts.map(|at| Occurrence {
                row: row.clone(),
                span: series.span(at),
                is_instance: true,
            }));
        }
        Ok(found)
    }

    /// The exceptions of a cancelled series are cancelled with it. The cancelled exception of a
    /// live one is listed with the series, or else a client could not know of the gap.
    fn visible(&self, call: &Call, row: Row) -> Option<Row> {
        let series = row
            .text("recurring_event_id")
            .and_then(|id| call.tx.get(&EVENTS, id));
        match series {
            Some(series) if event::is_cancelled(&series) => self
                .show_deleted
                .then(|| row.with(fields! { "status" => "cancelled" })),
            Some(_) if !self.expand => Some(row),
            _ => (self.show_deleted || !event::is_cancelled(&row)).then_some(row),
        }
    }
}

pub fn list(call: &Call, calendar: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Reader)?;
    let source = Source::read(call, &EVENTS, "calendar_id", calendar.str("id"))?;
    let zone = zone(&calendar);
    let mut window = Window::parse(call.param("timeMin"), call.param("timeMax"), zone)?;
    if !source.is_sync {
        window.from.get_or_insert(NOW);
    }
    let search = Search::read(call, zone)?;
    let agenda = Agenda {
        zone,
        window,
        expand: call.flag("singleEvents")?,
        show_deleted: source.show_deleted,
    };
    let mut rows = Vec::new();
    for row in source.rows {
        if search.admits(&row) && search.has_words(call, &row)? {
            rows.push(row);
        }
    }
    page(call, &calendar, agenda.of(call, rows)?)
}

pub fn instances(call: &Call, calendar: &str, id: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Reader)?;
    let series = event::find(call, &calendar, id)?;
    let zone = zone(&calendar);
    let window = Window::parse(call.param("timeMin"), call.param("timeMax"), zone)?;
    let agenda = Agenda {
        zone,
        window,
        expand: true,
        show_deleted: call.flag("showDeleted")?,
    };
    let exceptions = call
        .tx
        .find(&EVENTS, "recurring_event_id", series.str("id"));
    let mut found = agenda.of(call, exceptions.into_iter().chain([series]))?;
    if let Some(original) = call.param("originalStart") {
        let original = parse_bound("originalStart", original, zone)?;
        found.retain(|one| {
            event::moment(&one.row, "original_start_time", zone)
                .unwrap_or(one.span.0)
                .at
                == original
        });
    }
    page(call, &calendar, found)
}

fn page(call: &Call, calendar: &Row, found: Vec<Occurrence>) -> Result<Value> {
    let by_update = match call.param("orderBy") {
        None | Some("startTime") => false,
        Some("updated") => true,
        Some(_) => return Err(Error::invalid("orderBy must be startTime or updated.")),
    };
    let placed = found.into_iter().map(|one| {
        let (start, id) = (one.span.0.at, one.row.str("id"));
        let place = match by_update {
            true => (
                one.row
                    .timestamp("updated_at")
                    .unwrap_or_default()
                    .timestamp_micros(),
                event::instance_id(&one.row, start),
            ),
            false => (start.timestamp(), id.to_owned()),
        };
        (place, one)
    });
    let mut list = listing::page(
        call,
        "calendar#events",
        EVENT_SIZES,
        placed,
        |one| match one.is_instance {
            true => event::show(call, &event::instance(&one.row, one.span)),
            false => event::show(call, &one.row),
        },
    )?;
    list["summary"] = calendar.value("summary");
    list["timeZone"] = zone(calendar).name().into();
    list["accessRole"] = call.role(calendar).name().into();
    list["defaultReminders"] = json!([]);
    Ok(list)
}

/// What a listed event must have, apart from its time.
struct Search<'a> {
    words: Vec<String>,
    uid: Option<&'a str>,
    updated_since: Option<Instant>,
    types: Vec<&'a str>,
    /// Each is `private` or `shared`, a name and a value.
    properties: Vec<(&'a str, &'a str, &'a str)>,
}

impl<'a> Search<'a> {
    fn read(call: &Call<'a, '_>, zone: Tz) -> Result<Self> {
        let words = call.param("q").unwrap_or_default();
        if words.len() > MAX_SEARCH_BYTES {
            return Err(Error::invalid(format!(
                "q may have at most {MAX_SEARCH_BYTES} bytes."
            )));
        }
        let query = call.request.query.iter();
        let properties = query.clone().filter_map(|(name, pair)| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            Some((name.strip_suffix("ExtendedProperty")?, key, value))
        });
        Ok(Self {
            words: words
                .to_lowercase()
                .replace('"', " ")
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
            uid: call.param("iCalUID"),
            updated_since: call
                .param("updatedMin")
                .map(|time| parse_bound("updatedMin", time, zone))
                .transpose()?,
            types: query
                .filter(|(name, _)| name == "eventTypes")
                .map(|(_, kind)| kind.as_str())
                .collect(),
            properties: properties.collect(),
        })
    }

    fn admits(&self, event: &Row) -> bool {
        let extended = event.json("extended_properties").unwrap_or(&Value::Null);
        self.uid.is_none_or(|uid| event.str("ical_uid") == uid)
            && self
                .updated_since
                .is_none_or(|since| event.timestamp("updated_at") >= Some(since))
            && (self.types.is_empty() || self.types.contains(&event.str("event_type")))
            && self
                .properties
                .iter()
                .all(|(scope, key, value)| extended[scope][key] == *value)
    }

    fn has_words(&self, call: &Call, event: &Row) -> Result<bool> {
        if self.words.is_empty() {
            return Ok(true);
        }
        let attendees = event::attendees(call, event);
        let people = attendees
            .iter()
            .flat_map(|attendee| [attendee.str("email"), attendee.str("display_name")]);
        let own = ["summary", "description", "location", "organizer_email"]
            .map(|column| event.str(column));
        let text = own
            .into_iter()
            .chain(people)
            .collect::<Vec<_>>()
            .join("\n")
            .to_lowercase();
        call.budget.spend(text.len() / SEARCHED_BYTES_PER_STEP)?;
        Ok(self.words.iter().all(|word| text.contains(word)))
    }
}
