//! Faults of storage, among which a full disk is told apart.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use rusqlite::ErrorCode;

use crate::web::Problem;

/// A full disk fails every write, so it is logged no more often than this.
const REMINDER: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the node's disk is full")]
    Full,
    #[error("storage failed: {0}")]
    Database(#[source] rusqlite::Error),
    #[error("storage failed: {0}")]
    File(#[source] io::Error),
}

impl StoreError {
    pub(super) fn log(&self) {
        static LOGGED_AT: Mutex<Option<Instant>> = Mutex::new(None);
        if !matches!(self, Self::Full) {
            return tracing::error!("{self}");
        }
        let mut logged_at = LOGGED_AT.lock();
        if logged_at.is_none_or(|at| at.elapsed() >= REMINDER) {
            *logged_at = Some(Instant::now());
            tracing::error!("{self}: make room on the one that holds `state_dir`");
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match is_lack_of_room(&error) {
            true => Self::Full,
            false => Self::Database(error),
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match is_lack_of_room(&error) {
            true => Self::Full,
            false => Self::File(error),
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        error.log();
        match error {
            StoreError::Full => Self::new(StatusCode::INSUFFICIENT_STORAGE, error),
            _ => Self::internal(error),
        }
    }
}

pub fn is_lack_of_room(error: &(dyn Error + 'static)) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    let code = (error.downcast_ref()).and_then(rusqlite::Error::sqlite_error_code);
    matches!(
        kind,
        Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    ) || code == Some(ErrorCode::DiskFull)
        || matches!(error.downcast_ref(), Some(StoreError::Full))
}

/// The answer to a request that has failed by a fault of the node's, which may be a full disk.
pub fn fault(error: &anyhow::Error) -> Problem {
    if error.chain().any(is_lack_of_room) {
        return StoreError::Full.into();
    }
    tracing::error!("{error:#}");
    Problem::internal(format_args!("{error:#}"))
}
