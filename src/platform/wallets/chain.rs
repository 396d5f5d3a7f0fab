//! What wallets ask of a chain.

use alloy_primitives::{Address, B256, Bytes, U64, U128, U256, address};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::amount::Token;
use super::rpc::{Failure, Rpc};
use crate::config::ChainId;
use crate::platform::Platform;
use crate::platform::api::{Error, Result};

const BASE_SEPOLIA_USDC: Address = address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e");

/// The selectors of ERC-20's functions.
const BALANCE_OF: [u8; 4] = [0x70, 0xa0, 0x82, 0x31];
const DECIMALS: [u8; 4] = [0x31, 0x3c, 0xe5, 0x67];
const TRANSFER: [u8; 4] = [0xa9, 0x05, 0x9c, 0xbb];

pub struct Chain<'a> {
    rpc: Rpc<'a>,
    usdc: Option<Address>,
    /// The newest block when this was made. Balances and counts are all read there, so they agree.
    block: Block,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    number: U64,
    base_fee_per_gas: Option<U128>,
}

/// What a transaction does.
pub struct Call {
    pub to: Address,
    pub value: U256,
    pub input: Bytes,
}

/// In wei for each unit of gas.
pub struct Fees {
    pub most: u128,
    pub tip: u128,
}

fn unconfigured(id: ChainId, what: &str, setting: &str) -> Error {
    Error::bad_gateway(format_args!(
        "chain {id} has no {what}: the operator must add \"chains\": {{\"{id}\": {{{setting}}}}} \
         to the node's config"
    ))
}

impl<'a> Chain<'a> {
    pub async fn reach(platform: &'a Platform, id: ChainId) -> Result<Self> {
        let config = platform.config().chains.get(&id);
        let url = config.and_then(|config| config.rpc_url.as_ref());
        let rpc = Rpc {
            outbound: &platform.outbound,
            url: url.ok_or_else(|| unconfigured(id, "RPC URL", r#""rpc_url": "https://…""#))?,
            chain: id,
        };
        let (served, block): (U64, _) = tokio::try_join!(
            rpc.call("eth_chainId", json!([])),
            rpc.call("eth_getBlockByNumber", json!(["latest", false])),
        )?;
        if served != U64::from(id.0) {
            return Err(Error::bad_gateway(format_args!(
                "the `rpc_url` of chain {id} leads to chain {served}"
            )));
        }
        let usdc = config.and_then(|config| Some(Address::from(config.usdc?.0)));
        let usdc = usdc.or((id == ChainId::BASE_SEPOLIA).then_some(BASE_SEPOLIA_USDC));
        Ok(Self { rpc, usdc, block })
    }

    pub fn has_usdc(&self) -> bool {
        self.usdc.is_some()
    }

    fn usdc(&self) -> Result<Address> {
        let setting = r#""rpc_url": …, "usdc": "0x…""#;
        (self.usdc).ok_or_else(|| unconfigured(self.rpc.chain, "USDC address", setting))
    }

    pub async fn balance(&self, holder: Address, token: Token) -> Result<U256> {
        if token == Token::Eth {
            let params = json!([holder, self.block.number]);
            return Ok(self.rpc.call("eth_getBalance", params).await?);
        }
        let contract = self.usdc()?;
        let view = |data: Vec<u8>| {
            let params = json!([{"to": contract, "data": Bytes::from(data)}, self.block.number]);
            self.rpc.call::<Bytes>("eth_call", params)
        };
        let (balance, places) = tokio::try_join!(
            view([&BALANCE_OF[..], &holder.into_word()[..]].concat()),
            view(DECIMALS.to_vec()),
        )?;
        // With other places, every amount would be wrong by a power of ten.
        let is_usdc = U256::try_from_be_slice(&places) == Some(U256::from(token.places()));
        let balance = U256::try_from_be_slice(&balance).filter(|_| is_usdc);
        balance.ok_or_else(|| {
            Error::bad_gateway(format_args!(
                "chain {} has no token of 6 decimals at {contract}: check `usdc` under `chains`",
                self.rpc.chain
            ))
        })
    }

    /// How many of the sender's transactions have been mined.
    pub async fn mined(&self, sender: Address) -> Result<u64> {
        self.count(json!([sender, self.block.number])).await
    }

    /// How many have been mined, or wait in order at the server.
    pub async fn queued(&self, sender: Address) -> Result<u64> {
        self.count(json!([sender, "pending"])).await
    }

    async fn count(&self, params: Value) -> Result<u64> {
        let count: U64 = self.rpc.call("eth_getTransactionCount", params).await?;
        Ok(count.to())
    }

    pub fn call_for(&self, token: Token, to: Address, units: U256) -> Result<Call> {
        let (to, value, input) = match token {
            Token::Eth => (to, units, Vec::new()),
            Token::Usdc => {
                let input = [&TRANSFER[..], &to.into_word()[..], &B256::from(units)[..]];
                (self.usdc()?, U256::ZERO, input.concat())
            }
        };
        let input = input.into();
        Ok(Call { to, value, input })
    }

    pub async fn gas(&self, from: Address, call: &Call) -> Result<u64> {
        let call = json!({"from": from, "to": call.to, "value": call.value, "data": call.input});
        let gas: U64 = self.rpc.call("eth_estimateGas", json!([call])).await?;
        Ok(gas.to())
    }

    /// Enough for the base fee to double first.
    pub async fn fees(&self) -> Result<Fees> {
        let chain = self.rpc.chain;
        let legacy = || Error::bad_gateway(format_args!("chain {chain} lacks EIP-1559 fees"));
        let base: u128 = self.block.base_fee_per_gas.ok_or_else(legacy)?.to();
        let tip: U128 = (self.rpc.call("eth_maxPriorityFeePerGas", json!([]))).await?;
        Ok(Fees {
            most: base.saturating_mul(2).saturating_add(tip.to()),
            tip: tip.to(),
        })
    }

    pub async fn broadcast(&self, signed: &Bytes) -> Result<(), Failure> {
        let sent = self.rpc.call("eth_sendRawTransaction", json!([signed]));
        sent.await.map(|_: B256| ())
    }

    /// Whether the transaction has been mined, or waits to be.
    pub async fn knows(&self, hash: B256) -> Result<bool> {
        let found = self.rpc.call("eth_getTransactionByHash", json!([hash]));
        Ok(found.await.map(|it: Option<IgnoredAny>| it.is_some())?)
    }

    /// Whether the transaction succeeded, once it has been mined.
    pub async fn outcome(&self, hash: B256) -> Result<Option<bool>> {
        #[derive(Deserialize)]
        struct Receipt {
            status: U64,
        }
        let receipt: Option<Receipt> =
            (self.rpc.call("eth_getTransactionReceipt", json!([hash]))).await?;
        Ok(receipt.map(|receipt| !receipt.status.is_zero()))
    }
}
