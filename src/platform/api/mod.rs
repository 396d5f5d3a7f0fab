//! The conventions of every `/v1` route: who calls, and how requests, replies and errors look.

mod actor;
mod error;
mod page;
mod reply;
mod request;
pub mod stream;
mod time;

pub use self::actor::{Actor, Owner, OwnerType};
pub use self::error::{Error, Result};
pub use self::page::Page;
pub use self::reply::{Both, Data, Success};
pub use self::request::{Body, MAX_BODY, Path, Query, given};
pub use self::time::Time;

/// Ids sort by age, which gives lists their order and keeps inserts at the end of an index.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
