//! The platform's own SDK, and the other outside programs in `tests/sdk/platform`.
//! `scripts/test-platform` installs them.

mod a2a;
mod chain;
mod keys;
mod memory;
mod runs;
mod tools;
mod work;

use std::process::Command;

use serde_json::{Value, json};

use super::support::*;

/// Runs `tests/sdk/platform/{name}.ts` as `user`, which must succeed, and gives what it printed.
async fn run_program(name: &str, user: &User, mut settings: Value) -> String {
    settings["baseUrl"] = json!(user.base);
    settings["apiKey"] = json!(user.key);
    settings["principalId"] = user.get("/v1/auth/me").await["principalId"].take();
    let mut node = Command::new("node");
    node.arg(installed(&format!("platform/dist/{name}.js")));
    run(node.arg(settings.to_string())).await.success()
}
