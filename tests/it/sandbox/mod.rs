//! Evaluation sandboxes. `scripts/test-sandbox` runs the ignored tests. Those that need
//! `AGENT_DIFF_DATA`, a folder with Agent-Diff's `seeds` and `suites`, have `public` in their path.

mod assertions;
mod r#box;
mod calendar;
mod environments;
mod eval;
#[cfg(feature = "platform")]
mod hosted;
mod import;
mod limits;
mod linear;
mod mcp;
mod owners;
mod public;
mod replica;
mod runs;
mod script;
mod sdk;
mod slack;
mod suites;
pub mod support;
