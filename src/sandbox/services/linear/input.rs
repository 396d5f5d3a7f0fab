//! Arguments and input objects, whose shapes the schema has already checked.

use apollo_compiler::ast;
use apollo_compiler::resolvers::ResolveInfo;
use apollo_compiler::response::JsonMap;
use serde_json::Value;

use super::entity::Entity;
use super::error::{Error, Result};
use super::workspace::Workspace;
use crate::sandbox::rows::{Cell, Fields, Row};

/// A field that was left out and one that is null mean different things, so this stays JSON.
#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a Value);

impl<'a> Input<'a> {
    pub fn at(self, name: &str) -> Self {
        Self(&self.0[name])
    }

    pub fn has(self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0[name].as_str()
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.0[name].as_bool()
    }

    pub fn required(self, name: &str) -> Result<&'a str> {
        let text = self.text(name).filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| Error::invalid(format!("{name} must not be empty")))
    }

    pub fn list(self, name: &str) -> &'a [Value] {
        self.0[name].as_array().map_or(&[], Vec::as_slice)
    }

    /// The columns of the same names as the fields that were sent. A null clears one of
    /// `optional`, and is refused for one of `mandatory`, as is an empty text.
    pub fn columns(self, mandatory: &[&'static str], optional: &[&'static str]) -> Result<Fields> {
        for name in mandatory.iter().filter(|name| self.has(name)) {
            if self.0[name].is_null() || self.0[name].is_string() {
                self.required(name)?;
            }
        }
        Ok(mandatory
            .iter()
            .chain(optional)
            .filter_map(|name| Some((*name, self.0.get(name)?)))
            .collect())
    }

    /// Sets the column `name` to the id of the row that the field of that name refers to, or clears
    /// it.
    pub fn link(
        self,
        workspace: &Workspace,
        entity: Entity,
        name: &'static str,
        fields: &mut Fields,
    ) -> Result<Option<Row>> {
        let row = self
            .text(name)
            .map(|id| workspace.get(entity, id))
            .transpose()?;
        if self.has(name) {
            fields.set(name, row.as_ref().map_or(&Cell::Null, |row| row.cell("id")));
        }
        Ok(row)
    }
}

/// A field's arguments.
pub fn arguments(info: &ResolveInfo, variables: &JsonMap) -> Value {
    let mut arguments = serde_json::to_value(info.arguments()).unwrap_or_default();
    for written in &info.field_selections()[0].arguments {
        if let Some(value) = arguments.get_mut(written.name.as_str()) {
            drop_unset(value, &written.value, variables);
        }
    }
    arguments
}

/// GraphQL leaves out an input field whose variable has no value. `apollo-compiler` makes it
/// null, which would clear a column.
fn drop_unset(value: &mut Value, written: &ast::Value, variables: &JsonMap) {
    match (value, written) {
        (Value::Object(fields), ast::Value::Object(written)) => {
            for (name, written) in written {
                if written
                    .as_variable()
                    .is_some_and(|variable| !variables.contains_key(variable.as_str()))
                {
                    fields.shift_remove(name.as_str());
                } else if let Some(field) = fields.get_mut(name.as_str()) {
                    drop_unset(field, written, variables);
                }
            }
        }
        (Value::Array(items), ast::Value::List(written)) => {
            items
                .iter_mut()
                .zip(written)
                .for_each(|(item, written)| drop_unset(item, written, variables));
        }
        (Value::Array(items), written) => items
            .iter_mut()
            .for_each(|item| drop_unset(item, written, variables)),
        _ => {}
    }
}
