//! What the platform's tests share.

#![allow(dead_code, unused_imports)]

mod events;
mod model;
mod purse;
mod replicas;
mod user;
mod work;

pub use self::events::{Events, kinds};
pub use self::model::{Gate, MODEL_KEY, Model, Turn, last_text, run_body};
pub use self::purse::{PAYEE, Purse, order};
pub use self::replicas::replicas;
pub use self::user::{User, fresh_database, platform, platform_on};
pub use self::work::{Workshop, approval_node, chain, text_of, time_in, tool_node};
pub use crate::support::*;
