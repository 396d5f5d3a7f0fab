//! `terminals.db`: sessions, turns, projects and results. It is made when the first session is.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::de::DeserializeOwned;

use super::error::Result;
use super::id::{Owner, SessionId, TurnId};
use super::project::{self, Project};
use super::record::Record;
use super::turn::{Phase, Tracked};
use crate::store::LazyDatabase;
use crate::web::jsonrpc;

fn format() -> Vec<String> {
    vec![include_str!("schema.sql").into()]
}

/// How many of its newest turns a session keeps, besides those that are open.
const KEPT_TURNS: u32 = 10_000;

/// Passes the rows that the owner in the first parameter may see.
const VISIBLE: &str = "?1 IN ('operator', owner)";

pub struct Store(LazyDatabase);

struct Json<T>(T);

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let parsed = serde_json::from_str(value.as_str()?);
        parsed
            .map(Self)
            .map_err(|it| FromSqlError::Other(it.into()))
    }
}

fn all<T: DeserializeOwned>(
    db: &Connection,
    query: &str,
    with: impl Params,
) -> rusqlite::Result<Vec<T>> {
    let mut query = db.prepare_cached(query)?;
    let rows = query.query_map(with, |row| row.get(0).map(|Json(it)| it))?;
    rows.collect()
}

impl Store {
    pub fn new(path: PathBuf) -> Self {
        Self(LazyDatabase::new(path, format))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub async fn check_room(&self) -> Result<()> {
        Ok(self.0.get().await?.check_room().await?)
    }

    pub async fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        Ok(self.0.get().await?.with(work).await?)
    }

    async fn one<T: DeserializeOwned>(&self, query: &str, with: impl Params) -> Result<Option<T>> {
        Ok(self.with(|db| all(db, query, with)).await?.pop())
    }

    pub async fn open_sessions(&self) -> Result<Vec<Record>> {
        let query = "SELECT record FROM sessions WHERE closed_at IS NULL ORDER BY position";
        self.with(|db| all(db, query, [])).await
    }

    pub async fn closed_sessions(&self, asker: Owner) -> Result<Vec<Record>> {
        let query = format!(
            "SELECT record FROM sessions WHERE {VISIBLE} AND closed_at NOTNULL ORDER BY closed_at DESC"
        );
        let database = self.0.get().await?;
        Ok(database
            .with_long(move |db| all(db, &query, [asker]))
            .await?)
    }

    pub async fn closed_before(&self, time: DateTime<Utc>) -> Result<Vec<Record>> {
        let query = "SELECT record FROM sessions WHERE closed_at < ?";
        let find = move |db: &mut Connection| all(db, query, [time.timestamp_micros()]);
        Ok(self.0.get().await?.with_long(find).await?)
    }

    /// A session, open or closed.
    pub async fn session(&self, asker: Owner, id: &str) -> Result<Option<Record>> {
        let query = format!("SELECT record FROM sessions WHERE {VISIBLE} AND id = ?2");
        self.one(&query, (asker, id)).await
    }

    pub async fn session_by_request(&self, owner: Owner, request: &str) -> Result<Option<Record>> {
        let query = "SELECT record FROM sessions WHERE owner = ? AND request_id = ?";
        self.one(query, (owner, request)).await
    }

    pub async fn forget(&self, id: &SessionId) -> Result<()> {
        let id = id.clone();
        let forget = move |db: &mut Connection| {
            let both = db.transaction()?;
            both.execute("DELETE FROM turns WHERE session = ?", [&id])?;
            both.execute("DELETE FROM sessions WHERE id = ?", [&id])?;
            both.commit()
        };
        Ok(self.0.get().await?.with_long(forget).await?)
    }

    pub async fn open_turns(&self, session: &SessionId) -> Result<Vec<Tracked>> {
        let query = "SELECT tracked FROM turns WHERE session = ? AND open ORDER BY serial";
        self.with(|db| all(db, query, [session])).await
    }

    /// The newest `count`, oldest first.
    pub async fn turns(&self, session: SessionId, count: u32) -> Result<Vec<Tracked>> {
        let query = "SELECT tracked FROM turns WHERE session = ?1
             AND serial > (SELECT max(serial) FROM turns WHERE session = ?1) - ?2 ORDER BY serial";
        let database = self.0.get().await?;
        Ok(database
            .with_long(move |db| all(db, query, (session, count)))
            .await?)
    }

    pub async fn turn(&self, session: &SessionId, id: &str) -> Result<Option<Tracked>> {
        let query = "SELECT tracked FROM turns WHERE session = ? AND id = ?";
        self.one(query, (session, id)).await
    }

    pub async fn turn_by_request(
        &self,
        session: &SessionId,
        request: &str,
    ) -> Result<Option<Tracked>> {
        let query = "SELECT tracked FROM turns WHERE session = ? AND request_id = ?";
        self.one(query, (session, request)).await
    }

    pub async fn last_ended_turn(&self, session: &SessionId) -> Result<Option<Tracked>> {
        let query =
            "SELECT tracked FROM turns WHERE session = ? AND NOT open ORDER BY serial DESC LIMIT 1";
        self.one(query, [session]).await
    }

    /// For each offset in a conversation's transcript, the turn in which it lies.
    pub async fn turns_at(
        &self,
        session: &SessionId,
        conversation: &str,
        offsets: Vec<u64>,
    ) -> Result<Vec<Option<TurnId>>> {
        self.with(|db| {
            let mut query = db.prepare_cached(
                "SELECT id FROM turns WHERE session = ? AND conversation = ? AND start <= ?
                 ORDER BY start DESC LIMIT 1",
            )?;
            let find = |offset| query.query_row((session, conversation, offset), |row| row.get(0));
            offsets
                .into_iter()
                .map(find)
                .map(|it| it.optional())
                .collect()
        })
        .await
    }

    /// The projects that `asker` may see, its own first.
    pub async fn projects(&self, asker: Owner) -> Result<Vec<Project>> {
        self.with(|db| projects(db, asker)).await
    }

    /// Stores a project as `owner`'s. A new one gives way to any that has been made meanwhile.
    pub async fn add_project(&self, owner: Owner, project: Project) -> Result<Project> {
        self.with(|db| {
            let known = projects(db, owner)?;
            let project = match known.contains(&project) {
                true => project,
                false => project::around(&known, &project.root),
            };
            let row = (owner, &project.name, project.root.to_string_lossy());
            db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?, ?)", row)?;
            Ok(project)
        })
        .await
    }

    /// Keeps the result of `turn` until `parent` takes it.
    pub async fn add_result(&self, parent: &SessionId, turn: &TurnId, prompt: &str) -> Result<()> {
        let add = "INSERT OR IGNORE INTO results VALUES (?, ?, ?)";
        self.with(|db| db.execute(add, (turn, parent, prompt)).map(drop))
            .await
    }

    pub async fn oldest_result(&self, parent: &SessionId) -> Result<Option<(TurnId, String)>> {
        let query = "SELECT json_array(turn, prompt) FROM results WHERE parent = ?
             ORDER BY rowid LIMIT 1";
        self.one(query, [parent]).await
    }

    pub async fn remove_result(&self, turn: &TurnId) -> Result<()> {
        let remove = "DELETE FROM results WHERE turn = ?";
        self.with(|db| db.execute(remove, [turn]).map(drop)).await
    }

    /// The sessions for which results are kept.
    pub async fn owed_parents(&self) -> Result<Vec<SessionId>> {
        let query = "SELECT DISTINCT json_quote(parent) FROM results";
        self.with(|db| all(db, query, [])).await
    }
}

fn projects(db: &Connection, asker: Owner) -> rusqlite::Result<Vec<Project>> {
    let query = format!(
        "SELECT json_object('name', name, 'root', root) FROM projects
         WHERE {VISIBLE} ORDER BY owner != ?1"
    );
    all(db, &query, [asker])
}

/// Writes a record and some of its turns, as one.
pub fn save<'a>(
    db: &mut Connection,
    record: &Record,
    turns: impl Iterator<Item = &'a Tracked>,
) -> rusqlite::Result<()> {
    let all = db.transaction()?;
    all.prepare_cached(
        "INSERT INTO sessions VALUES (?1, ?2, 0, ?3, ?4, ?5)
         ON CONFLICT (id) DO UPDATE SET closed_at = ?3, record = ?5",
    )?
    .execute(params![
        record.id,
        record.owner,
        record.closed_at.map(|time| time.timestamp_micros()),
        record.launch.request_id,
        jsonrpc::raw(record).get(),
    ])?;
    for tracked in turns {
        let (conversation, start) = tracked.place.clone().unzip();
        all.prepare_cached("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                record.id,
                tracked.serial,
                tracked.turn.turn_id,
                tracked.delivery.request_id,
                tracked.phase != Phase::Over,
                conversation,
                start,
                jsonrpc::raw(tracked).get(),
            ])?;
    }
    all.prepare_cached("DELETE FROM turns WHERE session = ? AND serial <= ? - ? AND NOT open")?
        .execute(params![record.id, record.progress.last_serial, KEPT_TURNS])?;
    all.commit()
}

/// Moves a session to just after `anchor`, or to the end of the list.
pub fn place(db: &Connection, id: &SessionId, anchor: Option<&SessionId>) -> rusqlite::Result<()> {
    let last: i64 = db.query_row(
        "SELECT coalesce((SELECT position FROM sessions WHERE id = ?), max(position), 0)
         FROM sessions WHERE closed_at IS NULL",
        [anchor],
        |row| row.get(0),
    )?;
    db.execute(
        "UPDATE sessions SET position = iif(id = ?1, ?2, position) + 1
         WHERE closed_at IS NULL AND (position > ?2 OR id = ?1)",
        (id, last),
    )
    .map(drop)
}
