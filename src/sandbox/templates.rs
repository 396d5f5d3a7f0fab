//! The catalogue of templates.

use rusqlite::{Connection, Row, params};
use uuid::Uuid;

use super::id::TemplateId;
use super::service::Service;
use super::storage::{self, Sql, Visibility};
use super::{Error, Result, limits};
use crate::access::Principal;

#[derive(Clone)]
pub struct Template {
    pub id: TemplateId,
    pub service: &'static Service,
    pub name: String,
    pub schema_name: String,
    pub description: Option<String>,
    pub version: String,
    pub owner: String,
    pub visibility: Visibility,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Builtin,
    Imported,
    Environment,
}

impl Origin {
    fn as_str(self) -> &'static str {
        match self {
            Self::Builtin => "builtin",
            Self::Imported => "imported",
            Self::Environment => "environment",
        }
    }
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, service, name, schema_name, description, version, owner, public FROM templates ",
            $rest
        )
    };
}

impl Template {
    /// As one from a file is: public, the operator's, and with its name as its schema name.
    pub fn new(service: &'static Service, name: &str) -> Self {
        Self {
            id: TemplateId(Uuid::new_v4()),
            service,
            name: name.into(),
            schema_name: name.into(),
            description: None,
            version: "v1".into(),
            owner: Principal::OPERATOR.into(),
            visibility: Visibility::Public,
        }
    }

    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            service: row.get(1)?,
            name: row.get(2)?,
            schema_name: row.get(3)?,
            description: row.get(4)?,
            version: row.get(5)?,
            owner: row.get(6)?,
            visibility: row.get(7)?,
        })
    }

    /// Whoever's it is.
    pub fn load(db: &Connection, id: TemplateId) -> Result<Self> {
        let found = db.one(select!("WHERE id = ?"), [id], Self::read)?;
        found.ok_or_else(|| Error::not_found(format_args!("template {id}")))
    }

    pub fn by_id(db: &Connection, reader: &Principal, id: TemplateId) -> Result<Self> {
        Self::load(db, id)?.admitting(reader)
    }

    pub fn by_schema_name(db: &Connection, reader: &Principal, name: &str) -> Result<Self> {
        let found = db.one(
            select!("WHERE schema_name = ? AND NOT retired"),
            [name],
            Self::read,
        )?;
        found
            .ok_or_else(|| Error::not_found(format_args!("template {name}")))?
            .admitting(reader)
    }

    /// The newest of this name, but a stranger's never hides the reader's or the operator's.
    pub fn by_name(
        db: &Connection,
        reader: &Principal,
        service: Option<&str>,
        name: &str,
    ) -> Result<Self> {
        let sql = select!(
            "WHERE name = ?1 AND service = ifnull(?2, service) AND NOT retired AND (public OR owner = ?3)
             ORDER BY owner IN (?3, ?4) DESC, seq DESC LIMIT 1"
        );
        let found = db.one(
            sql,
            params![name, service, reader.owner(), Principal::OPERATOR],
            Self::read,
        )?;
        found.ok_or_else(|| match service {
            Some(service) => Error::not_found(format_args!("template {name} of {service}")),
            None => Error::not_found(format_args!("template {name}")),
        })
    }

    /// By id, `name`, `service:name` or schema name. A stranger's comes after any other.
    pub fn by_reference(db: &Connection, reader: &Principal, reference: &str) -> Result<Self> {
        if let Ok(id) = reference.parse() {
            return Self::by_id(db, reader, id);
        }
        let is_trusted = |it: &Self| it.owner == reader.owner() || it.owner == Principal::OPERATOR;
        let named = match Self::by_name(db, reader, None, reference) {
            Ok(named) if is_trusted(&named) => return Ok(named),
            Err(error) if error.status.is_server_error() => return Err(error),
            named => named.ok(),
        };
        let qualified = match reference.split_once(':') {
            Some((service, name)) => Self::by_name(db, reader, Some(service), name),
            None => Self::by_schema_name(db, reader, reference),
        };
        match named {
            Some(named) if !qualified.as_ref().is_ok_and(is_trusted) => Ok(named),
            _ => qualified,
        }
    }

    /// The one of each service and name that [`Self::by_name`] finds.
    pub fn list(db: &Connection, reader: &Principal) -> Result<Vec<Self>> {
        let sql = select!(
            "WHERE NOT retired AND (public OR owner = ?1)
             ORDER BY service, name, owner IN (?1, ?2) DESC, seq DESC"
        );
        let mut all = db.all(
            sql,
            params![reader.owner(), Principal::OPERATOR],
            Self::read,
        )?;
        all.dedup_by(|a, b| a.service.name == b.service.name && a.name == b.name);
        Ok(all)
    }

    fn admitting(self, reader: &Principal) -> Result<Self> {
        self.visibility.admit(reader, &self.owner, "template")?;
        Ok(self)
    }

    /// Stores a template made from an environment, under a schema name of its own.
    pub fn add(&mut self, db: &mut Connection, parts: &[Vec<u8>]) -> Result<()> {
        let db = db.transaction()?;
        let count = "SELECT count(*) FROM templates WHERE owner = ? AND NOT retired";
        storage::check_count(&db, &self.owner, count, limits::TEMPLATES, "templates")?;
        self.schema_name = format!("{}_{}", self.service.name, self.name);
        if holder_of(&db, &self.schema_name)?.is_some() {
            self.schema_name = format!("{}_{}", self.schema_name, self.id.0.simple());
        }
        self.insert(&db, Origin::Environment, false, parts)?;
        Ok(db.commit()?)
    }

    /// Stores a template from a file in place of the one with its name. A new release's built-in
    /// template leaves an imported one in place, and serves only its own tests.
    pub fn supersede(&self, db: &Connection, origin: Origin, parts: &[Vec<u8>]) -> Result<()> {
        let holder = holder_of(db, &self.schema_name)?;
        let yields =
            origin == Origin::Builtin && holder.as_deref() == Some(Origin::Imported.as_str());
        if holder.as_deref() == Some(Origin::Environment.as_str()) {
            let rename = "UPDATE templates SET schema_name = schema_name || '_' || lower(hex(id))
                          WHERE schema_name = ? AND NOT retired";
            db.run(rename, [&self.schema_name])?;
        } else if !yields {
            db.run(
                "UPDATE templates SET retired = 1 WHERE schema_name = ? AND NOT retired",
                [&self.schema_name],
            )?;
        }
        self.insert(db, origin, yields, parts)
    }

    fn insert(
        &self,
        db: &Connection,
        origin: Origin,
        retired: bool,
        parts: &[Vec<u8>],
    ) -> Result<()> {
        storage::check_name(&self.name)?;
        storage::check_length("version", &self.version, limits::NAME_BYTES)?;
        let description = self.description.as_deref().unwrap_or_default();
        storage::check_length("description", description, limits::DESCRIPTION_BYTES)?;
        let size = parts.iter().map(Vec::len).sum();
        storage::make_room(db, &self.owner, size)?;
        db.run(
            "INSERT INTO templates VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.id,
                self.service.name,
                self.name,
                self.schema_name,
                self.description,
                self.version,
                self.owner,
                self.visibility,
                origin.as_str(),
                retired,
                size
            ],
        )?;
        for (position, part) in parts.iter().enumerate() {
            let sql = "INSERT INTO template_parts VALUES (?, ?, ?)";
            db.run(sql, params![self.id, position, part])?;
        }
        Ok(())
    }

    /// Takes it out of the catalogue. Its rows stay for as long as they are used.
    pub fn retire(&self, db: &Connection) -> Result<()> {
        let sql = "UPDATE templates SET retired = 1 WHERE id = ? AND origin != ?";
        match db.run(sql, params![self.id, Origin::Builtin.as_str()])? {
            0 => Err(Error::invalid("a built-in template cannot be deleted")),
            _ => Ok(()),
        }
    }
}

/// The origin of the template that has this schema name.
fn holder_of(db: &Connection, schema_name: &str) -> Result<Option<String>> {
    let sql = "SELECT origin FROM templates WHERE schema_name = ? AND NOT retired";
    db.one(sql, [schema_name], |row| row.get(0))
}
