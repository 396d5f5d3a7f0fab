//! The state folder, and the secrets in it.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::config::{self, Config};
use crate::identity::Identity;

pub const IDENTITY: &str = "identity.pem";
pub const OPERATOR_KEY: &str = "operator.key";
pub const ENCRYPTION_KEY: &str = "encryption.key";

/// The folder that holds one identity's state. Only its owner can enter it.
pub struct StateDir {
    path: PathBuf,
    identity: Identity,
}

impl StateDir {
    /// Finds the folder, making it, and an identity if the config names none, on first use.
    pub fn open(config: &Config) -> anyhow::Result<Self> {
        let configured = config.identity()?;
        let path = Self::place(config, configured.as_ref());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .and_then(|()| make_private(&path))
            .with_context(|| format!("cannot use {} as the state folder", path.display()))?;
        let identity = match configured {
            Some(identity) => identity,
            None => {
                let file = path.join(IDENTITY);
                write_once(&file, || Identity::generate().to_pem())?;
                config::read_key_file(&file)?
            }
        };
        Ok(Self { path, identity })
    }

    /// Finds the folder if it has been made, and changes nothing.
    pub fn find(config: &Config) -> anyhow::Result<Option<Self>> {
        let configured = config.identity()?;
        let path = Self::place(config, configured.as_ref());
        let file = path.join(IDENTITY);
        let identity = match configured {
            Some(identity) if path.is_dir() => identity,
            None if file.exists() => config::read_key_file(&file)?,
            _ => return Ok(None),
        };
        Ok(Some(Self { path, identity }))
    }

    /// Where the folder is, given the key that the config names.
    pub fn place(config: &Config, configured: Option<&Identity>) -> PathBuf {
        match configured {
            Some(identity) => config.state_dir.join(identity.id().to_string()),
            None => config.state_dir.clone(),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Shuts out a second node for as long as the result lives.
    pub fn lock(&self) -> anyhow::Result<File> {
        let folder = self.path.display();
        let file = File::create(self.path.join("lock"))
            .with_context(|| format!("cannot write in {folder}"))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!(
                "another node is running with the state folder {folder}: \
                 stop it, or give this one its own key or `state_dir`"
            ),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {folder}"))
            }
        }
    }

    /// The text of the file `name`, which `make` fills on first use.
    pub fn secret(&self, name: &str, make: impl FnOnce() -> String) -> anyhow::Result<String> {
        let file = self.path.join(name);
        write_once(&file, make)?;
        fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))
    }
}

/// Refuses a folder such as `/tmp`, which others would lose the use of.
fn make_private(folder: &Path) -> io::Result<()> {
    const STICKY: u32 = 0o1000;
    if folder.metadata()?.permissions().mode() & STICKY != 0 {
        return Err(io::Error::other(
            "it is shared with other users: set `state_dir` to a folder inside it",
        ));
    }
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// Creates `path` whole or not at all. Of two processes that race, both get the winner's text.
fn write_once(path: &Path, make: impl FnOnce() -> String) -> anyhow::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let draft = path.with_extension(format!("{:x}.draft", rand::random::<u64>()));
    let written = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)
        .and_then(|mut file| {
            file.write_all(make().as_bytes())?;
            file.sync_all()?;
            fs::hard_link(&draft, path)
        });
    let _ = fs::remove_file(&draft);
    match written {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(error).with_context(|| format!("cannot write {}", path.display()))
        }
        _ => Ok(()),
    }
}
