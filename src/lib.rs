//! A mesh node that carries messages, MCP and A2A calls between agents, by public key.
//!
//! Most users run the `sapwood` binary. The same node can run inside a program:
//!
//! ```
//! use sapwood::{Config, Node};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! let node = Node::start(Config {
//!     state_dir: folder.path().to_owned(),
//!     listen: vec!["tls://127.0.0.1:0".parse()?],
//!     api_port: 0,
//!     ..Config::default()
//! })
//! .await?;
//! println!("{} has its bridge on http://{}", node.id(), node.address());
//! node.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! `docs/architecture.md` says how the parts fit.

// A build that leaves parts out leaves some of what they share unused.
#![cfg_attr(
    not(all(feature = "platform", feature = "sandbox", feature = "terminals")),
    allow(dead_code, unused_imports, unused_variables)
)]
// `scripts/fuzz` builds the unit tests with libFuzzer's `main` in place of their own.
#![cfg_attr(fuzzing, no_main, allow(dead_code))]

pub mod access;
mod app;
mod backup;
mod bridge;
pub mod cli;
pub mod config;
mod console;
#[cfg(feature = "demo")]
pub mod demo;
#[cfg(test)]
mod fuzz;
pub mod identity;
mod idle_map;
mod listener;
pub mod mesh;
mod metrics;
mod node;
mod openapi;
mod part;
#[cfg(feature = "platform")]
mod platform;
mod process;
mod routes;
#[cfg(feature = "sandbox")]
mod sandbox;
mod store;
#[cfg(feature = "terminals")]
mod terminals;
mod transport;
mod web;

pub use config::Config;
pub use identity::PeerId;
pub use node::Node;
