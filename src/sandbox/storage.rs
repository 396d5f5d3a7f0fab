//! `sandbox.db`, and what each owner may keep in it.

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::service::Service;
use super::{Error, Result, limits, services};
use crate::access::Principal;
use crate::store::{Database, Held};

const FORMAT: &[&str] = &[include_str!("format.sql")];

pub struct Storage {
    database: Database,
    /// Workers block on the database, whose checkpoints need a thread from the same pool.
    workers: Arc<Semaphore>,
}

impl Storage {
    pub async fn open(file: PathBuf) -> Result<Self> {
        let database = tokio::task::spawn_blocking(move || Database::open(&file, FORMAT)).await??;
        database
            .hold()
            .await
            .pragma_update(None, "foreign_keys", true)?;
        Ok(Self {
            database,
            workers: Arc::new(Semaphore::new(limits::WORKERS)),
        })
    }

    pub async fn turn(&self) -> OwnedSemaphorePermit {
        let turn = self.workers.clone().acquire_owned().await;
        turn.expect("the semaphore is never closed")
    }

    /// For short statements on the node's thread.
    pub async fn hold(&self) -> Held {
        self.database.hold().await
    }

    /// For a worker.
    pub fn wait(&self) -> Held {
        Handle::current().block_on(self.hold())
    }
}

/// Statements that are prepared once.
pub trait Sql {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn one<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Option<T>>;
    fn all<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Vec<T>>;

    fn number(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.one(sql, params, |row| row.get(0))?.unwrap_or(0))
    }
}

type Read<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Option<T>> {
        Ok(self
            .prepare_cached(sql)?
            .query_row(params, read)
            .optional()?)
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Vec<T>> {
        Ok(self
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<rusqlite::Result<_>>()?)
    }
}

/// Refuses `bytes` more for an owner who has no room for them.
pub fn make_room(db: &Connection, owner: &str, bytes: usize) -> Result<()> {
    let held: Option<i64> = db.one("SELECT bytes FROM usage WHERE owner = ?", [owner], |row| {
        row.get(0)
    })?;
    if held.is_none() {
        db.run("INSERT INTO usage (owner) VALUES (?)", [owner])?;
    }
    if held.unwrap_or(0).saturating_add_unsigned(bytes as u64) > limits::STORED_BYTES {
        return Err(Error::over_limit(format_args!(
            "one owner may store {} bytes of environments, templates and suites: delete some",
            limits::STORED_BYTES
        )));
    }
    Ok(())
}

/// Refuses one more of `what` for an owner who has `most`, as `count` finds.
pub fn check_count(db: &Connection, owner: &str, count: &str, most: i64, what: &str) -> Result<()> {
    match db.number(count, [owner])? < most {
        true => Ok(()),
        false => Err(too_many(most, what)),
    }
}

pub fn too_many(most: i64, what: &str) -> Error {
    Error::over_limit(format_args!(
        "one owner may have {most} {what}: delete some"
    ))
}

pub fn check_length(field: &str, text: &str, most: usize) -> Result<()> {
    match text.len() <= most {
        true => Ok(()),
        false => Err(Error::invalid(format_args!(
            "{field} must be at most {most} bytes long"
        ))),
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() {
        return Err(Error::invalid("name must not be empty"));
    }
    check_length("name", name, limits::NAME_BYTES)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    #[default]
    Private,
    Public,
}

impl Visibility {
    /// Refuses a reader of `what` who is not its owner, unless it is public.
    pub fn admit(self, reader: &Principal, owner: &str, what: &str) -> Result<()> {
        match self == Self::Public || reader.reaches(owner) {
            true => Ok(()),
            false => Err(Error::not_yours(what)),
        }
    }
}

impl ToSql for Visibility {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok((*self == Self::Public).into())
    }
}

impl FromSql for Visibility {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(if value.as_i64()? == 0 {
            Self::Private
        } else {
            Self::Public
        })
    }
}

impl FromSql for &'static Service {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        services::named(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}
