use super::Time;

/// Ids sort by age, which gives lists their order and keeps inserts at the end of an index.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// When an id was made.
pub fn id_time(id: &str) -> Option<Time> {
    let millis = [id.get(..8)?, id.get(9..13)?].concat();
    i64::from_str_radix(&millis, 16).ok().map(Time)
}

/// Sorts after the ids that were made before `time`, and before all others.
pub fn id_floor(time: Time) -> String {
    let millis = time.0.max(0);
    format!("{:08x}-{:04x}", millis >> 16, millis & 0xffff)
}

/// Declares an id that is text in JSON and in the database.
macro_rules! text_id {
    ($name:ident) => {
        #[derive(
            Clone,
            Debug,
            PartialEq,
            Eq,
            Hash,
            serde::Deserialize,
            serde::Serialize,
            schemars::JsonSchema,
        )]
        #[serde(transparent)]
        pub struct $name(pub String);

        const _: () = {
            use $crate::platform::db::{Column, Param, Value};

            impl std::ops::Deref for $name {
                type Target = str;

                fn deref(&self) -> &str {
                    &self.0
                }
            }

            impl std::fmt::Display for $name {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    self.0.fmt(f)
                }
            }

            impl From<String> for $name {
                fn from(text: String) -> Self {
                    Self(text)
                }
            }

            impl From<&str> for $name {
                fn from(text: &str) -> Self {
                    Self(text.to_owned())
                }
            }

            impl Param for $name {
                fn to_value(&self) -> Value {
                    self.0.to_value()
                }
            }

            impl Column for $name {
                fn from_value(value: Value) -> Option<Self> {
                    String::from_value(value).map(Self)
                }
            }
        };
    };
}

pub(in crate::platform) use text_id;
