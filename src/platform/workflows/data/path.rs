//! Dotted paths, such as `0.latlng.1`.

use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::allowance::{Allowance, ELEMENT};
use crate::platform::api::Result;

const MAX_SEGMENTS: usize = 32;

/// The empty path is the whole value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Path(String);

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > 1024 || text.split('.').count() > MAX_SEGMENTS {
            return Err(format!(
                "a path must be at most 1024 bytes, in {MAX_SEGMENTS} parts"
            ));
        }
        Ok(Self(text))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Path {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A leading `result` means the whole value, if that has no such field.
    pub fn find<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        let mut segments = self.segments().peekable();
        segments.next_if(|&first| first == "result" && value.get(first).is_none());
        segments.try_fold(value, |value, segment| match value {
            Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
            _ => value.get(segment),
        })
    }

    /// The place in `value` that this names. What is missing on the way is made, and what is in
    /// the way is replaced.
    pub fn place<'a>(
        &self,
        mut value: &'a mut Value,
        allowance: &mut Allowance,
    ) -> Result<&'a mut Value> {
        for segment in self.segments() {
            allowance.spend(ELEMENT + segment.len())?;
            let index = segment.parse::<usize>().ok();
            value = match index.filter(|_| !value.is_object()) {
                Some(index) => {
                    if !value.is_array() {
                        *value = Value::Array(Vec::new());
                    }
                    if let Value::Array(items) = value
                        && items.len() <= index
                    {
                        allowance.spend((index - items.len()).saturating_mul(ELEMENT))?;
                        items.resize(index + 1, Value::Null);
                    }
                    &mut value[index]
                }
                None => {
                    if !value.is_object() {
                        *value = Value::Object(Map::new());
                    }
                    &mut value[segment]
                }
            };
        }
        Ok(value)
    }

    /// Copies what this finds in `source`, if anything, to the place `to` in `target`.
    pub fn carry(
        &self,
        source: &Value,
        to: &Self,
        target: &mut Value,
        allowance: &mut Allowance,
    ) -> Result<()> {
        if let Some(found) = self.find(source) {
            *to.place(target, allowance)? = allowance.copy(found)?;
        }
        Ok(())
    }

    /// What follows the first segment, if that is `first`.
    pub fn after(&self, first: &str) -> Option<Self> {
        let (head, rest) = self.0.split_once('.').unwrap_or((&self.0, ""));
        (head == first).then(|| Self(rest.to_owned()))
    }

    /// Each way to read this as a name, which may hold dots, and a path below it.
    pub fn splits(&self) -> impl Iterator<Item = (&str, Self)> {
        let dots = self.0.match_indices('.');
        let inner = dots.map(|(at, _)| (&self.0[..at], Self(self.0[at + 1..].to_owned())));
        inner.chain([(self.as_str(), Self::default())])
    }

    fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('.')
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::samples;
    use super::*;

    fn path(text: &str) -> Path {
        Path::try_from(text.to_owned()).unwrap()
    }

    #[test]
    fn numbers_index_arrays_and_result_stands_for_the_whole() {
        let countries = json!([{ "latlng": [1, 38] }]);
        assert_eq!(path("0.latlng.1").find(&countries), Some(&json!(38)));
        assert_eq!(path("result").find(&countries), Some(&countries));
        assert_eq!(path("result").find(&json!({"result": 2})), Some(&json!(2)));
        assert_eq!(path("1").find(&countries), None);
    }

    #[test]
    fn a_far_index_is_refused_before_it_takes_memory() {
        for far in ["a.4000000000", "a.18446744073709551615"] {
            let mut value = json!({});
            assert!(
                path(far)
                    .place(&mut value, &mut Allowance::default())
                    .is_err()
            );
        }
    }

    proptest! {
        #![proptest_config(samples::seeded())]

        #[test]
        fn what_is_placed_is_found(
            mut value in samples::json(),
            placed in samples::json(),
            text in "[a-c0-2](\\.[a-c0-2]){0,4}",
        ) {
            *path(&text).place(&mut value, &mut Allowance::default()).unwrap() = placed.clone();
            prop_assert_eq!(path(&text).find(&value), Some(&placed));
        }
    }
}
