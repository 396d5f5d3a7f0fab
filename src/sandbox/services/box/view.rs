//! The small objects that others nest.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value, json};

use super::call::Call;
use super::error::Result;
use super::tables::USERS;
use crate::sandbox::rows::{Cell, Row, Transaction};
use crate::sandbox::service::Response;

pub fn time(time: DateTime<Utc>) -> Value {
    time.to_rfc3339_opts(SecondsFormat::Secs, false).into()
}

/// An object with a row's `type`, `id` and these columns, followed by the fields of `others`.
pub fn object(row: &Row, columns: &[&str], others: Value) -> Value {
    let fields = ["type", "id"].iter().chain(columns).map(|&column| {
        let value = match row.cell(column) {
            Cell::Timestamp(moment) => time(*moment),
            cell => cell.to_json(),
        };
        (column.to_owned(), value)
    });
    let mut object: Map<_, _> = fields.collect();
    if let Value::Object(others) = others {
        object.extend(others);
    }
    object.into()
}

/// The user whose id is in `column`, or null.
pub fn user(tx: &Transaction, row: &Row, column: &str) -> Value {
    let user = tx.get(&USERS, row.str(column));
    user.map_or(Value::Null, |user| {
        object(&user, &["name", "login"], Value::Null)
    })
}

pub fn me(call: &Call) -> Result<Response> {
    let columns = [
        "name",
        "login",
        "status",
        "role",
        "created_at",
        "modified_at",
    ];
    let others = json!({ "language": "en", "timezone": "UTC", "max_upload_size": super::MAX_BODY });
    call.ok(object(&call.row(&USERS, call.actor())?, &columns, others))
}
