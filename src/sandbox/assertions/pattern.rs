//! Regular expressions in Python's syntax, with bounded work.

use std::fmt::Display;

use fancy_regex::{Expr, Regex, RegexBuilder};

use super::timed_text::TimedText;
use super::{Fault, Result, excerpt};

const MAX_PATTERN: usize = 4096;
const MAX_COMPILED: usize = 2 << 20;
const MAX_BACKTRACKS: usize = 1_000_000;
/// One pass over a text cannot be interrupted, and at worst takes a step for each byte of the text
/// and each character of the pattern.
const MAX_PASS: usize = 100_000_000;

pub struct Pattern {
    written: String,
    regex: Regex,
    size: usize,
}

impl Pattern {
    pub fn parse(written: &str) -> Result<Self> {
        let refuse = |reason: &dyn Display| {
            Fault::new(format_args!(
                "the regex {} does not compile: {reason}",
                excerpt(written)
            ))
        };
        if written.len() > MAX_PATTERN {
            return Err(refuse(&format_args!(
                "it is longer than {MAX_PATTERN} bytes"
            )));
        }
        let translated = translate(written).map_err(|reason| refuse(&reason))?;
        let tree = Expr::parse_tree(&translated).map_err(|error| refuse(&error))?;
        // No text could afford it, and the engine's own sums would overflow.
        let size = size(&tree.expr, &mut Vec::new());
        if size > MAX_PASS {
            return Err(refuse(&"it repeats too much"));
        }
        Ok(Self {
            regex: compile(&translated).map_err(|error| refuse(&error))?,
            size,
            written: written.into(),
        })
    }

    pub fn is_found_in(&self, text: &str) -> Result<bool> {
        let is_affordable = self.size.saturating_mul(text.len().max(1)) <= MAX_PASS;
        let found = is_affordable
            .then(|| TimedText::search(text, &self.regex))
            .flatten();
        found.ok_or_else(|| {
            let (pattern, length) = (excerpt(&self.written), text.len());
            Fault::new(format_args!(
                "the regex {pattern} takes too long on a text of {length} bytes"
            ))
        })
    }
}

/// About how many characters a pattern has once its counted repeats and its references are written
/// out. `groups` gathers the sizes of its groups.
fn size(pattern: &Expr, groups: &mut Vec<usize>) -> usize {
    let own = groups.len();
    groups.extend(matches!(pattern, Expr::Group(_)).then_some(1));
    let parts = pattern
        .children_iter()
        .map(|part| size(part, groups))
        .fold(0, usize::saturating_add);
    match pattern {
        Expr::Group(_) => {
            groups[own] = parts.max(1);
            groups[own]
        }
        Expr::Backref { group, .. } => *groups.get(group.wrapping_sub(1)).unwrap_or(&1),
        // Python has none, and it may stand for a group that holds it.
        Expr::SubroutineCall(_) => usize::MAX,
        Expr::Repeat { lo, hi, .. } => {
            let copies = if *hi == usize::MAX { *lo } else { *hi };
            parts.saturating_mul(copies.max(1))
        }
        _ => parts.max(1),
    }
}

fn compile(pattern: &str) -> fancy_regex::Result<Regex> {
    let mut builder = RegexBuilder::new(pattern);
    builder
        .backtrack_limit(MAX_BACKTRACKS)
        .delegate_size_limit(MAX_COMPILED)
        .build()
}

/// Rewrites what means one thing to Python and another to the engine.
fn translate(python: &str) -> std::result::Result<String, String> {
    let multi_line = python.split("(?").skip(1).any(|group| {
        group
            .chars()
            .take_while(char::is_ascii_lowercase)
            .any(|flag| flag == 'm')
    });
    let mut out = String::with_capacity(python.len());
    let mut rest = python.chars().peekable();
    let mut in_class = false;
    while let Some(next) = rest.next() {
        match next {
            '\\' => match rest.next().ok_or("it ends with a backslash")? {
                'Z' if !in_class => out.push_str(r"\z"),
                '0' => {
                    let digits =
                        std::iter::from_fn(|| rest.next_if(|digit| digit.is_digit(8))).take(2);
                    let code = digits
                        .filter_map(|digit| digit.to_digit(8))
                        .fold(0, |code, digit| code * 8 + digit);
                    out.push_str(&format!(r"\x{code:02x}"));
                }
                known if "AbBdDsSwWafnrtvxuU123456789".contains(known) => out.extend(['\\', known]),
                letter if letter.is_ascii_alphabetic() => {
                    return Err(format!(r"\{letter} is not an escape"));
                }
                literal => out.push_str(&format!(r"\x{{{:x}}}", u32::from(literal))),
            },
            '[' if !in_class => {
                in_class = true;
                out.push('[');
                out.extend(rest.next_if_eq(&'^'));
                out.extend(rest.next_if_eq(&']').map(|_| r"\]"));
            }
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            // The engine has nested classes and operations on them.
            '[' | '&' | '~' if in_class => out.extend(['\\', next]),
            // Python's `$` also matches before a last line break. The first form needs no backtracking.
            '$' if !in_class && !multi_line => match rest.peek() {
                None | Some('|') => out.push_str(r"\n?\z"),
                Some(_) => out.push_str(r"(?=\n?\z)"),
            },
            other => out.push(other),
        }
    }
    Ok(out)
}
