//! `sapwood peer`.

use serde::Deserialize;
use serde_json::json;

use super::aliases::Aliases;
use super::output::{self, Table};
use super::{Client, text};
use crate::identity::PeerId;
use crate::web::path;

pub const IF_NONE: &str = "\
No links, so this node reaches only itself. Either
  dial another node:   sapwood peer add tls://HOST:PORT
  or let others dial:  start this one with --listen tls://0.0.0.0:9001";

#[derive(clap::Subcommand)]
pub enum Peer {
    /// Dial a node now, and after every restart
    Add {
        /// Where it listens, such as tls://HOST:PORT
        uri: String,
    },
    /// Hang up on a node, and stop dialling it
    Remove {
        /// As `sapwood peer list` shows it
        uri: String,
    },
    /// Dial at once, without waiting for the next attempt
    Retry {
        /// The link to dial [default: all that are down]
        uri: Option<String>,
    },
    /// List the links
    List,
}

impl Peer {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Changed {
            uri: String,
        }
        #[derive(Deserialize)]
        struct Retried {
            retried: u64,
        }
        let api = &client.api;
        let query = |uri: &str| format!("?uri={}", path::encode(uri));
        match self {
            Self::Add { uri } => {
                let reply = api.post("/links", &json!({ "uri": uri })).await?;
                client.show(reply, |Changed { uri }| {
                    output::line(format_args!(
                        "Dialling {uri}. `sapwood peer list` shows when the link is up."
                    ))
                })
            }
            Self::Remove { uri } => {
                let reply = api.delete(&format!("/links{}", query(&uri))).await?;
                client.show(reply, |Changed { uri }| {
                    output::line(format_args!("Removed {uri}."))
                })
            }
            Self::Retry { uri } => {
                let target = format!(
                    "/links/retry{}",
                    uri.as_deref().map_or(String::new(), query)
                );
                client.show(
                    api.post(&target, &json!({})).await?,
                    |Retried { retried }| {
                        output::line(format_args!("Retrying {}.", text::count(retried, "link")))
                    },
                )
            }
            Self::List => {
                let aliases = Aliases::for_display(api).await;
                client.show(client.topology.peers.clone(), |links: Vec<Link>| {
                    table(&links, |peer| aliases.label(peer)).print(IF_NONE)
                })
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Link {
    pub uri: String,
    pub up: bool,
    inbound: bool,
    /// Empty while the link is down.
    public_key: String,
    latency_ms: Option<f64>,
    bytes_received: u64,
    bytes_sent: u64,
    uptime_secs: u64,
    pub last_error: Option<String>,
}

pub fn table(links: &[Link], label: impl Fn(PeerId) -> String) -> Table {
    let row = |link: &Link| {
        let if_up = |cell: String| link.up.then_some(cell);
        let cells = [
            Some(link.uri.clone()),
            Some(if link.inbound { "in" } else { "out" }.into()),
            if_up(format!("up {}", text::span(link.uptime_secs))).or(Some("down".into())),
            link.public_key.parse().ok().map(&label),
            link.latency_ms.map(|time| format!("{time:.2} ms")),
            if_up(text::size(link.bytes_received)),
            if_up(text::size(link.bytes_sent)),
            link.last_error.clone(),
        ];
        cells.map(|cell| cell.unwrap_or("-".into()))
    };
    let heading = [
        "LINK",
        "WAY",
        "STATE",
        "PEER",
        "LATENCY",
        "RECEIVED",
        "SENT",
        "LAST ERROR",
    ];
    Table::new(heading, links.iter().map(row))
}
