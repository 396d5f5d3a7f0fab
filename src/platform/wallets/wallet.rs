//! A wallet and its key.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, B256};
use k256::ecdsa::SigningKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::amount::Token;
use super::chain::Chain;
use crate::config::{ChainId, Secret};
use crate::platform::Platform;
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{Actor, Error, Result, Time, check_length, new_id};
use crate::platform::db::{Json, Lock, Param, Params, Sql};

const MAX_WALLETS_EACH: i64 = 1000;
const MAX_LABEL: usize = 256;

/// How long a request waits for those ahead of it on one wallet.
const MAX_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "WalletType")]
pub enum Kind {
    #[default]
    Eoa,
    External,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wallet {
    pub id: String,
    wallet_id: String,
    pub agent_id: AgentId,
    wallet_type: Kind,
    #[serde(serialize_with = "checksummed")]
    #[schemars(with = "String")]
    pub address: Address,
    pub chain_id: ChainId,
    label: String,
    is_active: bool,
    created_at: Time,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewWallet {
    agent_id: AgentId,
    wallet_type: Option<Kind>,
    label: Option<String>,
    chain_id: Option<ChainId>,
    external_address: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Balance {
    wallet_id: String,
    #[serde(serialize_with = "checksummed")]
    #[schemars(with = "String")]
    address: Address,
    /// Null on a chain with no USDC address.
    usdc: Option<String>,
    native: String,
    chain_id: u64,
}

pub fn checksummed<S: serde::Serializer>(address: &Address, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(address)
}

/// Mixed case is a checksum (EIP-55), which catches a mistyped digit.
pub fn parse_address(field: &str, text: &str) -> Result<Address> {
    let fault = |rule| Error::bad_request(format_args!("{field} must be {rule}"));
    let digits = text.strip_prefix("0x").filter(|digits| digits.len() == 40);
    let address = digits.and_then(|digits| digits.parse::<Address>().ok());
    let address = address.ok_or_else(|| fault("an address: 0x and 40 hex digits"))?;
    let has = |case: fn(&u8) -> bool| text.as_bytes()[2..].iter().any(case);
    if has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase) && address.to_string() != text {
        return Err(fault("an address with a right checksum: check each digit"));
    }
    if address.is_zero() {
        return Err(fault("an address other than zero"));
    }
    Ok(address)
}

pub async fn create(platform: &Arc<Platform>, actor: &Actor, new: NewWallet) -> Result<Wallet> {
    let agent = agents::owned(platform, actor, &new.agent_id).await?;
    check_length("label", new.label.as_deref(), MAX_LABEL)?;
    let (id, wallet_type) = (new_id(), new.wallet_type.unwrap_or_default());
    let (address, sealed) = match (wallet_type, new.external_address) {
        (Kind::External, Some(text)) => (parse_address("externalAddress", &text)?, None),
        (Kind::Eoa, None) => {
            let (address, key) = new_key();
            (address, Some(platform.vault.seal(&id, &key)))
        }
        _ => {
            return Err(Error::bad_request(
                "externalAddress and the walletType \"external\" go together",
            ));
        }
    };
    let count = "SELECT count(*) FROM wallets WHERE agent_id = $1";
    if platform.db.first(count, &[&new.agent_id]).await? >= Some(MAX_WALLETS_EACH) {
        return Err(Error::conflict(format_args!(
            "an agent can have {MAX_WALLETS_EACH} wallets"
        )));
    }
    let wallet = Wallet {
        wallet_id: id.clone(),
        id,
        agent_id: new.agent_id,
        wallet_type,
        address,
        chain_id: new.chain_id.unwrap_or(ChainId::BASE_SEPOLIA),
        label: new.label.unwrap_or_else(|| "Primary".into()),
        is_active: true,
        created_at: Time::now(),
    };
    let insert = "INSERT INTO wallets VALUES ($1, $2, $3, 1, $4, $5)";
    let owner = agent.owner.key();
    let row: Params = &[
        &wallet.id,
        &wallet.agent_id,
        &owner,
        &Json(&wallet),
        &sealed,
    ];
    platform.db.execute(insert, row).await?;
    platform.db.flush().await?;
    Ok(wallet)
}

fn new_key() -> (Address, Secret) {
    loop {
        let bytes = B256::from(rand::random::<[u8; 32]>());
        if let Ok(key) = SigningKey::from_slice(&bytes[..]) {
            let secret = Secret::new(bytes.to_string());
            return (Address::from_private_key(&key), secret);
        }
    }
}

/// Each with its owner, oldest first.
async fn select(
    platform: &Platform,
    filter: &str,
    id: &dyn Param,
) -> Result<Vec<(Wallet, String)>> {
    let find = format!(
        "SELECT w.details, coalesce(a.owner, w.owner)
         FROM wallets w LEFT JOIN agents a ON a.id = w.agent_id WHERE {filter} = $1 ORDER BY w.id"
    );
    let rows = platform.db.all(&find, &[id]).await?.into_iter();
    Ok(rows.map(|(Json(wallet), owner)| (wallet, owner)).collect())
}

/// With its owner.
pub async fn get(platform: &Platform, id: &str) -> Result<(Wallet, String)> {
    let found = select(platform, "w.id", &id).await?.pop();
    found.ok_or_else(|| Error::not_found("wallet", id))
}

pub async fn owned(platform: &Platform, actor: &Actor, id: &str) -> Result<Wallet> {
    let (wallet, owner) = get(platform, id).await?;
    actor.check(&owner, "wallet").map(|()| wallet)
}

/// Oldest first. Those of an agent that has been deleted are still listed.
pub async fn of_agent(
    platform: &Arc<Platform>,
    actor: &Actor,
    agent: &AgentId,
) -> Result<Vec<Wallet>> {
    let found = select(platform, "w.agent_id", agent).await?;
    match found.last() {
        Some((_, owner)) => actor.check(owner, "agent")?,
        None => drop(agents::owned(platform, actor, agent).await?),
    }
    Ok(found.into_iter().map(|(wallet, _)| wallet).collect())
}

/// The agent's first active wallet.
pub async fn primary(
    platform: &Arc<Platform>,
    actor: &Actor,
    agent: &AgentId,
) -> Result<Option<Wallet>> {
    let all = of_agent(platform, actor, agent).await?;
    Ok(all.into_iter().find(|wallet| wallet.is_active))
}

pub async fn has_active(platform: &Arc<Platform>, agent: &AgentId) -> Result<bool> {
    let find = "SELECT active FROM wallets WHERE agent_id = $1 AND active = 1 LIMIT 1";
    Ok(platform.db.first(find, &[agent]).await?.unwrap_or(false))
}

impl Wallet {
    /// Waits for the wallet's lock, and then reads the wallet again.
    pub async fn lock(&mut self, platform: &Platform) -> Result<Lock> {
        let name = format!("wallet {}", self.id);
        let lock = tokio::time::timeout(MAX_WAIT, platform.locks.acquire(&name)).await;
        let busy = |_| Error::conflict("the wallet is busy with other transfers: nothing was done");
        let lock = lock.map_err(busy)??;
        *self = get(platform, &self.id).await?.0;
        Ok(lock)
    }

    pub async fn deactivate(mut self, platform: &Platform) -> Result<()> {
        let _lock = self.lock(platform).await?;
        self.is_active = false;
        let update = "UPDATE wallets SET active = 0, details = $2 WHERE id = $1";
        platform
            .db
            .execute(update, &[&self.id, &Json(&self)])
            .await?;
        Ok(())
    }

    pub fn check_can_pay(&self) -> Result<()> {
        match (self.is_active, self.wallet_type) {
            (false, _) => Err(Error::bad_request("this wallet is inactive")),
            (_, Kind::External) => Err(keyless()),
            (true, Kind::Eoa) => Ok(()),
        }
    }

    /// As 0x and 64 hex digits.
    pub async fn private_key(&self, platform: &Platform) -> Result<Secret> {
        let find = "SELECT private_key FROM wallets WHERE id = $1";
        let sealed: Option<Option<Vec<u8>>> = platform.db.first(find, &[&self.id]).await?;
        (platform.vault).unseal(&self.id, &sealed.flatten().ok_or_else(keyless)?)
    }

    pub async fn balance(&self, platform: &Platform) -> Result<Balance> {
        let chain = Chain::reach(platform, self.chain_id).await?;
        let of = async |token: Token| {
            let units = chain.balance(self.address, token).await?;
            Result::<_>::Ok(token.format(units))
        };
        Ok(Balance {
            wallet_id: self.id.clone(),
            address: self.address,
            usdc: match chain.has_usdc() {
                true => Some(of(Token::Usdc).await?),
                false => None,
            },
            native: of(Token::Eth).await?,
            chain_id: self.chain_id.0,
        })
    }
}

fn keyless() -> Error {
    Error::bad_request("this wallet only watches an external address, and has no key")
}
