//! What the platform's tests share.

#![allow(dead_code, unused_imports)]

mod user;

pub use self::user::{User, fresh_database, platform};
pub use crate::support::*;
