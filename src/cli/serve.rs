//! `sapwood serve` and `sapwood unserve`.

use std::collections::BTreeMap;

use anyhow::Context;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Api, Client, aliases, output};
use crate::access::Endpoint;
use crate::web::path;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true))]
pub struct Serve {
    /// The name that peers call it by
    name: String,

    /// The id or alias of a peer that may use it, or '*' for any
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_name = "PEER")]
    allow: Vec<String>,

    /// The server's URL
    #[arg(long, group = "server")]
    url: Option<Endpoint>,

    /// A variable for the command. With no value, it takes the one that it has here
    #[arg(long, value_name = "NAME[=VALUE]", conflicts_with = "url")]
    env: Vec<String>,

    /// A stdio server, which the node runs in this folder and with this PATH
    #[arg(last = true, group = "server")]
    command: Vec<String>,
}

impl Serve {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let api = &client.api;
        let mut allow = Vec::new();
        for peer in &self.allow {
            allow.push(match peer.as_str() {
                "*" => peer.clone(),
                _ => aliases::resolve(api, peer).await?.to_string(),
            });
        }
        let mut registration = match self.command.split_first() {
            None => json!({ "endpoint": self.url }),
            Some((command, args)) => {
                let cwd = std::env::current_dir().context("cannot tell the working folder")?;
                let cwd = cwd
                    .to_str()
                    .context("the working folder's name is not UTF-8")?;
                json!({ "command": command, "args": args, "env": self.variables()?, "cwd": cwd })
            }
        };
        registration["service"] = json!(self.name);
        registration["allow"] = json!(allow);
        api.post::<IgnoredAny>("/register", &registration).await?;
        let route = format!("/mcp/{}/{}", client.id, path::encode(&self.name));
        match client.json {
            true => output::json(&json!({ "service": self.name, "route": route })),
            false => output::line(format_args!(
                "Published. Those peers reach it at http://127.0.0.1:9002{route}"
            )),
        }
    }

    /// `PATH` goes along too, since a script finds its interpreter by it.
    fn variables(&self) -> anyhow::Result<BTreeMap<&str, String>> {
        let mut variables = BTreeMap::from_iter(std::env::var("PATH").map(|path| ("PATH", path)));
        for entry in &self.env {
            let (name, value) = match entry.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => (
                    &**entry,
                    std::env::var(entry).with_context(|| format!("--env {entry}"))?,
                ),
            };
            variables.insert(name, value);
        }
        Ok(variables)
    }
}

#[derive(clap::Args)]
pub struct Unserve {
    /// The service's name
    name: String,
}

impl Unserve {
    pub async fn run(self, api: &Api) -> anyhow::Result<()> {
        let target = format!("/register/{}", path::encode(&self.name));
        api.delete::<IgnoredAny>(&target).await.map(drop)
    }
}
