//! `sapwood send`, `sapwood recv` and `sapwood inbox`.

use anyhow::Context;
use chrono::{DateTime, Utc};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::aliases::{self, Aliases};
use super::exit::Exit;
use super::message::{Printer, Source};
use super::output::{self, Table};
use super::{Api, Client, text};
use crate::identity::PeerId;
use crate::web::{headers, path};

/// How long each request waits, for a reader that follows without end.
const LONG_WAIT_SECS: f64 = 3600.0;

#[derive(clap::Args)]
pub struct Send {
    /// The receiver's id or alias
    peer: String,

    #[command(flatten)]
    source: Source,

    /// The receiver's queue to put it in
    #[arg(long, value_name = "NAME", value_parser = channel_header)]
    channel: Option<HeaderValue>,
}

fn channel_header(name: &str) -> Result<HeaderValue, &'static str> {
    let header = HeaderValue::from_bytes(name.as_bytes()).ok();
    // HTTP would drop the spaces, and the message would go to another channel.
    (header.filter(|_| name.trim() == name))
        .ok_or("a channel's name has no control characters or outer spaces")
}

impl Send {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let to = aliases::resolve(&client.api, &self.peer).await?;
        let message = self.source.read(client.max_message_size)?;
        let size = message.len();
        let mut fields = HeaderMap::from_iter(self.channel.map(|name| (headers::CHANNEL, name)));
        fields.insert("x-destination-peer-id", to.into());
        let sent = client.api.send(Method::POST, "/send", fields, message);
        Api::read(sent.await?).await?;
        match client.json {
            true => output::json(&json!({ "to": to, "bytes": size })),
            false => Ok(()),
        }
    }
}

#[derive(clap::Args)]
pub struct Recv {
    /// Wait this long for a message. With --follow, stop after this long without one
    #[arg(long, value_name = "SECONDS")]
    wait: Option<f64>,

    /// The queue to read
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,

    /// Go on printing messages as they come
    #[arg(long)]
    follow: bool,

    /// If this command is killed, the message that it holds returns to the inbox after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30.0)]
    lease: f64,
}

impl Recv {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let printer = Printer::new(client, self.follow).await;
        if !self.follow {
            return match self.take(&client.api, 0.0, &printer).await? {
                true => Ok(()),
                false => Err(Exit::NoMessage.because("No message.")),
            };
        }
        while self.take(&client.api, LONG_WAIT_SECS, &printer).await? || self.wait.is_none() {}
        Ok(())
    }

    /// Prints a message if one comes. It leaves the inbox only after it has been written.
    async fn take(&self, api: &Api, default_wait: f64, printer: &Printer) -> anyhow::Result<bool> {
        let (wait, lease) = (self.wait.unwrap_or(default_wait), self.lease);
        let channel = path::encode(self.channel.as_deref().unwrap_or_default());
        let target = format!("/recv?channel={channel}&wait={wait}&lease={lease}");
        let reply = Api::read(api.ask(Method::GET, &target).await?).await?;
        if reply.status() == StatusCode::NO_CONTENT {
            return Ok(false);
        }
        let field = |name| {
            headers::text(reply.headers(), name).with_context(|| format!("/recv gave no {name}"))
        };
        let (from, id) = (field("x-from-peer-id")?.parse()?, field("x-message-id")?);
        if let Err(error) = printer.print(from, reply.body()) {
            // At once, so that later ones do not overtake it. Failing that, the lease runs out.
            let _ = api.ask(Method::POST, &format!("/recv/{id}/release")).await;
            return Err(error.context("the message returns to the inbox"));
        }

        let acknowledged = api.ask(Method::DELETE, &format!("/recv/{id}")).await?;
        // A purge, or another reader after the lease, may have removed it already.
        if acknowledged.status() != StatusCode::NOT_FOUND {
            Api::read(acknowledged).await?;
        }
        Ok(true)
    }
}

#[derive(clap::Subcommand)]
pub enum Inbox {
    /// Show what waits, by channel and sender
    List(Filter),
    /// Delete what waits
    #[command(group = clap::ArgGroup::new("which")
        .args(["sender", "channel", "all"]).required(true).multiple(true))]
    Purge {
        #[command(flatten)]
        filter: Filter,

        /// Every message
        #[arg(long, conflicts_with_all = ["sender", "channel"])]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only from this id or alias
    #[arg(long, value_name = "PEER")]
    sender: Option<String>,

    /// Only in this channel. The default one is ''
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
}

impl Filter {
    async fn target(&self, api: &Api) -> anyhow::Result<String> {
        let mut query = Vec::new();
        if let Some(sender) = &self.sender {
            query.push(format!("sender={}", aliases::resolve(api, sender).await?));
        }
        if let Some(channel) = &self.channel {
            query.push(format!("channel={}", path::encode(channel)));
        }
        Ok(format!("/inbox?{}", query.join("&")))
    }
}

#[derive(Deserialize)]
pub struct Waiting {
    channel: String,
    sender: PeerId,
    pub messages: u64,
    pub bytes: u64,
    oldest: DateTime<Utc>,
}

impl Inbox {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Purged {
            purged: u64,
        }
        let api = &client.api;
        match self {
            Self::List(filter) => {
                let reply = api.get(&filter.target(api).await?).await?;
                let aliases = Aliases::for_display(api).await;
                client.show(reply, |groups: Vec<Waiting>| {
                    let rows = groups.iter().map(|group| group.row(&aliases));
                    Table::new(["SENDER", "MESSAGES", "SIZE", "OLDEST", "CHANNEL"], rows)
                        .print("Nothing is waiting.")
                })
            }
            Self::Purge { filter, .. } => {
                let reply = api.delete(&filter.target(api).await?).await?;
                client.show(reply, |Purged { purged }| {
                    output::line(format_args!("Purged {}.", text::count(purged, "message")))
                })
            }
        }
    }
}

impl Waiting {
    fn row(&self, aliases: &Aliases) -> [String; 5] {
        let age = (Utc::now() - self.oldest).num_seconds();
        [
            aliases.label(self.sender),
            self.messages.to_string(),
            text::size(self.bytes),
            text::span(age.try_into().unwrap_or(0)),
            match self.channel.as_str() {
                "" => "default".into(),
                name => text::quoted(name),
            },
        ]
    }
}
