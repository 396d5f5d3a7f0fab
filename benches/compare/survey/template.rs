//! What `${…}` stands for in a scene.
//!
//! | Template | Gives |
//! |---|---|
//! | `${NAME}` | A variable. `home` and `peer` are the nodes' ids, `mock` the URL of [`super::mock`], `dir` home's folder, and `child` the stdio server's command |
//! | `${lf}`, `${crlf}` | A line end |
//! | `${new}` | A number that has not been given before |
//! | `${text BYTES}` | Seeded prose in several scripts |
//! | `${each COUNT TEMPLATE}`, `${lines COUNT TEMPLATE}` | So many copies, with commas or line ends between them |
//! | `${i}`, `${next}` | The number of this copy, or of this repeat of a step; and that plus one |

use std::collections::HashMap;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

const WORDS: &str = "the of and harbour lantern quietly seventeen Überfahrt größer naïve façade \
    smörgåsbord İstanbul маяк гавань θάλασσα φάρος 灯台 港の朝 潮汐表 등대 منارة מגדלור दीपस्तंभ 🌊 ⛵";

pub struct Variables {
    values: HashMap<String, String>,
    prose: String,
    serial: usize,
}

impl Variables {
    pub fn new() -> Self {
        let (words, mut random) = (Vec::from_iter(WORDS.split(' ')), SmallRng::seed_from_u64(7));
        let prose = (0..8000).map(|_| *words.choose(&mut random).unwrap());
        Self {
            values: HashMap::new(),
            prose: Vec::from_iter(prose).join(" "),
            serial: 0,
        }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.values.insert(name.into(), value.to_string());
    }

    pub fn set_index(&mut self, index: usize) {
        self.set("i", index);
        self.set("next", index + 1);
    }

    /// A number, or the name of one.
    pub fn number(&self, word: &str) -> Result<usize> {
        let digits = self.values.get(word).map_or(word, String::as_str);
        digits.parse().with_context(|| format!("{word}: no number"))
    }

    pub fn expand(&mut self, mut template: &str) -> Result<String> {
        let mut text = String::new();
        while let Some(start) = memchr::memmem::find(template.as_bytes(), b"${") {
            text.push_str(&template[..start]);
            let rest = &template[start + 2..];
            let mut depth = 1;
            let end = memchr::memchr2_iter(b'{', b'}', rest.as_bytes()).find(|&at| {
                depth += if rest.as_bytes()[at] == b'{' { 1 } else { -1 };
                depth == 0
            });
            let end = end.context("an open ${")?;
            text.push_str(&self.evaluate(&rest[..end])?);
            template = &rest[end + 1..];
        }
        Ok(text + template)
    }

    fn evaluate(&mut self, call: &str) -> Result<String> {
        if let Some(value) = self.values.get(call) {
            return Ok(value.clone());
        }
        self.serial += 1;
        Ok(match call.split_once(' ').unwrap_or((call, "")) {
            ("lf", _) => "\n".into(),
            ("crlf", _) => "\r\n".into(),
            ("new", _) => self.serial.to_string(),
            ("text", bytes) => self.text(self.number(bytes)?),
            ("each", rest) => self.copies(rest)?.join(","),
            ("lines", rest) => self.copies(rest)?.join("\n"),
            _ => anyhow::bail!("{call} is not set"),
        })
    }

    fn copies(&mut self, call: &str) -> Result<Vec<String>> {
        let (count, template) = call.split_once(' ').context("nothing to copy")?;
        let copies = (0..self.number(count)?).map(|index| {
            self.set_index(index);
            self.expand(template)
        });
        copies.collect()
    }

    fn text(&self, bytes: usize) -> String {
        let start = self.serial * 7919 % self.prose.len();
        let mut piece = &self.prose[self.prose.floor_char_boundary(start)..];
        let mut text = String::from("a");
        while text.len() + piece.len() < bytes {
            text.push_str(piece);
            piece = &self.prose;
        }
        // It neither starts nor ends with a space, which a service might trim.
        let end = piece.floor_char_boundary(bytes.saturating_sub(text.len()));
        text + &piece[..end] + "z"
    }
}
