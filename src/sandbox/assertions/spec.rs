//! Reading a spec.

use std::collections::{HashMap, HashSet};
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::predicate::{Budget, Predicate};
use super::{Fault, Result, excerpt};
use crate::sandbox::limits;
use crate::sandbox::rows::{Base, Layout};
use crate::web::json;

pub struct Spec {
    pub(super) strict: bool,
    pub(super) forbid_other_changes: bool,
    /// By table, and under `global`.
    ignored: HashMap<String, HashSet<String>>,
    pub(super) assertions: Vec<Assertion>,
}

pub(super) struct Assertion {
    pub kind: Kind,
    pub table: &'static str,
    pub conditions: Vec<Condition>,
    pub count: Count,
    pub changes: Vec<Change>,
    pub ignored: HashSet<String>,
    /// `where` and `expected_changes` as they were written, for messages.
    pub wording: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "DiffType")]
pub(super) enum Kind {
    Added,
    Removed,
    Changed,
}

pub(super) struct Condition {
    pub column: String,
    /// Into the column's JSON.
    pub path: Vec<String>,
    pub predicate: Predicate,
}

pub(super) struct Change {
    pub column: String,
    pub from: Option<Predicate>,
    pub to: Option<Predicate>,
}

pub(super) struct Count {
    min: u64,
    max: Option<u64>,
}

#[derive(Deserialize)]
struct WrittenSpec {
    assertions: Vec<Value>,
    strict: Option<bool>,
    forbid_other_changes: Option<bool>,
    ignore_fields: Option<HashMap<String, HashSet<String>>>,
}

const SPEC_KEYS: &[&str] = &[
    "assertions",
    "strict",
    "ignore_fields",
    "forbid_other_changes",
    "version",
    "scenario",
    "task",
];

#[derive(Deserialize)]
struct WrittenAssertion {
    diff_type: Kind,
    entity: String,
    #[serde(rename = "where")]
    conditions: Option<Map<String, Value>>,
    expected_count: Option<Value>,
    expected_changes: Option<Map<String, Value>>,
    ignore: Option<HashSet<String>>,
}

const ASSERTION_KEYS: &[&str] = &[
    "diff_type",
    "entity",
    "where",
    "expected_count",
    "expected_changes",
    "ignore",
    "description",
];

impl Spec {
    /// A spec may come as a string that holds it.
    pub fn unquote(written: Value) -> Result<Value> {
        match written {
            Value::String(text) => serde_json::from_str(&text)
                .map_err(|error| Fault::new(format_args!("the spec is not valid JSON: {error}"))),
            other => Ok(other),
        }
    }

    /// Checks every table and column that it names against `base`.
    pub fn parse(written: &Value, base: &Base) -> Result<Self> {
        let spec: WrittenSpec = read("a spec", written, SPEC_KEYS)?;
        if !(1..=limits::ASSERTIONS).contains(&spec.assertions.len()) {
            return Err(Fault::new(format_args!(
                "a spec must have from 1 to {} assertions",
                limits::ASSERTIONS
            )));
        }
        let mut budget = Budget::start();
        let assertions = (1..).zip(&spec.assertions).map(|(number, written)| {
            let parsed = Assertion::parse(written, base, &mut budget);
            parsed
                .map_err(|fault| Fault::new(format_args!("assertion#{number} is faulty: {fault}")))
        });
        Ok(Self {
            assertions: assertions.collect::<Result<_>>()?,
            strict: spec.strict.unwrap_or(true),
            forbid_other_changes: spec.forbid_other_changes.unwrap_or(false),
            ignored: spec.ignore_fields.unwrap_or_default(),
        })
    }

    pub(super) fn ignores(&self, table: &str, column: &str) -> bool {
        let mut lists = ["global", table]
            .into_iter()
            .filter_map(|list| self.ignored.get(list));
        lists.any(|list| list.contains(column))
    }
}

impl Assertion {
    fn parse(written: &Value, base: &Base, budget: &mut Budget) -> Result<Self> {
        let assertion: WrittenAssertion = read("an assertion", written, ASSERTION_KEYS)?;
        let layout = base
            .layouts()
            .find(|layout| layout.table.name == assertion.entity);
        let layout = layout.ok_or_else(|| {
            let tables = base.layouts().map(|layout| layout.table.name);
            unknown(&assertion.entity, "a table of the service", tables)
        })?;

        let mut wording = String::new();
        let mut conditions = Vec::new();
        if let Some(written) = assertion.conditions.filter(|written| !written.is_empty()) {
            for (key, predicate) in &written {
                let parsed = Condition::parse(key, predicate, layout, budget);
                conditions.push(
                    parsed.map_err(|fault| fault.at(format_args!("where.{}", excerpt(key))))?,
                );
            }
            wording += &format!(" where {}", excerpt(Value::Object(written)));
        }

        let mut changes = Vec::new();
        if let Some(written) = assertion.expected_changes {
            if assertion.diff_type != Kind::Changed {
                return Err(Fault::new(
                    "expected_changes goes only with the diff_type changed",
                ));
            }
            if written.is_empty() {
                return Err(Fault::new("expected_changes must not be empty"));
            }
            for (column, change) in &written {
                let parsed = Change::parse(column, change, layout, budget);
                changes.push(parsed.map_err(|fault| {
                    fault.at(format_args!("expected_changes.{}", excerpt(column)))
                })?);
            }
            wording += &format!(" with the changes {}", excerpt(Value::Object(written)));
        }

        Ok(Self {
            kind: assertion.diff_type,
            table: layout.table.name,
            conditions,
            count: Count::parse(assertion.expected_count)
                .map_err(|fault| fault.at("expected_count"))?,
            changes,
            ignored: assertion.ignore.unwrap_or_default(),
            wording,
        })
    }
}

impl Condition {
    fn parse(key: &str, predicate: &Value, layout: &Layout, budget: &mut Budget) -> Result<Self> {
        let mut path: Vec<String> = match layout.place(key) {
            Some(_) => vec![key.into()],
            None => key.split('.').map(Into::into).collect(),
        };
        let column = path.remove(0);
        check_column(&column, layout)?;
        Ok(Self {
            column,
            path,
            predicate: Predicate::parse(predicate, budget)?,
        })
    }
}

impl Change {
    fn parse(column: &str, written: &Value, layout: &Layout, budget: &mut Budget) -> Result<Self> {
        check_column(column, layout)?;
        check_keys("a change", written, &["from", "to"])?;
        let mut side = |name| {
            let predicate = written
                .get(name)
                .map(|written| Predicate::parse(written, budget));
            predicate.transpose().map_err(|fault| fault.at(name))
        };
        Ok(Self {
            column: column.into(),
            from: side("from")?,
            to: side("to")?,
        })
    }
}

impl Count {
    fn parse(written: Option<Value>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Range {
            min: Option<u64>,
            max: Option<u64>,
        }
        let Some(written) = written else {
            return Ok(Self { min: 1, max: None });
        };
        let whole = |count: &f64| *count >= 0.0 && count.fract() == 0.0;
        if let Some(exact) = written.as_f64().filter(whole).map(|count| count as u64) {
            return Ok(Self {
                min: exact,
                max: Some(exact),
            });
        }
        match read(
            "a count that is not a whole number",
            &written,
            &["min", "max"],
        )? {
            Range {
                min: None,
                max: None,
            } => Err(Fault::new("min or max is required")),
            Range {
                min: Some(min),
                max: Some(max),
            } if min > max => Err(Fault::new("min is above max")),
            Range { min, max } => Ok(Self {
                min: min.unwrap_or(0),
                max,
            }),
        }
    }

    pub fn admits(&self, found: u64) -> bool {
        self.min <= found && self.max.is_none_or(|max| found <= max)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, None) => write!(f, "at least {min}"),
            (min, Some(max)) if min == max => write!(f, "exactly {min}"),
            (0, Some(max)) => write!(f, "at most {max}"),
            (min, Some(max)) => write!(f, "{min} to {max}"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        })
    }
}

fn read<T: DeserializeOwned>(what: &str, written: &Value, keys: &[&str]) -> Result<T> {
    check_keys(what, written, keys)?;
    json::convert(written.clone()).map_err(Fault::new)
}

fn check_keys(what: &str, written: &Value, keys: &[&str]) -> Result<()> {
    let listed = || keys.join(", ");
    let Some(object) = written.as_object() else {
        return Err(Fault::new(format_args!(
            "{what} must be an object, with keys among {}",
            listed()
        )));
    };
    match object.keys().find(|key| !keys.contains(&key.as_str())) {
        Some(key) => Err(Fault::new(format_args!(
            "{} is not one of the keys {}",
            excerpt(key),
            listed()
        ))),
        None => Ok(()),
    }
}

fn check_column(column: &str, layout: &Layout) -> Result<()> {
    match layout.place(column) {
        Some(_) => Ok(()),
        None => Err(unknown(
            column,
            &format!("a column of {}", layout.table.name),
            layout.names(),
        )),
    }
}

fn unknown<'a>(name: &str, what: &str, known: impl Iterator<Item = &'a str>) -> Fault {
    let name = excerpt(name);
    let scored = known.map(|known| (strsim::jaro_winkler(&name, known), known));
    match scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(likeness, _)| *likeness > 0.8)
    {
        Some((_, nearest)) => Fault::new(format_args!(
            "{name} is not {what}: did you mean {nearest}?"
        )),
        None => Fault::new(format_args!("{name} is not {what}")),
    }
}
