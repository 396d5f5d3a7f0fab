//! Regular expressions in Python's syntax, with bounded work.

use std::fmt::Display;

use fancy_regex::{Expr, Regex, RegexBuilder};

use super::{Fault, Result, excerpt};

const MAX_PATTERN: usize = 4096;
const MAX_COMPILED: usize = 2 << 20;
const MAX_BACKTRACKS: usize = 1_000_000;
/// A pattern that backtracks may read the rest of the text at each step, and nothing can interrupt
/// it. So it gets fewer steps in a longer text, for this many bytes in all.
const RESCANNED_BYTES: usize = 1_000_000_000;
/// A loop may also read the rest of the text at each byte, and that takes no step.
const MAX_RESCANNED_TEXT: usize = 40_000;

pub struct Pattern {
    written: String,
    regex: Regex,
    rescans: usize,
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
        Ok(Self {
            regex: compile(&translated, MAX_BACKTRACKS).map_err(|error| refuse(&error))?,
            rescans: rescans(&tree.expr),
            written: written.into(),
        })
    }

    pub fn is_found_in(&self, text: &str) -> Result<bool> {
        let per_step = text.len().saturating_mul(self.rescans);
        let steps = RESCANNED_BYTES / per_step.max(1);
        let found = if steps >= MAX_BACKTRACKS {
            self.regex.is_match(text).ok()
        } else if per_step.saturating_mul(text.len()) <= MAX_RESCANNED_TEXT.pow(2) {
            compile(self.regex.as_str(), steps)
                .and_then(|regex| regex.is_match(text))
                .ok()
        } else {
            None
        };
        found.ok_or_else(|| {
            let (pattern, length) = (excerpt(&self.written), text.len());
            Fault::new(format_args!(
                "the regex {pattern} takes too long on a text of {length} bytes"
            ))
        })
    }
}

/// How many of a pattern's parts need backtracking. Without any, it reads a text once.
fn rescans(pattern: &Expr) -> usize {
    let own = matches!(
        pattern,
        Expr::LookAround(..)
            | Expr::AtomicGroup(_)
            | Expr::Backref { .. }
            | Expr::Conditional { .. }
            | Expr::SubroutineCall(_)
            | Expr::Absent(_)
            | Expr::BacktrackingControlVerb(_)
    );
    usize::from(own) + pattern.children_iter().map(rescans).sum::<usize>()
}

fn compile(pattern: &str, backtracks: usize) -> fancy_regex::Result<Regex> {
    let mut builder = RegexBuilder::new(pattern);
    builder
        .backtrack_limit(backtracks)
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
