//! `sapwood sandbox`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Client;
use super::output::Table;
use crate::sandbox::IMPORT_BYTES;

/// A symbolic link can make a folder endless.
const MAX_DEPTH: usize = 32;
const MAX_ENTRIES: usize = 100_000;

#[derive(clap::Subcommand)]
pub enum Sandbox {
    /// Load seeds/{service}/*.json as templates and suites/*.json as suites, all or none
    Import {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// List the templates
    Templates,
    /// List the test suites
    Suites,
}

impl Sandbox {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Self::Import { folder } => import(client, &folder).await,
            Self::Templates => templates(client).await,
            Self::Suites => suites(client).await,
        }
    }
}

async fn import(client: &Client, folder: &Path) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Loaded {
        name: String,
        #[serde(alias = "rows", alias = "tests")]
        size: usize,
    }
    #[derive(Deserialize)]
    struct Summary {
        templates: Vec<Loaded>,
        suites: Vec<Loaded>,
    }
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let mut upload = Upload::default();
    for name in ["seeds", "suites"] {
        if folder.join(name).exists() {
            upload.add(&folder.join(name), name.into())?;
        }
    }
    let reply = client
        .api
        .post("/sandbox/import", &json!({ "files": upload.files }))
        .await;
    let reply = reply.with_context(|| format!("cannot import {}", folder.display()))?;
    client.show(reply, |summary: Summary| {
        let row =
            |kind: &str, unit, it: Loaded| [kind.into(), it.name, format!("{} {unit}", it.size)];
        let templates = summary
            .templates
            .into_iter()
            .map(|it| row("template", "rows", it));
        let suites = summary
            .suites
            .into_iter()
            .map(|it| row("suite", "tests", it));
        Table::plain(templates.chain(suites)).print("")
    })
}

#[derive(Default)]
struct Upload {
    /// In base64, by path below the folder.
    files: BTreeMap<String, String>,
    bytes: u64,
    entries: usize,
}

impl Upload {
    /// Adds a file, or a folder with all in it that is not hidden.
    fn add(&mut self, path: &Path, name: String) -> anyhow::Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        self.entries += 1;
        ensure!(
            self.entries <= MAX_ENTRIES,
            "an import holds at most {MAX_ENTRIES} files"
        );
        let metadata = match path.metadata() {
            // A file that a seed names may be absent.
            Err(error) if error.kind() == ErrorKind::NotFound && !name.ends_with(".json") => {
                return Ok(());
            }
            other => other.with_context(unreadable)?,
        };
        if metadata.is_dir() {
            ensure!(
                name.split('/').count() <= MAX_DEPTH,
                "{} lies more than {MAX_DEPTH} folders deep",
                path.display()
            );
            for entry in path.read_dir().with_context(unreadable)? {
                let own = entry.with_context(unreadable)?.file_name();
                if !own.as_encoded_bytes().starts_with(b".") {
                    self.add(&path.join(&own), format!("{name}/{}", own.display()))?;
                }
            }
        } else if metadata.is_file() {
            self.bytes += metadata.len();
            ensure!(
                self.bytes <= IMPORT_BYTES as u64,
                "with {}, the import is over its limit of {IMPORT_BYTES} bytes",
                path.display()
            );
            let content = std::fs::read(path).with_context(unreadable)?;
            self.files.insert(name, STANDARD.encode(content));
        }
        Ok(())
    }
}

async fn templates(client: &Client) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Template {
        id: String,
        service: String,
        name: String,
    }
    #[derive(Deserialize)]
    struct List {
        templates: Vec<Template>,
    }
    client.show(
        client.api.get("/api/platform/templates").await?,
        |list: List| {
            let rows = list
                .templates
                .into_iter()
                .map(|it| [it.service, it.name, it.id]);
            Table::new(["SERVICE", "NAME", "ID"], rows).print("There are no templates.")
        },
    )
}

async fn suites(client: &Client) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Suite {
        id: String,
        name: String,
        tests: Vec<IgnoredAny>,
    }
    client.show(
        client.api.get("/api/platform/testSuites").await?,
        |suites: Vec<Suite>| {
            let rows = suites
                .into_iter()
                .map(|it| [it.name, it.tests.len().to_string(), it.id]);
            Table::new(["NAME", "TESTS", "ID"], rows).print("There are no suites.")
        },
    )
}
