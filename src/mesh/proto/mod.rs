//! The Yggdrasil 0.5 protocol as a state machine. It has no sockets and no clock: bytes and the
//! time go in, and bytes, events and one deadline come out. Its randomness comes from a seed.
//!
//! [`Node`] joins two halves. The [`router`] keeps the links and the spanning tree, and moves
//! frames towards coordinates. The [`endpoint`] finds other nodes and keeps encrypted sessions
//! with them.

pub mod address;
mod allowance;
mod backlog;
pub mod beacon;
mod bloom;
mod crypto;
mod endpoint;
mod filters;
mod frame;
mod group;
mod handshake;
pub mod hello;
mod ipv6;
mod link;
mod local;
mod node;
mod peer;
mod plaintext;
pub mod queue;
mod ratchet;
mod record;
mod records;
mod remote;
mod router;
mod search;
mod session;
#[cfg(test)]
mod tests;
mod timing;
mod tree;
mod wire;

pub use group::GroupPassword;
pub use link::{LinkError, LinkId};
pub use node::{Event, Node};
pub use plaintext::{MAX_NODE_INFO, Protocol};
#[cfg(test)]
pub use tests::fuzz;
pub use timing::{Clock, RateLimit, SourceLimits};
