//! Why an operation failed.

use super::entity::Entity;
use crate::sandbox::service::Exhausted;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Entity not found: {} {id:?}", entity.name())]
    NotFound { entity: Entity, id: String },
    #[error("Invalid argument: {0}")]
    Invalid(String),
    #[error("The query is too complex: ask for fewer fields, smaller pages or fewer nested lists.")]
    TooComplex,
}

impl Error {
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid(reason.into())
    }
}

impl From<Exhausted> for Error {
    fn from(_: Exhausted) -> Self {
        Self::TooComplex
    }
}
