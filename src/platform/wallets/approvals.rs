//! The owner's decision on a transfer that is past its spending limit.

use super::chain::Chain;
use super::payment::{self, Handover};
use super::transfer::{Status, Summary, Transfer};
use super::wallet::Wallet;
use super::{ledger, signing};
use crate::platform::Platform;
use crate::platform::api::{Error, Result, check_length};
use crate::platform::db::Sql;

const MAX_AWAITING: i64 = 100;
const MAX_REASON: usize = 1024;

pub async fn check_room(platform: &Platform, wallet: &Wallet) -> Result<()> {
    let count =
        "SELECT count(*) FROM transfers WHERE status = 'awaiting_approval' AND wallet_id = $1";
    if platform.db.first(count, &[&wallet.id]).await? >= Some(MAX_AWAITING) {
        return Err(Error::conflict(format_args!(
            "{MAX_AWAITING} transfers of this wallet await approval already"
        )));
    }
    Ok(())
}

async fn awaiting(platform: &Platform, wallet: &Wallet, id: &str) -> Result<Transfer> {
    let transfer = ledger::get(platform, wallet, id).await?;
    match transfer.summary.status {
        Status::AwaitingApproval => Ok(transfer),
        status => Err(Error::conflict(format_args!(
            "this transfer does not await approval: its status is {}",
            status.name()
        ))),
    }
}

/// If the transfer cannot be signed, such as for a short balance, it goes on waiting.
pub async fn approve(platform: &Platform, mut wallet: Wallet, id: &str) -> Result<Summary> {
    let _lock = wallet.lock(platform).await?;
    let mut transfer = awaiting(platform, &wallet, id).await?;
    wallet.check_can_pay()?;
    let chain = Chain::reach(platform, wallet.chain_id).await?;
    signing::sign(platform, &chain, &wallet, &mut transfer).await?;
    transfer.summary.reason = None;
    let _handover = Handover(platform);
    ledger::advance(platform, &mut transfer, Status::Signed).await?;
    payment::send(platform, &chain, transfer).await
}

pub async fn reject(
    platform: &Platform,
    mut wallet: Wallet,
    id: &str,
    reason: Option<String>,
) -> Result<Summary> {
    check_length("reason", reason.as_deref(), MAX_REASON)?;
    let _lock = wallet.lock(platform).await?;
    let mut transfer = awaiting(platform, &wallet, id).await?;
    transfer.summary.reason = reason;
    ledger::advance(platform, &mut transfer, Status::Rejected).await?;
    Ok(transfer.summary)
}
