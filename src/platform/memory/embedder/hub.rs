//! Fetching the default model from the Hugging Face Hub, into a cache that a user's nodes share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use tokio::time::timeout;

use super::files::{self, Files, NAMES, sha256};
use crate::platform::Platform;
use crate::web::causes;

const HUB: &str = "https://huggingface.co";
const MAKER: &str = "sentence-transformers";
const MODEL: &str = "all-MiniLM-L6-v2";

/// The size and the SHA-256 of each of [`NAMES`].
#[rustfmt::skip]
const PINNED: [(usize, &str); 3] = [
    (612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
    (466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
    (90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
];

/// How long the hub may say nothing.
const PATIENCE: Duration = Duration::from_secs(120);
const PROGRESS_STEP: usize = 10_000_000;

pub fn name() -> String {
    files::name(PINNED.map(|(_, digest)| digest))
}

fn folder(platform: &Platform) -> PathBuf {
    let cache = choose_native_strategy().map(|it| it.cache_dir().join("sapwood"));
    let cache = cache.unwrap_or_else(|_| platform.config().state_dir.clone());
    cache.join("models").join(MODEL)
}

/// The model, if the cache has it whole.
pub async fn cached(platform: &Platform) -> Option<Files> {
    let files = Files::read(&folder(platform)).await.ok();
    files.filter(|files| files.name == name())
}

pub async fn download(platform: &Platform) -> anyhow::Result<Files> {
    let hub = std::env::var("HF_ENDPOINT").ok();
    let hub = hub.as_deref().filter(|url| !url.is_empty()).unwrap_or(HUB);
    let client = platform.outbound.client().await?;
    let folder = folder(platform);
    tracing::info!(
        "fetching the embedding model {MODEL} into {}",
        folder.display()
    );
    let mut contents: [Vec<u8>; 3] = Default::default();
    for (at, (file, (size, digest))) in NAMES.into_iter().zip(PINNED).enumerate() {
        let hub = hub.trim_end_matches('/');
        let url = format!("{hub}/{MAKER}/{MODEL}/resolve/main/{file}");
        let content = fetch(&client, &url, size).await;
        let content = content.with_context(|| format!("cannot fetch {file} of {MODEL}"))?;
        let path = folder.join(file);
        let keep = move || {
            ensure!(
                sha256(&content) == digest,
                "the hub's {file} of {MODEL} is not the expected file"
            );
            if let Err(error) = write_whole(&path, &content) {
                tracing::warn!("cannot keep {} for next time: {error}", path.display());
            }
            Ok(content)
        };
        contents[at] = tokio::task::spawn_blocking(keep).await??;
    }
    let name = name();
    Ok(Files { name, contents })
}

async fn fetch(client: &reqwest::Client, url: &str, size: usize) -> anyhow::Result<Vec<u8>> {
    // The URL may hold a mirror's password.
    let plain = |error: reqwest::Error| anyhow!("{}", causes(&error.without_url()));
    let response = timeout(PATIENCE, client.get(url).send()).await?;
    let mut response = (response.and_then(|it| it.error_for_status())).map_err(plain)?;
    let mut content = Vec::with_capacity(size);
    while let Some(chunk) = timeout(PATIENCE, response.chunk()).await?.map_err(plain)? {
        let (before, after) = (content.len(), content.len() + chunk.len());
        ensure!(after <= size, "it is not the expected file");
        content.extend_from_slice(&chunk);
        if after / PROGRESS_STEP > before / PROGRESS_STEP {
            let (done, all) = (after / 1_000_000, size / 1_000_000);
            tracing::info!("fetched {done} of {all} MB of {MODEL}");
        }
    }
    Ok(content)
}

/// Another node never sees a part of the file.
fn write_whole(path: &Path, content: &[u8]) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let draft = path.with_extension(format!("{:x}.part", rand::random::<u64>()));
    let write = || {
        let mut file = std::fs::File::create_new(&draft)?;
        file.write_all(content)?;
        file.sync_all()?;
        std::fs::rename(&draft, path)
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
