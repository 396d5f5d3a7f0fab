//! The start or end of an event, and the instant that it stands for.

use chrono::{
    DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta, TimeZone,
    Utc,
};
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::error::{Error, Result};

pub type Instant = DateTime<Utc>;

/// The service's present, 2018-06-17T00:00:00-07:00, which the published tasks assume.
pub const NOW: Instant = DateTime::from_timestamp(1_529_218_800, 0).unwrap();

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub at: Instant,
    pub zone: Tz,
    pub all_day: bool,
}

impl Moment {
    /// Reads `{dateTime, timeZone?}` or `{date}`. `zone` is the calendar's.
    pub fn parse(field: &str, value: &Value, zone: Tz) -> Result<Self> {
        let zone = match &value["timeZone"] {
            Value::Null => zone,
            name => parse_zone(name.as_str().unwrap_or_default())?,
        };
        let (at, all_day) = match (&value["dateTime"], &value["date"]) {
            (Value::Null, Value::Null) => {
                return Err(Error::required(&format!(
                    "{field}.dateTime or {field}.date"
                )));
            }
            (Value::String(text), Value::Null) => (date_time(text, zone), false),
            (Value::Null, Value::String(text)) => (midnight(text, zone), true),
            _ => (None, false),
        };
        let at = at.ok_or_else(|| {
            Error::invalid(format!(
                "{field} needs either an RFC 3339 dateTime or a date as YYYY-MM-DD."
            ))
        })?;
        Ok(Self { at, zone, all_day })
    }

    /// What a clock in the moment's zone shows.
    pub fn local(self) -> NaiveDateTime {
        self.at.with_timezone(&self.zone).naive_local()
    }

    pub fn with(self, at: Instant) -> Self {
        Self { at, ..self }
    }

    pub fn to_json(self) -> Value {
        if self.all_day {
            json!({"date": self.local().date()})
        } else {
            json!({"dateTime": rfc3339(self.at, self.zone), "timeZone": self.zone.name()})
        }
    }
}

/// The times between two bounds, either of which may be open.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub from: Option<Instant>,
    pub to: Option<Instant>,
}

impl Window {
    pub fn parse(from: Option<&str>, to: Option<&str>, zone: Tz) -> Result<Self> {
        let from = from
            .map(|text| parse_bound("timeMin", text, zone))
            .transpose()?;
        let to = to
            .map(|text| parse_bound("timeMax", text, zone))
            .transpose()?;
        if from.zip(to).is_some_and(|(from, to)| to < from) {
            return Err(Error::invalid(
                "The time range is empty: timeMax is before timeMin.",
            ));
        }
        Ok(Self { from, to })
    }

    pub fn overlaps(self, start: Instant, end: Instant) -> bool {
        self.from.is_none_or(|from| end > from || start == from)
            && self.to.is_none_or(|to| start < to)
    }
}

pub fn parse_zone(name: &str) -> Result<Tz> {
    name.parse()
        .map_err(|_| Error::invalid(format!("Unknown time zone: {name:?}.")))
}

/// Reads a time in a query, where an offset's unescaped `+` arrives as a space.
pub fn parse_bound(field: &str, text: &str, zone: Tz) -> Result<Instant> {
    date_time(text, zone)
        .or_else(|| date_time(&text.replace(' ', "+"), zone))
        .or_else(|| midnight(text, zone))
        .ok_or_else(|| Error::invalid(format!("{field} must be an RFC 3339 time.")))
}

pub fn rfc3339(at: Instant, zone: Tz) -> String {
    at.with_timezone(&zone)
        .to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// When clocks in `zone` show `local`. As RFC 5545 has it, a time shown twice is the first, and a
/// skipped one takes the offset from before the gap.
pub fn localize(local: NaiveDateTime, zone: Tz) -> Instant {
    let day = TimeDelta::days(1);
    let earliest = |local| {
        zone.from_local_datetime(&local)
            .earliest()
            .map(|at| at.to_utc())
    };
    earliest(local)
        .or_else(|| Some(earliest(local - day)? + day))
        .unwrap_or_else(|| local.and_utc())
}

fn date_time(text: &str, zone: Tz) -> Option<Instant> {
    if let Ok(at) = DateTime::parse_from_rfc3339(text) {
        return Some(at.to_utc());
    }
    let local = text
        .parse()
        .or_else(|_| NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M"));
    Some(localize(local.ok().filter(has_plain_year)?, zone))
}

fn midnight(text: &str, zone: Tz) -> Option<Instant> {
    let date = text.parse::<NaiveDate>().ok().filter(has_plain_year)?;
    Some(localize(date.and_time(NaiveTime::MIN), zone))
}

/// Four-digit years keep all later arithmetic far from overflow.
pub fn has_plain_year(date: &impl Datelike) -> bool {
    (0..=9999).contains(&date.year())
}
