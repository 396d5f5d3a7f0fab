//! Runs real Sapwood, AXL and stock Yggdrasil processes, and the HTTP servers behind them.
//!
//! ```ignore
//! let [near, _relay, far] = line([sapwood(), stock().root(), sapwood()]).await;
//! let backend = Backend::mcp().await;
//! far.register("echo", &backend).await;
//! near.mcp(far.id, "echo", &tools_list()).await.assert_status(200);
//! ```
//!
//! Whatever a test starts ends when it is dropped, and a failing test prints each process's log.

// The tests and the benchmark share this module, and each uses only a part of it.
#![allow(dead_code, unused_imports)]

mod backend;
mod bridge;
mod cable;
mod course;
mod gossip;
mod line;
mod memory_cap;
mod namespace;
mod node;
mod payload;
mod port;
mod process;
mod proxy;
mod reply;
mod sdk;
mod shell;
mod spec;
mod stock;
mod tunnel;
mod wait;

pub use backend::{Backend, Recorded};
pub use bridge::Message;
pub use cable::{Cable, Conditions};
pub use course::{Course, Relay};
pub use gossip::{Subscription, all_listed, spread};
pub use line::{converge, crowd, line, link_up, pair, pair_serving};
pub use memory_cap::MemoryCap;
pub use namespace::Namespace;
pub use node::Node;
pub use payload::*;
pub use port::Port;
pub use process::{Finished, Process, outside_path, run, sapwood_command};
pub use proxy::Proxy;
pub use reply::{Fetch, Reply, client, client_builder};
pub use sdk::{installed, listening, python};
pub use shell::{ShellSession, shell_service};
pub use spec::{Kind, Spec, axl, sapwood, stock};
pub use tunnel::{FAR_HOST, Tunnel, iperf, two_networks};
pub use wait::{PATIENCE, eventually, seconds, within};
