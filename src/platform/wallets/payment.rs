//! From a request for a transfer to its broadcast.

use std::sync::Arc;

use ring::digest::{SHA256, digest};

use super::chain::Chain;
use super::transfer::{Order, Spender, Status, Summary, Transfer};
use super::wallet::Wallet;
use super::{approvals, courier, ledger, limits, signing};
use crate::platform::Platform;
use crate::platform::api::{Error, Result, Time};

pub async fn request(
    platform: &Arc<Platform>,
    mut wallet: Wallet,
    order: &Order,
    spender: Spender,
    idempotency_key: Option<&str>,
) -> Result<Summary> {
    let mut transfer = Transfer::new(&wallet.id, order, spender)?;
    // The key is the agent's, since a repeated tool call may find another wallet to be its first.
    let key = idempotency_key.map(|key| format!("{} {key}", wallet.agent_id));
    let key = key.map(|key| digest(&SHA256, key.as_bytes()));
    let key = key.as_ref().map(AsRef::as_ref);

    let _lock = wallet.lock(platform).await?;
    if let Some(key) = key
        && let Some(first) =
            (ledger::select(platform, "idempotency_key = $1", &[&key]).await?).pop()
    {
        if !first.asks_the_same_as(&transfer) {
            return Err(Error::conflict(
                "this Idempotency-Key has been used for a different transfer",
            ));
        }
        return repeat(platform, &wallet, first).await;
    }
    wallet.check_can_pay()?;
    if spender == Spender::Agent {
        if let Some(reason) = limits::objection(platform, &wallet, &transfer).await? {
            approvals::check_room(platform, &wallet).await?;
            transfer.summary.reason = Some(reason);
            ledger::insert(platform, &transfer, key).await?;
            return transfer.into_reply();
        }
        transfer.charged_at = Some(Time::now());
    }
    let chain = Chain::reach(platform, wallet.chain_id).await?;
    signing::sign(platform, &chain, &wallet, &mut transfer).await?;
    transfer.summary.status = Status::Signed;
    let _handover = Handover(platform);
    ledger::insert(platform, &transfer, key).await?;
    send(platform, &chain, transfer).await
}

/// Answers a request that has been made before. Nothing is signed here.
async fn repeat(platform: &Platform, wallet: &Wallet, mut first: Transfer) -> Result<Summary> {
    match first.summary.status {
        Status::Signed => {
            let _handover = Handover(platform);
            let chain = Chain::reach(platform, wallet.chain_id).await;
            let chain = chain.map_err(|error| unsent(&first, &error))?;
            return send(platform, &chain, first).await;
        }
        // The server that refused it may have passed it on all the same.
        Status::Failed => {
            let chain = Chain::reach(platform, wallet.chain_id).await?;
            courier::conclude(platform, &chain, &mut first).await?;
        }
        _ => {}
    }
    first.into_reply()
}

/// Broadcasts a transfer that has been signed and stored.
pub async fn send(
    platform: &Platform,
    chain: &Chain<'_>,
    mut transfer: Transfer,
) -> Result<Summary> {
    let attempt = async {
        platform.db.flush().await?;
        courier::deliver(platform, chain, &mut transfer).await
    };
    attempt.await.map_err(|error| unsent(&transfer, &error))?;
    transfer.into_reply()
}

fn unsent(transfer: &Transfer, cause: &Error) -> Error {
    Error::bad_gateway(format_args!(
        "{cause}. Transfer {} is signed, and the node will keep sending it: do not ask for it \
         again, except with the same Idempotency-Key",
        transfer.summary.transfer_id
    ))
}

/// Has the courier look for unsent transfers when dropped, even if the caller has left midway.
pub struct Handover<'a>(pub &'a Platform);

impl Drop for Handover<'_> {
    fn drop(&mut self) {
        self.0.courier.wake();
    }
}
