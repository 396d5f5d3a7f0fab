//! The `chains` key: the EVM chains that wallets may use.

use std::fmt;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::Endpoint;

/// Read from a number or from text, and written as text.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(try_from = "Value", into = "String")]
pub struct ChainId(pub u64);

impl ChainId {
    pub const BASE_SEPOLIA: Self = Self(84532);
}

impl TryFrom<Value> for ChainId {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let id = written.as_u64().or_else(|| written.as_str()?.parse().ok());
        let id = id.and_then(NonZeroU64::new).map(|id| Self(id.get()));
        id.ok_or("not a chain's id, such as \"84532\"")
    }
}

impl From<ChainId> for String {
    fn from(id: ChainId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for ChainId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainConfig {
    pub rpc_url: Option<Endpoint>,
    pub usdc: Option<ContractAddress>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ContractAddress(pub [u8; 20]);

impl TryFrom<String> for ContractAddress {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digits = text.strip_prefix("0x");
        let bytes = digits.and_then(|digits| hex::FromHex::from_hex(digits).ok());
        bytes.map(Self).ok_or("expected 0x and 40 hex digits")
    }
}
