//! The grammar of a condition: a small part of JavaScript's expressions.

use serde_json::Value;

const MAX_LENGTH: usize = 4096;
const MAX_NESTING: usize = 32;

/// From the loosest to the tightest. Where one sign begins another, the longer comes first.
const LEVELS: [&[(&str, Operator)]; 6] = {
    use Operator::*;
    [
        &[("||", Or)],
        &[("&&", And)],
        &[
            ("===", Same),
            ("!==", NotSame),
            ("==", Equal),
            ("!=", Unequal),
        ],
        &[("<=", AtMost), (">=", AtLeast), ("<", Less), (">", More)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide), ("%", Remainder)],
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    And,
    Same,
    NotSame,
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    More,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Runs of operators and of accesses are flat, so that only brackets and signs add depth.
#[derive(Debug)]
pub enum Term {
    Undefined,
    Literal(Value),
    Number(f64),
    Name(String),
    List(Vec<Term>),
    Not(Box<Term>),
    Negative(Box<Term>),
    Run(Box<Term>, Vec<(Operator, Term)>),
    Accessed(Box<Term>, Vec<Access>),
}

#[derive(Debug)]
pub enum Access {
    Member(Term),
    Includes(Term),
}

type Parsed<T> = Result<T, String>;

pub fn parse(text: &str) -> Parsed<Term> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is over {MAX_LENGTH} bytes"));
    }
    let mut parser = Parser {
        rest: text,
        nesting: 0,
    };
    let term = parser.level(0)?;
    match parser.rest.trim() {
        "" => Ok(term),
        _ => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn level(&mut self, level: usize) -> Parsed<Term> {
        let Some(operators) = LEVELS.get(level) else {
            return self.signed();
        };
        let first = self.level(level + 1)?;
        let mut others = Vec::new();
        while let Some((_, operator)) = operators.iter().find(|(sign, _)| self.take(sign)) {
            others.push((*operator, self.level(level + 1)?));
        }
        Ok(match others.is_empty() {
            true => first,
            false => Term::Run(first.into(), others),
        })
    }

    fn signed(&mut self) -> Parsed<Term> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        let term = if self.take("!") {
            Term::Not(self.signed()?.into())
        } else if self.take("-") {
            Term::Negative(self.signed()?.into())
        } else {
            self.accessed()?
        };
        self.nesting -= 1;
        Ok(term)
    }

    fn accessed(&mut self) -> Parsed<Term> {
        let base = self.atom()?;
        let mut accesses = Vec::new();
        loop {
            accesses.push(if self.take("[") {
                Access::Member(self.closed_by("]")?)
            } else if self.take(".") || self.take("?.") {
                match (self.word()?, self.take("(")) {
                    (name, false) => Access::Member(Term::Literal(name.into())),
                    ("includes", true) => Access::Includes(self.closed_by(")")?),
                    (name, true) => return Err(format!("{name}() cannot be called")),
                }
            } else if accesses.is_empty() {
                return Ok(base);
            } else {
                return Ok(Term::Accessed(base.into(), accesses));
            });
        }
    }

    fn atom(&mut self) -> Parsed<Term> {
        if self.take("(") {
            return self.closed_by(")");
        }
        if self.take("[") {
            let mut items = Vec::new();
            while !self.take("]") {
                if !items.is_empty() && !self.take(",") {
                    return Err(self.expected("a comma"));
                }
                items.push(self.level(0)?);
            }
            return Ok(Term::List(items));
        }
        self.rest = self.rest.trim_start();
        match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => self.text(quote),
            Some('0'..='9' | '.') => self.number(),
            _ => Ok(match self.word()? {
                "true" => Term::Literal(true.into()),
                "false" => Term::Literal(false.into()),
                "null" => Term::Literal(Value::Null),
                "undefined" => Term::Undefined,
                name => Term::Name(name.to_owned()),
            }),
        }
    }

    fn closed_by(&mut self, bracket: &str) -> Parsed<Term> {
        let term = self.level(0)?;
        match self.take(bracket) {
            true => Ok(term),
            false => Err(self.expected(bracket)),
        }
    }

    fn text(&mut self, quote: char) -> Parsed<Term> {
        let (mut text, mut letters) = (String::new(), self.rest[1..].chars());
        let unclosed = || "a string is not closed".to_owned();
        loop {
            text.push(match letters.next().ok_or_else(unclosed)? {
                '\\' => match letters.next().ok_or_else(unclosed)? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'u' => {
                        let digits: String = letters.by_ref().take(4).collect();
                        let code = u32::from_str_radix(&digits, 16).ok();
                        (code.and_then(char::from_u32)).ok_or("\\u names no character")?
                    }
                    other => other,
                },
                letter if letter == quote => break,
                letter => letter,
            });
        }
        self.rest = letters.as_str();
        Ok(Term::Literal(text.into()))
    }

    fn number(&mut self) -> Parsed<Term> {
        let mut last = ' ';
        let digits = self.span(|letter| {
            let follows_exponent = matches!(std::mem::replace(&mut last, letter), 'e' | 'E');
            matches!(letter, '0'..='9' | '.' | 'e' | 'E')
                || follows_exponent && matches!(letter, '+' | '-')
        });
        let number = digits.parse().map(Term::Number);
        number.map_err(|_| format!("{digits} is not a number"))
    }

    fn word(&mut self) -> Parsed<&'a str> {
        match self.span(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$')) {
            "" => Err(self.expected("a value")),
            word => Ok(word),
        }
    }

    fn span(&mut self, mut belongs: impl FnMut(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|letter| !belongs(letter)).unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest = self.rest.strip_prefix(sign);
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("{what} is missing at the end"),
            rest => format!("{what} is missing before `{rest:.20}`"),
        }
    }
}
