//! The conventions of every `/v1` route: who calls, and how requests, replies and errors look.

mod actor;
mod bounds;
mod error;
mod id;
mod page;
mod reply;
mod request;
pub mod stream;
mod time;
pub mod values;

pub use self::actor::{Actor, Owner, OwnerType};
pub use self::bounds::{check_length, check_name, check_size, cut};
pub use self::error::{Error, Result};
pub(super) use self::id::text_id;
pub use self::id::{id_floor, id_time, new_id};
pub use self::page::Page;
pub use self::reply::{Both, Data, Success};
pub use self::request::{Body, MAX_BODY, Path, Query, given, read_json};
pub use self::time::Time;
