//! Text with slots for a call's arguments. What is put into a slot is never read again.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::{Map, Value};

use crate::platform::api::{Error, Result};
use crate::web::path;

/// The most that filling may add, since one argument can go into many slots.
const MAX_FILLED: usize = 16 << 20;

static SLOT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{\{ *([^\s{}":,]+) *\}\}|\{([^\s{}":,]+)\}"#).expect("a valid pattern")
});

pub fn has_slot(text: &str) -> bool {
    SLOT.is_match(text)
}

/// The text around the slots.
pub fn fixed_parts(text: &str) -> impl Iterator<Item = &str> {
    SLOT.split(text).map(str::trim)
}

fn name<'a>(slot: &Captures<'a>) -> &'a str {
    let name = slot.get(1).or(slot.get(2));
    name.map_or("", |name| name.as_str())
}

pub struct Filler<'a> {
    arguments: &'a Map<String, Value>,
    /// The JSON Schema of the arguments.
    schema: &'a Value,
    /// Whether `{name}` is a slot, as well as `{{name}}`.
    single_braces: bool,
    room: usize,
}

impl<'a> Filler<'a> {
    pub fn new(arguments: &'a Map<String, Value>, schema: &'a Value, single_braces: bool) -> Self {
        Self {
            arguments,
            schema,
            single_braces,
            room: MAX_FILLED,
        }
    }

    /// A path and query. No value can add a segment or a parameter, or climb out of the path.
    pub fn target(&mut self, template: &str) -> Result<String> {
        let (path, query) = template.split_at(template.find('?').unwrap_or(template.len()));
        let mut encode = |part, may_be_empty: bool| {
            self.fill(part, |name, value| match value {
                Some(value) if may_be_empty || !value.is_empty() => {
                    Ok(Some(path::encode(&value).into_owned()))
                }
                _ => Err(Error::bad_request(format_args!("input.{name} is required"))),
            })
        };
        let (path, query) = (encode(path, false)?, encode(query, true)?);
        let climbs = |_| Error::bad_request("input must not put `.` or `..` into the URL's path");
        path::confine(&path).map_err(climbs)?;
        Ok(path + &query)
    }

    /// A slot with no argument comes out empty if it is all of the text or the schema names it.
    /// Other braces are the text's own, as in a GraphQL query.
    pub fn text(&mut self, template: &str) -> Result<String> {
        let (schema, is_lone) = (self.schema, lone_slot(template).is_some());
        self.fill(template, |name, value| {
            let is_slot = is_lone || schema["properties"].get(name).is_some();
            Ok(value.map(Cow::into_owned).or(is_slot.then(String::new)))
        })
    }

    /// A string that is just one slot keeps its argument's type, and is left out if there is none.
    pub fn json(&mut self, template: &Value) -> Result<Option<Value>> {
        Ok(Some(match template {
            Value::String(text) => match lone_slot(text).map(|name| self.argument(name)) {
                Some(None) => return Ok(None),
                Some(Some(value)) => {
                    self.spend(as_text(value).len())?;
                    value.clone()
                }
                None => self.text(text)?.into(),
            },
            Value::Array(items) => {
                let items = items.iter().filter_map(|item| self.json(item).transpose());
                items.collect::<Result<_>>()?
            }
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (name, field) in fields {
                    filled.extend(self.json(field)?.map(|value| (name.clone(), value)));
                }
                filled.into()
            }
            other => other.clone(),
        }))
    }

    /// `replace` gives `None` to leave a slot as it is written.
    fn fill(
        &mut self,
        template: &str,
        replace: impl Fn(&str, Option<Cow<str>>) -> Result<Option<String>>,
    ) -> Result<String> {
        let (mut filled, mut done) = (String::new(), 0);
        for slot in SLOT.captures_iter(template) {
            let whole = slot.get(0).map_or(0..0, |whole| whole.range());
            if slot.get(1).is_none() && !self.single_braces {
                continue;
            }
            let value = self.argument(name(&slot)).filter(|value| !value.is_null());
            if let Some(text) = replace(name(&slot), value.map(as_text))? {
                self.spend(text.len())?;
                filled.extend([&template[done..whole.start], &text]);
                done = whole.end;
            }
        }
        Ok(filled + &template[done..])
    }

    fn argument(&self, name: &str) -> Option<&'a Value> {
        self.arguments.get(name).or_else(|| {
            let mut steps = name.split('.');
            let first = self.arguments.get(steps.next()?)?;
            steps.try_fold(first, |value, step| value.get(step))
        })
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            Error::bad_request(format_args!(
                "input would make a request of over {MAX_FILLED} bytes"
            ))
        })?;
        Ok(())
    }
}

fn lone_slot(text: &str) -> Option<&str> {
    let slot = SLOT.captures(text)?;
    (slot[0].len() == text.len()).then(|| name(&slot))
}

pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::fuzz::check_value;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn a_value_stays_one_segment_and_one_parameter(value in r"[a./\\?#&=%2e{}@: é]{1,12}") {
            check_value(&value);
        }
    }
}
