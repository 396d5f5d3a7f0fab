//! Unpacking a backup, whole or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::{FORMAT, Hashing, MANIFEST, Manifest, SPOOL};
use crate::config::Config;
use crate::identity::PeerId;
use crate::store::{IDENTITY, StateDir, is_lack_of_room};

/// Gives the node's id and its state folder.
pub fn restore(config: &Config, archive: impl Read) -> anyhow::Result<(PeerId, PathBuf)> {
    let configured = config.identity()?;
    let folder = std::path::absolute(StateDir::place(config, configured.as_ref()))?;
    ensure!(
        fs::read_dir(&folder).map_or(true, |mut entries| entries.next().is_none()),
        "{} is not empty: move it away, or set `state_dir` to another folder",
        folder.display()
    );
    // Inside it, since it may be a mount point.
    let cannot_write = || format!("cannot write in {}", folder.display());
    fs::create_dir_all(&folder).with_context(cannot_write)?;
    let mut staging = tempfile::Builder::new();
    staging.permissions(Permissions::from_mode(0o700));
    let staging = staging.prefix("restore.").tempdir_in(&folder);
    let staging = staging.with_context(cannot_write)?;
    let id = unpack(archive, staging.path()).map_err(|error| {
        match error.chain().any(is_lack_of_room) {
            true => error.context(cannot_write()),
            false => error.context("this is not a whole Sapwood backup"),
        }
    })?;
    if let Some(configured) = configured.map(|identity| identity.id()) {
        ensure!(
            configured == id,
            "the backup is of node {id}, but the config names the key of {configured}"
        );
        fs::remove_file(staging.path().join(IDENTITY))?;
    }
    for entry in fs::read_dir(staging.path())? {
        let entry = entry?;
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    drop(staging);
    StateDir::open(config)?;
    File::open(&folder)?.sync_all()?;
    Ok((id, folder))
}

fn unpack(archive: impl Read, to: &Path) -> anyhow::Result<PeerId> {
    fs::create_dir(to.join(SPOOL))?;
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if name == MANIFEST {
            let manifest: Manifest = serde_json::from_reader(io::BufReader::new(entry))?;
            ensure!(manifest.format <= FORMAT, "it is from a later release");
            let mut names = manifest.files.keys().chain(files.keys());
            match names.find(|name| files.get(*name) != manifest.files.get(*name)) {
                Some(name) => bail!("{name} is damaged or missing"),
                None => return Ok(manifest.public_key),
            }
        }
        let file_name = name.strip_prefix(&format!("{SPOOL}/")).unwrap_or(&name);
        ensure!(!file_name.contains('/'), "it holds {name:?}");
        let mut options = File::options();
        let mut file = (options.write(true).create_new(true).mode(0o600)).open(to.join(&name))?;
        let mut content = Hashing::new(entry);
        io::copy(&mut content, &mut file)?;
        file.sync_all()?;
        files.insert(name, content.finish());
    }
    bail!("it is cut short")
}
