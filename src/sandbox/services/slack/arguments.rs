//! A method's arguments, from the query and from a JSON body or a form.

use std::collections::HashMap;

use serde_json::Value;

use super::error::{Error, Result};
use crate::sandbox::service::Request;

/// Null counts as absent, and a number as its text.
pub struct Arguments(HashMap<String, Value>);

impl Arguments {
    pub fn of(request: &Request) -> Result<Self> {
        let sent = texts(request.query.clone()).chain(body(request)?);
        let kept = sent.filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::Number(number) => Some((name, number.to_string().into())),
            value => Some((name, value)),
        });
        Ok(Self(kept.collect()))
    }

    /// Text, which may be empty.
    pub fn sent(&self, name: &str) -> Result<Option<&str>> {
        let text = self.0.get(name).map(Value::as_str);
        text.map(|text| text.ok_or_else(|| mistyped(name, "a string")))
            .transpose()
    }

    /// Text that is not empty.
    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        Ok(self.sent(name)?.filter(|text| !text.is_empty()))
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.sent(name)?
            .ok_or_else(|| Error::invalid_arguments(format!("missing required field: {name}")))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        if let Some(Value::Bool(flag)) = self.0.get(name) {
            return Ok(*flag);
        }
        match self.text(name)?.map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "1") => Ok(true),
            Some("false" | "0") | None => Ok(false),
            Some(_) => Err(mistyped(name, "true, false, 1 or 0")),
        }
    }

    /// A number above zero. Slack takes zero to mean the default.
    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        let number = self.text(name)?.map(str::parse).transpose();
        let number = number.map_err(|_| mistyped(name, "a whole number"))?;
        Ok(number.filter(|&number| number > 0))
    }

    /// The distinct items of a comma-separated text or of a JSON list.
    pub fn list(&self, name: &str) -> Result<Vec<&str>> {
        let items: Option<Vec<_>> = match self.0.get(name) {
            Some(Value::Array(items)) => items.iter().map(Value::as_str).collect(),
            _ => Some(self.sent(name)?.unwrap_or_default().split(',').collect()),
        };
        let items = items.ok_or_else(|| mistyped(name, "a list of strings"))?;
        let distinct: indexmap::IndexSet<_> = items.into_iter().map(str::trim).collect();
        Ok(distinct.into_iter().filter(|id| !id.is_empty()).collect())
    }

    /// JSON, sent as such or as text.
    pub fn json(&self, name: &str) -> serde_json::Result<Option<Value>> {
        match self.0.get(name) {
            Some(Value::String(text)) if text.is_empty() => Ok(None),
            Some(Value::String(text)) => serde_json::from_str(text),
            other => Ok(other.cloned()),
        }
    }
}

fn mistyped(name: &str, kind: &str) -> Error {
    Error::invalid_arguments(format!("{name} must be {kind}"))
}

fn texts(pairs: Vec<(String, String)>) -> impl Iterator<Item = (String, Value)> {
    pairs.into_iter().map(|(name, text)| (name, text.into()))
}

fn body(request: &Request) -> Result<Vec<(String, Value)>> {
    let content_type = request.header("content-type").unwrap_or_default();
    let body = request.body.trim_ascii_start();
    if body.is_empty() {
        return Ok(Vec::new());
    }
    if content_type.starts_with("multipart/") {
        let parts = request.form_parts();
        let parts = parts.map_err(|fault| Error::new("invalid_form_data").because(fault))?;
        let fields = parts.into_iter();
        return Ok(fields
            .map(|part| (part.name, String::from_utf8_lossy(&part.content).into()))
            .collect());
    }
    // `curl -d` calls JSON a form.
    if content_type.starts_with("application/json") || body.starts_with(b"{") {
        return match serde_json::from_slice(body) {
            Ok(Value::Object(fields)) => Ok(fields.into_iter().collect()),
            Ok(_) => Err("json_not_object".into()),
            Err(fault) => Err(Error::new("invalid_json").because(fault.to_string())),
        };
    }
    Ok(texts(Request::parse_query(body)).collect())
}
