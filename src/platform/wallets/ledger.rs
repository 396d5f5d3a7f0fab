//! Transfers in the database.

use super::transfer::{Status, Transfer};
use super::wallet::Wallet;
use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::platform::db::{Json, Params, Sql};

/// `clauses` is what follows `WHERE`.
pub async fn select(
    platform: &Platform,
    clauses: &str,
    params: Params<'_>,
) -> Result<Vec<Transfer>> {
    let find = format!("SELECT details FROM transfers WHERE {clauses}");
    let rows = platform.db.all_long(&find, params).await?.into_iter();
    Ok(rows.map(|Json(transfer)| transfer).collect())
}

pub async fn get(platform: &Platform, wallet: &Wallet, id: &str) -> Result<Transfer> {
    let mut found = select(platform, "id = $1 AND wallet_id = $2", &[&id, &wallet.id]).await?;
    found.pop().ok_or_else(|| Error::not_found("transfer", id))
}

/// Newest first.
pub async fn list(
    platform: &Platform,
    wallet: &Wallet,
    status: Option<Status>,
    limit: u32,
    offset: u32,
) -> Result<Vec<Transfer>> {
    let page = "ORDER BY id DESC LIMIT $2 OFFSET $3";
    match status.map(Status::name) {
        Some(status) => {
            let some = format!("wallet_id = $1 AND status = $4 {page}");
            select(platform, &some, &[&wallet.id, &limit, &offset, &status]).await
        }
        None => {
            let all = format!("wallet_id = $1 {page}");
            select(platform, &all, &[&wallet.id, &limit, &offset]).await
        }
    }
}

/// In the order of their nonces.
pub async fn in_flight(platform: &Platform, wallet: &Wallet) -> Result<Vec<Transfer>> {
    let clauses = "wallet_id = $1 AND nonce >= 0 ORDER BY nonce";
    select(platform, clauses, &[&wallet.id]).await
}

pub async fn insert(
    platform: &Platform,
    transfer: &Transfer,
    idempotency_key: Option<&[u8]>,
) -> Result<()> {
    let summary = &transfer.summary;
    let row: Params = &[
        &summary.transfer_id,
        &summary.wallet_id,
        &idempotency_key,
        &summary.status.name(),
        &summary.token.symbol(),
        &transfer.charged_at,
        &transfer.in_flight.as_ref().map(|signed| signed.nonce),
        &Json(transfer),
    ];
    let insert = "INSERT INTO transfers VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    platform.db.execute(insert, row).await.map(drop)
}

/// Moves it on to `status`, and stores it. This fails if another node has moved it meanwhile, which
/// can happen only if this one has lost the wallet's lock.
pub async fn advance(platform: &Platform, transfer: &mut Transfer, status: Status) -> Result<()> {
    let before = std::mem::replace(&mut transfer.summary.status, status);
    if !matches!(status, Status::Signed | Status::Sent) {
        transfer.in_flight = None;
    }
    let row: Params = &[
        &transfer.summary.transfer_id,
        &before.name(),
        &status.name(),
        &transfer.in_flight.as_ref().map(|signed| signed.nonce),
        &Json(&*transfer),
    ];
    let update =
        "UPDATE transfers SET status = $3, nonce = $4, details = $5 WHERE id = $1 AND status = $2";
    match platform.db.execute(update, row).await? {
        0 => Err(Error::conflict(
            "the transfer has just changed: read it again",
        )),
        _ => Ok(()),
    }
}

pub async fn fail(platform: &Platform, transfer: &mut Transfer, reason: &str) -> Result<()> {
    transfer.summary.reason = Some(reason.to_owned());
    advance(platform, transfer, Status::Failed).await
}
