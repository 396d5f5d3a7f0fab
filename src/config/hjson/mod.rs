//! HJSON, and so JSON, read into a tree that remembers where each value was written.
//!
//! `deser-hjson` would not do: it panics on some quoted text, has no limit on depth, drops a
//! leading `*`, and refuses JSON's surrogate pairs.

mod syntax;
mod value;

use std::fmt;

use serde::de::{self, DeserializeOwned};

/// A fault is `line:column: keys: cause`. It never quotes a value, which may be a secret.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let read = syntax::parse(text).and_then(|tree| T::deserialize(&tree));
    read.map_err(|fault| {
        let before = &text[..fault.at.unwrap_or(0)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{line}:{column}: {fault}")
    })
}

#[derive(Debug)]
pub struct Fault {
    /// An offset in the text.
    at: Option<usize>,
    /// The keys that lead to it, outermost first.
    keys: Vec<String>,
    cause: String,
}

impl Fault {
    /// Gives the fault a place, unless it has a closer one.
    fn at(mut self, offset: usize) -> Self {
        self.at.get_or_insert(offset);
        self
    }

    fn under(mut self, key: &str) -> Self {
        self.keys.insert(0, key.chars().take(64).collect());
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.keys.is_empty() {
            write!(f, "{}: ", self.keys.join("."))?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self {
            at: None,
            keys: Vec::new(),
            cause: cause.to_string(),
        }
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_form_of_value_reads_as_written() {
        for (written, value) in [
            ("'aé'", json!("aé")),
            (r#"'a "b" \'c\''"#, json!(r#"a "b" 'c'"#)),
            (r#""\ud83d\ude00\t\\""#, json!("😀\t\\")),
            ("nullable", json!("nullable")),
            ("true story # kept", json!("true story # kept")),
            ("127.0.0.1:9001 ", json!("127.0.0.1:9001")),
            ("/var/lib", json!("/var/lib")),
            ("[\n*\n*.txt\n]", json!(["*", "*.txt"])),
            ("-1.5 // a number", json!(-1.5)),
            ("/* c */ [1, null,false, ]", json!([1, null, false])),
            ("\n  '''\r\n  a\r\n   b\r\n  '''", json!("a\n b")),
        ] {
            let read = from_str::<Value>(&format!("key: {written}"));
            assert_eq!(read, Ok(json!({ "key": value })), "{written}");
        }
    }

    #[test]
    fn a_fault_of_syntax_is_placed_where_it_can_be_mended() {
        let deep = format!("a: {}", "[".repeat(100_000));
        for (text, start) in [
            (&*deep, "1:36: a: this is nested more than 32 deep"),
            ("a: '''b'", "1:4: a: this quote is never closed"),
            ("{\n a: [b]\n}", "3:1: a: expected a value"),
            ("{\n a: 1\n", "1:1: this is never closed"),
            ("a: \"\\u00é\"", "1:4: a: invalid escape"),
            ("a: {\n b: 1\n b: 2\n}", "3:2: a: b is set twice"),
            ("a = 1", "1:3: expected a colon"),
            ("{} {}", "1:4: unexpected text"),
        ] {
            let fault = from_str::<Value>(text).unwrap_err();
            assert!(fault.starts_with(start), "{text:.20}: {fault}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn json_reads_as_json_and_no_part_of_it_passes(
            map in prop::collection::btree_map(".{0,6}", any::<(String, i64, Option<bool>)>(), 0..4),
            cut in any::<prop::sample::Index>(),
        ) {
            let value = json!(map);
            for text in [format!("{value}"), format!("{value:#}")] {
                prop_assert_eq!(from_str::<Value>(&text), Ok(value.clone()));
                let end = text.floor_char_boundary(cut.index(text.len())).max(1);
                prop_assert!(from_str::<Value>(&text[..end]).is_err());
            }
        }

        #[test]
        fn noise_is_read_or_placed(text in r#"(a: )?([\[\]{}:,'"\\/*#\r\n ué1]|'''){0,24}"#) {
            crate::config::fuzz::check_text(&text);
        }
    }
}
