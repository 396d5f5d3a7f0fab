//! Times as callers write them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Utc};

/// Reads a time with `Z`, with an offset or bare (UTC), or a date as its midnight.
pub fn parse(text: &str) -> Option<DateTime<Utc>> {
    let bare = |format| NaiveDateTime::parse_from_str(text, format).ok();
    let time = match text.parse::<DateTime<Utc>>() {
        Ok(time) => time,
        Err(_) => bare("%Y-%m-%dT%H:%M:%S%.f")
            .or_else(|| bare("%Y-%m-%d %H:%M:%S%.f"))
            .or_else(|| bare("%Y-%m-%dT%H:%M"))
            .or_else(|| text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0))?
            .and_utc(),
    };
    (0..=9999).contains(&time.year()).then_some(time)
}
