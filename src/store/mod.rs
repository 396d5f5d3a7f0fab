//! What a node keeps on disk.

mod database;
mod folder;

pub use database::{Database, StoreError};
pub use folder::StateDir;
