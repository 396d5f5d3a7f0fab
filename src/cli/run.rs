//! Running the node in the foreground.

use std::ffi::OsStr;
use std::io::IsTerminal;

use anyhow::Context;
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::config::Loaded;
use crate::mesh::LinkUri;
use crate::node::Node;

/// The usual parser quotes a value that it refuses, and this one may hold a password.
#[derive(Clone)]
pub struct UriParser;

impl TypedValueParser for UriParser {
    type Value = LinkUri;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<LinkUri, clap::Error> {
        let refuse = |error| command.clone().error(ErrorKind::InvalidValue, error);
        value.to_string_lossy().parse().map_err(refuse)
    }
}

pub async fn run(loaded: Loaded, listen: Vec<LinkUri>) -> anyhow::Result<()> {
    start_logging()?;
    let Loaded {
        mut config,
        warnings,
    } = loaded;
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    config.listen.extend(listen);
    allow_many_connections();

    let interrupted = interrupted()?;
    let node = Node::start(config).await?;
    tracing::info!("public key {}", node.id());
    tracing::info!("bridge on http://{}", node.address());
    interrupted.await;
    node.shutdown().await;
    Ok(())
}

/// Resolves at the first SIGINT or SIGTERM from now on.
pub fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

fn start_logging() -> anyhow::Result<()> {
    let filter = match std::env::var("SAPWOOD_LOG") {
        Ok(text) => text
            .parse()
            .context("SAPWOOD_LOG takes a level, or sapwood=LEVEL")?,
        Err(_) => Targets::new().with_target("sapwood", Level::INFO),
    };
    // The model client logs what providers send, which may quote a key.
    let filter = filter.with_target("genai", LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr);
    let lines = match std::env::var("SAPWOOD_LOG_FORMAT").as_deref() {
        Ok("json") => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
        Ok("text") | Err(_) => lines.boxed(),
        Ok(_) => anyhow::bail!("SAPWOOD_LOG_FORMAT takes text or json"),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .init();
    Ok(())
}

/// Each open stream takes a descriptor, and the usual soft limit is 1,024.
fn allow_many_connections() {
    const WANTED: u64 = 65_536;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.unwrap_or(WANTED).min(WANTED));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
