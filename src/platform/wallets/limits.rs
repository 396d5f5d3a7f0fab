//! How much an agent may spend by itself.

use std::time::Duration;

use alloy_primitives::U256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::Token;
use super::ledger;
use super::transfer::Transfer;
use super::wallet::Wallet;
use crate::platform::Platform;
use crate::platform::api::{Error, Result, Time};
use crate::platform::db::{Json, Params, Sql};

const DAY: u64 = 24 * 3600;
const LONGEST_PERIOD: u64 = 366 * DAY;
const MOST_TRANSFERS: usize = 10_000;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    amount: String,
    #[serde(default = "default_period")]
    period_sec: u64,
    /// Each transfer costs a fee, however small its amount.
    #[serde(default = "default_transfers")]
    max_transfers: usize,
}

fn default_period() -> u64 {
    DAY
}

fn default_transfers() -> usize {
    100
}

/// A limit, and what has been used of it in the period that ends now.
#[derive(Serialize, JsonSchema)]
pub struct Allowance {
    token: Token,
    #[serde(flatten)]
    limit: Limit,
    spent: String,
    remaining: String,
    transfers: usize,
}

pub async fn set(
    platform: &Platform,
    mut wallet: Wallet,
    token: Token,
    mut limit: Limit,
) -> Result<Allowance> {
    limit.amount = token.format(token.parse(&limit.amount)?);
    if !(1..=LONGEST_PERIOD).contains(&limit.period_sec) {
        return Err(Error::bad_request(format_args!(
            "periodSec must be from 1 to {LONGEST_PERIOD}"
        )));
    }
    if limit.max_transfers > MOST_TRANSFERS {
        return Err(Error::bad_request(format_args!(
            "maxTransfers must be at most {MOST_TRANSFERS}"
        )));
    }
    let _lock = wallet.lock(platform).await?;
    let set = "
        INSERT INTO spending_limits VALUES ($1, $2, $3)
        ON CONFLICT (wallet_id, token) DO UPDATE SET details = $3";
    let row: Params = &[&wallet.id, &token.symbol(), &Json(&limit)];
    platform.db.execute(set, row).await?;
    measure(platform, &wallet, token, limit).await
}

pub async fn remove(platform: &Platform, mut wallet: Wallet, token: Token) -> Result<()> {
    let _lock = wallet.lock(platform).await?;
    let remove = "DELETE FROM spending_limits WHERE wallet_id = $1 AND token = $2";
    let row: Params = &[&wallet.id, &token.symbol()];
    platform.db.execute(remove, row).await.map(drop)
}

pub async fn list(platform: &Platform, wallet: &Wallet) -> Result<Vec<Allowance>> {
    let mut all = Vec::new();
    for token in [Token::Usdc, Token::Eth] {
        all.extend(get(platform, wallet, token).await?);
    }
    Ok(all)
}

async fn get(platform: &Platform, wallet: &Wallet, token: Token) -> Result<Option<Allowance>> {
    let find = "SELECT details FROM spending_limits WHERE wallet_id = $1 AND token = $2";
    match (platform.db.first(find, &[&wallet.id, &token.symbol()])).await? {
        Some(Json(limit)) => measure(platform, wallet, token, limit).await.map(Some),
        None => Ok(None),
    }
}

async fn measure(
    platform: &Platform,
    wallet: &Wallet,
    token: Token,
    limit: Limit,
) -> Result<Allowance> {
    let since = Time::now() - Duration::from_secs(limit.period_sec);
    // With more than the most transfers, the limit is used up whatever their amounts.
    let charged = "wallet_id = $1 AND token = $2 AND charged_at > $3 LIMIT $4";
    let params: Params = &[&wallet.id, &token.symbol(), &since, &MOST_TRANSFERS];
    let charged = ledger::select(platform, charged, params).await?;
    let spent: U256 = charged.iter().map(|transfer| transfer.units).sum();
    Ok(Allowance {
        token,
        spent: token.format(spent),
        remaining: token.format(token.parse(&limit.amount)?.saturating_sub(spent)),
        transfers: charged.len(),
        limit,
    })
}

/// Why an agent's transfer must wait for approval, if it must. With no limit, it is refused.
pub async fn objection(
    platform: &Platform,
    wallet: &Wallet,
    transfer: &Transfer,
) -> Result<Option<String>> {
    let token = transfer.summary.token;
    let Some(allowance) = get(platform, wallet, token).await? else {
        return Err(Error::forbidden(format_args!(
            "an agent can move no {token} until its owner sets it a spending limit, with \
             PUT /v1/wallets/{}/limits/{token}",
            wallet.id
        )));
    };
    let (limit, remaining) = (allowance.limit, allowance.remaining);
    let excess = if transfer.units > token.parse(&remaining)? {
        format!("{} {token}, of which {remaining} is left", limit.amount)
    } else if allowance.transfers >= limit.max_transfers {
        format!("{} transfers", limit.max_transfers)
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "the owner must approve this: the limit in {} s is {excess}",
        limit.period_sec
    )))
}
