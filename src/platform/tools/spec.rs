//! A tool as a model sees it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The longest name that providers take.
pub(super) const MAX_MODEL_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Spec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

impl Spec {
    pub(super) fn as_openai_tool(&self) -> Value {
        json!({ "type": "function", "function": self })
    }
}

/// `name` in the characters that every provider takes.
pub(super) fn model_name(name: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let characters = name.chars().map(|c| if plain(c) { c } else { '_' });
    characters.take(MAX_MODEL_NAME).collect()
}

/// The JSON Schema of the arguments that `schema` describes, in whichever form.
pub(super) fn parameters(schema: &Value) -> Option<Value> {
    let places = ["/function/parameters", "/parameters", "/input", ""];
    let mut found = places.iter().filter_map(|place| schema.pointer(place));
    match found.find(|it| it["type"] == "object" || is_properties(&it["properties"])) {
        Some(whole) => Some(object_schema(whole.as_object()?.clone())),
        None => schema["input"].as_object().map(from_fields),
    }
}

/// False for the description of one field that is named `properties`.
fn is_properties(value: &Value) -> bool {
    value.is_object() && !value["type"].is_string()
}

/// Providers refuse a schema that lacks these two.
pub fn object_schema(mut schema: Map<String, Value>) -> Value {
    schema.entry("type").or_insert("object".into());
    schema.entry("properties").or_insert(json!({}));
    schema.into()
}

/// A field may be just the name of its type, and may say that it is `required`.
fn from_fields(fields: &Map<String, Value>) -> Value {
    let (mut properties, mut required) = (fields.clone(), Vec::new());
    for (name, field) in &mut properties {
        match field {
            Value::String(kind) => *field = json!({ "type": kind }),
            Value::Object(field) if field.get("required").is_some_and(Value::is_boolean) => {
                let is_required = field.shift_remove("required") == Some(true.into());
                required.extend(is_required.then(|| name.clone()));
            }
            _ => {}
        }
    }
    let mut schema = json!({ "type": "object", "properties": properties });
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}
