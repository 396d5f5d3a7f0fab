//! The platform's storage: one set of queries, for SQLite and for PostgreSQL.
//!
//! Write SQL as PostgreSQL wants it, keeping to what SQLite also has: `$1` for parameters,
//! `RETURNING`, `ON CONFLICT`, and columns of `TEXT`, `BIGINT` (for booleans and times too),
//! `DOUBLE PRECISION` and `BYTEA`. `BIGSERIAL PRIMARY KEY` and `FOR UPDATE [SKIP LOCKED]` are
//! translated. Cast the result of `SUM` and `AVG`, and keep free text inside [`Json`], since
//! PostgreSQL's `TEXT` cannot hold a NUL.

mod bus;
mod locks;
mod postgres;
mod room;
mod sqlite;
mod value;

use std::sync::Arc;

use parking_lot::Mutex;

pub use self::bus::{Bus, Notice, Subscription};
pub use self::locks::{Lock, Locks};
pub use self::room::Room;
pub use self::value::{Column, FromRow, Json, Param, Value};
use super::api::{Error, Result};
use super::offload;
use crate::part::Context;
use crate::store::{Held, LazyDatabase};

/// Entry `n` takes the format from version `n` to `n + 1`. A released entry never changes.
const FORMAT: &[&str] = &[concat!(
    include_str!("schema/access.sql"),
    include_str!("schema/agents.sql"),
    include_str!("schema/tools.sql"),
    include_str!("schema/memory.sql"),
    include_str!("schema/a2a.sql"),
    include_str!("schema/work.sql"),
    include_str!("schema/wallets.sql"),
    include_str!("schema/oauth.sql"),
)];

pub type Params<'a> = &'a [&'a dyn Param];
type Rows = Vec<Vec<Value>>;

#[derive(Clone)]
pub enum Db {
    Sqlite(LazyDatabase),
    Postgres(Arc<postgres::Server>),
}

/// Dropping it without [`Self::commit`] undoes it. On SQLite nothing else can use the database
/// meanwhile, so await nothing but its own statements, and never use the [`Db`] itself.
pub enum Transaction {
    Sqlite(Mutex<Held>),
    Postgres(Box<postgres::Transaction>),
}

pub async fn open(context: &Context<'_>) -> anyhow::Result<(Db, Bus, Locks)> {
    let url = &context.bridge.config().database_url;
    if url.is_empty() {
        let database = LazyDatabase::new(context.state.path().join("platform.db"), sqlite::format);
        return Ok((Db::Sqlite(database), Bus::default(), Locks::new(None)));
    }
    let (server, bus) = Box::pin(postgres::open(url, context)).await?;
    let locks = Locks::new(Some(server.clone()));
    Ok((Db::Postgres(server), bus, locks))
}

/// What a database and a transaction both do.
pub trait Sql: Sync {
    /// Runs one statement, and gives its rows and the number of rows that it changed.
    fn run(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> impl Future<Output = Result<(Rows, u64)>> + Send;

    /// Gives the number of rows changed.
    fn execute(&self, sql: &str, params: Params<'_>) -> impl Future<Output = Result<u64>> + Send {
        async move { Ok(self.run(sql, params).await?.1) }
    }

    fn all<T: FromRow>(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> impl Future<Output = Result<Vec<T>>> + Send {
        async move { decode(self.run(sql, params).await?.0) }
    }

    fn first<T: FromRow>(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> impl Future<Output = Result<Option<T>>> + Send {
        async move {
            let row = self.run(sql, params).await?.0.into_iter().next();
            row.map(T::from_row).transpose()
        }
    }
}

impl Sql for Db {
    async fn run(&self, sql: &str, params: Params<'_>) -> Result<(Rows, u64)> {
        let values = value::encode(params)?;
        match self {
            Self::Sqlite(database) => loop {
                let found = sqlite::run(
                    &*database.get().await?.hold().await,
                    sql,
                    &values,
                    Room::ANY,
                )?;
                match found {
                    Some(found) => break Ok(found),
                    None => offload::settle().await,
                }
            },
            Self::Postgres(server) => Box::pin(server.run(sql, &values, Room::ANY)).await,
        }
    }
}

impl Sql for Transaction {
    async fn run(&self, sql: &str, params: Params<'_>) -> Result<(Rows, u64)> {
        let values = value::encode(params)?;
        match self {
            Self::Sqlite(held) => loop {
                let found = sqlite::run(&held.lock(), sql, &values, Room::ANY)?;
                match found {
                    Some(found) => break Ok(found),
                    None => offload::settle().await,
                }
            },
            Self::Postgres(transaction) => Box::pin(transaction.run(sql, &values)).await,
        }
    }
}

impl Db {
    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = match self {
            Self::Sqlite(database) => {
                Transaction::Sqlite(database.get().await?.hold().await.into())
            }
            Self::Postgres(server) => {
                return Ok(Transaction::Postgres(
                    Box::pin(server.begin()).await?.into(),
                ));
            }
        };
        transaction.execute("BEGIN", &[]).await?;
        Ok(transaction)
    }

    /// Like [`Sql::all`], for a statement that may touch thousands of rows: SQLite runs it off
    /// the node's thread.
    pub async fn all_long<T: FromRow + Send + 'static>(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<T>> {
        self.all_within(sql, params, Room::ANY).await
    }

    /// Like [`Self::all_long`], for a list of rows whose size users choose.
    pub async fn page<T: FromRow + Send + 'static>(
        &self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Vec<T>> {
        self.all_within(sql, params, Room::PAGE).await
    }

    async fn all_within<T: FromRow + Send + 'static>(
        &self,
        sql: &str,
        params: Params<'_>,
        room: Room,
    ) -> Result<Vec<T>> {
        let (sql, values) = (sql.to_owned(), value::encode(params)?);
        let database = match self {
            Self::Sqlite(database) => database.get().await?,
            Self::Postgres(server) => {
                return decode(Box::pin(server.run(&sql, &values, room)).await?.0);
            }
        };
        let work =
            database.with_long(move |connection| Ok(sqlite::run(connection, &sql, &values, room)));
        let found = work.await.map_err(crate::web::Problem::from)??;
        let (rows, _) = found.expect("it ran in no task, and so could not be told to move");
        offload::take_in(rows.iter().map(|row| value::size_of_row(row)).sum()).await;
        decode(rows)
    }

    /// Waits until what has been committed would outlive a power cut, as it always does on
    /// PostgreSQL.
    pub async fn flush(&self) -> Result<()> {
        if !self.is_shared() {
            self.all_long::<i64>("PRAGMA wal_checkpoint", &[]).await?;
        }
        Ok(())
    }

    /// Refuses new work while the disk is full. PostgreSQL tells only when a write fails.
    pub async fn check_room(&self) -> Result<()> {
        match self {
            Self::Sqlite(database) => Ok(database
                .get()
                .await?
                .check_room()
                .await
                .map_err(crate::web::Problem::from)?),
            Self::Postgres(_) => Ok(()),
        }
    }

    /// Waits until there is a database. A file is made by its first statement.
    pub async fn until_made(&self) {
        if let Self::Sqlite(database) = self {
            database.when_used().await;
        }
    }

    pub fn is_made(&self) -> bool {
        !matches!(self, Self::Sqlite(database) if !database.exists())
    }

    /// Whether other nodes may be using it too.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        self.execute("COMMIT", &[]).await?;
        if let Self::Postgres(transaction) = self {
            transaction.give_back();
        }
        Ok(())
    }
}

/// The condition for a list whose `$1` is the result of `Actor::listing_for`.
pub fn owner_clause(owner: &Option<String>) -> &'static str {
    match owner {
        Some(_) => "owner = $1",
        None => "CAST($1 AS TEXT) IS NULL",
    }
}

fn decode<T: FromRow>(rows: Rows) -> Result<Vec<T>> {
    rows.into_iter().map(T::from_row).collect()
}

/// What breaking a unique index gives.
fn duplicate() -> Error {
    Error::conflict("one with that name or id already exists")
}

/// What breaking a foreign key gives.
fn dangling() -> Error {
    Error::conflict("something that this refers to has just been deleted, or is still in use")
}
