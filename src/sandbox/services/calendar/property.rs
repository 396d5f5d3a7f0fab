//! The fields of a resource that are each simply a column.

use chrono_tz::Tz;
use serde_json::Value;

use super::call::Body;
use super::error::{Error, Result};
use crate::sandbox::rows::{Fields, Row};

/// The field's name, its column, and what it may hold.
pub struct Property(pub &'static str, pub &'static str, pub Kind);

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Flag,
    Object,
    List,
    OneOf(&'static [&'static str]),
    Zone,
    /// An id in a palette of this size.
    Color(usize),
}

/// Adds the properties that are not null to `resource`.
pub fn show(mut resource: Value, row: &Row, properties: &[Property]) -> Value {
    for Property(name, column, _) in properties {
        if !row.is_null(column) {
            resource[name] = row.value(column);
        }
    }
    resource
}

/// The columns that `body` sets. A client may send back all that it was `shown`, which must change
/// nothing, not even where a default was shown for a null.
pub fn read(body: &Body, properties: &[Property], shown: &Value) -> Result<Fields> {
    let mut fields = Fields::new();
    for Property(name, column, kind) in properties {
        let Some(sent) = body.get(*name).filter(|sent| **sent != shown[name]) else {
            continue;
        };
        let wanted = match (*kind, sent) {
            (Kind::Flag | Kind::OneOf(_) | Kind::Zone, Value::Null) => continue,
            (Kind::Text, Value::String(text)) if text.is_empty() && shown[name].is_null() => {
                continue;
            }
            (_, Value::Null)
            | (Kind::Text, Value::String(_))
            | (Kind::Flag, Value::Bool(_))
            | (Kind::Object, Value::Object(_))
            | (Kind::List, Value::Array(_)) => None,
            (Kind::OneOf(choices), Value::String(text)) if choices.contains(&text.as_str()) => None,
            (Kind::Zone, Value::String(text)) if text.parse::<Tz>().is_ok() => None,
            (Kind::Color(size), _) if is_color(sent, size) => None,
            (Kind::Text, _) => Some("a string".to_owned()),
            (Kind::Flag, _) => Some("true or false".to_owned()),
            (Kind::Object, _) => Some("an object".to_owned()),
            (Kind::List, _) => Some("a list".to_owned()),
            (Kind::OneOf(choices), _) => Some(format!("one of {}", choices.join(", "))),
            (Kind::Zone, _) => Some("a time zone, such as Europe/Zurich".to_owned()),
            (Kind::Color(size), _) => Some(format!("an id from 1 to {size}")),
        };
        if let Some(wanted) = wanted {
            return Err(Error::invalid(format!("{name} must be {wanted}.")));
        }
        fields.set(*column, sent);
    }
    Ok(fields)
}

/// Google takes the id as a number too.
fn is_color(sent: &Value, size: usize) -> bool {
    let id = sent
        .as_str()
        .map_or_else(|| sent.to_string(), str::to_owned);
    (1..=size)
        .map(|known| known.to_string())
        .any(|known| known == id)
}
