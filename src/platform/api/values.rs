//! A bound on the values in JSON from outside. Once read, each takes 72 bytes or more, where its
//! text may have taken two.

use serde_json::Value;

use crate::web::json::{count_values, has_more_values};

pub const MAX_VALUES: usize = 500_000;

#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {MAX_VALUES} JSON values")]
pub struct TooMany;

pub fn check(json: &[u8]) -> Result<(), TooMany> {
    match has_more_values(json, usize::MAX, MAX_VALUES) {
        true => Err(TooMany),
        false => Ok(()),
    }
}

/// For texts that are read together, such as the arguments of tool calls.
pub fn check_all(texts: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<(), TooMany> {
    let total: usize = texts.into_iter().map(|it| count(it.as_ref())).sum();
    (total <= MAX_VALUES).then_some(()).ok_or(TooMany)
}

/// Counts the members of arrays and objects without reading them, up to one past the bound.
pub fn count(json: &[u8]) -> usize {
    count_values(json, usize::MAX, MAX_VALUES)
}

/// `None` unless `text` is JSON within the bound.
pub fn parse(text: &str) -> Option<Value> {
    check(text.as_bytes()).ok()?;
    serde_json::from_str(text).ok()
}
