//! Pages of a list, and the changes since an earlier one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::call::Call;
use super::error::{Error, Result};
use crate::sandbox::rows::{Row, Table};

/// The default and the greatest `maxResults`.
pub struct Sizes(pub usize, pub usize);

pub const EVENT_SIZES: Sizes = Sizes(250, 2500);
pub const OTHER_SIZES: Sizes = Sizes(100, 250);

/// What showing an item costs, besides a step for every [`BYTES_PER_STEP`] of it.
const ITEM_COST: usize = 5;
const BYTES_PER_STEP: usize = 200;

/// An item's place in its list. A page token holds one, so deleting items between pages skips none.
pub type Place = (i64, String);

/// The rows of one list.
pub struct Source {
    pub rows: Vec<Row>,
    /// Whether they are only those written since the caller's sync token.
    pub is_sync: bool,
    pub show_deleted: bool,
}

impl Source {
    pub fn read(call: &Call, table: &Table, column: &str, value: &str) -> Result<Self> {
        let Some(token) = call.param("syncToken") else {
            let rows = call.tx.find(table, column, value);
            call.budget.spend(rows.len())?;
            return Ok(Self {
                rows,
                is_sync: false,
                show_deleted: call.flag("showDeleted")?,
            });
        };
        let revision = token
            .strip_prefix("sync_")
            .and_then(|revision| revision.parse().ok());
        let revision = revision
            .filter(|revision| *revision <= call.tx.revision())
            .ok_or_else(Error::unknown_sync_token)?;
        call.budget.spend(call.tx.revision() - revision)?;
        let mut rows = call.tx.written_since(table, revision);
        rows.retain(|row| row.str(column) == value);
        Ok(Self {
            rows,
            is_sync: true,
            show_deleted: true,
        })
    }

    /// The rows in the order in which they were made, without the deleted ones unless asked for.
    pub fn placed(self) -> impl Iterator<Item = (Place, Row)> {
        let placed = (0..)
            .zip(self.rows)
            .map(|(position, row)| ((position, String::new()), row));
        placed.filter(move |(_, row)| self.show_deleted || !row.flag("deleted"))
    }
}

pub fn page<T>(
    call: &Call,
    kind: &str,
    sizes: Sizes,
    items: impl Iterator<Item = (Place, T)>,
    show: impl Fn(&T) -> Value,
) -> Result<Value> {
    let size = match call.param("maxResults").map(str::parse::<usize>) {
        None => sizes.0,
        Some(Ok(size @ 1..)) => size.min(sizes.1),
        Some(_) => {
            return Err(Error::invalid(
                "maxResults must be a whole number of at least 1.",
            ));
        }
    };
    let after = call
        .param("pageToken")
        .map(|token| decode(token).ok_or_else(|| Error::invalid("Invalid pageToken.")))
        .transpose()?;
    let mut items: Vec<_> = items
        .filter(|(place, _)| after.as_ref().is_none_or(|after| place > after))
        .collect();
    items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let revision = call.tx.revision();
    let mut list = json!({"kind": kind, "etag": format!("\"{revision}\"")});
    if items.len() > size {
        let (position, id) = &items[size - 1].0;
        list["nextPageToken"] = URL_SAFE_NO_PAD.encode(format!("{position} {id}")).into();
    } else {
        list["nextSyncToken"] = format!("sync_{revision}").into();
    }
    let shown = items.iter().take(size).map(|(_, item)| {
        let shown = show(item);
        call.budget
            .spend(ITEM_COST + bytes(&shown) / BYTES_PER_STEP)?;
        Ok(shown)
    });
    list["items"] = shown.collect::<Result<_>>()?;
    Ok(list)
}

fn decode(token: &str) -> Option<Place> {
    let token = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let (position, id) = token.split_once(' ')?;
    Some((position.parse().ok()?, id.to_owned()))
}

/// About how long a value is as JSON.
fn bytes(value: &Value) -> usize {
    4 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| name.len() + bytes(field))
            .sum(),
        _ => 0,
    }
}
