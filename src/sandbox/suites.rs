//! Suites and their tests.

use rusqlite::{Connection, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assertions::Spec;
use super::id::{SuiteId, TemplateId, TestId};
use super::rows::Base;
use super::storage::{self, Sql, Visibility};
use super::time::Time;
use super::{Error, Result, limits};
use crate::access::Principal;

#[derive(Serialize, JsonSchema)]
pub struct Suite {
    pub id: SuiteId,
    pub name: String,
    pub description: String,
    pub owner: String,
    pub visibility: Visibility,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Suite {
    pub fn new(
        id: SuiteId,
        name: String,
        description: String,
        owner: String,
        visibility: Visibility,
    ) -> Self {
        let now = Time::now();
        Self {
            id,
            name,
            description,
            owner,
            visibility,
            created_at: now,
            updated_at: now,
        }
    }

    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            description: row.get("description")?,
            owner: row.get("owner")?,
            visibility: row.get("public")?,
            created_at: row.get("created_at")?,
            updated_at: row.get("updated_at")?,
        })
    }

    pub fn by_id(db: &Connection, reader: &Principal, id: SuiteId) -> Result<Self> {
        let found = db.one("SELECT * FROM suites WHERE id = ?", [id], Self::read)?;
        let suite = found.ok_or_else(|| Error::not_found(format_args!("suite {id}")))?;
        suite.visibility.admit(reader, &suite.owner, "suite")?;
        Ok(suite)
    }

    /// For a caller who means to change it.
    pub fn owned(db: &Connection, writer: &Principal, id: SuiteId) -> Result<Self> {
        let suite = Self::by_id(db, writer, id)?;
        Visibility::Private.admit(writer, &suite.owner, "suite")?;
        Ok(suite)
    }

    /// The public ones and the reader's, newest first.
    pub fn list(db: &Connection, reader: &Principal) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM suites WHERE public OR owner = ? ORDER BY seq DESC";
        db.all(sql, [reader.owner()], Self::read)
    }

    pub fn insert(&self, db: &Connection) -> Result<()> {
        storage::check_name(&self.name)?;
        storage::check_length("description", &self.description, limits::DESCRIPTION_BYTES)?;
        let count = "SELECT count(*) FROM suites WHERE owner = ?";
        storage::check_count(db, &self.owner, count, limits::SUITES, "suites")?;
        db.run(
            "INSERT INTO suites VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.id,
                self.name,
                self.description,
                self.owner,
                self.visibility,
                self.created_at,
                self.updated_at
            ],
        )?;
        Ok(())
    }

    /// With its tests.
    pub fn delete(db: &Connection, id: SuiteId) -> Result<()> {
        db.run("DELETE FROM suites WHERE id = ?", [id]).map(drop)
    }

    pub fn add_tests(&self, db: &Connection, tests: &[Test]) -> Result<()> {
        let held = db.number("SELECT count(*) FROM tests WHERE suite = ?", [self.id])?;
        check_count(held as usize + tests.len())?;
        let owned = db.number("SELECT count(*) FROM tests WHERE owner = ?", [&self.owner])?;
        if owned + tests.len() as i64 > limits::TESTS {
            return Err(storage::too_many(limits::TESTS, "tests"));
        }
        let added: usize = tests.iter().map(|it| it.prompt.len() + it.spec.len()).sum();
        let size = "SELECT ifnull(sum(octet_length(prompt) + octet_length(spec)), 0)
                    FROM tests WHERE suite = ?";
        if db.number(size, [self.id])? as usize + added > limits::SUITE_BYTES {
            return Err(Error::invalid(format_args!(
                "a suite holds at most {} bytes of prompts and specs",
                limits::SUITE_BYTES
            )));
        }
        storage::make_room(db, &self.owner, added)?;
        for test in tests {
            db.run(
                "INSERT INTO tests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    test.id,
                    self.id,
                    test.template,
                    self.owner,
                    test.name,
                    test.kind,
                    test.user,
                    test.created_at,
                    test.prompt,
                    test.spec
                ],
            )?;
        }
        db.run(
            "UPDATE suites SET updated_at = ? WHERE id = ?",
            params![Time::now(), self.id],
        )
        .map(drop)
    }

    pub fn tests(&self, db: &Connection) -> Result<Vec<Test>> {
        db.all(
            &format!("{SELECT_TESTS} WHERE suite = ? ORDER BY tests.seq"),
            [self.id],
            Test::read,
        )
    }

    pub fn test_names(&self, db: &Connection) -> Result<Vec<TestName>> {
        let sql = "SELECT id, name FROM tests WHERE suite = ? ORDER BY seq";
        db.all(sql, [self.id], |row| {
            Ok(TestName {
                id: row.get(0)?,
                name: row.get(1)?,
            })
        })
    }
}

/// Refuses more tests than one suite may have.
pub fn check_count(tests: usize) -> Result<()> {
    match tests <= limits::TESTS_IN_SUITE {
        true => Ok(()),
        false => Err(Error::invalid(format_args!(
            "a suite holds at most {} tests",
            limits::TESTS_IN_SUITE
        ))),
    }
}

#[derive(Serialize, JsonSchema)]
pub struct TestName {
    id: TestId,
    name: String,
}

/// A label only.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
pub enum TestKind {
    #[default]
    #[serde(rename = "actionEval")]
    Action,
    #[serde(rename = "retriEval")]
    Retrieval,
    #[serde(rename = "compositeEval")]
    Composite,
}

impl TestKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Action => "actionEval",
            Self::Retrieval => "retriEval",
            Self::Composite => "compositeEval",
        }
    }
}

pub struct Test {
    pub id: TestId,
    pub suite: SuiteId,
    pub template: TemplateId,
    pub schema_name: String,
    pub name: String,
    pub kind: String,
    pub user: Option<String>,
    pub created_at: Time,
    pub prompt: String,
    /// As JSON.
    pub spec: String,
}

const SELECT_TESTS: &str =
    "SELECT tests.*, schema_name FROM tests JOIN templates ON templates.id = tests.template";

impl Test {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            suite: row.get("suite")?,
            template: row.get("template")?,
            schema_name: row.get("schema_name")?,
            name: row.get("name")?,
            kind: row.get("type")?,
            user: row.get("user")?,
            created_at: row.get("created_at")?,
            prompt: row.get("prompt")?,
            spec: row.get("spec")?,
        })
    }

    pub fn by_id(db: &Connection, reader: &Principal, id: TestId) -> Result<Self> {
        let found = db.one(
            &format!("{SELECT_TESTS} WHERE tests.id = ?"),
            [id],
            Self::read,
        )?;
        let test = found.ok_or_else(|| Error::not_found(format_args!("test {id}")))?;
        Suite::by_id(db, reader, test.suite)?;
        Ok(test)
    }

    /// Refuses a test that could not be run on `base`, and otherwise gives it its spec.
    pub fn checked(self, spec: Value, base: &Base) -> Result<Self> {
        storage::check_name(&self.name)?;
        storage::check_length(
            "the user's id",
            self.user.as_deref().unwrap_or_default(),
            limits::NAME_BYTES,
        )?;
        let spec = Spec::unquote(spec).map_err(Error::invalid)?;
        Spec::parse(&spec, base).map_err(Error::invalid)?;
        Ok(Self {
            spec: spec.to_string(),
            ..self
        })
    }
}
