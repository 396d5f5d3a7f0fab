//! `/v1/oauth`: accounts at other services, whose tokens tools use.

mod connection;
mod exchange;
mod flow;
mod pages;
mod provider;
mod routes;
mod tokens;

pub use self::provider::check_config;
pub use self::routes::routes;
pub use self::tokens::token;
