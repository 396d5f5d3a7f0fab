//! The objects of a reply. The schema says which fields they have; a column or a link of the same
//! name gives each its value.

use std::cell::{Cell as Flag, RefCell};

use apollo_compiler::resolvers::{FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use apollo_compiler::response::{JsonMap, JsonValue};
use apollo_compiler::schema::Type;
use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::connection::{Connection, Page};
use super::entity::{Entity, Link};
use super::error::Result;
use super::input::{self, Input};
use super::workspace::Workspace;
use super::{limits, mutation, query, states};
use crate::sandbox::rows::{Cell, Row};

/// The steps that one field of the reply takes.
const FIELD_COST: usize = 8;

/// What a field resolves to.
pub enum Shape {
    Null,
    Leaf(JsonValue),
    List(Vec<Shape>),
    Root,
    Row(Entity, Row),
    Edge(Entity, Row),
    /// With how many rows all its pages have, where the schema tells that.
    Page(Entity, Page, Option<usize>),
    /// What a mutation wrote.
    Payload(Entity, Vec<Row>),
    /// An object with only leaves.
    Plain(Value),
}

pub struct Context<'a, 't> {
    workspace: RefCell<Workspace<'a, 't>>,
    variables: &'a JsonMap,
    /// The first failure voids the reply, so nothing more is resolved after it.
    has_failed: Flag<bool>,
}

pub struct Object<'c, 'a, 't> {
    context: &'c Context<'a, 't>,
    type_name: &'c str,
    shape: Shape,
}

impl<'a, 't> Context<'a, 't> {
    pub fn new(workspace: Workspace<'a, 't>, variables: &'a JsonMap) -> Self {
        Self {
            workspace: RefCell::new(workspace),
            variables,
            has_failed: Flag::new(false),
        }
    }

    pub fn root<'c>(&'c self, type_name: &'c str) -> Object<'c, 'a, 't> {
        Object {
            context: self,
            type_name,
            shape: Shape::Root,
        }
    }

    fn resolved<'c>(&'c self, type_name: &'c str, shape: Shape) -> ResolvedValue<'c> {
        match shape {
            Shape::Null => ResolvedValue::null(),
            Shape::Leaf(leaf) => ResolvedValue::Leaf(leaf),
            Shape::List(items) => {
                let items = items.into_iter().take_while(|_| !self.has_failed.get());
                ResolvedValue::list(items.map(move |item| self.resolved(type_name, item)))
            }
            shape => ResolvedValue::object(Object {
                context: self,
                type_name,
                shape,
            }),
        }
    }
}

impl ObjectValue for Object<'_, '_, '_> {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn resolve_field<'r>(
        &'r self,
        info: &'r ResolveInfo<'r>,
    ) -> std::result::Result<ResolvedValue<'r>, FieldError> {
        if self.context.has_failed.get() {
            return Ok(ResolvedValue::SkipForPartialExecution);
        }
        let shape = self
            .field(info)
            .and_then(|shape| self.charge(info, shape))
            .map_err(|error| {
                self.context.has_failed.set(true);
                FieldError {
                    message: error.to_string(),
                }
            })?;
        Ok(self
            .context
            .resolved(info.field_definition().ty.inner_named_type(), shape))
    }
}

impl Object<'_, '_, '_> {
    /// Pays for an object's fields in advance: `__typename` reaches no resolver.
    fn charge(&self, info: &ResolveInfo, shape: Shape) -> Result<Shape> {
        let fields = info.field_selections().iter();
        let width: usize = fields
            .map(|field| limits::width(info.document(), &field.selection_set))
            .sum();
        let own = match &shape {
            Shape::Null => 0,
            Shape::Leaf(leaf) => limits::weight(leaf) * FIELD_COST / 2,
            Shape::List(items) => items.len() * width.max(1) * FIELD_COST,
            _ => width * FIELD_COST,
        };
        let arguments: usize = info.arguments().values().map(limits::weight).sum();
        self.context
            .workspace
            .borrow()
            .budget
            .spend(own + arguments * FIELD_COST)?;
        Ok(shape)
    }

    fn field(&self, info: &ResolveInfo) -> Result<Shape> {
        let (name, kind) = (info.field_name(), &info.field_definition().ty);
        let arguments = || input::arguments(info, self.context.variables);
        let workspace = &mut *self.context.workspace.borrow_mut();
        let rows = |entity: Entity, rows: &[Row], shape: fn(Entity, Row) -> Shape| {
            Shape::List(rows.iter().map(|row| shape(entity, row.clone())).collect())
        };
        Ok(match (&self.shape, name) {
            (Shape::Root, _) if self.type_name == "Mutation" => {
                mutation::run(workspace, name, Input(&arguments()))?
            }
            (Shape::Root, _) => query::run(workspace, name, Input(&arguments()))?,

            (Shape::Row(_, row), "isMe") => leaf(&(row.str("id") == workspace.user).into(), kind),
            (Shape::Row(..), "organization") => {
                optional(Entity::Organization, workspace.organization())
            }
            (Shape::Row(_, team), "defaultIssueState") => {
                optional(Entity::State, states::default_of(workspace, team)?)
            }
            (Shape::Row(entity, row), _) => match entity.link(name) {
                None => leaf(row.cell(name), kind),
                Some(link @ Link::One(target, _)) => {
                    optional(target, workspace.follow(row, link)?.pop())
                }
                Some(Link::Nothing) if kind.is_non_null() => {
                    Shape::Page(*entity, Page::default(), None)
                }
                Some(Link::Nothing) => Shape::Null,
                Some(Link::All(entity)) => page(workspace, entity, Input(&arguments()), None)?,
                Some(link @ (Link::Many(entity, _) | Link::Through(entity, ..))) => page(
                    workspace,
                    entity,
                    Input(&arguments()),
                    Some(workspace.follow(row, link)?),
                )?,
            },

            (Shape::Page(entity, page, _), "nodes") => rows(*entity, &page.rows, Shape::Row),
            (Shape::Page(entity, page, _), "edges") => rows(*entity, &page.rows, Shape::Edge),
            (Shape::Page(_, _, total), "totalCount") => leaf(&(*total).into(), kind),
            (Shape::Page(_, page, _), _) => Shape::Plain(json!({
                "hasNextPage": page.has_next,
                "hasPreviousPage": page.has_previous,
                "startCursor": page.rows.first().map(|row| row.str("id")),
                "endCursor": page.rows.last().map(|row| row.str("id")),
            })),
            (Shape::Edge(_, row), "cursor") => leaf(row.cell("id"), kind),
            (Shape::Edge(entity, row), _) => Shape::Row(*entity, row.clone()),

            (Shape::Payload(..), "success") => leaf(&true.into(), kind),
            (Shape::Payload(..), "lastSyncId") => leaf(&workspace.tx.revision().into(), kind),
            (Shape::Payload(_, written), "entityId") => leaf(
                written.first().map_or(&Cell::Null, |row| row.cell("id")),
                kind,
            ),
            (Shape::Payload(entity, written), _) if kind.is_list() => {
                rows(*entity, written, Shape::Row)
            }
            (Shape::Payload(entity, written), _) => optional(*entity, written.first().cloned()),

            (Shape::Plain(object), _) => leaf(&Cell::from(&object[name]), kind),
            (Shape::Null | Shape::Leaf(_) | Shape::List(_), _) => Shape::Null,
        })
    }
}

pub fn page(
    workspace: &Workspace,
    entity: Entity,
    arguments: Input,
    among: Option<Vec<Row>>,
) -> Result<Shape> {
    Ok(Shape::Page(
        entity,
        Connection { entity, arguments }.page(workspace, among)?,
        None,
    ))
}

pub fn optional(entity: Entity, row: Option<Row>) -> Shape {
    row.map_or(Shape::Null, |row| Shape::Row(entity, row))
}

/// A seed may omit a column whose field cannot be null. That reads as its type's empty value.
fn leaf(cell: &Cell, kind: &Type) -> Shape {
    if kind.is_list() {
        let items = match cell.to_json() {
            Value::Array(items) => items,
            _ => Vec::new(),
        };
        return Shape::List(
            items
                .iter()
                .map(|item| leaf(&item.into(), kind.item_type()))
                .collect(),
        );
    }
    Shape::Leaf(match (cell, kind.inner_named_type().as_str()) {
        (Cell::Null, _) if !kind.is_non_null() => return Shape::Null,
        (Cell::Null, "Boolean") => false.into(),
        (Cell::Null, "Int") => 0.into(),
        (Cell::Null, "Float") => 0.0.into(),
        (Cell::Null, "DateTime") => "1970-01-01T00:00:00.000Z".into(),
        (Cell::Null, "JSONObject") => JsonMap::new().into(),
        (Cell::Null, _) => "".into(),
        (Cell::Integer(number), "Float") => (*number as f64).into(),
        (Cell::Float(number), "Int") => (*number as i64).into(),
        (Cell::Text(text), _) => (**text).into(),
        (Cell::Timestamp(time), _) => time.to_rfc3339_opts(SecondsFormat::Millis, true).into(),
        (other, _) => other.to_json().into(),
    })
}
