//! The settings for language models.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Secret;
use crate::access::Endpoint;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    Google,
    Mistral,
    Groq,
    Ollama,
    OpenRouter,
    Xai,
    /// Any server that speaks OpenAI's chat completions.
    Custom,
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The model of agents that name none.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefaultModel {
    pub provider: Provider,
    pub id: String,
    pub base_url: Option<Endpoint>,
    pub api_key: Option<Secret>,
    pub context_tokens: Option<u32>,
}

/// How the operator reaches one provider.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub base_url: Option<Endpoint>,
    pub api_key: Option<Secret>,
    pub context_tokens: Option<u32>,
    /// More ids for the list of models.
    #[serde(default)]
    pub models: Vec<String>,
}

/// In US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that the provider had cached. The default is `input`.
    pub cached_input: Option<f64>,
}
