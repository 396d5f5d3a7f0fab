//! What someone may do with a calendar.

use super::error::{Error, Result};
use crate::sandbox::rows::Row;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    None,
    FreeBusyReader,
    Reader,
    Writer,
    Owner,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::FreeBusyReader => "freeBusyReader",
            Self::Reader => "reader",
            Self::Writer => "writer",
            Self::Owner => "owner",
        }
    }

    pub fn parse(name: &str) -> Result<Self> {
        let all = [
            Self::None,
            Self::FreeBusyReader,
            Self::Reader,
            Self::Writer,
            Self::Owner,
        ];
        let role = all.into_iter().find(|role| role.name() == name);
        role.ok_or_else(|| {
            Error::invalid(format!(
                "A role is one of {}.",
                all.map(Self::name).join(", ")
            ))
        })
    }

    pub fn stored(row: &Row, column: &str) -> Self {
        Self::parse(row.str(column)).unwrap_or(Self::None)
    }
}
