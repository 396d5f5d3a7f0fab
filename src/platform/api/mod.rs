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

/// When an id was made.
pub fn id_time(id: &str) -> Option<Time> {
    let millis = [id.get(..8)?, id.get(9..13)?].concat();
    i64::from_str_radix(&millis, 16).ok().map(Time)
}

/// Sorts after the ids that were made before `time`, and before all others.
pub fn id_floor(time: Time) -> String {
    let millis = time.0.max(0);
    format!("{:08x}-{:04x}", millis >> 16, millis & 0xffff)
}
