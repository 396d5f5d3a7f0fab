//! `sapwood ping`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{MissedTickBehavior, interval};

use super::aliases::{self, Aliases};
use super::client::parse;
use super::exit::Exit;
use super::{Client, output, text};
use crate::identity::PeerId;

#[derive(clap::Args)]
pub struct Ping {
    /// Its id or alias
    peer: String,

    /// How many times, a second apart
    #[arg(long, short, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
}

#[derive(Deserialize)]
struct Answer {
    public_key: PeerId,
    rtt_ms: f64,
    kind: String,
}

impl Ping {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let peer = aliases::resolve(&client.api, &self.peer).await?;
        let aliases = Aliases::for_display(&client.api).await;
        let target = format!("/ping/{peer}");
        let (mut answered, mut least, mut total, mut most) = (0, f64::INFINITY, 0.0, 0.0_f64);
        let mut pace = interval(Duration::from_secs(1));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for _ in 0..self.count {
            pace.tick().await;
            match client.api.get::<Box<RawValue>>(&target).await {
                Ok(reply) => {
                    let time = parse::<Answer>(&reply)?.rtt_ms;
                    (least, total, most) = (least.min(time), total + time, most.max(time));
                    answered += 1;
                    client.show(reply, |answer: Answer| {
                        let (from, kind) = (aliases.label(answer.public_key), answer.kind);
                        output::line(format_args!("{from} ({}): {time:.2} ms", text::line(&kind)))
                    })?;
                }
                Err(error) if Exit::of(&error) != Exit::Unreached => return Err(error),
                Err(error) if client.json => output::json(&json!({ "error": error.to_string() }))?,
                Err(error) => output::line(error)?,
            }
        }
        let tally = format!("{answered} of {} answered", self.count);
        if answered == 0 {
            return Err(Exit::Unreached.because(tally));
        }
        if client.json {
            return Ok(());
        }
        let mean = total / f64::from(answered);
        output::line(format_args!(
            "{tally}: min {least:.2}, mean {mean:.2}, max {most:.2} ms"
        ))
    }
}
