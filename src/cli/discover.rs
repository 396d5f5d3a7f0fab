//! `sapwood discover`.

use serde::Deserialize;

use super::aliases::Aliases;
use super::output::Table;
use super::{Client, text};
use crate::identity::PeerId;
use crate::web::path;

#[derive(clap::Args)]
pub struct Discover {
    /// Only the nodes that offer this service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
}

#[derive(Deserialize)]
struct Found {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    public_key: PeerId,
    name: String,
    services: Vec<String>,
}

impl Discover {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (target, if_none) = match &self.service {
            Some(name) => (
                format!("/discover?service={}", path::encode(name)),
                "No node offers that service to this one.",
            ),
            None => (
                "/discover".into(),
                "No other Sapwood node was found. `sapwood status` shows the links.",
            ),
        };
        let reply = client.api.get(&target).await?;
        let aliases = Aliases::for_display(&client.api).await;
        client.show(reply, |Found { nodes }| {
            let rows = nodes.iter().map(|node| node.row(&aliases));
            Table::new(["PEER", "ALIAS", "SERVICES", "CALLS ITSELF"], rows).print(if_none)
        })
    }
}

impl Node {
    fn row(&self, aliases: &Aliases) -> [String; 4] {
        [
            self.public_key.to_string(),
            aliases.of(self.public_key).unwrap_or("-".into()),
            match self.services.is_empty() {
                true => "-".into(),
                false => self.services.join(", "),
            },
            match self.name.as_str() {
                "" => "-".into(),
                name => text::quoted(name),
            },
        ]
    }
}
