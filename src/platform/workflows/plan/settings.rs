//! A node's settings, which stand on the node or in its `config`.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::platform::api::{Error, Result};
use crate::web::json;

pub struct Settings {
    node: Map<String, Value>,
    config: Map<String, Value>,
}

impl Settings {
    pub fn new(mut node: Map<String, Value>) -> Result<Self> {
        let config = take(&mut node, "config")?.unwrap_or_default();
        Ok(Self { node, config })
    }

    /// A field that `config` cannot give.
    pub fn own<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        take(&mut self.node, name)
    }

    /// Looks on the node first. Editors write null or `""` for a setting that is not in use.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let in_config = take(&mut self.config, name)?;
        Ok(self.own(name)?.or(in_config))
    }

    pub fn at_most(&mut self, name: &str, limit: u32) -> Result<Option<u32>> {
        match self.take(name)? {
            Some(number) if number > limit => Err(Error::bad_request(format_args!(
                "{name} must be at most {limit}"
            ))),
            number => Ok(number),
        }
    }

    /// The keys of `config` that were not taken as settings.
    pub fn constants(self) -> Map<String, Value> {
        self.config
    }
}

fn take<T: DeserializeOwned>(fields: &mut Map<String, Value>, name: &str) -> Result<Option<T>> {
    let Some(entry) = fields.shift_remove_entry(name).filter(|(_, it)| it != "") else {
        return Ok(None);
    };
    // Within an object of its own, a fault is reported under the setting's name.
    let read: indexmap::IndexMap<String, Option<T>> = json::convert(Value::from_iter([entry]))?;
    Ok(read.into_values().next().flatten())
}
