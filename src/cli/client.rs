//! What every command starts from: the node to call, and the form in which to print.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Api, output, port_owner};
use crate::access::OperatorKey;
use crate::config::Config;
use crate::identity::PeerId;
use crate::store::StateDir;

pub struct Client {
    pub api: Api,
    /// The node's own id.
    pub id: PeerId,
    /// As it was when the command began.
    pub topology: Topology,
    pub json: bool,
    pub max_message_size: u64,
}

#[derive(Deserialize)]
pub struct Topology {
    our_public_key: PeerId,
    pub our_ipv6: String,
    /// Kept as the node wrote them, for `--json`.
    pub peers: Box<RawValue>,
}

impl Client {
    /// Reaches the node that `config` describes, and creates nothing. Where no node has run, it
    /// calls without a key, which a node accepts from its own account.
    pub async fn open(config: &Config, json: bool) -> anyhow::Result<Self> {
        let state = StateDir::find(config)?;
        let key = state.as_ref().map(OperatorKey::load).transpose()?;
        let api = Api::of_node(config, key.as_ref())?;
        if let Some(state) = &state {
            port_owner::check(api.url(), state.path())?;
        }
        let topology: Topology = api.get("/topology").await?;
        let id = topology.our_public_key;
        let expected = state.map(|state| state.identity().clone());
        if let Some(expected) = expected.or(config.identity()?).map(|it| it.id()) {
            ensure!(
                id == expected,
                "the node at {} is {id}, but the state in {} is that of {expected}: \
                 run this in that node's folder, or name its file with --config",
                api.url(),
                config.state_dir.display()
            );
        }
        Ok(Self {
            api,
            id,
            topology,
            json,
            max_message_size: config.max_message_size.into(),
        })
    }

    /// Prints the node's reply whole under `--json`, and otherwise has `print` show it.
    pub fn show<T: DeserializeOwned>(
        &self,
        reply: Box<RawValue>,
        print: impl FnOnce(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        match self.json {
            true => output::json(&reply),
            false => print(parse(&reply)?),
        }
    }
}

pub fn parse<T: DeserializeOwned>(reply: &RawValue) -> anyhow::Result<T> {
    serde_json::from_str(reply.get()).context("unexpected reply")
}
