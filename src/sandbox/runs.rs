//! Runs: a snapshot of an environment, and the last result of scoring what followed it.

use rusqlite::{Connection, Row, params};

use super::id::{EnvironmentId, RunId, TestId};
use super::storage::{Sql, Visibility};
use super::time::Time;
use super::{Error, Result, limits};
use crate::access::Principal;

pub struct Run {
    pub id: RunId,
    pub environment: EnvironmentId,
    pub test: Option<TestId>,
    pub owner: String,
    /// In the environment's changes.
    pub position: usize,
    pub created_at: Time,
}

impl Run {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            environment: row.get(1)?,
            test: row.get(2)?,
            owner: row.get(3)?,
            position: row.get(4)?,
            created_at: row.get(5)?,
        })
    }

    pub fn by_id(db: &Connection, reader: &Principal, id: RunId) -> Result<Self> {
        let sql =
            "SELECT id, environment, test, owner, position, created_at FROM runs WHERE id = ?";
        let run = db.one(sql, [id], Self::read)?;
        let run = run.ok_or_else(|| Error::not_found(format_args!("run {id}")))?;
        Visibility::Private.admit(reader, &run.owner, "run")?;
        Ok(run)
    }

    pub fn by_snapshot(
        db: &Connection,
        reader: &Principal,
        environment: EnvironmentId,
        name: &str,
    ) -> Result<Self> {
        let id = name.strip_prefix("before_").and_then(|id| id.parse().ok());
        let run = id.and_then(|id| Self::by_id(db, reader, id).ok());
        let run = run.filter(|run| run.environment == environment);
        run.ok_or_else(|| Error::not_found("this snapshot of the environment"))
    }

    pub fn snapshot(&self) -> String {
        format!("before_{}", self.id.0.simple())
    }

    pub fn insert(&self, db: &Connection) -> Result<()> {
        db.run(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, 'running', 0, NULL)",
            params![
                self.id,
                self.environment,
                self.test,
                self.owner,
                self.position,
                self.created_at
            ],
        )?;
        self.forget_oldest(db)
    }

    /// The reply to `GET /results/{id}`, if the run has been scored.
    pub fn result(&self, db: &Connection) -> Result<Option<Vec<u8>>> {
        Ok(db
            .one("SELECT result FROM runs WHERE id = ?", [self.id], |row| {
                row.get(0)
            })?
            .flatten())
    }

    pub fn set_result(
        &self,
        db: &Connection,
        status: &str,
        passed: bool,
        result: &[u8],
    ) -> Result<()> {
        db.run(
            "UPDATE runs SET status = ?, passed = ?, result = ? WHERE id = ?",
            params![status, passed, result, self.id],
        )?;
        self.forget_oldest(db)
    }

    fn forget_oldest(&self, db: &Connection) -> Result<()> {
        let oldest = "DELETE FROM runs WHERE seq =
                      (SELECT seq FROM runs WHERE owner = ? AND id != ? ORDER BY seq LIMIT 1)";
        while db.number("SELECT run_bytes FROM usage WHERE owner = ?", [&self.owner])?
            > limits::RUN_BYTES
            && db.run(oldest, params![self.owner, self.id])? > 0
        {}
        Ok(())
    }
}
