//! The templates and suites that come with each service.

use bytes::Bytes;
use ring::digest::{Context, SHA256};
use rusqlite::params;

use super::bundle::{self, Files};
use super::service::Service;
use super::storage::Sql;
use super::templates::Origin;
use super::{Result, Sandbox, services};

/// Loads those that are new in this release. Like any other template, a built-in one is stored, so
/// an upgrade does not change the rows under a live environment.
pub fn install(sandbox: &Sandbox) -> Result<()> {
    for service in services::ALL {
        let files = files_of(service);
        let mut digest = Context::new(&SHA256);
        for (path, content) in &files {
            digest.update(path.as_bytes());
            digest.update(content);
        }
        let digest = digest.finish();
        let entry = params![service.name, digest.as_ref()];
        let known = "SELECT count(*) FROM builtins WHERE service = ? AND digest = ?";
        if sandbox.storage.wait().number(known, entry)? == 0 {
            let loaded = bundle::load(sandbox, files, Origin::Builtin);
            loaded.map_err(|error| error.at("cannot load a built-in file"))?;
            sandbox
                .storage
                .wait()
                .run("REPLACE INTO builtins VALUES (?, ?)", entry)?;
        }
    }
    Ok(())
}

fn files_of(service: &Service) -> Files {
    let empty = format!("{}_base", service.name);
    let seeds = service
        .templates
        .iter()
        .copied()
        .chain([(empty.as_str(), "{}")]);
    let seeds = seeds.map(|(name, seed)| (format!("seeds/{}/{name}.json", service.name), seed));
    let suites = service.suites.iter().enumerate();
    let suites = suites.map(|(at, suite)| (format!("suites/{}_{at}.json", service.name), *suite));
    seeds
        .chain(suites)
        .map(|(path, text)| (path, Bytes::from_static(text.as_bytes())))
        .collect()
}
