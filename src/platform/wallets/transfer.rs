//! One transfer: what was asked for, and how far it has come.

use alloy_primitives::{Address, B256, Bytes, U256};
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::Token;
use super::wallet::{checksummed, parse_address};
use crate::platform::api::{Error, Result, Time, new_id};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TransferStatus")]
pub enum Status {
    AwaitingApproval,
    Rejected,
    /// Stored, but the chain has not yet said that it has it.
    Signed,
    Sent,
    Confirmed,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::AwaitingApproval => "awaiting_approval",
            Self::Rejected => "rejected",
            Self::Signed => "signed",
            Self::Sent => "sent",
            Self::Confirmed => "confirmed",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Spender {
    Owner,
    /// A tool call or an agent's key. Spending limits hold for these.
    Agent,
}

/// A request, in either spelling.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    #[serde(alias = "toAddress")]
    to: String,
    amount: String,
    #[serde(alias = "tokenSymbol")]
    token: Option<Token>,
}

/// What callers see.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Transfer")]
pub struct Summary {
    pub transfer_id: String,
    pub wallet_id: String,
    #[serde(serialize_with = "checksummed")]
    #[schemars(with = "String")]
    pub to: Address,
    pub amount: String,
    pub token: Token,
    pub requested_by: Spender,
    pub status: Status,
    #[schemars(with = "Option<String>")]
    pub tx_hash: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub created_at: Time,
}

#[derive(Deserialize, Serialize)]
pub struct Transfer {
    pub summary: Summary,
    pub units: U256,
    pub charged_at: Option<Time>,
    /// From the signing until the chain has mined or refused it.
    pub in_flight: Option<Signed>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Signed {
    pub nonce: u64,
    pub hash: B256,
    pub bytes: Bytes,
    /// In wei.
    pub highest_fee: U256,
}

impl Transfer {
    pub fn new(wallet_id: &str, order: &Order, requested_by: Spender) -> Result<Self> {
        let to = parse_address("to", &order.to)?;
        let token = order.token.unwrap_or_default();
        let units = token.parse(&order.amount)?;
        if units.is_zero() {
            return Err(Error::bad_request("amount must be above zero"));
        }
        let summary = Summary {
            transfer_id: new_id(),
            wallet_id: wallet_id.to_owned(),
            to,
            amount: token.format(units),
            token,
            requested_by,
            status: Status::AwaitingApproval,
            tx_hash: None,
            reason: None,
            created_at: Time::now(),
        };
        Ok(Self {
            summary,
            units,
            charged_at: None,
            in_flight: None,
        })
    }

    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        let (a, b) = (&self.summary, &other.summary);
        (&a.wallet_id, a.to, a.token, self.units) == (&b.wallet_id, b.to, b.token, other.units)
    }

    /// The most that it may still take from the wallet's balance of `token`.
    pub fn claim(&self, token: Token) -> U256 {
        let fee = self.in_flight.as_ref().filter(|_| token == Token::Eth);
        let fee = fee.map_or(U256::ZERO, |signed| signed.highest_fee);
        match self.summary.token == token {
            true => fee + self.units,
            false => fee,
        }
    }

    /// What whoever asked for it is told: an error if it will never be paid.
    pub fn into_reply(self) -> Result<Summary> {
        let (status, outcome) = match self.summary.status {
            Status::Rejected => (StatusCode::CONFLICT, "was rejected"),
            Status::Failed => (StatusCode::BAD_GATEWAY, "failed"),
            _ => return Ok(self.summary),
        };
        let id = self.summary.transfer_id;
        let reason = self.summary.reason.as_deref().unwrap_or("no reason given");
        let message = format_args!("transfer {id} {outcome}: {reason}");
        Err(Error::new(status, message))
    }
}
