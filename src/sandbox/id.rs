//! Ids. All are UUIDs; an environment's is written without dashes.

use std::fmt;
use std::str::FromStr;

use ring::digest::{SHA256, digest};
use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use uuid::Uuid;

use super::Error;

macro_rules! ids {
    ($($name:ident is $form:ident,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, JsonSchema)]
        #[schemars(with = "String", extend("pattern" = "^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){4}[0-9a-fA-F]{8}$"))]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.$form().fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Uuid::try_parse(text).map(Self).map_err(|_| Error::invalid("the id must be a UUID"))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(de::Error::custom)
            }
        }

        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.0.as_bytes().to_sql()
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Uuid::from_bytes).map(Self)
            }
        }
    )*};
}

ids! {
    TemplateId is hyphenated,
    SuiteId is hyphenated,
    TestId is hyphenated,
    RunId is hyphenated,
    EnvironmentId is simple,
}

impl EnvironmentId {
    pub fn generate() -> Self {
        Self(Uuid::new_v4()).sealed()
    }

    /// Whether [`Self::generate`] could have made it. That tells an environment which is gone from
    /// one which never was, with no record kept of it.
    pub fn was_issued(self) -> bool {
        self == self.sealed()
    }

    /// Ends the id with a checksum of the rest.
    fn sealed(self) -> Self {
        let mut bytes = self.0.into_bytes();
        let (random, check) = bytes.split_at_mut(13);
        check.copy_from_slice(&digest(&SHA256, random).as_ref()[..3]);
        Self(Uuid::from_bytes(bytes))
    }
}

/// A loaded suite and its tests have the ids that Agent-Diff gives them.
impl SuiteId {
    pub fn of_file(suite: &str) -> Self {
        Self(Uuid::new_v5(
            &Uuid::NAMESPACE_DNS,
            format!("suite:dev-user:{suite}").as_bytes(),
        ))
    }
}

impl TestId {
    pub fn of_file(suite: &str, test: &str) -> Self {
        Self(Uuid::new_v5(
            &Uuid::NAMESPACE_DNS,
            format!("test:{suite}:{test}").as_bytes(),
        ))
    }
}
