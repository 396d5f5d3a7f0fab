//! `sapwood backup` and `sapwood restore`.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use http::Method;
use serde_json::json;

use super::{Api, Client, output, text};
use crate::backup::{self, Source};
use crate::config::Config;
use crate::store::{ENCRYPTION_KEY, StateDir};
use crate::web::body;

#[derive(clap::Args)]
pub struct Backup {
    /// The archive to write, or - for standard output. It holds the node's keys
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Restore {
    /// What `sapwood backup` wrote, or - for standard input
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, config: &Config, json: bool) -> anyhow::Result<()> {
        if !config.database_url.is_empty() {
            output::note("The platform's data is in PostgreSQL: back that up with pg_dump.");
        }
        if self.file == Path::new("-") {
            ensure!(
                !io::stdout().is_terminal(),
                "name a file, or a pipe to write to"
            );
            return write(config, io::stdout()).await;
        }
        let cannot_write = || format!("cannot write {}", self.file.display());
        // A pipe or a device is written to, and must not be replaced.
        if self.file.metadata().is_ok_and(|it| !it.is_file()) {
            let stream = File::options().write(true).open(&self.file);
            return write(config, stream.with_context(cannot_write)?).await;
        }
        // An earlier backup of that name is replaced only by a whole one.
        let folder = std::path::absolute(&self.file)?.with_file_name(".");
        let draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
        write(config, draft.as_file()).await?;
        draft.as_file().sync_all()?;
        let file = draft.persist(&self.file).with_context(cannot_write)?;
        let (name, size) = (self.file.display(), file.metadata()?.len());
        match json {
            true => output::json(&json!({ "file": name.to_string(), "bytes": size })),
            false => output::line(format_args!("Wrote {name}, {}.", text::size(size))),
        }
    }
}

/// A running node makes the archive itself.
async fn write(config: &Config, mut archive: impl Write) -> anyhow::Result<()> {
    let nothing = || format!("no node has run with {}", config.state_dir.display());
    let state = StateDir::find(config)?.with_context(nothing)?;
    if let Ok(_lock) = state.lock() {
        return Ok(Source::new(config, &state)
            .snapshot()
            .await?
            .write(archive)?);
    }
    let api = Client::open(config, false).await?.api;
    let response = api.ask(Method::GET, "/backup").await?;
    let mut content = Api::accept(response).await?.into_body();
    while let Some(chunk) = (body::next_chunk(&mut content).await).context("the node broke off")? {
        archive.write_all(&chunk)?;
    }
    Ok(archive.flush()?)
}

impl Restore {
    pub fn run(self, config: &Config, json: bool) -> anyhow::Result<()> {
        let (id, folder) = if self.file == Path::new("-") {
            backup::restore(config, io::stdin().lock())?
        } else {
            let file = File::open(&self.file);
            let file = file.with_context(|| format!("cannot read {}", self.file.display()))?;
            backup::restore(config, BufReader::new(file))?
        };
        let named = &config.encryption_key_path;
        if !named.as_os_str().is_empty() && !named.exists() {
            output::note(format_args!(
                "The config's `encryption_key_path` does not exist: copy {} to {}.",
                folder.join(ENCRYPTION_KEY).display(),
                named.display()
            ));
        }
        let folder = folder.display().to_string();
        match json {
            true => output::json(&json!({ "public_key": id, "folder": folder })),
            false => output::line(format_args!("Restored node {id} in {folder}.")),
        }
    }
}
