//! The `filter` of a list: what it lets through, and which index finds that.

use serde_json::Value;

use super::comparator::Comparator;
use super::entity::{Entity, Link};
use super::error::{Error, Result};
use super::workspace::{Workspace, is_live};
use crate::sandbox::rows::{Cell, Row, Type};

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    Column(&'static str, Comparator),
    /// The link leads to a row that passes.
    Some(Link, Box<Filter>),
    /// How many rows the link leads to.
    Length(Link, Comparator),
    /// These columns, taken as one text.
    Content(&'static [&'static str], Comparator),
}

impl Filter {
    pub const ANYTHING: Self = Self::All(Vec::new());

    pub fn parse(workspace: &Workspace, entity: Entity, filter: &Value) -> Result<Self> {
        let parts = fields(filter).map(|(name, value)| Self::field(workspace, entity, name, value));
        parts.collect::<Result<_>>().map(Self::All)
    }

    fn field(workspace: &Workspace, entity: Entity, name: &str, value: &Value) -> Result<Self> {
        if let Some(group) = Self::group(name, value, |part| Self::parse(workspace, entity, part)) {
            return group;
        }
        if let Some(link) = entity.link(name) {
            return Self::linked(workspace, link, value);
        }
        let equals = |column, value: &str| {
            let test = Comparator::parse_all(&serde_json::json!({"eq": value}), Type::Text)?;
            Ok::<_, Error>(Self::All(
                test.into_iter()
                    .map(|test| Self::Column(column, test))
                    .collect(),
            ))
        };
        let blocks = |column| {
            Ok::<_, Error>(Self::Some(
                Link::Many(Entity::Relation, column),
                Box::new(equals("type", "blocks")?),
            ))
        };
        let fact = match name {
            "isMe" => equals("id", workspace.user)?,
            "hasBlockingRelations" => blocks("issueId")?,
            "hasBlockedByRelations" => blocks("relatedIssueId")?,
            "searchableContent" => return Self::content(&["title", "description"], value),
            _ => {
                let column = entity
                    .table()
                    .columns
                    .iter()
                    .find(|column| column.name == name);
                let column = column.ok_or_else(|| {
                    Error::invalid(format!("{} cannot be filtered by {name}", entity.name()))
                })?;
                let value = match name {
                    "id" => &with_ids(workspace, entity, value),
                    _ => value,
                };
                let tests = Comparator::parse_all(value, column.kind)?.into_iter();
                return Ok(Self::All(
                    tests.map(|test| Self::Column(column.name, test)).collect(),
                ));
            }
        };
        let tests = Comparator::parse_all(value, Type::Boolean)?;
        let passes = |flag: bool| tests.iter().all(|test| test.holds(&flag.into()));
        Ok(match (passes(true), passes(false)) {
            (true, true) => Self::ANYTHING,
            (true, false) => fact,
            (false, true) => fact.negated(),
            (false, false) => Self::ANYTHING.negated(),
        })
    }

    pub fn content(columns: &'static [&'static str], comparator: &Value) -> Result<Self> {
        let tests = Comparator::parse_all(comparator, Type::Text)?.into_iter();
        Ok(Self::All(
            tests.map(|test| Self::Content(columns, test)).collect(),
        ))
    }

    /// Reads `and` or `or`, if that is the name.
    fn group(
        name: &str,
        value: &Value,
        parse: impl Fn(&Value) -> Result<Self>,
    ) -> Option<Result<Self>> {
        let join = match name {
            "and" => Self::All,
            "or" => Self::Any,
            _ => return None,
        };
        Some(
            value
                .as_array()
                .into_iter()
                .flatten()
                .map(parse)
                .collect::<Result<_>>()
                .map(join),
        )
    }

    /// Reads a filter on the row or rows at the end of a link. Plain fields must hold for one of
    /// them.
    fn linked(workspace: &Workspace, link: Link, filter: &Value) -> Result<Self> {
        let some = |filter| Self::Some(link, Box::new(filter));
        let inner = |filter| {
            link.target().map_or(Ok(Self::ANYTHING), |target| {
                Self::parse(workspace, target, filter)
            })
        };
        let (mut parts, mut plain) = (Vec::new(), Vec::new());
        for (name, value) in fields(filter) {
            match name.as_str() {
                "null" if *value == true => parts.push(some(Self::ANYTHING).negated()),
                "null" => parts.push(some(Self::ANYTHING)),
                "some" => parts.push(some(inner(value)?)),
                "every" => parts.push(some(inner(value)?.negated()).negated()),
                "length" => parts.extend(
                    Comparator::parse_all(value, Type::Float)?
                        .into_iter()
                        .map(|test| Self::Length(link, test)),
                ),
                _ => match (
                    Self::group(name, value, |part| Self::linked(workspace, link, part)),
                    link.target(),
                ) {
                    (Some(group), _) => parts.push(group?),
                    (None, Some(target)) => {
                        plain.push(Self::field(workspace, target, name, value)?)
                    }
                    (None, None) => plain.push(Self::ANYTHING),
                },
            }
        }
        if !plain.is_empty() {
            parts.push(some(Self::All(plain)));
        }
        Ok(Self::All(parts))
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn passes(&self, workspace: &Workspace, row: &Row) -> Result<bool> {
        let test = |test: &Comparator, cell: &Cell| {
            workspace.budget.spend(test.cost(cell))?;
            Ok(test.holds(cell))
        };
        // A row's own team or state counts even when archived. An archived member of a list does
        // not.
        let linked = |link: Link| {
            let rows = workspace.follow(row, link)?.into_iter();
            Ok::<_, Error>(rows.filter(move |row| matches!(link, Link::One(..)) || is_live(row)))
        };
        workspace.budget.spend(1)?;
        match self {
            Self::All(parts) => Ok(!any(parts, |part| Ok(!part.passes(workspace, row)?))?),
            Self::Any(parts) => any(parts, |part| part.passes(workspace, row)),
            Self::Not(filter) => Ok(!filter.passes(workspace, row)?),
            Self::Column(column, comparator) => test(comparator, row.cell(column)),
            Self::Some(link, filter) => any(linked(*link)?, |row| filter.passes(workspace, &row)),
            Self::Length(link, comparator) => {
                test(comparator, &Cell::Float(linked(*link)?.count() as f64))
            }
            Self::Content(columns, comparator) => {
                let texts: Vec<_> = columns.iter().map(|column| row.str(column)).collect();
                test(comparator, &texts.join("\n").into())
            }
        }
    }

    /// Rows among which are all that pass, perhaps twice, if indexes can find them.
    pub fn candidates(&self, workspace: &Workspace, entity: Entity) -> Result<Option<Vec<Row>>> {
        let mut found = Vec::new();
        match self {
            Self::All(parts) => {
                // A row's own column narrows more than a link does.
                let (links, own): (Vec<_>, Vec<_>) =
                    parts.iter().partition(|part| part.follows_link());
                let mut candidates = own
                    .into_iter()
                    .chain(links)
                    .map(|part| part.candidates(workspace, entity));
                return candidates.find_map(Result::transpose).transpose();
            }
            Self::Any(parts) => {
                for part in parts {
                    let Some(rows) = part.candidates(workspace, entity)? else {
                        return Ok(None);
                    };
                    found.extend(rows);
                }
            }
            Self::Column(column, comparator) => {
                let Some(choices) = comparator.choices().filter(|_| entity.is_indexed(column))
                else {
                    return Ok(None);
                };
                for choice in choices {
                    let Cell::Text(value) = choice else {
                        return Ok(None);
                    };
                    found.extend(workspace.find(entity, column, value)?);
                }
            }
            Self::Some(link, filter) => {
                let Some((target, back)) = link.target().zip(link.reversed(entity)) else {
                    return Ok(None);
                };
                let Some(targets) = filter.candidates(workspace, target)? else {
                    return Ok(None);
                };
                for target in targets {
                    found.extend(workspace.follow(&target, back)?);
                }
            }
            Self::Not(_) | Self::Length(..) | Self::Content(..) => return Ok(None),
        }
        Ok(Some(found))
    }

    fn follows_link(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::follows_link),
            Self::Some(..) => true,
            _ => false,
        }
    }
}

/// A comparator in which each name of a row, such as `ENG-1`, has become that row's id.
fn with_ids(workspace: &Workspace, entity: Entity, operand: &Value) -> Value {
    let inner = |operand| with_ids(workspace, entity, operand);
    match operand {
        Value::String(name) => workspace
            .get(entity, name)
            .map_or_else(|_| operand.clone(), |row| row.value("id")),
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(tests) => tests
            .iter()
            .map(|(test, operand)| (test, inner(operand)))
            .collect(),
        _ => operand.clone(),
    }
}

fn fields(filter: &Value) -> impl Iterator<Item = (&String, &Value)> {
    filter
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
}

fn any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items
        .into_iter()
        .map(test)
        .find(|outcome| !matches!(outcome, Ok(false)))
        .unwrap_or(Ok(false))
}
