//! The inbox's rows.

use rusqlite::{Connection, OptionalExtension, Result, Row, named_params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MessageId;
use super::quota::Charge;
use crate::bridge::share::Holder;
use crate::identity::PeerId;
use crate::transport::Receipt;

/// A sender retries for seconds, but a slow upload of the first try can outlast that.
const RECEIPT_LIFE_MICROS: i64 = 3600 * 1_000_000;
const MAX_RECEIPTS: i64 = 100_000;

/// All of a message but its body.
pub struct Label {
    pub id: MessageId,
    pub channel: String,
    pub charge: Charge,
    /// Whether the body is in a file.
    pub spooled: bool,
}

macro_rules! label_columns {
    () => {
        "id, channel, sender, stranger, size, body IS NULL"
    };
}

impl Label {
    pub fn sender(&self) -> PeerId {
        self.charge.sender.peer
    }

    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            channel: row.get(1)?,
            charge: Charge {
                sender: Holder {
                    peer: PeerId(row.get(2)?),
                    stranger: row.get(3)?,
                },
                size: row.get(4)?,
            },
            spooled: row.get(5)?,
        })
    }
}

/// Which messages an operator means. An absent field matches all.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub sender: Option<PeerId>,
    pub channel: Option<String>,
}

/// What waits from one sender in one channel.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Waiting {
    pub channel: String,
    pub sender: PeerId,
    pub messages: u64,
    pub bytes: u64,
    #[schemars(with = "String")]
    pub oldest: chrono::DateTime<chrono::Utc>,
}

/// Up to `limit` labels that match, in order, from after the message `after`. The second value is
/// where to go on from, if the table has more.
pub fn scan(
    db: &Connection,
    filter: &Filter,
    after: MessageId,
    limit: usize,
) -> Result<(Vec<Label>, Option<MessageId>)> {
    let sql = concat!(
        "SELECT ",
        label_columns!(),
        " FROM messages WHERE id > ? ORDER BY id LIMIT ?"
    );
    let mut statement = db.prepare_cached(sql)?;
    let mut labels: Vec<_> = statement
        .query_map((after, limit), Label::read)?
        .collect::<Result<_>>()?;
    let resume = labels.get(limit - 1).map(|last| last.id);
    labels.retain(|label| {
        filter.sender.is_none_or(|sender| sender == label.sender())
            && filter
                .channel
                .as_ref()
                .is_none_or(|channel| *channel == label.channel)
    });
    Ok((labels, resume))
}

/// Stores a message, unless its receipt shows that it was stored before.
pub fn insert(
    db: &mut Connection,
    label: &Label,
    receipt: Option<Receipt>,
    body: Option<&[u8]>,
) -> Result<bool> {
    let transaction = db.transaction()?;
    if let Some(receipt) = receipt {
        let advanced = transaction
            .prepare_cached(
                "INSERT INTO receipts VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT DO UPDATE SET sequence = ?3, stored_at = ?4 WHERE sequence < ?3",
            )?
            .execute((label.sender().0, receipt.lane, receipt.sequence, label.id))?;
        if advanced == 0 {
            return Ok(false);
        }
    }
    let Charge { size, sender } = label.charge;
    transaction
        .prepare_cached("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)")?
        .execute((
            label.id,
            &label.channel,
            sender.peer.0,
            sender.stranger,
            size,
            body,
        ))?;
    transaction.commit()?;
    Ok(true)
}

pub fn was_stored(db: &Connection, sender: PeerId, receipt: Receipt) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM receipts WHERE sender = ? AND lane = ? AND sequence >= ?")?
        .exists((sender.0, receipt.lane, receipt.sequence))
}

pub fn prune_receipts(db: &Connection, now: MessageId) -> Result<()> {
    db.prepare_cached(
        "DELETE FROM receipts WHERE stored_at < :oldest OR stored_at <
         (SELECT stored_at FROM receipts ORDER BY stored_at DESC LIMIT 1 OFFSET :kept)",
    )?
    .execute(named_params! { ":oldest": now - RECEIPT_LIFE_MICROS, ":kept": MAX_RECEIPTS })
    .map(drop)
}

/// A message, with its body unless that is in a file.
pub fn get(db: &Connection, id: MessageId) -> Result<Option<(Label, Option<Vec<u8>>)>> {
    db.prepare_cached(concat!(
        "SELECT ",
        label_columns!(),
        ", body FROM messages WHERE id = ?"
    ))?
    .query_row([id], |row| Ok((Label::read(row)?, row.get(6)?)))
    .optional()
}

/// Deletes these messages, and returns the labels of those that were there.
pub fn delete(db: &mut Connection, ids: &[MessageId]) -> Result<Vec<Label>> {
    let transaction = db.transaction()?;
    let mut deleted = Vec::new();
    for id in ids {
        // Not `RETURNING`, which builds a temporary table each time.
        let label = transaction
            .prepare_cached(concat!(
                "SELECT ",
                label_columns!(),
                " FROM messages WHERE id = ?"
            ))?
            .query_row([id], Label::read);
        deleted.extend(label.optional()?);
        transaction
            .prepare_cached("DELETE FROM messages WHERE id = ?")?
            .execute([id])?;
    }
    transaction.commit()?;
    Ok(deleted)
}
