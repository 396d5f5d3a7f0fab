//! Language models: choosing one, and calling it.

mod catalog;
mod name;

pub use self::name::ModelName;
pub(super) use self::name::routes;
