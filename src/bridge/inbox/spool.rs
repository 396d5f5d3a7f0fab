//! Large message bodies, a file each. They stream in and out, so none is ever whole in memory.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, IoSlice, Read, Write};
use std::path::PathBuf;

use axum::body::Body;
use bytes::Bytes;
use tokio::task::spawn_blocking;

use super::MessageId;
use crate::store::StoreError;
use crate::web::{Problem, body};

/// How much each trip to a blocking thread moves.
const BATCH: usize = 512 << 10;

/// However small a chunk is, it keeps the whole packet that brought it in memory.
const MAX_CHUNKS: usize = 256;

const DRAFT: &str = ".draft";

pub struct Spool(PathBuf);

/// A body that is in no message yet. Dropping it deletes it.
pub struct Draft(PathBuf);

impl Spool {
    /// Opens the folder, and deletes what a crash left of any message that is not in `stored`.
    /// Other files stay: `state_dir` may be a folder that already had an `inbox`.
    pub fn open(folder: PathBuf, stored: &HashSet<MessageId>) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if is_leftover(&entry.file_name().to_string_lossy(), stored) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self(folder))
    }

    /// Writes one batch while the next arrives.
    pub async fn write(&self, mut content: Body) -> Result<Draft, Problem> {
        let draft = Draft(self.0.join(format!("{:x}{DRAFT}", rand::random::<u64>())));
        let file = File::create_new(&draft.0).map_err(StoreError::from)?;
        let mut writing = None;
        let mut file = Some(file);
        loop {
            let (mut batch, mut size) = (Vec::new(), 0);
            while size < BATCH
                && batch.len() < MAX_CHUNKS
                && let Some(chunk) = body::next_chunk_within(&mut content, body::MAX_PAUSE).await?
            {
                size += chunk.len();
                batch.push(chunk);
            }
            if let Some(writing) = writing.take() {
                file = Some(finished(writing).await?);
            }
            match file.take() {
                Some(file) if size > 0 => {
                    writing = Some(spawn_blocking(move || append(file, &batch)))
                }
                _ => return Ok(draft),
            }
        }
    }

    pub fn keep(&self, draft: &Draft, id: MessageId) -> io::Result<()> {
        fs::rename(&draft.0, self.path(id))
    }

    /// `None` if the file is missing or short, as a power cut can leave it.
    pub fn read(&self, id: MessageId, size: u64) -> io::Result<Option<Reading>> {
        let file = match File::open(self.path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        Ok((file.metadata()?.len() == size).then_some(Reading {
            file,
            remaining: size,
        }))
    }

    pub fn delete(&self, id: MessageId) {
        let path = self.path(id);
        spawn_blocking(|| fs::remove_file(path));
    }

    fn path(&self, id: MessageId) -> PathBuf {
        self.0.join(id.to_string())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A body on its way out.
pub struct Reading {
    file: File,
    remaining: u64,
}

impl Reading {
    /// The next piece, and the rest if there is more.
    pub async fn next(mut self) -> Result<(Bytes, Option<Self>), StoreError> {
        finished(spawn_blocking(move || {
            let mut piece = vec![0; self.remaining.min(BATCH as u64) as usize];
            self.file.read_exact(&mut piece)?;
            self.remaining -= piece.len() as u64;
            Ok((piece.into(), (self.remaining > 0).then_some(self)))
        }))
        .await
    }
}

fn is_leftover(name: &str, stored: &HashSet<MessageId>) -> bool {
    // An id is a time in microseconds, far above the numbers that mail folders give their files.
    let is_lost = |id: MessageId| id > u32::MAX.into() && !stored.contains(&id);
    match name.strip_suffix(DRAFT) {
        Some(tag) => u64::from_str_radix(tag, 16).is_ok(),
        None => name.parse().is_ok_and(is_lost),
    }
}

fn append(mut file: File, batch: &[Bytes]) -> io::Result<File> {
    let mut slices: Vec<_> = batch.iter().map(|chunk| IoSlice::new(chunk)).collect();
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        let written = file.write_vectored(rest)?;
        IoSlice::advance_slices(&mut rest, written);
    }
    Ok(file)
}

async fn finished<T>(work: tokio::task::JoinHandle<io::Result<T>>) -> Result<T, StoreError> {
    Ok(work.await.map_err(io::Error::from)??)
}
