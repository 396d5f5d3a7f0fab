//! Taking a copy of a node's state that no later change touches.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use tempfile::TempDir;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{FORMAT, Hashing, MANIFEST, Manifest, SPOOL};
use crate::config::Config;
use crate::identity::Identity;
use crate::store::{Database, ENCRYPTION_KEY, IDENTITY, OPERATOR_KEY, StateDir};
use crate::web::jsonrpc;

const DATABASES: [&str; 4] = ["node.db", "platform.db", "sandbox.db", "terminals.db"];
const STAGING: &str = "backup.partial";

/// What is backed up. Whoever makes one must hold the state folder's lock.
#[derive(Clone)]
pub struct Source {
    folder: PathBuf,
    identity: Identity,
    /// The encryption key's file, if it is not the state folder's.
    named_key: Option<PathBuf>,
    /// Closing any descriptor of a database would drop SQLite's lock on it, so these stay open.
    databases: Arc<parking_lot::Mutex<BTreeMap<&'static str, File>>>,
    /// One at a time, as each takes as much room on disk as the databases do.
    turn: Arc<Mutex<()>>,
}

/// Dropping it deletes it.
pub struct Snapshot {
    folder: TempDir,
    identity: Identity,
    _turn: OwnedMutexGuard<()>,
}

impl Source {
    pub fn new(config: &Config, state: &StateDir) -> Self {
        let named = Some(config.encryption_key_path.clone());
        // What a node that was killed in the middle of one has left.
        let _ = fs::remove_dir_all(state.path().join(STAGING));
        Self {
            folder: state.path().to_owned(),
            identity: state.identity().clone(),
            named_key: named.filter(|path| !path.as_os_str().is_empty()),
            databases: Arc::default(),
            turn: Arc::default(),
        }
    }

    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let (source, turn) = (self.clone(), self.turn.clone().lock_owned().await);
        let take = move || {
            let mut staging = tempfile::Builder::new();
            let folder = staging
                .prefix(STAGING)
                .rand_bytes(0)
                .tempdir_in(&source.folder)?;
            source.copy_to(folder.path())?;
            anyhow::Ok(Snapshot {
                folder,
                identity: source.identity,
                _turn: turn,
            })
        };
        let taken = tokio::task::spawn_blocking(take).await?;
        taken.context("cannot take a copy of the state")
    }

    fn copy_to(&self, to: &Path) -> anyhow::Result<()> {
        fs::write(to.join(IDENTITY), self.identity.to_pem())?;
        copy_if_there(&self.folder.join(OPERATOR_KEY), &to.join(OPERATOR_KEY))?;
        fs::create_dir(to.join(SPOOL))?;
        for name in DATABASES {
            Database::while_still(&self.folder.join(name), || {
                unless_missing(self.copy_database(name, to))?;
                let log = format!("{name}-wal");
                copy_if_there(&self.folder.join(&log), &to.join(&log))?;
                match name {
                    "node.db" => link_messages(&self.folder.join(SPOOL), &to.join(SPOOL)),
                    _ => Ok(()),
                }
            })
            .context(name)?;
        }
        // Last, since it may be made along with the first secret.
        let key = to.join(ENCRYPTION_KEY);
        match &self.named_key {
            Some(named) => (fs::copy(named, key).map(drop))
                .with_context(|| format!("cannot read {}", named.display())),
            None => Ok(copy_if_there(&self.folder.join(ENCRYPTION_KEY), &key)?),
        }
    }

    fn copy_database(&self, name: &'static str, to: &Path) -> io::Result<()> {
        let mut databases = self.databases.lock();
        let file = match databases.entry(name) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => place.insert(File::open(self.folder.join(name))?),
        };
        file.rewind()?;
        io::copy(file, &mut File::create(to.join(name))?).map(drop)
    }
}

fn copy_if_there(from: &Path, to: &Path) -> io::Result<()> {
    unless_missing(fs::copy(from, to).map(drop))
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// A message's file never changes, and goes only after its row has.
fn link_messages(from: &Path, to: &Path) -> io::Result<()> {
    unless_missing(fs::read_dir(from).and_then(|entries| {
        for entry in entries {
            let name = entry?.file_name();
            if name
                .to_str()
                .is_some_and(|name| name.parse::<u64>().is_ok())
            {
                let (from, to) = (from.join(&name), to.join(&name));
                unless_missing(fs::hard_link(&from, &to).or_else(|_| copy_if_there(&from, &to)))?;
            }
        }
        Ok(())
    }))
}

impl Snapshot {
    pub fn write(self, output: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(output);
        let mut files = BTreeMap::new();
        for folder in [Path::new(""), Path::new(SPOOL)] {
            for entry in fs::read_dir(self.folder.path().join(folder))? {
                let entry = entry?;
                let (name, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
                if metadata.is_file() {
                    let mut content = Hashing::new(File::open(entry.path())?);
                    archive.append_data(&mut header(metadata.len()), &name, &mut content)?;
                    files.insert(name.display().to_string(), content.finish());
                }
            }
        }
        let manifest = jsonrpc::to_bytes(&Manifest {
            format: FORMAT,
            public_key: self.identity.id(),
            files,
        });
        archive.append_data(&mut header(manifest.len() as u64), MANIFEST, &manifest[..])?;
        archive.into_inner()?.flush()
    }
}

fn header(size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o600);
    header.set_mtime(chrono::Utc::now().timestamp().unsigned_abs());
    header
}
