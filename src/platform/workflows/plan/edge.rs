//! Edges, and what each adds to its target's input.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Action, Plan};
use crate::platform::api::{Error, Result, values};
use crate::platform::workflows::data::{Allowance, Path};

#[derive(Debug)]
pub struct Edge {
    pub source: usize,
    pub target: usize,
    /// The result of its source, a condition, that keeps it alive.
    pub branch: Option<bool>,
    /// From the source's output to the target's input. With none, the whole output is merged in.
    mapping: IndexMap<Path, Path>,
    types: IndexMap<Path, Type>,
}

/// An edge in either spelling.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Written {
    source: Option<String>,
    target: Option<String>,
    from: Option<String>,
    to: Option<String>,
    source_handle: Option<Path>,
    target_handle: Option<Path>,
    mapping: Option<IndexMap<Path, Path>>,
    target_types: Option<IndexMap<Path, Type>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    String,
    Number,
    Integer,
    Boolean,
    Object,
    Array,
    Any,
}

impl Written {
    pub fn resolve(self, plan: &Plan) -> Result<Edge> {
        let end = |id: Option<String>, field| match id {
            Some(id) => plan.named(&id, field),
            None => Err(Error::bad_request(format_args!("{field} is required"))),
        };
        let source = end(self.source.or(self.from), "source or from")?;
        let is_fork = matches!(plan.nodes[source].action, Action::Condition(_));
        let handle = self.source_handle.as_ref().filter(|_| is_fork);
        let branch = handle.and_then(|handle| handle.as_str().parse().ok());
        let from = branch.map(|_| Path::default()).or(self.source_handle);
        let pair = from.zip(self.target_handle.filter(|to| !to.as_str().is_empty()));
        let mapping = self.mapping.filter(|mapping| !mapping.is_empty());
        Ok(Edge {
            source,
            target: end(self.target.or(self.to), "target or to")?,
            branch,
            mapping: mapping.unwrap_or_else(|| pair.into_iter().collect()),
            types: self.target_types.unwrap_or_default(),
        })
    }
}

impl Edge {
    pub fn is_plain(&self) -> bool {
        self.mapping.is_empty() && self.types.is_empty()
    }

    pub fn deliver(
        &self,
        output: &Value,
        input: &mut Value,
        allowance: &mut Allowance,
    ) -> Result<()> {
        if self.mapping.is_empty() {
            merge(input, fields_of(allowance.copy(output)?));
        }
        for (from, to) in &self.mapping {
            from.carry(output, to, input, allowance)?;
        }
        for (path, kind) in &self.types {
            if let Some(found) = path.find(input) {
                let converted = kind.convert(allowance.copy(found)?).ok_or_else(|| {
                    let kind = format!("{kind:?}").to_lowercase();
                    Error::bad_request(format_args!("{path} cannot be converted to {kind}"))
                })?;
                *path.place(input, allowance)? = converted;
            }
        }
        Ok(())
    }
}

/// Where an object is needed, any other value stands as its `result`.
pub fn fields_of(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        other => Map::from_iter([("result".to_owned(), other)]),
    }
}

pub fn merge(value: &mut Value, fields: Map<String, Value>) {
    if !fields.is_empty() {
        let mut merged = fields_of(value.take());
        merged.extend(fields);
        *value = merged.into();
    }
}

impl Type {
    fn convert(self, value: Value) -> Option<Value> {
        let value = match (self, value) {
            (Self::Any, value) | (Self::String, value @ Value::String(_)) => return Some(value),
            (Self::String, value) => return Some(value.to_string().into()),
            (_, Value::String(text)) => values::parse(&text)?,
            (_, value) => value,
        };
        match (self, value) {
            (Self::Number | Self::Integer, Value::Bool(truth)) => Some(json!(u8::from(truth))),
            (Self::Integer, Value::Number(number)) if number.is_f64() => {
                let number = number.as_f64()?;
                (number == (number as i64) as f64).then(|| json!(number as i64))
            }
            (Self::Boolean, value) if value == 0 || value == 1 => Some(json!(value == 1)),
            (Self::Number | Self::Integer, value @ Value::Number(_))
            | (Self::Boolean, value @ Value::Bool(_))
            | (Self::Object, value @ Value::Object(_))
            | (Self::Array, value @ Value::Array(_)) => Some(value),
            _ => None,
        }
    }
}
