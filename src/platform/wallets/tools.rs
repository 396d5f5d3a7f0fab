//! The built-in tools with which an agent uses its own wallets.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::transfer::{Order, Spender};
use super::wallet::{self, Wallet};
use super::{limits, payment};
use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::platform::tools::{Builtin, Invocation};
use crate::web::json::convert;

pub const BALANCE: Builtin = Builtin {
    name: "wallet_balance",
    description: "Get your wallet's address, its USDC and ETH, and how much of each you may spend.",
    parameters: || json!({"type": "object", "properties": {"walletId": wallet_id()}}),
    is_offered: |platform, _, agent| {
        Box::pin(async move {
            match agent {
                Some(agent) => wallet::has_active(platform, agent).await,
                None => Ok(false),
            }
        })
    },
    call: |platform, arguments, invocation| Box::pin(balance(platform, arguments, invocation)),
};

pub const TRANSFER: Builtin = Builtin {
    name: "wallet_transfer",
    description: "Send USDC or ETH from your wallet. This cannot be undone. Past your spending \
                  limit, the status is awaiting_approval and your owner decides: do not ask again.",
    parameters: || {
        json!({
            "type": "object",
            "properties": {
                "to": {"type": "string", "description": "The recipient's 0x address"},
                "amount": {"type": "string", "description": "A decimal such as \"5.25\""},
                "token": {"type": "string", "enum": ["USDC", "ETH"]},
                "walletId": wallet_id(),
            },
            "required": ["to", "amount"],
        })
    },
    is_offered: BALANCE.is_offered,
    call: |platform, arguments, invocation| Box::pin(transfer(platform, arguments, invocation)),
};

fn wallet_id() -> Value {
    json!({"type": "string", "description": "Leave out for your primary wallet"})
}

/// An agent reaches only its own wallets, not those of its owner's other agents.
async fn chosen(
    platform: &Arc<Platform>,
    arguments: &Value,
    invocation: &Invocation,
) -> Result<Wallet> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Choice {
        wallet_id: Option<String>,
    }
    let (agent, actor) = (invocation.own_agent()?, invocation.owner.actor());
    let Choice { wallet_id } = convert(arguments.clone())?;
    let Some(id) = wallet_id.filter(|id| !id.is_empty()) else {
        let primary = wallet::primary(platform, &actor, agent).await?;
        return primary.ok_or_else(|| Error::conflict("this agent has no active wallet"));
    };
    let mut own = wallet::of_agent(platform, &actor, agent).await?.into_iter();
    let named = own.find(|wallet| wallet.id == id);
    named.ok_or_else(|| Error::not_found("wallet of this agent with the id", &id))
}

async fn balance(
    platform: &Arc<Platform>,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    let wallet = chosen(platform, &arguments, invocation).await?;
    let mut balance = json!(wallet.balance(platform).await?);
    balance["spendingLimits"] = json!(limits::list(platform, &wallet).await?);
    Ok(balance)
}

async fn transfer(
    platform: &Arc<Platform>,
    arguments: Value,
    invocation: &Invocation,
) -> Result<Value> {
    let wallet = chosen(platform, &arguments, invocation).await?;
    let order: Order = convert(arguments)?;
    let key = invocation.idempotency_key.as_deref();
    let summary = payment::request(platform, wallet, &order, Spender::Agent, key).await?;
    Ok(json!(summary))
}
