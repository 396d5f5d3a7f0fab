//! The agent platform. With `SAPWOOD_TEST_POSTGRES` set to a server's URL, without a database,
//! each node gets a fresh database there instead of SQLite.

mod a2a;
mod agents;
mod autonomy;
mod cli;
mod clock;
mod cluster;
mod crashes;
mod keys;
mod memory;
mod ownership;
mod peers;
mod retention;
mod runs;
mod sdk;
pub mod support;
mod tasks;
mod tenants;
mod tools;
mod wallets;
mod workflows;
