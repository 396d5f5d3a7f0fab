//! What a request may ask for, judged before it is validated or run.

use apollo_compiler::ExecutableDocument;
use apollo_compiler::ast::Value;
use apollo_compiler::executable::{Field, Selection, SelectionSet};
use apollo_compiler::response::{JsonMap, JsonValue};

pub const MAX_QUERY_BYTES: usize = 256 * 1024;
pub const MAX_TOKENS: usize = 20_000;
/// Of braces and brackets in the text, and of the values of variables.
pub const MAX_NESTING: usize = 40;
/// The standard introspection query is 15 deep.
const MAX_DEPTH: usize = 20;
const MAX_SELECTIONS: usize = 2000;
const MAX_ALIAS_BYTES: usize = 128;
const MAX_ARGUMENT_VALUES: usize = 20_000;
/// Introspection has no resolvers of ours to count in, so the size of its answer is estimated.
/// The standard query comes to about a quarter of this.
const MAX_INTROSPECTED: f64 = 250_000.0;

/// Measures every operation with its fragments written out, and stops at the first limit passed,
/// so fragments that multiply or include themselves cost no more than the limit.
pub fn check(document: &ExecutableDocument, variables: &JsonMap) -> Result<(), String> {
    if variables.values().any(|value| nesting(value) > MAX_NESTING) {
        return Err(format!(
            "The variables are too deep: at most {MAX_NESTING} levels are allowed."
        ));
    }
    let mut tally = Tally {
        document,
        variables,
        selections: 0,
        values: 0,
        introspected: 0.0,
    };
    document
        .operations
        .iter()
        .try_for_each(|operation| tally.walk(&operation.selection_set, Place::default()))
}

/// How many values a JSON value holds, with a long text counted as several.
pub fn weight(value: &JsonValue) -> usize {
    1 + match value {
        JsonValue::Array(items) => items.iter().map(weight).sum(),
        JsonValue::Object(fields) => fields.values().map(weight).sum(),
        JsonValue::String(text) => text.as_str().len() / 100,
        _ => 0,
    }
}

/// How many fields are asked of one object.
pub fn width(document: &ExecutableDocument, set: &SelectionSet) -> usize {
    let of = |selection: &Selection| match selection {
        Selection::Field(_) => 1,
        Selection::InlineFragment(inline) => width(document, &inline.selection_set),
        Selection::FragmentSpread(spread) => spread
            .fragment_def(document)
            .map_or(0, |fragment| width(document, &fragment.selection_set)),
    };
    set.selections.iter().map(of).sum()
}

fn nesting(value: &JsonValue) -> usize {
    let inner = match value {
        JsonValue::Array(items) => items.iter().map(nesting).max(),
        JsonValue::Object(fields) => fields.values().map(nesting).max(),
        _ => None,
    };
    inner.map_or(0, |inner| inner + 1)
}

struct Tally<'a> {
    document: &'a ExecutableDocument,
    variables: &'a JsonMap,
    selections: usize,
    values: usize,
    introspected: f64,
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    depth: usize,
    fragments: usize,
    parent: &'a str,
    /// Inside introspection: about how many objects the selection is made of.
    objects: Option<f64>,
}

impl<'a> Tally<'a> {
    fn walk(&mut self, set: &'a SelectionSet, place: Place<'a>) -> Result<(), String> {
        for selection in &set.selections {
            self.selections += 1;
            if self.selections > MAX_SELECTIONS {
                return Err(format!(
                    "The query is too wide: at most {MAX_SELECTIONS} fields are allowed, fragments included."
                ));
            }
            if place.depth.max(place.fragments) >= MAX_DEPTH {
                return Err(format!(
                    "The query is too deep: fields and fragments may each nest {MAX_DEPTH} levels."
                ));
            }
            let in_fragment = Place {
                fragments: place.fragments + 1,
                ..place
            };
            match selection {
                Selection::Field(field) => self.field(field, place)?,
                Selection::InlineFragment(inline) => {
                    self.walk(&inline.selection_set, in_fragment)?
                }
                Selection::FragmentSpread(spread) => {
                    if let Some(fragment) = spread.fragment_def(self.document) {
                        self.walk(&fragment.selection_set, in_fragment)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn field(&mut self, field: &'a Field, place: Place<'a>) -> Result<(), String> {
        if field.response_key().len() > MAX_ALIAS_BYTES {
            return Err(format!(
                "An alias is too long: at most {MAX_ALIAS_BYTES} characters are allowed."
            ));
        }
        field
            .arguments
            .iter()
            .try_for_each(|argument| self.value(&argument.value))?;
        self.introspected += place.objects.unwrap_or(0.0);
        if self.introspected > MAX_INTROSPECTED {
            return Err(
                "The introspection query is too wide: ask for fewer types or fields at once."
                    .into(),
            );
        }
        let name = field.name.as_str();
        let objects = match name {
            "__schema" | "__type" => Some(1.0),
            _ => place
                .objects
                .map(|objects| objects * fan_out(place.parent, name)),
        };
        self.walk(
            &field.selection_set,
            Place {
                depth: place.depth + 1,
                parent: name,
                objects,
                ..place
            },
        )
    }

    fn value(&mut self, value: &Value) -> Result<(), String> {
        self.values += match value {
            Value::Variable(name) => self.variables.get(name.as_str()).map_or(1, weight),
            Value::String(text) => 1 + text.len() / 100,
            _ => 1,
        };
        if self.values > MAX_ARGUMENT_VALUES {
            return Err(format!(
                "The arguments are too large: at most {MAX_ARGUMENT_VALUES} values are allowed."
            ));
        }
        match value {
            Value::List(items) => items.iter().try_for_each(|item| self.value(item)),
            Value::Object(fields) => fields.iter().try_for_each(|(_, field)| self.value(field)),
            _ => Ok(()),
        }
    }
}

/// About how many objects an introspection field gives: the mean over all types, or else the most.
fn fan_out(parent: &str, field: &str) -> f64 {
    match (parent, field) {
        (_, "types") => 150.0,
        ("types", "fields" | "inputFields") => 6.0,
        ("types", _) => 1.0,
        (_, "fields" | "inputFields") => 50.0,
        (_, "possibleTypes" | "enumValues" | "directives") => 12.0,
        (_, "args" | "interfaces") => 2.0,
        (_, "ofType") => 0.6,
        _ => 1.0,
    }
}
