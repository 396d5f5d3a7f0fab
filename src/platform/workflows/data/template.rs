//! `{{path}}` in a node's parameters and prompt.

use serde_json::Value;

use super::allowance::{Allowance, ELEMENT, weigh};
use super::path::Path;
use crate::platform::api::{Error, Result};

/// What templates can read.
pub trait Scope {
    fn find(&self, path: &Path) -> Option<&Value>;
}

/// Fills the templates in every string of `template`. A string that is just one template takes
/// the type of its value.
pub fn render(template: &Value, scope: &impl Scope, allowance: &mut Allowance) -> Result<Value> {
    allowance.spend(ELEMENT)?;
    match template {
        Value::String(text) => match split(text) {
            Some(("", name, "")) => {
                allowance.spend(name.len())?;
                allowance.copy(look_up(name, scope)?)
            }
            _ => render_text(text, scope, allowance).map(Value::String),
        },
        Value::Array(items) => (items.iter())
            .map(|item| render(item, scope, allowance))
            .collect(),
        Value::Object(fields) => (fields.iter())
            .map(|(name, field)| {
                allowance.spend(name.len())?;
                Ok((name.clone(), render(field, scope, allowance)?))
            })
            .collect(),
        constant => Ok(constant.clone()),
    }
}

pub fn render_text(
    mut text: &str,
    scope: &impl Scope,
    allowance: &mut Allowance,
) -> Result<String> {
    allowance.spend(text.len())?;
    let mut rendered = String::new();
    while let Some((before, name, after)) = split(text) {
        let value = look_up(name, scope)?;
        allowance.admit(value)?;
        rendered += before;
        match value {
            Value::String(inserted) => rendered += inserted,
            other => {
                // Escapes can make JSON six times as long as what was admitted.
                let json = other.to_string();
                allowance.spend(json.len().saturating_sub(weigh(other)?))?;
                rendered += &json;
            }
        }
        text = after;
    }
    Ok(rendered + text)
}

/// `text` with its templates as they are, and `change` applied to what lies around them.
pub fn around_templates(mut text: &str, change: impl Fn(&str) -> String) -> String {
    let mut changed = String::new();
    while let Some((before, _, after)) = split(text) {
        changed += &change(before);
        changed += &text[before.len()..text.len() - after.len()];
        text = after;
    }
    changed + &change(text)
}

/// The text before the first template, its name, and the text after it. Braces around anything
/// that holds a brace or a quote are plain text, as in JSON.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let inside = text[at..].strip_prefix("{{")?;
        let (name, rest) = inside.split_at(inside.find(['{', '}', '"'])?);
        let after = rest.strip_prefix("}}")?;
        (!name.trim().is_empty()).then(|| (&text[..at], name.trim(), after))
    })
}

fn look_up<'a>(name: &str, scope: &'a impl Scope) -> Result<&'a Value> {
    let path = Path::try_from(name.to_owned()).map_err(Error::bad_request)?;
    let nothing = || Error::bad_request(format_args!("the template {{{{{name}}}}} finds nothing"));
    scope.find(&path).ok_or_else(nothing)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::{fuzz, samples};
    use super::*;

    impl Scope for Value {
        fn find(&self, path: &Path) -> Option<&Value> {
            path.find(self)
        }
    }

    fn fill(template: Value, scope: Value) -> Result<Value> {
        render(&template, &scope, &mut Allowance::default())
    }

    #[test]
    fn other_braces_stay_text() {
        let filled = fill(json!(r#"{"a":{{ n }}} {{}} {{{n}}} {{"#), json!({"n": 1}));
        assert_eq!(filled.unwrap(), r#"{"a":1} {{}} {1} {{"#);
    }

    #[test]
    fn many_copies_of_a_long_value_are_refused() {
        let scope = json!({ "v": "x".repeat(1 << 20) });
        let error = fill(json!("{{v}}".repeat(100_000)), scope).unwrap_err();
        assert!(error.message.contains("MiB"), "{error}");
    }

    proptest! {
        #![proptest_config(samples::seeded())]

        #[test]
        fn a_value_is_inserted_as_it_is(value in samples::json()) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let filled = fill(json!({"a": ["{{v}}", "<{{v}}>"]}), json!({ "v": value })).unwrap();
            prop_assert_eq!(filled, json!({"a": [value, format!("<{text}>")]}));
        }

        #[test]
        fn any_template_is_filled_or_names_its_fault(template in samples::json(), scope in samples::json()) {
            fuzz::check_template(&template, &scope);
        }
    }
}
