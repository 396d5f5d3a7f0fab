//! The grammar of <https://hjson.github.io/rfc.html>.

use std::collections::HashSet;

use serde::de::Error;
use serde_json::Value;

use super::Fault;

const MAX_DEPTH: usize = 32;
const PUNCTUATION: [char; 6] = [',', ':', '[', ']', '{', '}'];
const LINE_END: [char; 2] = ['\r', '\n'];
const BLOCK_QUOTE: &str = "'''";

pub struct Node {
    pub at: usize,
    pub kind: Kind,
}

pub enum Kind {
    Text(String),
    /// A number, `true`, `false` or `null`, with its spelling for a key that takes text.
    Literal(Value, String),
    List(Vec<Node>),
    Map(Vec<Member>),
}

pub struct Member {
    pub at: usize,
    pub key: String,
    pub value: Node,
}

/// A document is a map, whose braces may be left out.
pub fn parse(text: &str) -> Result<Node, Fault> {
    let mut parser = Parser { text, at: 0 };
    parser.skip_blanks()?;
    let tree = if parser.rest().starts_with('{') {
        parser.value(0)?
    } else {
        let kind = Kind::Map(parser.members(0)?);
        Node { at: 0, kind }
    };
    parser.skip_blanks()?;
    if !parser.rest().is_empty() {
        return Err(parser.fault("unexpected text after the last value"));
    }
    Ok(tree)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Node, Fault> {
        let at = self.at;
        let kind = if depth >= MAX_DEPTH {
            return Err(self.fault(&format!("this is nested more than {MAX_DEPTH} deep")));
        } else if self.eat("{") {
            let members = self.members(depth + 1)?;
            self.close("}", at)?;
            Kind::Map(members)
        } else if self.eat("[") {
            let mut items = Vec::new();
            while self.has_more(']')? {
                items.push(self.value(depth + 1)?);
                self.skip_comma()?;
            }
            self.close("]", at)?;
            Kind::List(items)
        } else if self.rest().starts_with(BLOCK_QUOTE) {
            Kind::Text(self.block()?)
        } else if self.rest().starts_with(['"', '\'']) {
            Kind::Text(self.quoted()?)
        } else {
            self.bare()?
        };
        Ok(Node { at, kind })
    }

    fn members(&mut self, depth: usize) -> Result<Vec<Member>, Fault> {
        let (mut members, mut keys) = (Vec::new(), HashSet::new());
        while self.has_more('}')? {
            let (at, key) = (self.at, self.key()?);
            self.skip_blanks()?;
            if !self.eat(":") {
                return Err(self.fault("expected a colon after the key"));
            }
            if !keys.insert(key.clone()) {
                return Err(Fault::custom(format_args!("{key:.64} is set twice")).at(at));
            }
            self.skip_blanks()?;
            let value = self.value(depth).map_err(|fault| fault.under(&key))?;
            members.push(Member { at, key, value });
            self.skip_comma()?;
        }
        Ok(members)
    }

    fn key(&mut self) -> Result<String, Fault> {
        if self.rest().starts_with(['"', '\'']) {
            return self.quoted();
        }
        match self.take_until(|c| c.is_whitespace() || PUNCTUATION.contains(&c)) {
            "" => Err(self.fault("expected a key")),
            key => Ok(key.to_owned()),
        }
    }

    /// A literal, if it has its line or its place in a list to itself; else the rest of the line.
    fn bare(&mut self) -> Result<Kind, Fault> {
        if self.rest().is_empty() || self.rest().starts_with(PUNCTUATION) {
            return Err(self.fault(
                "expected a value, or an earlier closing bracket: \
                 text without quotes runs to the end of its line",
            ));
        }
        let start = self.at;
        let word = self.take_until(|c| ",]}#/\r\n".contains(c)).trim_end();
        let rest = self.rest();
        let ends = !rest.starts_with('/') || rest.starts_with("//") || rest.starts_with("/*");
        if ends && let Ok(literal) = serde_json::from_str(word) {
            return Ok(Kind::Literal(literal, word.to_owned()));
        }
        self.at = start;
        Ok(Kind::Text(self.take_line().trim_end().to_owned()))
    }

    /// Respells the text as a JSON string, so that its escapes are JSON's.
    fn quoted(&mut self) -> Result<String, Fault> {
        let mut chars = self.rest().chars();
        let (quote, mut json) = (chars.next(), String::from('"'));
        loop {
            match chars.next() {
                None | Some('\r' | '\n') => return Err(self.fault("this quote is never closed")),
                end if end == quote => break,
                Some('"') => json.push_str("\\\""),
                Some('\t') => json.push_str("\\t"),
                Some('\\') => match chars.next() {
                    Some('\'') => json.push('\''),
                    escaped => json.extend(['\\'].into_iter().chain(escaped)),
                },
                Some(other) => json.push(other),
            }
        }
        let text = serde_json::from_str(&(json + "\""))
            .map_err(|_| self.fault("invalid escape or control code: write a backslash as two"))?;
        self.at = self.text.len() - chars.as_str().len();
        Ok(text)
    }

    /// Text on several lines, each without the indent of the opening quotes.
    fn block(&mut self) -> Result<String, Fault> {
        let Some((inside, _)) = self.rest()[BLOCK_QUOTE.len()..].split_once(BLOCK_QUOTE) else {
            return Err(self.fault("this quote is never closed"));
        };
        // Only a block that ends its line looks back along it, so no line is read again and again.
        let before = if inside.contains('\n') {
            &self.text[..self.at]
        } else {
            ""
        };
        let indent = before.chars().rev().take_while(|&c| c != '\n').count();
        self.at += inside.len() + 2 * BLOCK_QUOTE.len();
        let mut lines = inside.split('\n').map(|line| line.trim_end_matches('\r'));
        let first = lines.next().map(str::trim_start);
        let others = lines.map(|line| {
            let blanks = line.len() - line.trim_ascii_start().len();
            &line[blanks.min(indent)..]
        });
        let first = first.filter(|line| !line.is_empty());
        let text = Vec::from_iter(first.into_iter().chain(others)).join("\n");
        Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }

    fn has_more(&mut self, closer: char) -> Result<bool, Fault> {
        self.skip_blanks()?;
        Ok(self.rest().starts_with(|c| c != closer))
    }

    fn close(&mut self, closer: &str, opened_at: usize) -> Result<(), Fault> {
        let cause = "this is never closed: text without quotes runs to the end of its line";
        (self.eat(closer).then_some(())).ok_or_else(|| Fault::custom(cause).at(opened_at))
    }

    fn skip_comma(&mut self) -> Result<(), Fault> {
        self.skip_blanks()?;
        self.eat(",");
        Ok(())
    }

    /// Skips white space and comments.
    fn skip_blanks(&mut self) -> Result<(), Fault> {
        loop {
            self.take_until(|c| !c.is_whitespace());
            if self.eat("#") || self.eat("//") {
                self.take_line();
            } else if let Some(comment) = self.rest().strip_prefix("/*") {
                let Some((_, after)) = comment.split_once("*/") else {
                    return Err(self.fault("this comment is never closed"));
                };
                self.at = self.text.len() - after.len();
            } else {
                return Ok(());
            }
        }
    }

    fn take_line(&mut self) -> &'a str {
        self.take_until(|c| LINE_END.contains(&c))
    }

    fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(ends).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn fault(&self, cause: &str) -> Fault {
        Fault::custom(cause).at(self.at)
    }
}
