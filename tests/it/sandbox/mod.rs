//! Evaluation sandboxes. `scripts/test-sandbox` runs the ignored tests. Those that need
//! `AGENT_DIFF_DATA`, a folder with Agent-Diff's `seeds` and `suites`, have `public` in their path.

mod calendar;
mod linear;
mod script;
mod support;
