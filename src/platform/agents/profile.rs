//! The fields of an agent that its owner writes.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::access::Endpoint;
use crate::config::Provider;
use crate::platform::api::{Error, Result};
use crate::web::{json, jsonrpc};

const MAX_NAME: usize = 256;
const MAX_PROFILE: usize = 1 << 20;
const MIN_CONTEXT: u32 = 512;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub name: String,
    pub description: Option<String>,
    pub instructions: Option<String>,
    pub persona: Option<String>,
    pub greeting: Option<String>,
    pub conversation_starters: Option<Vec<String>>,
    pub avatar: Option<String>,
    pub model_provider: Option<Provider>,
    pub model_id: Option<String>,
    pub model_base_url: Option<String>,
    pub context_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub top_p: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub frequency_penalty: Option<f64>,
    pub common_tools: Option<Vec<String>>,
    pub metadata: Option<Map<String, Value>>,
    pub a2a_enabled: Option<bool>,
    pub a2a_skills: Option<Vec<Map<String, Value>>>,
    /// Whether a further model call draws memories from each run.
    pub auto_memory: Option<bool>,
}

impl Profile {
    /// Takes the fields that it knows from a request. Null unsets one.
    pub(super) fn read(mut fields: Map<String, Value>) -> Result<Self> {
        // Forms send a blank for a choice that was not made.
        let is_blank =
            |name: &str, value: &Value| value.is_null() || name.starts_with("model") && value == "";
        fields.retain(|name, value| !is_blank(name, value));
        let profile: Self = json::convert(fields.into())?;
        profile.check()?;
        Ok(profile)
    }

    /// Those that are set.
    pub(super) fn fields(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(self) else {
            unreachable!("a struct is an object")
        };
        fields.retain(|_, value| !value.is_null());
        fields
    }

    pub fn base_url(&self) -> Result<Option<Endpoint>> {
        let Some(text) = &self.model_base_url else {
            return Ok(None);
        };
        let is_plain = |endpoint: &Endpoint| {
            endpoint.url().username().is_empty() && endpoint.url().password().is_none()
        };
        let endpoint = text.parse().ok().filter(is_plain);
        endpoint.map(Some).ok_or_else(|| {
            Error::bad_request("modelBaseUrl must be an http or https URL with no user or password")
        })
    }

    fn check(&self) -> Result<()> {
        for (field, text) in [
            ("name", Some(&self.name)),
            ("modelId", self.model_id.as_ref()),
        ] {
            if text.is_some_and(|text| text.trim().is_empty() || text.len() > MAX_NAME) {
                return Err(Error::bad_request(format_args!(
                    "{field} must be 1 to {MAX_NAME} bytes, and not blank"
                )));
            }
        }
        self.base_url()?;
        within("temperature", self.temperature, 0.0..=2.0)?;
        within("topP", self.top_p, 0.0..=1.0)?;
        within("presencePenalty", self.presence_penalty, -2.0..=2.0)?;
        within("frequencyPenalty", self.frequency_penalty, -2.0..=2.0)?;
        within("maxTokens", self.max_tokens, 1..=100_000_000)?;
        within(
            "contextTokens",
            self.context_tokens,
            MIN_CONTEXT..=100_000_000,
        )?;
        if jsonrpc::to_bytes(self).len() > MAX_PROFILE {
            return Err(Error::bad_request(format_args!(
                "an agent's instructions, metadata and other fields must fit in {MAX_PROFILE} bytes"
            )));
        }
        Ok(())
    }
}

fn within<T>(field: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<()>
where
    T: PartialOrd + std::fmt::Display,
{
    match value {
        Some(value) if !range.contains(&value) => Err(Error::bad_request(format_args!(
            "{field} must be from {} to {}",
            range.start(),
            range.end()
        ))),
        _ => Ok(()),
    }
}
