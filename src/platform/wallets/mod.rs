//! Agents' wallets on EVM chains.
//!
//! All that changes a wallet's transfers or limits holds that wallet's lock. A transaction is
//! stored before it is broadcast, and a transfer is signed at most once.

mod amount;
mod approvals;
mod chain;
mod courier;
mod ledger;
mod limits;
mod payment;
mod routes;
mod rpc;
mod signing;
pub mod tools;
mod transfer;
mod wallet;

pub use self::courier::{Courier, start};
pub use self::routes::routes;
pub use self::wallet::has_active;
