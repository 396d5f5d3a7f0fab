//! Terminals. These tests need `bash`, `curl` and `git`.

mod access;
mod agents;
pub mod deck;
mod model;
mod shells;
mod stand_ins;
mod worktrees;
