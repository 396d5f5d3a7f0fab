//! `sapwood status`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::aliases::Aliases;
use super::client::parse;
use super::inbox::Waiting;
use super::links::{self, Link};
use super::output::{self, Table};
use super::{Client, text};
use crate::access::{Allow, Endpoint};
use crate::identity::PeerId;

#[derive(Serialize)]
struct Status<'a> {
    public_key: PeerId,
    ipv6: &'a str,
    bridge: &'a str,
    peers: &'a RawValue,
    services: Box<RawValue>,
    inbox: Box<RawValue>,
}

#[derive(Deserialize)]
pub struct Service {
    endpoint: String,
    pub healthy: bool,
    allow: Allow,
}

pub async fn run(client: &Client) -> anyhow::Result<()> {
    let api = &client.api;
    let status = Status {
        public_key: client.id,
        ipv6: &client.topology.our_ipv6,
        bridge: api.url().trim_end_matches('/'),
        peers: &client.topology.peers,
        services: api.get("/services").await?,
        inbox: api.get("/inbox").await?,
    };
    if client.json {
        return output::json(&status);
    }
    let aliases = Aliases::for_display(api).await;
    // The start of an id is enough to recognise it. Other commands print it whole.
    let label = |peer| aliases.of(peer).unwrap_or_else(|| format!("{peer:.16}…"));
    let sections = [
        status.summary()?,
        status.links(label)?,
        status.services(label)?,
    ];
    output::line(sections.join("\n\n"))
}

impl Status<'_> {
    fn summary(&self) -> anyhow::Result<String> {
        let waiting: Vec<Waiting> = parse(&self.inbox)?;
        let inbox = match waiting.iter().map(|group| group.messages).sum() {
            0 => "empty".into(),
            messages => {
                let size = text::size(waiting.iter().map(|group| group.bytes).sum());
                format!("{}, {size}", text::count(messages, "message"))
            }
        };
        let rows = [
            ["Id".into(), self.public_key.to_string()],
            ["Address".into(), self.ipv6.into()],
            ["Bridge".into(), self.bridge.into()],
            ["Inbox".into(), inbox],
        ];
        Ok(Table::plain(rows).render())
    }

    fn links(&self, label: impl Fn(PeerId) -> String) -> anyhow::Result<String> {
        let links: Vec<Link> = parse(self.peers)?;
        if links.is_empty() {
            return Ok(links::IF_NONE.into());
        }
        let mut section = links::table(&links, label).render();
        if !links.iter().any(|link| link.up) {
            section += "\nNo link is up. The node keeps dialling; `sapwood peer retry` dials now.";
        }
        Ok(section)
    }

    fn services(&self, label: impl Fn(PeerId) -> String + Copy) -> anyhow::Result<String> {
        let services: BTreeMap<String, Service> = parse(&self.services)?;
        if services.is_empty() {
            return Ok("No services. `sapwood serve` publishes one.".into());
        }
        let row = |(name, service): (String, Service)| {
            let state = if service.healthy { "ok" } else { "failing" };
            let allowed = match service.allow {
                Allow::Anyone => "any peer".into(),
                Allow::Only(peers) if peers.is_empty() => "-".into(),
                Allow::Only(peers) => Vec::from_iter(peers.into_iter().map(label)).join(", "),
            };
            [
                name,
                state.into(),
                without_secrets(service.endpoint),
                allowed,
            ]
        };
        let heading = ["SERVICE", "STATE", "ENDPOINT", "ALLOW LIST"];
        Ok(Table::new(heading, services.into_iter().map(row)).render())
    }
}

/// A status gets pasted into bug reports, and a URL's login or query may hold a token.
fn without_secrets(endpoint: String) -> String {
    endpoint.parse::<Endpoint>().map_or(endpoint, |endpoint| {
        endpoint.url().origin().ascii_serialization() + endpoint.url().path()
    })
}
