//! `sapwood grant`, `sapwood revoke` and `sapwood grants`.

use serde_json::json;

use super::Api;
use crate::access::{self, Scope};
use crate::identity::PeerId;

#[derive(clap::Args)]
pub struct Grant {
    /// The peer's id
    peer: PeerId,

    /// What it may use: service:NAME
    #[arg(required = true, value_name = "SCOPE")]
    scopes: Vec<Scope>,
}

impl Grant {
    pub async fn run(self, api: &Api) -> anyhow::Result<()> {
        change(api, self.peer, true, &self.scopes).await
    }
}

#[derive(clap::Args)]
pub struct Revoke {
    /// The peer's id
    peer: PeerId,

    /// What it may no longer use [default: all that it can use now]
    #[arg(value_name = "SCOPE")]
    scopes: Vec<Scope>,
}

impl Revoke {
    pub async fn run(self, api: &Api) -> anyhow::Result<()> {
        change(api, self.peer, false, &self.scopes).await
    }
}

pub async fn list(api: &Api) -> anyhow::Result<()> {
    show(
        api.get("/grants").await?,
        "Nothing has been granted or revoked.",
    );
    Ok(())
}

async fn change(api: &Api, peer: PeerId, granted: bool, scopes: &[Scope]) -> anyhow::Result<()> {
    let change = json!({ "peer": peer, "granted": granted, "scopes": scopes });
    show(
        api.post("/grants", &change).await?,
        "That peer had nothing to revoke.",
    );
    Ok(())
}

fn show(grants: Vec<access::Grant>, if_none: &str) {
    if grants.is_empty() {
        eprintln!("{if_none}");
    }
    for grant in grants {
        let verb = if grant.granted { "granted" } else { "revoked" };
        println!("{verb}  {}  {}", grant.peer, grant.scope);
    }
}
