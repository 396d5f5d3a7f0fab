//! `sapwood wallet`.

use serde::Deserialize;
use serde_json::json;

use super::{Client, output};
use crate::web::path;

#[derive(clap::Subcommand)]
pub enum Wallet {
    /// Print a wallet's private key. Whoever has it can spend all that the wallet holds
    Export { id: String },
}

impl Wallet {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Export {
            private_key: String,
        }
        let Self::Export { id } = self;
        let target = format!("/v1/wallets/{}/export", path::encode(&id));
        let reply = client.api.post(&target, &json!({})).await?;
        client.show(reply, |Export { private_key }| output::line(private_key))
    }
}
