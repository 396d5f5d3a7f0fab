//! Getting signed transactions onto the chain, and learning what became of them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::chain::Chain;
use super::ledger;
use super::rpc::Failure;
use super::transfer::{Status, Transfer};
use super::wallet::{self, Wallet};
use crate::platform::Platform;
use crate::platform::api::Result;
use crate::platform::db::Sql;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The task that sends what a crash or an unreachable chain has left unsent.
#[derive(Default)]
pub struct Courier(Notify);

impl Courier {
    pub fn wake(&self) {
        self.0.notify_one();
    }
}

pub fn start(platform: &Arc<Platform>) {
    let shared = platform.clone();
    platform.spawn(async move {
        loop {
            let mut pause = FIRST_PAUSE;
            while let Err(error) = Box::pin(send_unsent(&shared)).await {
                tracing::warn!("a signed transfer has yet to be sent: {error}");
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
            shared.courier.0.notified().await;
        }
    });
}

async fn send_unsent(platform: &Platform) -> Result<()> {
    let unsent = "SELECT DISTINCT wallet_id FROM transfers WHERE status = 'signed'";
    let mut outcome = Ok(());
    for id in platform.db.all::<String>(unsent, &[]).await? {
        let (mut wallet, _) = wallet::get(platform, &id).await?;
        outcome = outcome.and(refresh(platform, &mut wallet).await);
    }
    outcome
}

/// Brings the wallet's transfers up to date. It calls the chain only if some are in flight.
pub(super) async fn refresh(platform: &Platform, wallet: &mut Wallet) -> Result<()> {
    if ledger::in_flight(platform, wallet).await?.is_empty() {
        return Ok(());
    }
    let chain = Chain::reach(platform, wallet.chain_id).await?;
    let _lock = wallet.lock(platform).await?;
    settle(platform, &chain, wallet).await.map(drop)
}

/// Records the transfers that have been mined, and sends again those that the chain lacks. Gives
/// those that are still in flight, in the order of their nonces.
pub(super) async fn settle(
    platform: &Platform,
    chain: &Chain<'_>,
    wallet: &Wallet,
) -> Result<Vec<Transfer>> {
    let mut transfers = ledger::in_flight(platform, wallet).await?;
    if transfers.is_empty() {
        return Ok(transfers);
    }
    let sender = wallet.address;
    let (mined, queued) = tokio::try_join!(chain.mined(sender), chain.queued(sender))?;
    for transfer in &mut transfers {
        let Some(signed) = &transfer.in_flight else {
            continue;
        };
        if signed.nonce < mined {
            conclude(platform, chain, transfer).await?;
        } else if signed.nonce >= queued || transfer.summary.status == Status::Signed {
            deliver(platform, chain, transfer).await?;
        }
    }
    transfers.retain(|transfer| transfer.in_flight.is_some());
    Ok(transfers)
}

/// Records the end of a transfer whose nonce has been used, or that was thought to have failed.
pub(super) async fn conclude(
    platform: &Platform,
    chain: &Chain<'_>,
    transfer: &mut Transfer,
) -> Result<()> {
    let Some(hash) = transfer.summary.tx_hash else {
        return Ok(());
    };
    match chain.outcome(hash).await? {
        Some(true) => {
            transfer.summary.reason = None;
            ledger::advance(platform, transfer, Status::Confirmed).await
        }
        Some(false) => ledger::fail(platform, transfer, "the chain reverted it").await,
        None if transfer.summary.status == Status::Failed => Ok(()),
        // A server may count a block before it has that block's receipts.
        None if chain.knows(hash).await? => mark_sent(platform, transfer).await,
        None => ledger::fail(platform, transfer, "another transaction took its nonce").await,
    }
}

/// Broadcasts the stored bytes. An error leaves it open whether they arrived.
pub(super) async fn deliver(
    platform: &Platform,
    chain: &Chain<'_>,
    transfer: &mut Transfer,
) -> Result<()> {
    let Some(signed) = &transfer.in_flight else {
        return Ok(());
    };
    match chain.broadcast(&signed.bytes).await {
        Ok(()) => mark_sent(platform, transfer).await,
        Err(failure @ Failure::Unreachable(..)) => Err(failure.into()),
        Err(refusal) => {
            let reason = refusal.to_string();
            // A server also refuses what it has already.
            if reason.contains("already known") || chain.knows(signed.hash).await? {
                return mark_sent(platform, transfer).await;
            }
            match transfer.summary.status {
                // Other servers may hold it still, so it keeps its nonce.
                Status::Sent => Ok(()),
                _ => ledger::fail(platform, transfer, &reason).await,
            }
        }
    }
}

async fn mark_sent(platform: &Platform, transfer: &mut Transfer) -> Result<()> {
    match transfer.summary.status {
        Status::Sent => Ok(()),
        _ => ledger::advance(platform, transfer, Status::Sent).await,
    }
}
