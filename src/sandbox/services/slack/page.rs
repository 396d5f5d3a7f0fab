//! Lists that are read a page at a time.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::error::Result;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub struct Page<T> {
    pub items: Vec<T>,
    /// Where the next page starts.
    next: Option<i64>,
}

/// The position in the `cursor` argument.
pub fn start(arguments: &Arguments) -> Result<Option<i64>> {
    let Some(cursor) = arguments.text("cursor")? else {
        return Ok(None);
    };
    let bytes = BASE64.decode(cursor).ok();
    let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
    Ok(Some(i64::from_be_bytes(bytes.ok_or("invalid_cursor")?)))
}

impl<T> Page<T> {
    /// A page of a whole list, where a position is a count of items.
    pub fn of(arguments: &Arguments, list: impl Iterator<Item = T>) -> Result<Self> {
        let offset = start(arguments)?.unwrap_or(0);
        let offset = usize::try_from(offset).map_err(|_| "invalid_cursor")?;
        Self::from_start(arguments, (0..).zip(list).skip(offset))
    }

    /// A page of the items from [`start`] on, each with its position.
    pub fn from_start(
        arguments: &Arguments,
        mut rest: impl Iterator<Item = (i64, T)>,
    ) -> Result<Self> {
        let limit = arguments.count("limit")?.unwrap_or(DEFAULT_LIMIT);
        let items = rest.by_ref().take(limit.min(MAX_LIMIT));
        Ok(Self {
            items: items.map(|(_, item)| item).collect(),
            next: rest.next().map(|(position, _)| position),
        })
    }

    pub fn has_more(&self) -> bool {
        self.next.is_some()
    }

    /// A reply with the items under `name`.
    pub fn reply(&self, name: &str, view: impl Fn(&T) -> Value) -> Value {
        let cursor = self.next.map(|next| BASE64.encode(next.to_be_bytes()));
        let mut reply =
            json!({ "response_metadata": { "next_cursor": cursor.unwrap_or_default() } });
        reply[name] = self.items.iter().map(view).collect();
        reply
    }
}
