//! The files that make a local model.

use std::path::Path;

use anyhow::Context;
use ring::digest::{SHA256, digest};

pub const NAMES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

pub struct Files {
    /// The same for the same files, wherever they came from.
    pub name: String,
    /// In the order of [`NAMES`].
    pub contents: [Vec<u8>; 3],
}

impl Files {
    pub async fn read(folder: &Path) -> anyhow::Result<Self> {
        let paths = NAMES.map(|name| folder.join(name));
        let read = move || {
            let [config, tokenizer, weights] = paths.map(|path| {
                std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
            });
            let contents = [config?, tokenizer?, weights?];
            let digests = contents.each_ref().map(|content| sha256(content));
            Ok(Self {
                name: name(digests.each_ref().map(String::as_str)),
                contents,
            })
        };
        tokio::task::spawn_blocking(read).await?
    }
}

pub fn name(digests: [&str; 3]) -> String {
    format!("local:{:.16}", sha256(digests.concat().as_bytes()))
}

pub fn sha256(content: &[u8]) -> String {
    hex::encode(digest(&SHA256, content))
}
