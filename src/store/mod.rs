//! What a node keeps on disk.

mod connection;
mod database;
mod error;
mod folder;
mod lazy;
mod room;

pub use database::{Database, Held};
pub use error::{StoreError, fault, is_lack_of_room};
pub use folder::{ENCRYPTION_KEY, IDENTITY, OPERATOR_KEY, StateDir};
pub use lazy::LazyDatabase;

/// The bridge's database.
pub const NODE_FORMAT: &[&str] = &[include_str!("migrations/1.sql")];
