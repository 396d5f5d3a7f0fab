//! The ids of sessions and turns, and who may see them.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identity::PeerId;

macro_rules! id {
    ($name:ident, $bytes:literal) => {
        #[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
        #[schemars(inline)]
        pub struct $name(String);

        impl $name {
            pub fn random() -> Self {
                Self(hex::encode(rand::random::<[u8; $bytes]>()))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                String::column_result(value).map(Self)
            }
        }
    };
}

id!(SessionId, 6);
id!(TurnId, 8);

/// Who started a session, or who is asking.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Owner {
    Operator,
    Peer(PeerId),
}

impl Owner {
    pub fn sees(self, owner: Self) -> bool {
        self == Self::Operator || self == owner
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => f.write_str("operator"),
            Self::Peer(peer) => peer.fmt(f),
        }
    }
}

impl ToSql for Owner {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}
