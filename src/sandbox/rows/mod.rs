//! The copy-on-write row store behind all four services.
//!
//! A [`Base`] holds a template's rows and never changes. An [`Overlay`] holds what one environment
//! changed, as a log, so a snapshot is a position in that log and a [`Diff`] reads only what
//! follows it. A service sees both through a [`Transaction`]; [`super::service`] shows how.

mod base;
mod cell;
mod diff;
mod layout;
mod overlay;
mod row;
mod schema;
#[cfg(test)]
mod tests;
mod transaction;

pub use base::Base;
pub use cell::Cell;
pub use diff::{Diff, Entry, Update};
pub use layout::Layout;
pub use overlay::Overlay;
pub(crate) use row::fields;
pub use row::{Fields, Key, Row};
pub use schema::{Column, Table, Type};
pub use transaction::{Quota, Transaction, WriteError};
