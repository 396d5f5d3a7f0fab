//! Making the transaction for a transfer.

use alloy_consensus::crypto::secp256k1::sign_message;
use alloy_consensus::{SignableTransaction, TxEip1559};
use alloy_eips::eip2718::Encodable2718;
use alloy_primitives::U256;

use super::amount::Token;
use super::chain::Chain;
use super::courier;
use super::transfer::{Signed, Transfer};
use super::wallet::Wallet;
use crate::platform::Platform;
use crate::platform::api::{Error, Result};

/// What moving ETH to an account without code takes.
const PLAIN_GAS: u64 = 21_000;

/// Transactions ahead of this one may change what it finds, such as by emptying a token balance
/// that it must then create anew. Gas that is not used is not paid for.
const SPARE_GAS: u64 = 40_000;

/// A recipient's code must not be able to burn the wallet's ETH.
const MAX_GAS: u64 = 1_000_000;

const MAX_IN_FLIGHT: usize = 256;

/// Signs `transfer` if the wallet can pay for it after all those in flight. Stores nothing.
pub async fn sign(
    platform: &Platform,
    chain: &Chain<'_>,
    wallet: &Wallet,
    transfer: &mut Transfer,
) -> Result<()> {
    let ahead = courier::settle(platform, chain, wallet).await?;
    if ahead.len() >= MAX_IN_FLIGHT {
        return Err(Error::conflict(format_args!(
            "{MAX_IN_FLIGHT} transfers of this wallet have yet to be mined: try again later"
        )));
    }
    let funds = async |token| {
        let claimed: U256 = ahead.iter().map(|other| other.claim(token)).sum();
        let balance = chain.balance(wallet.address, token).await?;
        Result::<_>::Ok(balance.saturating_sub(claimed))
    };
    let (token, units) = (transfer.summary.token, transfer.units);
    let (available, ether, fees, queued) = tokio::try_join!(
        funds(token),
        funds(Token::Eth),
        chain.fees(),
        chain.queued(wallet.address),
    )?;
    require(token, units, available, "")?;

    let call = chain.call_for(token, transfer.summary.to, units)?;
    let gas_limit = match chain.gas(wallet.address, &call).await? {
        PLAIN_GAS => PLAIN_GAS,
        gas @ ..=MAX_GAS => gas + SPARE_GAS,
        gas => {
            return Err(Error::conflict(format_args!(
                "this transfer would take {gas} gas, and the most allowed is {MAX_GAS}"
            )));
        }
    };
    let highest_fee = U256::from(gas_limit) * U256::from(fees.most);
    require(Token::Eth, call.value + highest_fee, ether, " with its fee")?;

    // A transfer that failed may have left a gap, behind which the others wait.
    let taken = ahead.iter().filter_map(|other| other.in_flight.as_ref());
    let nonce = taken.fold(queued, |free, it| free + u64::from(it.nonce == free));
    let transaction = TxEip1559 {
        chain_id: wallet.chain_id.0,
        nonce,
        gas_limit,
        max_fee_per_gas: fees.most,
        max_priority_fee_per_gas: fees.tip,
        to: call.to.into(),
        value: call.value,
        input: call.input,
        ..TxEip1559::default()
    };
    let key = wallet.private_key(platform).await?.reveal().parse().ok();
    let signature = key.and_then(|key| sign_message(key, transaction.signature_hash()).ok());
    let signature = signature.ok_or_else(|| Error::internal("a wallet's key is damaged"))?;
    let signed = transaction.into_signed(signature);
    transfer.summary.tx_hash = Some(*signed.hash());
    transfer.in_flight = Some(Signed {
        nonce,
        hash: *signed.hash(),
        bytes: signed.encoded_2718().into(),
        highest_fee,
    });
    Ok(())
}

fn require(token: Token, needed: U256, available: U256, note: &str) -> Result<()> {
    if needed <= available {
        return Ok(());
    }
    Err(Error::conflict(format_args!(
        "insufficient {token} balance: this transfer needs {}{note}, and the wallet has {} to spend",
        token.format(needed),
        token.format(available),
    )))
}
