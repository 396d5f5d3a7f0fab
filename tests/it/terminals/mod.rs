//! Terminals. These tests need `bash`, `curl` and `git`.

mod access;
mod agents;
pub mod deck;
#[cfg(feature = "platform")]
mod hosted;
mod model;
mod shells;
mod stand_ins;
mod worktrees;
