//! Language models: choosing one, and calling it.

mod call;
mod catalog;
mod failure;
mod images;
mod name;
mod pieces;
mod relay;
mod request;

use genai::adapter::AdapterKind;

pub use self::call::{Answer, MAX_CALLS};
pub use self::failure::Failure;
pub use self::images::Images;
pub use self::name::ModelName;
pub(super) use self::name::routes;
pub use self::relay::Relay;
pub use self::request::Prompt;
use super::Platform;
use super::agents::{Agent, Profile};
use super::api::{Error, Result};
use crate::access::Endpoint;
use crate::config::{Config, Price, Provider, Secret};

/// For a model that the catalog lacks. A wrong guess costs one refused call.
const HOSTED_CONTEXT: u32 = 128_000;
const SELF_HOSTED_CONTEXT: u32 = 32_000;

/// A model, with all that it takes to call it.
#[derive(Clone)]
pub struct Model {
    pub name: ModelName,
    pub context_tokens: u32,
    /// Whether the key is the agent's own.
    pub is_byok: bool,
    adapter: AdapterKind,
    price: Option<Price>,
    base_url: Endpoint,
    /// Whether a user chose the URL.
    is_guarded: bool,
    /// Whether it is anywhere but at a provider's own service.
    is_self_hosted: bool,
    key: Option<Secret>,
}

/// What the operator has set for one provider.
#[derive(Default)]
struct Setup {
    base_url: Option<Endpoint>,
    key: Option<Secret>,
    context_tokens: Option<u32>,
}

impl Setup {
    fn of(config: &Config, name: &ModelName) -> Self {
        let default = (config.model.as_ref()).filter(|it| it.provider == name.provider);
        let account = config.providers.get(&name.provider);
        let variables = catalog::service(name.provider).key_variables.iter();
        let keys = (default.and_then(|it| it.api_key.clone()).into_iter())
            .chain(account.and_then(|it| it.api_key.clone()))
            .chain(variables.flat_map(std::env::var).map(Secret::new));
        Self {
            base_url: (default.and_then(|it| it.base_url.clone()))
                .or_else(|| account?.base_url.clone()),
            key: (keys.map(|key| Secret::new(key.reveal().trim()))).find(|key| !key.is_empty()),
            context_tokens: (default.filter(|it| it.id == name.model_id))
                .and_then(|it| it.context_tokens)
                .or_else(|| account?.context_tokens),
        }
    }
}

impl Model {
    pub(super) fn of(platform: &Platform, agent: &Agent) -> Result<Self> {
        Self::choose(platform.config(), agent, agent.model_key(platform)?)
    }

    pub(super) fn default_of(platform: &Platform) -> Result<Self> {
        Self::choose(platform.config(), &Profile::default(), None)
    }

    fn choose(config: &Config, agent: &Profile, own_key: Option<Secret>) -> Result<Self> {
        let name = ModelName::of(config, agent);
        let (provider, id) = (name.provider, &name.model_id);
        let service = catalog::service(provider);
        // Google has the id in the URL's path, where it could name another of its routes.
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"-._".contains(&it);
        if provider == Provider::Google && !id.bytes().all(is_plain) {
            return Err(Error::bad_request(
                "modelId must be such as gemini-2.5-flash when modelProvider is google",
            ));
        }
        let own_url = agent.base_url()?;
        // Nothing of the operator's goes to a user's server.
        let setup = match own_url {
            Some(_) => Setup::default(),
            None => Setup::of(config, &name),
        };
        let (is_guarded, is_byok) = (own_url.is_some(), own_key.is_some());
        let (chosen_url, key) = (own_url.or(setup.base_url), own_key.or(setup.key));
        let is_self_hosted = chosen_url.is_some() || provider == Provider::Ollama;
        let guess = match is_self_hosted {
            true => SELF_HOSTED_CONTEXT,
            false => HOSTED_CONTEXT,
        };
        let can_call = key.is_some() || service.key_variables.is_empty();
        let base_url = match (chosen_url, service.base_url) {
            (Some(url), _) => url,
            (None, Some(url)) if can_call => url.parse()?,
            _ => return Err(not_set_up(provider)),
        };
        Ok(Self {
            context_tokens: (agent.context_tokens.or(setup.context_tokens))
                .or_else(|| catalog::context_tokens(provider, id))
                .unwrap_or(guess),
            price: catalog::price(config, provider, id),
            adapter: service.adapter,
            name,
            is_byok,
            base_url,
            is_guarded,
            is_self_hosted,
            key,
        })
    }

    fn speaks_openai(&self) -> bool {
        !matches!(self.adapter, AdapterKind::Anthropic | AdapterKind::Gemini)
    }
}

fn not_set_up(provider: Provider) -> Error {
    let direct = match catalog::service(provider).key_variables.first() {
        Some(variable) => format!(
            "give the agent a modelApiKey, or start the node with {variable} or \
             `providers.{provider}.api_key` set"
        ),
        None => format!("give the agent a modelBaseUrl, or set `providers.{provider}.base_url`"),
    };
    Error::bad_gateway(format_args!(
        "no model is set up: for {provider}, {direct}. For another default, set `model` in the \
         node's config, such as {{\"provider\": \"ollama\", \"id\": \"llama3.2\"}}"
    ))
}
