//! Which model an agent has, and `/v1/models`.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::catalog;
use crate::config::{Config, Provider};
use crate::platform::agents::Profile;
use crate::platform::{Ctx, Routes};
use crate::web::routing::get;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelName {
    pub provider: Provider,
    pub model_id: String,
}

impl ModelName {
    /// What the agent names, with the rest from the operator's default or else the catalog.
    pub fn of(config: &Config, agent: &Profile) -> Self {
        let (default, id) = (config.model.as_ref(), agent.model_id.as_deref());
        let by_id = || known(config).find(|(_, known)| Some(*known) == id);
        let provider = (agent.model_provider)
            .or(agent.model_base_url.as_ref().map(|_| Provider::OpenAi))
            .or_else(|| Some(by_id()?.0))
            .or(default.map(|default| default.provider))
            .unwrap_or(Provider::OpenAi);
        let first = || Some(known(config).find(|(of, _)| *of == provider)?.1);
        Self {
            provider,
            model_id: id.or_else(first).unwrap_or("default").to_owned(),
        }
    }
}

/// The operator's models, and then the catalog's.
fn known(config: &Config) -> impl Iterator<Item = (Provider, &str)> {
    let default = config.model.iter().map(|it| (it.provider, it.id.as_str()));
    let named = config.providers.iter().flat_map(|(&provider, account)| {
        account.models.iter().map(move |id| (provider, id.as_str()))
    });
    let listed = catalog::listed().map(|(provider, id)| (provider, id as &str));
    default.chain(named).chain(listed)
}

pub(in crate::platform) fn routes() -> Routes {
    Routes::new().route("/v1/models", get(list))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Models")]
struct Listing {
    #[schemars(with = "Vec<ModelName>")]
    data: IndexSet<ModelName>,
    grouped: BTreeMap<Provider, Vec<ModelName>>,
}

async fn list(State(platform): Ctx) -> Json<Listing> {
    let name = |(provider, id): (_, &str)| ModelName {
        provider,
        model_id: id.to_owned(),
    };
    let data: IndexSet<_> = known(platform.config()).map(name).collect();
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for model in &data {
        grouped
            .entry(model.provider)
            .or_default()
            .push(model.clone());
    }
    Json(Listing { data, grouped })
}
