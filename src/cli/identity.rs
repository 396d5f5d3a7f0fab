//! `sapwood id` and `sapwood key`. They need no running node, and make its state on first use.

use serde_json::json;

use super::output;
use crate::access::OperatorKey;
use crate::config::Config;
use crate::mesh::address_of;
use crate::store::StateDir;

pub fn id(config: &Config, json: bool) -> anyhow::Result<()> {
    let id = match config.identity()? {
        Some(identity) => identity.id(),
        None => open(config)?.identity().id(),
    };
    match json {
        true => output::json(&json!({ "public_key": id, "ipv6": address_of(&id) })),
        false => output::line(id),
    }
}

pub fn key(config: &Config, json: bool) -> anyhow::Result<()> {
    let key = OperatorKey::load(&open(config)?)?;
    match json {
        true => output::json(&json!({ "key": key.reveal() })),
        false => output::line(key.reveal()),
    }
}

/// Says so when it makes an identity, since the user may be in the wrong folder.
fn open(config: &Config) -> anyhow::Result<StateDir> {
    let is_new = config.identity()?.is_none() && StateDir::find(config)?.is_none();
    let state = StateDir::open(config)?;
    if is_new {
        let folder = state.path().display();
        output::note(format_args!("Made a new identity in {folder}."));
    }
    Ok(state)
}
