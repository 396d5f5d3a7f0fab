use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, ffi};

use super::value::size_of_row;
use super::{FORMAT, Room, Rows, Value};
use crate::platform::api::{Error, Result};
use crate::platform::offload;
use crate::store::StoreError;
use crate::web::Problem;

pub fn format() -> Vec<String> {
    let translate =
        |sql: &&str| sql.replace("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT");
    FORMAT.iter().map(translate).collect()
}

/// Gives nothing for a query that turns out too large for this thread: see [`offload::settle`].
pub fn run(
    connection: &Connection,
    sql: &str,
    values: &[Value],
    mut room: Room,
) -> Result<Option<(Rows, u64)>> {
    // One user at a time has the whole database, so there are no rows to lock.
    let sql = sql.replace("FOR UPDATE SKIP LOCKED", "");
    let sql = sql.replace("FOR UPDATE", "").replace('$', "?");
    let mut statement = connection.prepare_cached(&sql).map_err(failure)?;
    let (width, can_repeat) = (statement.column_count(), statement.readonly());
    let found = statement.query_map(rusqlite::params_from_iter(values), |row| {
        (0..width).map(|at| row.get_ref(at).map(read)).collect()
    });
    let mut rows = Rows::new();
    for row in found.map_err(failure)? {
        let row: Vec<Value> = row.map_err(failure)?;
        room.admit_row(&row)?;
        if offload::count(size_of_row(&row)) && can_repeat {
            return Ok(None);
        }
        rows.push(row);
    }
    Ok(Some((rows, connection.changes())))
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error().map(|error| error.extended_code) {
        Some(ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => {
            super::duplicate()
        }
        Some(ffi::SQLITE_CONSTRAINT_FOREIGNKEY) => super::dangling(),
        _ => Error::from(Problem::from(StoreError::from(error))),
    }
}

fn read(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => Value::Text(match str::from_utf8(text) {
            // The lossy reader takes several times as long over text that needs no repair.
            Ok(text) => text.to_owned(),
            Err(_) => String::from_utf8_lossy(text).into_owned(),
        }),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec()),
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        }))
    }
}
