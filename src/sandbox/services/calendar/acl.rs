//! The rules that share a calendar.

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, etag, has_scope, required};
use super::error::{Error, Result};
use super::listing::{self, OTHER_SIZES, Source};
use super::role::Role;
use super::tables::RULES;
use crate::sandbox::rows::{Row, fields};

#[derive(Deserialize)]
struct Rule {
    role: Option<String>,
    scope: Option<Scope>,
}

#[derive(Deserialize)]
struct Scope {
    #[serde(rename = "type")]
    kind: Option<String>,
    value: Option<String>,
}

pub fn list(call: &Call, calendar: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Reader)?;
    let rules = Source::read(call, &RULES, "calendar_id", calendar.str("id"))?;
    listing::page(call, "calendar#acl", OTHER_SIZES, rules.placed(), show)
}

pub fn get(call: &Call, calendar: &str, id: &str) -> Result<Value> {
    Ok(show(&find(call, calendar, id, Role::Reader)?))
}

pub fn insert(call: &mut Call, calendar: &str) -> Result<Value> {
    let calendar = call.calendar(calendar, Role::Owner)?;
    let rule: Rule = call.body()?;
    let role = Role::parse(required("role", rule.role.as_deref())?)?;
    let scope = rule.scope.ok_or_else(|| Error::required("scope"))?;
    let kind = required("scope.type", scope.kind.as_deref())?;
    let value = match kind {
        "default" => None,
        "user" | "group" | "domain" => Some(required("scope.value", scope.value.as_deref())?),
        _ => {
            return Err(Error::invalid(
                "scope.type must be one of default, user, group, domain.",
            ));
        }
    };
    Ok(show(&grant(call, calendar.str("id"), kind, value, role)))
}

/// A scope has one rule, so granting again changes the role.
pub fn grant(call: &mut Call, calendar: &str, kind: &str, value: Option<&str>, role: Role) -> Row {
    let id = [Some(calendar), Some(kind), value]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(":");
    let mut fields = fields! {
        "calendar_id" => calendar, "role" => role.name(), "deleted" => false,
    };
    match with_scope(call, calendar, kind, value.unwrap_or_default())
        .or_else(|| call.tx.get(&RULES, &id))
    {
        Some(rule) => call.update(&rule, fields),
        None => {
            fields.extend(fields! { "id" => id, "scope_type" => kind, "scope_value" => value });
            call.insert(&RULES, fields)
        }
    }
}

pub fn edit(call: &mut Call, calendar: &str, id: &str) -> Result<Value> {
    let rule = find(call, calendar, id, Role::Owner)?;
    call.check_etag(&rule)?;
    let sent: Rule = call.body()?;
    if let Some(Scope { kind, value }) = &sent.scope {
        let kind = kind.as_deref().unwrap_or(rule.str("scope_type"));
        if !has_scope(
            &rule,
            kind,
            value.as_deref().unwrap_or(rule.str("scope_value")),
        ) {
            return Err(Error::invalid("The scope of a rule cannot change."));
        }
    }
    let role = Role::parse(sent.role.as_deref().unwrap_or(rule.str("role")))?;
    Ok(show(&call.update(&rule, fields! { "role" => role.name() })))
}

pub fn delete(call: &mut Call, calendar: &str, id: &str) -> Result<()> {
    let rule = find(call, calendar, id, Role::Owner)?;
    call.check_etag(&rule)?;
    call.update(&rule, fields! { "deleted" => true });
    Ok(())
}

/// By its id, or else by `{type}:{value}`, which is a rule's id at Google.
fn find(call: &Call, calendar: &str, id: &str, needed: Role) -> Result<Row> {
    let calendar = call.calendar(calendar, needed)?;
    let calendar = calendar.str("id");
    let (kind, value) = id.split_once(':').unwrap_or((id, ""));
    let by_id = call
        .tx
        .get(&RULES, id)
        .filter(|rule| rule.str("calendar_id") == calendar && !rule.flag("deleted"));
    by_id
        .or_else(|| with_scope(call, calendar, kind, value))
        .ok_or_else(|| Error::not_found("Rule", id))
}

fn with_scope(call: &Call, calendar: &str, kind: &str, value: &str) -> Option<Row> {
    let mut rules = call.tx.find(&RULES, "calendar_id", calendar).into_iter();
    rules.find(|rule| !rule.flag("deleted") && has_scope(rule, kind, value))
}

fn show(rule: &Row) -> Value {
    let mut scope = json!({"type": rule.str("scope_type")});
    if let Some(value) = rule.text("scope_value") {
        scope["value"] = value.into();
    }
    let role = if rule.flag("deleted") {
        Role::None.name()
    } else {
        rule.str("role")
    };
    json!({
        "kind": "calendar#aclRule",
        "etag": etag(rule),
        "id": rule.str("id"),
        "scope": scope,
        "role": role,
    })
}
