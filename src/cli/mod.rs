//! The command line. Apart from running the node, each command is a client of its HTTP API.

mod api;
mod connect;
mod grants;
mod run;
mod serve;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub(crate) use self::api::Api;
pub(crate) use self::run::interrupted;
use crate::access::OperatorKey;
use crate::config::Config;
use crate::mesh::LinkUri;
use crate::store::StateDir;

/// A mesh node that carries messages, MCP and A2A calls between agents, by public key.
///
/// With no command, runs the node.
#[derive(Parser)]
#[command(name = "sapwood", version)]
struct Arguments {
    /// The config file [default: node-config.json, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Also take links here, such as tls://0.0.0.0:9001
    #[arg(long, value_name = "URI")]
    listen: Vec<LinkUri>,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run three nodes and an MCP server on loopback, and make calls across them
    #[cfg(feature = "demo")]
    Demo {
        /// Exit after the calls
        #[arg(long)]
        once: bool,
    },
    /// Print the operator's key
    Key,
    /// Publish an MCP server to the peers that you name
    Serve(serve::Serve),
    /// Stop publishing an MCP server
    Unserve(serve::Unserve),
    /// Act as a stdio MCP server that stands for a peer's service
    Connect(connect::Connect),
    /// Let a peer use something
    Grant(grants::Grant),
    /// Stop a peer from using something, at once
    Revoke(grants::Revoke),
    /// List what has been granted and revoked
    Grants,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse_from(respell(std::env::args_os()));
    // One thread: a packet then crosses from link to handler without waking another.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(execute(arguments));
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn execute(arguments: Arguments) -> anyhow::Result<()> {
    let load = || Config::load(arguments.config.as_deref());
    let api = || Api::of_node(&load()?.config);
    let Some(command) = arguments.command else {
        return run::run(load()?, arguments.listen).await;
    };
    match command {
        #[cfg(feature = "demo")]
        Command::Demo { once } => crate::demo::run(once).await,
        Command::Key => {
            println!(
                "{}",
                OperatorKey::load(&StateDir::open(&load()?.config)?)?.reveal()
            );
            Ok(())
        }
        Command::Serve(serve) => serve.run(&api()?).await,
        Command::Unserve(unserve) => unserve.run(&api()?).await,
        Command::Connect(connect) => connect.run(arguments.config.as_deref()).await,
        Command::Grant(grant) => grant.run(&api()?).await,
        Command::Revoke(revoke) => revoke.run(&api()?).await,
        Command::Grants => grants::list(&api()?).await,
    }
}

/// Accepts AXL's single-dash flags. What follows `--` belongs to another program.
fn respell(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut ours = true;
    arguments.map(move |argument| {
        ours &= argument != "--";
        let flag = argument.to_str().and_then(|text| text.split('=').next());
        if ours && matches!(flag, Some("-config" | "-listen")) {
            return OsString::from_iter(["-".as_ref(), argument.as_os_str()]);
        }
        argument
    })
}
