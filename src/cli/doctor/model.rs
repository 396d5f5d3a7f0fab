//! Checking the default model, by having the node ask it for one word.

use serde_json::{Value, json};

use super::Report;
use crate::cli::Client;
use crate::config::Config;

pub async fn examine(report: &mut Report, config: &Config, client: &Client) {
    let Some(model) = &config.model else {
        let cure = r#"For another, add such as "model": {"provider": "ollama", "id": "llama3.2"} to the config."#;
        return report.note(
            "model",
            "none is set, so agents that name none use OpenAI, if the node has a key for it",
            cure,
        );
    };
    let name = format!("{} {}", model.provider, model.id);
    match client
        .api
        .post::<Value>("/v1/model-check", &json!({}))
        .await
    {
        Ok(_) => report.ok("model", format_args!("{name} answers")),
        Err(error) => report.fault(
            "model",
            error.context(name),
            "Check the id, `base_url` and key in `model`, and restart the node after a change.",
        ),
    }
}
