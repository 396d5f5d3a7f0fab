//! A message's way in from the command line and out to it, for the inbox and topics alike.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::json;

use super::aliases::Aliases;
use super::{Client, output, text};
use crate::identity::PeerId;

#[derive(clap::Args)]
pub struct Source {
    /// The message [default: standard input]
    text: Option<String>,

    /// Take the message from this file
    #[arg(long, short, conflicts_with = "text")]
    file: Option<PathBuf>,
}

impl Source {
    pub fn read(self, limit: u64) -> anyhow::Result<Bytes> {
        match (self.text, self.file) {
            (Some(text), _) => read_all(text.as_bytes(), limit),
            (None, Some(path)) => (File::open(&path).map_err(anyhow::Error::from))
                .and_then(|file| read_all(file, limit))
                .with_context(|| format!("cannot read {}", path.display())),
            (None, None) => {
                if io::stdin().is_terminal() {
                    output::note("Type the message, and end it with Ctrl-D.");
                }
                read_all(io::stdin(), limit)
            }
        }
    }
}

/// Stops at the first byte over the limit, since the input may have no end.
pub fn read_all(input: impl Read, limit: u64) -> anyhow::Result<Bytes> {
    let mut message = Vec::new();
    input.take(limit + 1).read_to_end(&mut message)?;
    ensure!(
        message.len() as u64 <= limit,
        "the message is too large: the limit is {limit} bytes"
    );
    Ok(message.into())
}

pub enum Printer {
    Json,
    /// For a person: the sender, then the text made harmless.
    Terminal(Aliases),
    /// For a program: the bytes, then this ending.
    Raw(&'static [u8]),
}

impl Printer {
    pub async fn new(client: &Client, several: bool) -> Self {
        if client.json {
            Self::Json
        } else if output::is_terminal() {
            Self::Terminal(Aliases::for_display(&client.api).await)
        } else {
            Self::Raw(if several { b"\n" } else { b"" })
        }
    }

    pub fn print(&self, from: PeerId, message: &[u8]) -> anyhow::Result<()> {
        match self {
            Self::Json => output::json(&json!({
                "from": from,
                "data": BASE64_STANDARD.encode(message),
                "text": str::from_utf8(message).ok(),
            })),
            Self::Terminal(aliases) => {
                let mut shown = String::new();
                for chunk in message.strip_suffix(b"\n").unwrap_or(message).utf8_chunks() {
                    // Indented, so that no line can pass for another sender's message.
                    shown += &text::block(chunk.valid()).replace('\n', "\n    ");
                    shown.extend(chunk.invalid().escape_ascii().map(char::from));
                }
                output::line(format_args!("{}: {shown}", aliases.label(from)))
            }
            Self::Raw(ending) => output::bytes(message).and_then(|()| output::bytes(ending)),
        }
    }
}
