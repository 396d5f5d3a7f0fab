//! `sapwood grant`, `sapwood revoke` and `sapwood grants`.

use serde_json::json;
use serde_json::value::RawValue;

use super::Client;
use super::aliases::{self, Aliases};
use super::output::{self, Table};
use crate::access::{self, Scope};

#[derive(clap::Args)]
pub struct Grant {
    /// The peer's id or alias
    peer: String,

    /// What it may use: service:NAME, agent:ID, a2a, platform, sandbox, or terminals (which gives
    /// a shell on this machine, as the user who runs the node)
    #[arg(required = true, value_name = "SCOPE")]
    scopes: Vec<Scope>,
}

impl Grant {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        change(client, &self.peer, true, &self.scopes).await?;
        if self.scopes.contains(&Scope::Terminals) {
            output::note(
                "`terminals` gives this peer a shell on this machine, as the user who runs the \
                 node. It can read and change all that this user can, the node's keys included.",
            );
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Revoke {
    /// The peer's id or alias
    peer: String,

    /// What it may no longer use [default: all that it can use now]
    #[arg(value_name = "SCOPE")]
    scopes: Vec<Scope>,
}

impl Revoke {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        change(client, &self.peer, false, &self.scopes).await
    }
}

pub async fn list(client: &Client) -> anyhow::Result<()> {
    let reply = client.api.get("/grants").await?;
    show(client, reply, "Nothing has been granted or revoked.").await
}

async fn change(
    client: &Client,
    peer: &str,
    granted: bool,
    scopes: &[Scope],
) -> anyhow::Result<()> {
    let peer = aliases::resolve(&client.api, peer).await?;
    let change = json!({ "peer": peer, "granted": granted, "scopes": scopes });
    let reply = client.api.post("/grants", &change).await?;
    show(client, reply, "That peer had nothing to revoke.").await
}

async fn show(client: &Client, reply: Box<RawValue>, if_none: &str) -> anyhow::Result<()> {
    let aliases = Aliases::for_display(&client.api).await;
    let row = |grant: &access::Grant| {
        let verb = if grant.granted { "granted" } else { "revoked" };
        [
            verb.into(),
            aliases.label(grant.peer),
            grant.scope.to_string(),
        ]
    };
    client.show(reply, |grants: Vec<access::Grant>| {
        Table::plain(grants.iter().map(row)).print(if_none)
    })
}
