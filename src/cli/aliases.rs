//! `sapwood alias`, and aliases wherever a command takes or shows a peer.

use std::collections::BTreeMap;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;

use super::output::{self, Table};
use super::{Api, Client};
use crate::identity::PeerId;
use crate::web::path;

#[derive(clap::Subcommand)]
pub enum Alias {
    /// Give a peer a name of your own, or move a name to another peer
    Set {
        name: String,
        #[arg(value_name = "ID")]
        peer: String,
    },
    /// Forget a name
    Remove { name: String },
    /// List the names
    List,
}

impl Alias {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Entry {
            name: String,
            peer: PeerId,
        }
        let api = &client.api;
        match self {
            Self::Set { name, peer } => {
                let alias = json!({ "name": name, "peer": resolve(api, &peer).await? });
                let reply = api.post("/aliases", &alias).await?;
                client.show(reply, |Entry { name, peer }| {
                    output::line(format_args!("{name} is {peer}"))
                })
            }
            Self::Remove { name } => {
                let target = format!("/aliases/{}", path::encode(&name));
                client.show(api.delete(&target).await?, |Entry { name, peer }| {
                    output::line(format_args!("{name} was {peer}"))
                })
            }
            Self::List => client.show(api.get("/aliases").await?, |Aliases(peers)| {
                let rows = peers.into_iter().map(|(name, id)| [name, id.to_string()]);
                Table::new(["ALIAS", "PEER"], rows)
                    .print("No aliases. Make one with `sapwood alias set NAME ID`.")
            }),
        }
    }
}

/// The peer that an argument names. An id needs no call to the node, and so no key.
pub async fn resolve(api: &Api, peer: &str) -> anyhow::Result<PeerId> {
    if let Ok(id) = peer.trim().parse() {
        return Ok(id);
    }
    let Aliases(peers) = api.get("/aliases").await?;
    peers.get(peer).copied().with_context(|| {
        format!("{peer:?} is neither an id of 64 hex digits nor in `sapwood alias list`")
    })
}

#[derive(Default, Deserialize)]
pub struct Aliases(BTreeMap<String, PeerId>);

impl Aliases {
    /// A caller that may use only the bridge's routes gets none, and sees ids.
    pub async fn for_display(api: &Api) -> Self {
        api.get("/aliases").await.unwrap_or_default()
    }

    pub fn of(&self, peer: PeerId) -> Option<String> {
        let entry = self.0.iter().find(|(_, id)| **id == peer);
        entry.map(|(name, _)| name.clone())
    }

    /// The peer's alias, or else its id. Either can be given back to a command.
    pub fn label(&self, peer: PeerId) -> String {
        self.of(peer).unwrap_or_else(|| peer.to_string())
    }
}
