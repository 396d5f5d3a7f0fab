//! Checking a node's links and services.

use std::collections::BTreeMap;

use super::Report;
use crate::cli::Client;
use crate::cli::client::parse;
use crate::cli::links::Link;
use crate::cli::status::Service;
use crate::config::Config;
use crate::identity::Identity;
use crate::mesh::{Mesh, MeshConfig};

/// What a link's last error may hold, and what to do then.
const CURES: &[(&str, &str)] = &[
    (
        "password",
        "Give both ends the same `password` in their URIs.",
    ),
    (
        "key",
        "The node there has another key than this URI's `key`, or does not allow this node's.",
    ),
    (
        "refused",
        "Start the node there, and check that its `Listen` has this port.",
    ),
    (
        "timed out",
        "Check the address, and that no firewall between drops this port.",
    ),
    ("lookup", "Check the host's name."),
    (
        "not 0.5",
        "That node must run Sapwood, AXL or Yggdrasil 0.5.",
    ),
];

pub async fn listeners_are_free(report: &mut Report, config: &Config) {
    for uri in &config.listen {
        // Under a key of no consequence, and only for an instant.
        let alone = MeshConfig {
            listen: vec![uri.clone()],
            allowed_keys: vec![Identity::generate().id()],
            ..MeshConfig::default()
        };
        match Mesh::start(&Identity::generate(), alone).await {
            Ok((mesh, _)) => mesh.shutdown(),
            Err(error) => {
                let cure = "Stop the program that has it, or change `Listen`.";
                report.fault("port", anyhow::Error::from(error), cure);
            }
        }
    }
}

pub async fn examine(report: &mut Report, config: &Config, client: &Client) {
    let views = async {
        let links: Vec<Link> = parse(&client.topology.peers)?;
        let services: BTreeMap<String, Service> = client.api.get("/services").await?;
        anyhow::Ok((links, services))
    };
    let (links, services) = match views.await {
        Ok(views) => views,
        Err(error) => return report.fault("node", error, "Look at its log."),
    };
    if links.is_empty() {
        let cure = match config.listen.is_empty() {
            true => "Dial another node with `sapwood peer add URI`.",
            false => "Have another node dial this one, or dial it with `sapwood peer add URI`.",
        };
        report.note("peer", "none, so this node reaches only itself", cure);
    }
    for link in links {
        match (link.up, link.last_error) {
            (true, _) => report.ok("peer", format_args!("{} is up", link.uri)),
            (false, None) => report.note("peer", format_args!("{} is being dialled", link.uri), ""),
            (false, Some(error)) => {
                let known = CURES.iter().find(|(sign, _)| error.contains(sign));
                let general = "Check that this URI's scheme, port and password match its `Listen`.";
                let cure = known.map_or(general, |(_, cure)| cure);
                report.fault("peer", format_args!("{} is down: {error}", link.uri), cure);
            }
        }
    }
    for (name, _) in services.iter().filter(|(_, service)| !service.healthy) {
        let cure = format!(
            "Start its server. `sapwood call {} {name}` tries it.",
            client.id
        );
        report.fault(
            "service",
            format_args!("{name} failed its last call"),
            &cure,
        );
    }
}
