//! The `embeddings` key: where the vectors of memories come from.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::Secret;
use crate::access::Endpoint;

const FORMS: &str =
    r#"expected "all-MiniLM-L6-v2", "none", {"folder": PATH} or {"url": URL, "model": NAME}"#;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Embeddings {
    None,
    /// all-MiniLM-L6-v2, fetched on first use.
    Hub,
    /// A BERT sentence encoder on this machine.
    Folder(PathBuf),
    Provider(EmbeddingProvider),
}

/// A server with OpenAI's `/embeddings`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbeddingProvider {
    pub url: Endpoint,
    pub model: String,
    #[serde(default)]
    pub api_key: Secret,
}

impl TryFrom<Value> for Embeddings {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        match (&written, &written["folder"]) {
            (Value::String(name), _) if name == "none" => Ok(Self::None),
            (Value::String(name), _) if name == "all-MiniLM-L6-v2" => Ok(Self::Hub),
            (Value::Object(keys), Value::String(path)) if keys.len() == 1 => {
                Ok(Self::Folder(path.into()))
            }
            (Value::Object(_), Value::Null) => crate::web::json::convert(written)
                .map(Self::Provider)
                .map_err(|fault| format!("{fault}: {FORMS}")),
            _ => Err(FORMS.into()),
        }
    }
}
