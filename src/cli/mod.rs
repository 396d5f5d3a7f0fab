//! The command line. Apart from running the node, each command is a client of its HTTP API.

#[cfg(feature = "platform")]
mod agent;
mod aliases;
mod api;
mod backup;
mod call;
mod client;
mod connect;
mod discover;
mod doctor;
#[cfg(feature = "sandbox")]
mod eval;
mod exit;
mod grants;
mod identity;
mod inbox;
mod init;
mod links;
mod message;
mod open;
mod output;
mod ping;
mod port_owner;
mod run;
#[cfg(feature = "sandbox")]
mod sandbox;
mod serve;
mod status;
#[cfg(feature = "terminals")]
mod term;
mod text;
mod topics;
#[cfg(feature = "platform")]
mod wallet;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub(crate) use self::api::Api;
use self::client::Client;
#[cfg(feature = "demo")]
pub(crate) use self::run::interrupted;
use crate::config::Config;
use crate::mesh::LinkUri;

/// A mesh node that carries messages, MCP and A2A calls between agents, by public key.
///
/// With no command, runs the node.
#[derive(Parser)]
#[command(name = "sapwood", version, after_long_help = exit::HELP)]
struct Arguments {
    /// The config file [default: node-config.json, if it exists]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,

    /// Print results as JSON, one value a line
    #[arg(long, global = true, display_order = 100)]
    json: bool,

    /// Also take links here, such as tls://0.0.0.0:9001
    #[arg(long, value_name = "URI", value_parser = run::UriParser)]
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
    /// Write a first config, and print how another machine joins
    Init(init::Init),
    /// Check the key, ports, peers, model and programs, and say how to mend each fault
    Doctor,
    /// Print this node's id
    Id,
    /// Print the operator's key
    Key,
    /// Show the running node: its addresses, inbox, links and services
    Status,
    /// Open the web console in a browser, signed in
    Open(open::Open),
    /// Add, remove and list links to other nodes
    #[command(subcommand)]
    Peer(links::Peer),
    /// List the other nodes, and the services that they offer to this one
    Discover(discover::Discover),
    /// Keep names of your own for peers
    #[command(subcommand)]
    Alias(aliases::Alias),
    /// Time round trips to a node
    Ping(ping::Ping),
    /// Put a message in a peer's inbox
    Send(inbox::Send),
    /// Take the oldest message from the inbox
    Recv(inbox::Recv),
    /// List or delete the messages that wait
    #[command(subcommand)]
    Inbox(inbox::Inbox),
    /// Send a message to all who subscribe to a topic
    Publish(topics::Publish),
    /// Print a topic's messages as they come
    Subscribe(topics::Subscribe),
    /// Call a tool of a peer's MCP service, or list its tools
    Call(call::Call),
    /// Publish an MCP server to the peers that you name
    Serve(serve::Serve),
    /// Stop publishing an MCP server
    Unserve(serve::Unserve),
    /// Act as a stdio MCP server that stands for a peer's service
    Connect(connect::Connect),
    /// Make hosted agents, and talk to them
    #[cfg(feature = "platform")]
    #[command(subcommand)]
    Agent(agent::Agent),
    /// Export the key of an agent's wallet
    #[cfg(feature = "platform")]
    #[command(subcommand)]
    Wallet(wallet::Wallet),
    /// Run a test suite against a hosted agent or a command
    #[cfg(feature = "sandbox")]
    Eval(eval::Eval),
    /// Import and list the templates and suites with which agents are evaluated
    #[cfg(feature = "sandbox")]
    #[command(subcommand)]
    Sandbox(sandbox::Sandbox),
    /// Start, prompt and watch coding agents and shells in terminals
    #[cfg(feature = "terminals")]
    Term(term::Term),
    /// Let a peer use something
    Grant(grants::Grant),
    /// Stop a peer from using something, at once
    Revoke(grants::Revoke),
    /// List what has been granted and revoked
    Grants,
    /// Write the node's identity and all its data to one archive, even while it runs
    Backup(backup::Backup),
    /// Unpack a backup into an empty state folder
    Restore(backup::Restore),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    #[cfg(feature = "terminals")]
    if let Some(code) = crate::terminals::hold_if_asked() {
        return code;
    }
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
    exit::report(outcome)
}

async fn execute(arguments: Arguments) -> anyhow::Result<()> {
    let load = || Config::load(arguments.config.as_deref());
    let client = async || Client::open(&load()?.config, arguments.json).await;
    let Some(command) = arguments.command else {
        return run::run(load()?, arguments.listen).await;
    };
    match command {
        #[cfg(feature = "demo")]
        Command::Demo { once } => crate::demo::run(load()?.config, once).await,
        Command::Init(init) => init.run(arguments.config.as_deref(), arguments.json),
        Command::Doctor => doctor::run(load(), arguments.json).await,
        Command::Backup(backup) => backup.run(&load()?.config, arguments.json).await,
        Command::Restore(restore) => restore.run(&load()?.config, arguments.json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sapwood", &mut script);
            output::bytes(&script)
        }
        Command::Id => identity::id(&load()?.config, arguments.json),
        Command::Key => identity::key(&load()?.config, arguments.json),
        Command::Status => status::run(&client().await?).await,
        Command::Open(open) => open.run(&client().await?).await,
        Command::Peer(peer) => peer.run(&client().await?).await,
        Command::Discover(discover) => discover.run(&client().await?).await,
        Command::Alias(alias) => alias.run(&client().await?).await,
        Command::Ping(ping) => ping.run(&client().await?).await,
        Command::Send(send) => send.run(&client().await?).await,
        Command::Recv(recv) => recv.run(&client().await?).await,
        Command::Inbox(inbox) => inbox.run(&client().await?).await,
        Command::Publish(publish) => publish.run(&client().await?.api).await,
        Command::Subscribe(subscribe) => subscribe.run(&client().await?).await,
        Command::Call(call) => call.run(&client().await?).await,
        Command::Serve(serve) => serve.run(&client().await?).await,
        Command::Unserve(unserve) => unserve.run(&client().await?.api).await,
        Command::Connect(connect) => connect.run(arguments.config.as_deref()).await,
        #[cfg(feature = "platform")]
        Command::Agent(agent) => agent.run(&client().await?).await,
        #[cfg(feature = "platform")]
        Command::Wallet(wallet) => wallet.run(&client().await?).await,
        #[cfg(feature = "sandbox")]
        Command::Eval(eval) => eval.run(&client().await?).await,
        #[cfg(feature = "sandbox")]
        Command::Sandbox(sandbox) => sandbox.run(&client().await?).await,
        #[cfg(feature = "terminals")]
        Command::Term(term) => term.run(&client().await?).await,
        Command::Grant(grant) => grant.run(&client().await?).await,
        Command::Revoke(revoke) => revoke.run(&client().await?).await,
        Command::Grants => grants::list(&client().await?).await,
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
