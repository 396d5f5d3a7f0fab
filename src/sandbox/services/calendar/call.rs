//! One call: its arguments, and who makes it.

use chrono::Utc;
use chrono_tz::Tz;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::error::{Error, Result};
use super::role::Role;
use super::tables::{CALENDARS, ENTRIES, RULES, USERS};
use crate::sandbox::rows::{Fields, Row, Table, Transaction, fields};
use crate::sandbox::service::{Budget, Request};
use crate::web::json::check_size;

pub type Body = Map<String, Value>;

pub struct Call<'a, 't> {
    pub tx: &'a mut Transaction<'t>,
    pub request: &'a Request,
    pub budget: &'a Budget,
    /// The actor's address, which is also the id of their primary calendar.
    pub email: String,
}

impl<'a, 't> Call<'a, 't> {
    pub fn new(tx: &'a mut Transaction<'t>, request: &'a Request, budget: &'a Budget) -> Self {
        let user = tx.get(&USERS, &request.user);
        let email = user
            .as_ref()
            .map_or(&*request.user, |user| user.str("email"))
            .to_owned();
        Self {
            tx,
            request,
            budget,
            email,
        }
    }

    pub fn user(&self) -> &'a str {
        &self.request.user
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        let body = self.request.body.trim_ascii();
        check_size(body).map_err(|it| Error::new(it.status, "invalid", it.message))?;
        let mut json =
            serde_json::Deserializer::from_slice(if body.is_empty() { b"{}" } else { body });
        let invalid = |error: &dyn std::fmt::Display| {
            Error::invalid(format!("Invalid request body: {error}."))
        };
        let body = serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&error))?;
        json.end().map_err(|error| invalid(&error))?;
        Ok(body)
    }

    /// A query parameter, unless it is empty.
    pub fn param(&self, name: &str) -> Option<&'a str> {
        self.request.param(name)
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        self.param(name).map_or(Ok(false), |value| {
            let flag = value.to_ascii_lowercase().parse();
            flag.map_err(|_| Error::invalid(format!("{name} must be true or false.")))
        })
    }

    pub fn check_etag(&self, row: &Row) -> Result<()> {
        match self.request.header("if-match") {
            Some(sent) if sent != "*" && sent.trim_matches('"') != etag(row).trim_matches('"') => {
                Err(Error::stale())
            }
            _ => Ok(()),
        }
    }

    pub fn calendar_id<'s>(&'s self, id: &'s str) -> &'s str {
        if id == "primary" { &self.email } else { id }
    }

    /// The calendar, if the actor has at least the role `needed` on it.
    pub fn calendar(&self, id: &str, needed: Role) -> Result<Row> {
        let calendar = self
            .tx
            .get(&CALENDARS, self.calendar_id(id))
            .filter(|calendar| !calendar.flag("deleted"));
        let calendar = calendar.ok_or_else(|| Error::not_found("Calendar", id))?;
        let owns = needed == Role::Owner && calendar.str("owner_id") == self.user();
        if !owns && self.role(&calendar) < needed {
            return Err(Error::forbidden(format!(
                "You need the role {} on the calendar {id}.",
                needed.name()
            )));
        }
        Ok(calendar)
    }

    /// The actor's list entry for a calendar, even a deleted one.
    pub fn entry(&self, calendar: &str) -> Option<Row> {
        let entries = self.tx.find(&ENTRIES, "calendar_id", calendar).into_iter();
        entries
            .filter(|entry| entry.str("user_id") == self.user())
            .min_by_key(|entry| entry.flag("deleted"))
    }

    pub fn role(&self, calendar: &Row) -> Role {
        if let Some(entry) = self
            .entry(calendar.str("id"))
            .filter(|entry| !entry.flag("deleted"))
        {
            return Role::stored(&entry, "access_role");
        }
        let domain = self.email.rsplit('@').next().unwrap_or_default();
        let rules = self.tx.find(&RULES, "calendar_id", calendar.str("id"));
        let rule = [("user", &*self.email), ("domain", domain), ("default", "")]
            .into_iter()
            .find_map(|(kind, value)| {
                rules
                    .iter()
                    .find(|rule| !rule.flag("deleted") && has_scope(rule, kind, value))
            });
        match rule {
            Some(rule) => Role::stored(rule, "role"),
            None if calendar.str("owner_id") == self.user() => Role::Owner,
            None => Role::None,
        }
    }

    pub fn insert(&mut self, table: &Table, mut fields: Fields) -> Row {
        fields.set("created_at", Utc::now());
        self.tx.insert(table, stamped(fields))
    }

    pub fn update(&mut self, row: &Row, fields: Fields) -> Row {
        self.tx.update(row, stamped(fields))
    }
}

fn stamped(mut fields: Fields) -> Fields {
    fields.extend(fields! { "etag" => format!("\"{}\"", new_id()), "updated_at" => Utc::now() });
    fields
}

pub fn new_id() -> String {
    Uuid::new_v4().simple().to_string()
}

pub fn etag(row: &Row) -> &str {
    row.text("etag").unwrap_or("\"0\"")
}

pub fn zone(calendar: &Row) -> Tz {
    calendar.str("time_zone").parse().unwrap_or(Tz::UTC)
}

pub fn has_scope(rule: &Row, kind: &str, value: &str) -> bool {
    rule.str("scope_type") == kind
        && (kind == "default" || rule.str("scope_value").eq_ignore_ascii_case(value))
}

/// A text that must be there, and not be empty.
pub fn required<'a>(field: &str, value: Option<&'a str>) -> Result<&'a str> {
    value
        .filter(|value| !value.trim().is_empty())
        .ok_or_else(|| Error::required(field))
}

pub fn text<'a>(body: &'a Body, field: &str) -> Result<Option<&'a str>> {
    match body.get(field) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(Error::invalid(format!("{field} must be a string."))),
    }
}
