//! What a node keeps on disk.

mod database;
mod folder;

pub use database::{Database, Held, NODE_FORMAT, StoreError};
pub use folder::{ENCRYPTION_KEY, IDENTITY, OPERATOR_KEY, StateDir};
