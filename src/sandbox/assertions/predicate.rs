//! Conditions on one value.

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::cmp::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Number, Value};

use super::pattern::Pattern;
use super::{Fault, Result, excerpt};

/// For reading one spec, and again for scoring it.
const TIME_ALLOWED: Duration = Duration::from_secs(5);
/// Each may compile to megabytes.
const MAX_PATTERNS: usize = 100;

/// What is left for one spec.
pub struct Budget {
    deadline: Instant,
    patterns: usize,
}

impl Budget {
    pub fn start() -> Self {
        Self {
            deadline: Instant::now() + TIME_ALLOWED,
            patterns: MAX_PATTERNS,
        }
    }

    pub fn check(&self) -> Result<()> {
        match Instant::now() < self.deadline {
            true => Ok(()),
            false => Err(Fault::new(format_args!(
                "the spec takes longer than {TIME_ALLOWED:?}"
            ))),
        }
    }

    fn compile(&mut self, pattern: &str) -> Result<Pattern> {
        self.check()?;
        let left = self.patterns.checked_sub(1);
        self.patterns =
            left.ok_or_else(|| Fault::new(format_args!("a spec may have {MAX_PATTERNS} regexes")))?;
        Pattern::parse(pattern)
    }
}

/// The text of a row that was last compared in any case. A spec's assertions mostly ask about the
/// same column, and changing its case costs far more than the comparison.
#[derive(Default)]
pub struct Lowercase(RefCell<(String, String)>);

impl Lowercase {
    fn of(&self, text: &str) -> Ref<'_, str> {
        if self.0.borrow().0 != text {
            self.0.replace((text.to_owned(), text.to_lowercase()));
        }
        Ref::map(self.0.borrow(), |(_, lower)| lower.as_str())
    }
}

/// Operators that must all hold.
pub struct Predicate(Vec<Operator>);

enum Operator {
    /// Also `eq` and `ne`, with one value.
    In {
        values: Vec<Value>,
        wanted: bool,
    },
    Contains {
        part: String,
        wanted: bool,
    },
    ContainsAnyCase(String),
    Affix {
        affix: String,
        has: fn(&str, &str) -> bool,
        any_case: bool,
    },
    Regex(Box<Pattern>),
    Compare {
        bound: Number,
        holds: fn(Ordering) -> bool,
    },
    Exists(bool),
    Has {
        items: Vec<Value>,
        all: bool,
    },
}

const OPERATORS: &str = "eq, ne, in, not_in, contains, not_contains, i_contains, starts_with, ends_with, \
    i_starts_with, i_ends_with, regex, gt, gte, lt, lte, exists, has_any, has_all";

impl Predicate {
    pub fn parse(written: &Value, budget: &mut Budget) -> Result<Self> {
        match written {
            Value::Object(operators) if operators.is_empty() => {
                Err(Fault::new("a predicate needs an operator"))
            }
            Value::Object(operators) => {
                let parsed = operators
                    .iter()
                    .map(|(name, operand)| Operator::parse(name, operand, budget));
                parsed.collect::<Result<_>>().map(Self)
            }
            Value::Array(_) => Err(Fault::new("a list needs an operator, such as eq or in")),
            bare => Ok(Self(vec![Operator::parse("eq", bare, budget)?])),
        }
    }

    pub fn holds(&self, value: &Value, budget: &Budget) -> Result<bool> {
        self.holds_with(value, &Lowercase::default(), budget)
    }

    pub fn holds_with(&self, value: &Value, lower: &Lowercase, budget: &Budget) -> Result<bool> {
        for operator in &self.0 {
            budget.check()?;
            if !operator.holds(value, lower, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Operator {
    fn parse(name: &str, operand: &Value, budget: &mut Budget) -> Result<Self> {
        let wants = |what| Fault::new(format_args!("{name} takes {what}"));
        let text = || {
            operand
                .as_str()
                .map(str::to_owned)
                .ok_or_else(|| wants("a string"))
        };
        let list = || {
            let list = operand.as_array().filter(|list| !list.is_empty());
            list.cloned()
                .ok_or_else(|| wants("a list that is not empty"))
        };
        let compare = |holds| {
            let bound = operand
                .as_number()
                .ok_or_else(|| wants("a number"))?
                .clone();
            Ok(Self::Compare { bound, holds })
        };
        let affix = |has| {
            let any_case = name.starts_with("i_");
            let affix = if any_case {
                text()?.to_lowercase()
            } else {
                text()?
            };
            Ok(Self::Affix {
                affix,
                has,
                any_case,
            })
        };
        match name {
            "eq" | "ne" => Ok(Self::In {
                values: vec![operand.clone()],
                wanted: name == "eq",
            }),
            "in" | "not_in" => Ok(Self::In {
                values: list()?,
                wanted: name == "in",
            }),
            "contains" | "not_contains" => Ok(Self::Contains {
                part: text()?,
                wanted: name == "contains",
            }),
            "i_contains" => Ok(Self::ContainsAnyCase(text()?.to_lowercase())),
            "starts_with" | "i_starts_with" => affix(|text, affix| text.starts_with(affix)),
            "ends_with" | "i_ends_with" => affix(|text, affix| text.ends_with(affix)),
            "regex" => Ok(Self::Regex(Box::new(budget.compile(&text()?)?))),
            "gt" => compare(Ordering::is_gt),
            "gte" => compare(Ordering::is_ge),
            "lt" => compare(Ordering::is_lt),
            "lte" => compare(Ordering::is_le),
            "exists" => operand
                .as_bool()
                .map(Self::Exists)
                .ok_or_else(|| wants("true or false")),
            "has_any" | "has_all" => Ok(Self::Has {
                items: list()?,
                all: name == "has_all",
            }),
            _ => Err(Fault::new(format_args!(
                "{} is not one of the operators {OPERATORS}",
                excerpt(name)
            ))),
        }
    }

    fn holds(&self, value: &Value, lower: &Lowercase, budget: &Budget) -> Result<bool> {
        Ok(match self {
            Self::In { values, wanted } => values.iter().any(|one| same(one, value)) == *wanted,
            Self::Contains { part, wanted } => {
                searchable(value).is_some_and(|text| text.contains(part) == *wanted)
            }
            Self::ContainsAnyCase(part) => {
                searchable(value).is_some_and(|text| lower.of(&text).contains(part))
            }
            Self::Affix {
                affix,
                has,
                any_case,
            } => value.as_str().is_some_and(|text| match any_case {
                true => has(&lower.of(text), affix),
                false => has(text, affix),
            }),
            Self::Regex(pattern) => value
                .as_str()
                .map_or(Ok(false), |text| pattern.is_found_in(text))?,
            Self::Compare { bound, holds } => value
                .as_number()
                .and_then(|it| order(it, bound))
                .is_some_and(holds),
            Self::Exists(wanted) => value.is_null() != *wanted,
            Self::Has { items, all } => {
                for item in items {
                    budget.check()?;
                    let has = match (value, item) {
                        (Value::Array(held), _) => held.iter().any(|one| same(one, item)),
                        (Value::String(text), Value::String(part)) => text.contains(part),
                        _ => false,
                    };
                    if has != *all {
                        return Ok(has);
                    }
                }
                *all
            }
        })
    }
}

fn searchable(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Array(_) | Value::Object(_) => Some(value.to_string().into()),
        _ => None,
    }
}

/// Deep equality in which `1` is `1.0`.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => order(a, b) == Some(Ordering::Equal),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

fn order(a: &Number, b: &Number) -> Option<Ordering> {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_lowered_once_and_never_stands_for_another() {
        let lower = Lowercase::default();
        let first = lower.of("МАЯК").as_ptr();
        assert_eq!(lower.of("МАЯК").as_ptr(), first);
        for (text, expected) in [("МАЯК", "маяк"), ("ΦΆΡΟΣ", "φάρος"), ("", "")] {
            assert_eq!(&*lower.of(text), expected);
        }
    }
}
