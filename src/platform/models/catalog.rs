//! What is known of the providers and their models without asking them.

use genai::adapter::AdapterKind;

use crate::config::{Config, Price, Provider};

pub struct Service {
    pub adapter: AdapterKind,
    pub base_url: Option<&'static str>,
    /// The environment variables that may hold its key. With none, it needs no key.
    pub key_variables: &'static [&'static str],
}

pub fn service(provider: Provider) -> Service {
    let (adapter, base_url, key_variables): (_, _, &[_]) = match provider {
        Provider::OpenAi => (
            AdapterKind::OpenAI,
            "https://api.openai.com/v1",
            &["OPENAI_API_KEY"],
        ),
        Provider::Anthropic => (
            AdapterKind::Anthropic,
            "https://api.anthropic.com/v1",
            &["ANTHROPIC_API_KEY"],
        ),
        Provider::Google => (
            AdapterKind::Gemini,
            "https://generativelanguage.googleapis.com/v1beta",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        ),
        Provider::Mistral => (
            AdapterKind::Mistral,
            "https://api.mistral.ai/v1",
            &["MISTRAL_API_KEY"],
        ),
        Provider::Groq => (
            AdapterKind::Groq,
            "https://api.groq.com/openai/v1",
            &["GROQ_API_KEY"],
        ),
        Provider::OpenRouter => (
            AdapterKind::OpenRouter,
            "https://openrouter.ai/api/v1",
            &["OPENROUTER_API_KEY"],
        ),
        Provider::Xai => (AdapterKind::Xai, "https://api.x.ai/v1", &["XAI_API_KEY"]),
        Provider::Ollama => (AdapterKind::OpenAI, "http://127.0.0.1:11434/v1", &[]),
        Provider::Custom => (AdapterKind::OpenAI, "", &[]),
    };
    Service {
        adapter,
        base_url: Some(base_url).filter(|url| !url.is_empty()),
        key_variables,
    }
}

/// A provider, a model's id, its context in thousands of tokens, and its list prices for input,
/// cached input and output.
type Entry = (Provider, &'static str, u32, [f64; 3]);

/// The first of each provider is its default.
#[rustfmt::skip]
const MODELS: &[Entry] = &[
    (Provider::OpenAi, "gpt-4.1-mini", 1000, [0.4, 0.1, 1.6]),
    (Provider::OpenAi, "gpt-4.1", 1000, [2.0, 0.5, 8.0]),
    (Provider::OpenAi, "gpt-4o", 128, [2.5, 1.25, 10.0]),
    (Provider::OpenAi, "gpt-4o-mini", 128, [0.15, 0.075, 0.6]),
    (Provider::OpenAi, "gpt-5", 272, [1.25, 0.125, 10.0]),
    (Provider::OpenAi, "gpt-5-mini", 272, [0.25, 0.025, 2.0]),
    (Provider::OpenAi, "gpt-5-nano", 272, [0.05, 0.005, 0.4]),
    (Provider::Anthropic, "claude-sonnet-4-5", 200, [3.0, 0.3, 15.0]),
    (Provider::Anthropic, "claude-haiku-4-5", 200, [1.0, 0.1, 5.0]),
    (Provider::Anthropic, "claude-opus-4-5", 200, [5.0, 0.5, 25.0]),
    (Provider::Google, "gemini-2.5-flash", 1000, [0.3, 0.03, 2.5]),
    (Provider::Google, "gemini-2.5-pro", 1000, [1.25, 0.125, 10.0]),
    (Provider::Mistral, "mistral-medium-latest", 128, [0.4, 0.4, 2.0]),
    (Provider::Groq, "llama-3.3-70b-versatile", 128, [0.59, 0.59, 0.79]),
    (Provider::Groq, "llama-3.1-8b-instant", 128, [0.05, 0.05, 0.08]),
    (Provider::OpenRouter, "openai/gpt-4o-mini", 128, [0.15, 0.075, 0.6]),
    (Provider::Xai, "grok-4", 256, [3.0, 0.75, 15.0]),
    (Provider::Ollama, "llama3.2", 4, [0.0; 3]),
];

pub fn listed() -> impl Iterator<Item = (Provider, &'static str)> {
    MODELS.iter().map(|&(provider, id, ..)| (provider, id))
}

/// A dated snapshot, such as `gpt-4o-2024-08-06`, counts as its model.
fn entry(provider: Provider, id: &str) -> Option<&'static Entry> {
    let is_date = |rest: &str| {
        rest.starts_with("-20") && rest.bytes().all(|it| it == b'-' || it.is_ascii_digit())
    };
    MODELS.iter().find(|(of, known, ..)| {
        *of == provider && (id.strip_prefix(known)).is_some_and(|it| it.is_empty() || is_date(it))
    })
}

pub fn context_tokens(provider: Provider, id: &str) -> Option<u32> {
    entry(provider, id).map(|(_, _, thousands, _)| thousands * 1000)
}

pub fn price(config: &Config, provider: Provider, id: &str) -> Option<Price> {
    let listed = |&(.., [input, cached, output]): &Entry| Price {
        input,
        output,
        cached_input: Some(cached),
    };
    let set = config.prices.get(&format!("{provider}/{id}"));
    let set = set.or_else(|| config.prices.get(id)).copied();
    set.or_else(|| entry(provider, id).map(listed))
}
