//! Slack's `seconds.microseconds`, which is both a message's id and its time.

use std::fmt;

use chrono::{NaiveDate, NaiveTime, Utc};

use crate::sandbox::rows::Row;

const MICROS: i64 = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ts(pub i64);

impl Ts {
    pub fn now() -> Self {
        Self(Utc::now().timestamp_micros())
    }

    pub fn midnight(day: NaiveDate) -> Self {
        Self(day.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
    }

    /// An id that is no time comes before all others.
    pub fn of(message: &Row) -> Self {
        Self::parse(message.str("message_id")).unwrap_or_default()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = seconds.bytes().chain(fraction.bytes());
        if !digits.all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let padded = fraction.bytes().chain(std::iter::repeat(b'0')).take(6);
        let micros = padded.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        let seconds: i64 = seconds.parse().ok()?;
        Some(Self(seconds.checked_mul(MICROS)?.checked_add(micros)?))
    }
}

impl fmt::Display for Ts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:06}", self.0 / MICROS, self.0 % MICROS)
    }
}

/// A timestamp column in whole seconds, or 0.
pub fn seconds(row: &Row, column: &str) -> i64 {
    row.timestamp(column).map_or(0, |time| time.timestamp())
}
