//! What a node keeps on disk.

mod connection;
mod database;
mod error;
mod folder;
mod room;

pub use database::{Database, Held};
pub use error::{StoreError, fault, is_lack_of_room};
pub use folder::{ENCRYPTION_KEY, IDENTITY, OPERATOR_KEY, StateDir};

/// The bridge's database.
pub const NODE_FORMAT: &[&str] = &[include_str!("migrations/1.sql")];
