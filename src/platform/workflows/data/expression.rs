//! Evaluating a condition. It follows JavaScript's rules for values, but can only read its input.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;

use super::syntax::{self, Access, Operator, Term};
use crate::platform::api::{Error, Result};

/// The bytes of text and the array items that one evaluation may read.
const MAX_EFFORT: usize = 64 << 20;

#[derive(Debug)]
pub struct Expression(Term);

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let refusal = |fault| Error::bad_request(format_args!("expression is not valid: {fault}"));
        syntax::parse(text).map(Self).map_err(refusal)
    }

    pub fn holds_for(&self, input: &Value) -> Result<bool> {
        let effort = MAX_EFFORT;
        Ok(Evaluation { input, effort }.of(&self.0)?.is_truthy())
    }
}

#[derive(Clone)]
enum Operand<'a> {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    /// An array or object of the input.
    Compound(&'a Value),
    List(Vec<Operand<'a>>),
}

impl<'a> From<&'a Value> for Operand<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Value::String(text) => Self::Text(text.into()),
            compound => Self::Compound(compound),
        }
    }
}

impl<'a> Operand<'a> {
    fn is_truthy(&self) -> bool {
        match self {
            Self::Undefined | Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
            Self::Compound(_) | Self::List(_) => true,
        }
    }

    fn is_nothing(&self) -> bool {
        matches!(self, Self::Undefined | Self::Null)
    }

    fn number(&self) -> f64 {
        match self {
            Self::Null => 0.0,
            Self::Bool(truth) => f64::from(*truth),
            Self::Number(number) => *number,
            Self::Text(text) => number_in(text.trim()).unwrap_or(f64::NAN),
            _ => f64::NAN,
        }
    }

    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Undefined => "undefined".into(),
            Self::Null => "null".into(),
            Self::Bool(truth) => truth.to_string().into(),
            Self::Number(f64::INFINITY) => "Infinity".into(),
            Self::Number(f64::NEG_INFINITY) => "-Infinity".into(),
            Self::Number(0.0) => "0".into(),
            Self::Number(number) if (1e-6..1e21).contains(&number.abs()) => {
                number.to_string().into()
            }
            Self::Number(number) if number.abs() < 1.0 => format!("{number:e}").into(),
            Self::Number(number) => format!("{number:e}").replace('e', "e+").into(),
            Self::Text(text) => Cow::Borrowed(text),
            Self::Compound(_) | Self::List(_) => "[object]".into(),
        }
    }

    /// An upper bound on what an operation on this reads.
    fn effort(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            _ => 1,
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Undefined, Self::Undefined) | (Self::Null, Self::Null) => true,
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Number(one), Self::Number(other)) => one == other,
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Compound(one), Self::Compound(other)) => std::ptr::eq(*one, *other),
            _ => false,
        }
    }

    fn equals(&self, other: &Self) -> bool {
        match self.is_nothing() || other.is_nothing() {
            true => self.is_nothing() && other.is_nothing(),
            false => self.is_same(other) || self.order(other) == Some(Ordering::Equal),
        }
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => Some(one.cmp(other)),
            _ => self.number().partial_cmp(&other.number()),
        }
    }

    fn member(self, name: &str) -> Self {
        let index = name.parse::<usize>().ok();
        let found = match (self, name) {
            (Self::Text(text), "length") => Some(Self::Number(text.encode_utf16().count() as f64)),
            (Self::List(items), "length") => Some(Self::Number(items.len() as f64)),
            (Self::Compound(Value::Array(items)), "length") => {
                Some(Self::Number(items.len() as f64))
            }
            (Self::List(items), _) => index.and_then(|at| items.into_iter().nth(at)),
            (Self::Compound(Value::Array(items)), _) => {
                index.and_then(|at| items.get(at)).map(Self::from)
            }
            (Self::Compound(object), _) => object.get(name).map(Self::from),
            _ => None,
        };
        found.unwrap_or(Self::Undefined)
    }

    fn apply(self, operator: Operator, right: Self) -> Self {
        let order = || self.order(&right);
        match operator {
            Operator::Or | Operator::And => right,
            Operator::Same => Self::Bool(self.is_same(&right)),
            Operator::NotSame => Self::Bool(!self.is_same(&right)),
            Operator::Equal => Self::Bool(self.equals(&right)),
            Operator::Unequal => Self::Bool(!self.equals(&right)),
            Operator::AtMost => Self::Bool(order().is_some_and(Ordering::is_le)),
            Operator::AtLeast => Self::Bool(order().is_some_and(Ordering::is_ge)),
            Operator::Less => Self::Bool(order().is_some_and(Ordering::is_lt)),
            Operator::More => Self::Bool(order().is_some_and(Ordering::is_gt)),
            Operator::Add if matches!((&self, &right), (Self::Text(_), _) | (_, Self::Text(_))) => {
                Self::Text([self.text(), right.text()].concat().into())
            }
            Operator::Add => Self::Number(self.number() + right.number()),
            Operator::Subtract => Self::Number(self.number() - right.number()),
            Operator::Multiply => Self::Number(self.number() * right.number()),
            Operator::Divide => Self::Number(self.number() / right.number()),
            Operator::Remainder => Self::Number(self.number() % right.number()),
        }
    }
}

/// Rust would also take `inf` and `nan` in any case, and no `0x`.
fn number_in(text: &str) -> Option<f64> {
    let radix = match text.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ if text.is_empty() => return Some(0.0),
        _ if text.contains(['n', 'N']) && !text.ends_with("Infinity") => return None,
        _ => return text.parse().ok(),
    };
    let digits = Some(&text[2..]).filter(|digits| !digits.is_empty())?;
    (digits.chars()).try_fold(0.0, |sum, digit| {
        Some(sum * f64::from(radix) + f64::from(digit.to_digit(radix)?))
    })
}

struct Evaluation<'a> {
    input: &'a Value,
    effort: usize,
}

impl<'a> Evaluation<'a> {
    fn of(&mut self, term: &'a Term) -> Result<Operand<'a>> {
        let operand = match term {
            Term::Undefined => Operand::Undefined,
            Term::Literal(value) => value.into(),
            Term::Number(number) => Operand::Number(*number),
            Term::Name(name) => match (self.input.get(name), name.as_str()) {
                (Some(field), _) => field.into(),
                (None, "input" | "inputs") => self.input.into(),
                (None, "result") if !self.input.is_object() => self.input.into(),
                (None, _) => Operand::Undefined,
            },
            Term::List(items) => {
                Operand::List(items.iter().map(|it| self.of(it)).collect::<Result<_>>()?)
            }
            Term::Not(term) => Operand::Bool(!self.of(term)?.is_truthy()),
            Term::Negative(term) => Operand::Number(-self.of(term)?.number()),
            Term::Run(first, others) => {
                let mut left = self.of(first)?;
                for (operator, right) in others {
                    match (operator, left.is_truthy()) {
                        (Operator::Or, true) | (Operator::And, false) => break,
                        _ => left = left.apply(*operator, self.of(right)?),
                    }
                    self.spend(left.effort())?;
                }
                left
            }
            Term::Accessed(base, accesses) => {
                let mut operand = self.of(base)?;
                for access in accesses {
                    operand = match access {
                        Access::Member(name) => operand.member(&self.of(name)?.text()),
                        Access::Includes(sought) => Operand::Bool(self.includes(&operand, sought)?),
                    };
                    self.spend(operand.effort())?;
                }
                operand
            }
        };
        self.spend(operand.effort())?;
        Ok(operand)
    }

    fn includes(&mut self, whole: &Operand<'a>, sought: &'a Term) -> Result<bool> {
        let sought = self.of(sought)?;
        match whole {
            Operand::Text(text) => return Ok(text.contains(&*sought.text())),
            Operand::List(items) => return Ok(items.iter().any(|item| item.is_same(&sought))),
            Operand::Compound(Value::Array(items)) => {
                for item in items.iter().map(Operand::from) {
                    self.spend(1 + item.effort())?;
                    if item.is_same(&sought) {
                        return Ok(true);
                    }
                }
            }
            _ => {}
        }
        Ok(false)
    }

    fn spend(&mut self, effort: usize) -> Result<()> {
        let refusal = || Error::bad_request("expression reads too much of its input");
        self.effort = self.effort.checked_sub(effort).ok_or_else(refusal)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::{fuzz, samples};
    use super::*;

    fn holds(text: &str, input: &Value) -> Result<bool> {
        Expression::parse(text)?.holds_for(input)
    }

    #[test]
    fn values_behave_as_in_javascript() {
        let input = json!({"n": 5, "s": "5", "user": {"tags": ["a", 2]}, "none": null, "é": "😀"});
        let truths = [
            "n > 4 && n <= 5 || false",
            "n == s && n !== s && s + 1 === '51' && s - 1 === 4",
            "1 + 2 * 3 === 7 && (1 + 2) * 3 === 9 && 8 - 2 - 1 === 5 && 7 % 4 === 3",
            "user.tags.length === 2 && user.tags.includes(2) && !user.tags.includes('2')",
            "user['tags'][0] === \"a\" && user.tags.0 === 'a' && inputs.n === 5",
            "none == undefined && none !== undefined && none != 0 && !absent.field",
            "['x', s].includes('5') && 'a\\'b'.includes(\"'\") && é.length === 2",
            "'10' < '9' && !('10' < 9) && -n === 0 - 5 && 1e-1 === .1",
            "(0 || 'a') === 'a' && (1 && '') === '' && !user.constructor",
            "!('inf' > 1) && !('INFINITY' > 1) && ' -Infinity' < 1 && '0x1f' == 31 && '0x' != 0",
            "1 / 0 + '' === 'Infinity' && -0 + '' === '0' && 0 / 0 + '' === 'NaN'",
            "1e21 + '' === '1e+21' && -1.5e-7 + '' === '-1.5e-7' && 1e-6 + '' === '0.000001'",
        ];
        for truth in truths {
            assert!(holds(truth, &input).unwrap(), "{truth}");
        }
    }

    #[test]
    fn code_and_excess_are_refused() {
        let input = json!({ "s": "x".repeat(1 << 20) });
        let (deep, long) = ("(".repeat(2000), "1+".repeat(3000) + "1");
        let greedy = "s+".repeat(1000) + "s";
        for text in [
            "process.exit(1)",
            "f()",
            "a = 1",
            "a; b",
            "'a",
            "",
            &deep,
            &long,
            &greedy,
        ] {
            assert!(holds(text, &input).is_err(), "{text}");
        }
        assert!(holds(&("1+".repeat(2000) + "1 === 2001"), &input).unwrap());
    }

    /// Text with no more brackets than it needs, its precedence, and its value.
    fn arithmetic() -> impl Strategy<Value = (String, u8, i64)> {
        let leaf = (0..10i64).prop_map(|number| (number.to_string(), 2, number));
        leaf.prop_recursive(3, 12, 2, |inner| {
            (inner.clone(), 0..3, inner).prop_map(|(left, operator, right)| {
                let (sign, level, value) = match operator {
                    0 => ('+', 0, left.2 + right.2),
                    1 => ('-', 0, left.2 - right.2),
                    _ => ('*', 1, left.2 * right.2),
                };
                let wrap = |text, is_loose| if is_loose { format!("({text})") } else { text };
                let (left, right) = (
                    wrap(left.0, left.1 < level),
                    wrap(right.0, right.1 <= level),
                );
                (format!("{left} {sign} {right}"), level, value)
            })
        })
    }

    proptest! {
        #![proptest_config(samples::seeded())]

        #[test]
        fn arithmetic_has_the_usual_precedence((text, _, value) in arithmetic()) {
            let equation = format!("{text} === {value}");
            prop_assert!(holds(&equation, &Value::Null).unwrap());
        }

        #[test]
        fn negation_inverts_whatever_parses(
            text in "([abc01é.!<'\\\\+ -]|&&|==|\\.length|\\[0\\]){1,6}",
            input in samples::json(),
        ) {
            fuzz::check_expression(&text, &input);
        }
    }
}
