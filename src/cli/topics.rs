//! `sapwood publish` and `sapwood subscribe`.

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::builder::NonEmptyStringValueParser;
use http::{HeaderMap, Method};
use serde::Deserialize;

use super::exit::Exit;
use super::message::{Printer, Source};
use super::{Api, Client, output, text};
use crate::identity::PeerId;
use crate::web::path;
use crate::web::sse::Events;

const MAX_MESSAGE: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Publish {
    /// The topic's name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    topic: String,

    #[command(flatten)]
    source: Source,
}

impl Publish {
    pub async fn run(self, api: &Api) -> anyhow::Result<()> {
        let target = format!("/publish/{}", path::encode(&self.topic));
        let message = self.source.read(MAX_MESSAGE)?;
        let sent = api.send(Method::POST, &target, HeaderMap::new(), message);
        Api::read(sent.await?).await.map(drop)
    }
}

#[derive(clap::Args)]
pub struct Subscribe {
    /// The topic's name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    topic: String,

    /// Stop after this many messages
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

impl Subscribe {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Post {
            from: PeerId,
            data: String,
        }
        #[derive(Deserialize)]
        struct Lag {
            missed: u64,
        }
        let printer = Printer::new(client, true).await;
        let target = format!("/subscribe/{}", path::encode(&self.topic));
        let response = client.api.ask(Method::GET, &target).await?;
        let response = Api::accept(response).await?;
        output::note(format_args!("Subscribed to {}.", self.topic));

        let mut events = Events::new(response.into_body());
        let mut printed = 0;
        while self.count != Some(printed) {
            let Ok(Some(event)) = events.next().await else {
                return Err(Exit::NoNode.because("the node has stopped"));
            };
            if event.is("lagged") {
                let Lag { missed } = serde_json::from_slice(&event.data())?;
                let missed = text::count(missed, "message");
                output::note(format_args!("warning: fell behind, and missed {missed}"));
            } else if event.is("message") && event.field("data").is_some() {
                let Post { from, data } = serde_json::from_slice(&event.data())?;
                printer.print(from, &BASE64_STANDARD.decode(data)?)?;
                printed += 1;
            }
        }
        Ok(())
    }
}
