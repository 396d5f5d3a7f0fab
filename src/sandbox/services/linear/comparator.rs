//! One test of a value, such as `{containsIgnoreCase: "login"}`.

use std::cmp::Ordering;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::error::{Error, Result};
use crate::sandbox::rows::{Cell, Type};

pub struct Comparator {
    test: Test,
    negated: bool,
}

enum Test {
    OneOf(Vec<Cell>),
    Ordered(Cell, fn(Ordering) -> bool),
    Text {
        operand: String,
        ignore_case: bool,
        holds: fn(&str, &str) -> bool,
    },
}

impl Comparator {
    /// All the tests in a comparator object, for a value of type `kind`.
    pub fn parse_all(object: &Value, kind: Type) -> Result<Vec<Self>> {
        let tests = object.as_object().into_iter().flatten();
        let tests = tests
            .filter(|(name, operand)| !operand.is_null() || matches!(name.as_str(), "eq" | "neq"));
        tests
            .map(|(name, operand)| Self::parse(name, operand, kind))
            .collect()
    }

    fn parse(name: &str, operand: &Value, kind: Type) -> Result<Self> {
        let ordered = |holds| Ok::<_, Error>(Test::Ordered(typed(operand, kind)?, holds));
        let text = |holds| {
            let ignore_case = name.ends_with("IgnoreCase");
            let operand = operand.as_str().unwrap_or_default();
            let operand = if ignore_case {
                operand.to_lowercase()
            } else {
                operand.to_owned()
            };
            Test::Text {
                operand,
                ignore_case,
                holds,
            }
        };
        let test = match name {
            "null" => Test::OneOf(vec![Cell::Null]),
            "eq" | "neq" => Test::OneOf(vec![typed(operand, kind)?]),
            "in" | "nin" => {
                let items = operand.as_array().into_iter().flatten();
                Test::OneOf(items.map(|item| typed(item, kind)).collect::<Result<_>>()?)
            }
            "lt" => ordered(Ordering::is_lt)?,
            "lte" => ordered(Ordering::is_le)?,
            "gt" => ordered(Ordering::is_gt)?,
            "gte" => ordered(Ordering::is_ge)?,
            _ => match name.trim_end_matches("IgnoreCase") {
                "eq" | "neq" => text(|text, operand| text == operand),
                "contains" | "notContains" => text(|text, operand| text.contains(operand)),
                "startsWith" | "notStartsWith" => text(|text, operand| text.starts_with(operand)),
                "endsWith" | "notEndsWith" => text(|text, operand| text.ends_with(operand)),
                _ => return Err(Error::invalid(format!("{name} is no comparator"))),
            },
        };
        let negated = match name {
            "null" => *operand == false,
            _ => ["neq", "nin", "not"]
                .iter()
                .any(|prefix| name.starts_with(prefix)),
        };
        Ok(Self { test, negated })
    }

    pub fn holds(&self, cell: &Cell) -> bool {
        let holds = match (&self.test, cell) {
            (Test::OneOf(operands), _) => operands.contains(cell),
            (Test::Ordered(operand, holds), _) => compare(cell, operand).is_some_and(holds),
            (
                Test::Text {
                    operand,
                    ignore_case: true,
                    holds,
                },
                Cell::Text(text),
            ) => holds(&text.to_lowercase(), operand),
            (Test::Text { operand, holds, .. }, Cell::Text(text)) => holds(text, operand),
            (Test::Text { .. }, _) => false,
        };
        holds != self.negated
    }

    /// The steps that testing `cell` takes.
    pub fn cost(&self, cell: &Cell) -> usize {
        match (&self.test, cell) {
            (Test::OneOf(operands), _) => 1 + operands.len() / 20,
            (Test::Text { .. }, Cell::Text(text)) => 1 + text.len() / 200,
            _ => 1,
        }
    }

    /// The only values that pass, if they are known.
    pub fn choices(&self) -> Option<&[Cell]> {
        match &self.test {
            Test::OneOf(choices) if !self.negated => Some(choices),
            _ => None,
        }
    }
}

/// `None` for nulls and for values of different types.
pub fn compare(a: &Cell, b: &Cell) -> Option<Ordering> {
    match (a, b) {
        (Cell::Integer(a), Cell::Integer(b)) => Some(a.cmp(b)),
        (Cell::Float(a), Cell::Float(b)) => a.partial_cmp(b),
        (Cell::Text(a), Cell::Text(b)) => Some(a.cmp(b)),
        (Cell::Timestamp(a), Cell::Timestamp(b)) => Some(a.cmp(b)),
        (Cell::Date(a), Cell::Date(b)) => Some(a.cmp(b)),
        _ => None,
    }
}

fn typed(operand: &Value, kind: Type) -> Result<Cell> {
    let relative = matches!(kind, Type::Timestamp | Type::Date)
        .then(|| from_now(operand.as_str()?))
        .flatten();
    let cell = relative
        .map_or_else(|| Cell::from(operand), Cell::from)
        .into_type(kind);
    cell.ok_or_else(|| Error::invalid(format!("{operand} is not a valid {kind:?} to compare with")))
}

/// Reads an ISO 8601 duration, such as `-P2W` or `PT36H`. A month is 30 days, and a year 365.
fn from_now(text: &str) -> Option<DateTime<Utc>> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
    let text = text.strip_prefix('P').filter(|text| !text.is_empty())?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    const DAY: i64 = 86_400;
    let date_units = [
        ('Y', 365 * DAY),
        ('M', 30 * DAY),
        ('W', 7 * DAY),
        ('D', DAY),
    ];
    let time_units = [('H', 3600), ('M', 60), ('S', 1)];
    let mut seconds = 0;
    for (mut rest, units) in [(date, &date_units[..]), (time, &time_units[..])] {
        for (letter, length) in units {
            if let Some((count, after)) = rest.split_once(*letter) {
                seconds += i64::from(count.parse::<u32>().ok()?) * length;
                rest = after;
            }
        }
        rest.is_empty().then_some(())?;
    }
    Utc::now().checked_add_signed(TimeDelta::try_seconds(sign * seconds)?)
}
