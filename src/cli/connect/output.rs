//! Standard output, which holds whole JSON-RPC messages and nothing else.

use std::io::{self, Write};

use bytes::Bytes;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::web::jsonrpc;
use crate::web::mcp::lines;

const QUEUE: usize = 16;

/// `None` on the channel ends the writer.
#[derive(Clone)]
pub struct Output(mpsc::Sender<Option<Bytes>>);

impl Output {
    pub fn start() -> (Self, JoinHandle<io::Result<()>>) {
        let (sender, mut queue) = mpsc::channel::<Option<Bytes>>(QUEUE);
        let writer = tokio::task::spawn_blocking(move || {
            let mut stdout = io::stdout().lock();
            while let Some(Some(json)) = queue.blocking_recv() {
                stdout.write_all(&json)?;
                stdout.write_all(b"\n")?;
            }
            stdout.flush()
        });
        (Self(sender), writer)
    }

    /// `json` must be valid.
    pub async fn send(&self, json: Bytes) {
        let _ = self.0.send(Some(lines::flatten(json))).await;
    }

    pub async fn error(&self, id: Option<&RawValue>, code: i32, message: &str) {
        self.send(jsonrpc::error(id, code, message)).await;
    }

    /// Resolves when the host has stopped reading for good.
    pub async fn closed(&self) {
        self.0.closed().await;
    }

    /// Returns once all that was sent is written.
    pub async fn finish(&self, writer: JoinHandle<io::Result<()>>) {
        let _ = self.0.send(None).await;
        let _ = writer.await;
    }
}
