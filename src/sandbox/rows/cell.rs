//! One stored value.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, NaiveDate, NaiveDateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Type;
use crate::web::time;

/// Cheap to clone: text, JSON and bytes are shared.
///
/// Its serde form is for storage, where the order of the variants is part of the format. Callers
/// see [`Cell::to_json`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    #[default]
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(#[serde(with = "shared_text")] Arc<str>),
    Timestamp(#[serde(with = "chrono::serde::ts_microseconds")] DateTime<Utc>),
    Date(NaiveDate),
    /// An object or a list. JSON's scalars use the variants above.
    Json(#[serde(with = "json_text")] Arc<Value>),
    Bytes(Box<Bytes>),
}

impl Cell {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// As a diff shows it.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(flag) => (*flag).into(),
            Self::Integer(number) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Text(text) => (**text).into(),
            Self::Timestamp(time) => match time.timestamp_subsec_micros() {
                0 => time.format("%Y-%m-%dT%H:%M:%S").to_string().into(),
                _ => time.format("%Y-%m-%dT%H:%M:%S%.6f").to_string().into(),
            },
            Self::Date(date) => date.to_string().into(),
            Self::Json(json) => (**json).clone(),
            Self::Bytes(_) => "<binary_data>".into(),
        }
    }

    /// The same value as a column of type `kind` holds it, if it can.
    pub fn into_type(self, kind: Type) -> Option<Self> {
        Some(match (kind, self) {
            (_, cell @ Self::Null)
            | (Type::Text, cell @ Self::Text(_))
            | (Type::Integer, cell @ Self::Integer(_))
            | (Type::Float, cell @ Self::Float(_))
            | (Type::Boolean, cell @ Self::Boolean(_))
            | (Type::Timestamp, cell @ Self::Timestamp(_))
            | (Type::Date, cell @ Self::Date(_))
            | (Type::Bytes, cell @ Self::Bytes(_))
            | (Type::Json, cell) => cell,
            (Type::Text, Self::Integer(number)) => number.to_string().into(),
            (Type::Integer, Self::Float(number))
                if number.fract() == 0.0 && number.abs() < 2f64.powi(53) =>
            {
                Self::Integer(number as i64)
            }
            (Type::Integer, Self::Text(text)) => Self::Integer(text.parse().ok()?),
            (Type::Float, Self::Integer(number)) => Self::Float(number as f64),
            (Type::Timestamp, Self::Text(text)) => time::parse(&text)?.into(),
            (Type::Date, Self::Text(text)) => match text.parse() {
                Ok(date) => Self::Date(date),
                Err(_) => Self::Date(time::parse(&text)?.date_naive()),
            },
            (Type::Date, Self::Timestamp(time)) => Self::Date(time.date_naive()),
            (Type::Bytes, Self::Text(text)) => Bytes::copy_from_slice(text.as_bytes()).into(),
            _ => return None,
        })
    }

    /// About how many bytes it holds, besides itself.
    pub(super) fn weight(&self) -> usize {
        fn json_weight(json: &Value) -> usize {
            size_of::<Value>()
                + match json {
                    Value::String(text) => text.len(),
                    Value::Array(items) => items.iter().map(json_weight).sum(),
                    Value::Object(members) => members
                        .iter()
                        .map(|(name, member)| {
                            size_of::<String>() + name.len() + json_weight(member)
                        })
                        .sum(),
                    _ => 0,
                }
        }
        match self {
            Self::Text(text) => 2 * size_of::<usize>() + text.len(),
            Self::Json(json) => json_weight(json),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }
}

impl Hash for Cell {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Boolean(flag) => flag.hash(state),
            Self::Integer(number) => number.hash(state),
            Self::Text(text) => text.hash(state),
            Self::Timestamp(time) => time.hash(state),
            Self::Date(date) => date.hash(state),
            // Nothing is looked up by these, and equal cells still hash alike.
            Self::Null | Self::Float(_) | Self::Json(_) | Self::Bytes(_) => {}
        }
    }
}

macro_rules! cell_from {
    ($($value:ident: $kind:ty => $cell:expr;)*) => {$(
        impl From<$kind> for Cell {
            fn from($value: $kind) -> Self {
                $cell
            }
        }
    )*};
}

cell_from! {
    flag: bool => Cell::Boolean(flag);
    number: i64 => Cell::Integer(number);
    number: i32 => Cell::Integer(number.into());
    number: u32 => Cell::Integer(number.into());
    number: usize => Cell::Integer(number.try_into().unwrap_or(i64::MAX));
    number: f64 => if number.is_finite() { Cell::Float(number) } else { Cell::Null };
    text: &str => Cell::Text(text.into());
    text: String => Cell::Text(text.into());
    text: &String => text.as_str().into();
    time: DateTime<Utc> => Cell::Timestamp(time.trunc_subsecs(6));
    time: NaiveDateTime => time.and_utc().into();
    date: NaiveDate => Cell::Date(date);
    bytes: Bytes => Cell::Bytes(Box::new(bytes));
    cell: &Cell => cell.clone();
    json: &Value => json.clone().into();
    json: Value => match json {
        Value::Null => Cell::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Cell::Integer),
        Value::String(text) => text.into(),
        nested => Cell::Json(Arc::new(nested)),
    };
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

mod shared_text {
    use super::*;

    pub fn serialize<S: serde::Serializer>(text: &Arc<str>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(text)
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(from: D) -> Result<Arc<str>, D::Error> {
        <&str>::deserialize(from).map(Arc::from)
    }
}

/// The storage format does not describe itself, so JSON goes in as text.
mod json_text {
    use super::*;

    pub fn serialize<S: serde::Serializer>(json: &Arc<Value>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&json.to_string())
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(from: D) -> Result<Arc<Value>, D::Error> {
        let json = serde_json::from_str(<&str>::deserialize(from)?);
        json.map(Arc::new).map_err(serde::de::Error::custom)
    }
}
