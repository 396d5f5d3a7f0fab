//! Backups: a tar archive of a node's identity, keys, databases and large messages.

mod restore;
mod snapshot;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Method, header};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use tokio_util::io::{ReaderStream, SyncIoBridge};

pub use self::restore::restore;
pub use self::snapshot::Source;
use crate::identity::PeerId;
use crate::store;
use crate::web::Problem;
use crate::web::routing::{Router, raw};

const FORMAT: u32 = 1;

/// The folder of large messages, in the state folder and in the archive.
const SPOOL: &str = "inbox";

/// The archive's last file, so that one which is cut short has none.
const MANIFEST: &str = "manifest.json";

#[derive(Deserialize, Serialize)]
struct Manifest {
    format: u32,
    public_key: PeerId,
    /// The SHA-256 of each file.
    files: BTreeMap<String, String>,
}

pub fn routes(source: Source) -> Router {
    let archive = raw(Method::GET, stream, |it| {
        it.summary("A consistent copy of the node's state")
            .replies_media("application/x-tar")
    });
    Router::new()
        .route("/backup", archive)
        .with_state(Arc::new(source))
}

async fn stream(State(source): State<Arc<Source>>) -> Result<Response, Problem> {
    const BUFFER: usize = 256 << 10;
    let snapshot = source.snapshot().await;
    let snapshot = snapshot.map_err(|error| store::fault(&error))?;
    let (reader, writer) = tokio::io::duplex(BUFFER);
    let writer = SyncIoBridge::new(writer);
    let writing = tokio::task::spawn_blocking(move || snapshot.write(writer));
    // The pipe closes whether or not the archive is whole, so the body must end on the outcome.
    let outcome = stream::once(async move { writing.await?.map(|()| Bytes::new()) });
    let archive = Body::from_stream(ReaderStream::with_capacity(reader, BUFFER).chain(outcome));
    Ok(([(header::CONTENT_TYPE, "application/x-tar")], archive).into_response())
}

/// Hashes what is read through it.
struct Hashing<R>(R, Context);

impl<R: Read> Hashing<R> {
    fn new(reader: R) -> Self {
        Self(reader, Context::new(&SHA256))
    }

    fn finish(self) -> String {
        hex::encode(self.1.finish())
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
