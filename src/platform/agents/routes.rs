//! `/v1/agents`.

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Agent, AgentId, Profile, Row, owned};
use crate::config::{Provider, Secret};
use crate::platform::api::{
    Actor, Body, Both, Data, Error, OwnerType, Page, Path, Query, Result, Success, Time, given,
    new_id,
};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::models::ModelName;
use crate::platform::quota::Quota;
use crate::platform::{Ctx, Platform, Routes, wallets};
use crate::web::json;
use crate::web::routing::get;

const MAX_KEY: usize = 8192;

pub(in crate::platform) fn routes() -> Routes {
    Routes::new()
        .route(
            "/v1/agents",
            get(list)
                .post(create)
                .with(|it| it.takes::<Profile>().takes::<Extras>()),
        )
        .route(
            "/v1/agents/{agentId}",
            get(read)
                .put(update)
                .with(|it| it.takes::<Profile>().takes::<Extras>().partial())
                .delete(remove),
        )
}

/// An agent as callers see it, with the model that it would use now.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Agent")]
struct Shown {
    agent_id: AgentId,
    #[serde(flatten)]
    #[schemars(with = "Option<Profile>")]
    fields: Map<String, Value>,
    owner: String,
    owner_type: OwnerType,
    created_at: Time,
}

impl Shown {
    fn new(platform: &Platform, mut agent: Agent) -> Self {
        let model = ModelName::of(platform.config(), &agent);
        agent.profile.model_provider = Some(model.provider);
        agent.profile.model_id = Some(model.model_id);
        Self {
            fields: agent.fields(),
            agent_id: agent.id,
            owner: agent.owner.id,
            owner_type: agent.owner.kind,
            created_at: agent.created_at,
        }
    }
}

/// The fields of a request that are not the profile's.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Extras {
    owner: Option<String>,
    owner_type: Option<OwnerType>,
    #[serde(default, deserialize_with = "given")]
    model_api_key: Option<Option<Secret>>,
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    owner: Option<String>,
}

impl Agent {
    fn set_key(&mut self, platform: &Platform, key: Option<Secret>) -> Result<()> {
        let key = key.map(|key| Secret::new(key.reveal().trim()));
        let key = key.filter(|key| !key.is_empty());
        let is_faulty = |key: &str| key.len() > MAX_KEY || key.contains(char::is_control);
        if key.as_ref().is_some_and(|key| is_faulty(key.reveal())) {
            return Err(Error::bad_request(format_args!(
                "modelApiKey must be one line of at most {MAX_KEY} bytes"
            )));
        }
        self.sealed_key = key.map(|key| platform.vault.seal(&self.id, &key));
        Ok(())
    }
}

fn read_profile(platform: &Platform, fields: Map<String, Value>) -> Result<Profile> {
    let profile = Profile::read(fields)?;
    if profile.model_provider == Some(Provider::Custom) && profile.model_base_url.is_none() {
        let config = platform.config();
        let is_default = (config.model.as_ref()).is_some_and(|it| it.provider == Provider::Custom);
        if !is_default && !config.providers.contains_key(&Provider::Custom) {
            return Err(Error::bad_request(
                "modelBaseUrl is required when modelProvider is custom",
            ));
        }
    }
    Ok(profile)
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(fields): Body<Map<String, Value>>,
) -> Result<Both<Shown>> {
    let extras: Extras = json::convert(fields.clone().into())?;
    let mut agent = Agent {
        id: new_id().into(),
        owner: actor.creating_for(extras.owner.as_deref(), extras.owner_type)?,
        created_at: Time::now(),
        profile: read_profile(&platform, fields)?,
        sealed_key: None,
    };
    agent.set_key(&platform, extras.model_api_key.flatten())?;
    Quota::Agents.check(&platform, &agent.owner).await?;
    let insert = "INSERT INTO agents (id, owner, details, model_key) VALUES ($1, $2, $3, $4)";
    let owner = agent.owner.key();
    (platform.db)
        .execute(
            insert,
            &[&agent.id, &owner, &Json(&agent), &agent.sealed_key],
        )
        .await?;
    Ok(Both(Shown::new(&platform, agent)))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Data<Vec<Shown>>> {
    let named = filter.owner.filter(|owner| !owner.is_empty());
    if named.as_ref().is_some_and(|owner| !actor.reaches(owner)) {
        return Ok(Data::new(Vec::new()));
    }
    let (limit, offset) = (page.limit(), page.offset());
    let owner = actor.listing_for(named.as_deref());
    let (condition, params): (_, Params) = match &owner {
        Some(owner) => ("WHERE owner = $3", &[&limit, &offset, owner]),
        None => ("", &[&limit, &offset]),
    };
    let find =
        format!("SELECT details FROM agents {condition} ORDER BY id DESC LIMIT $1 OFFSET $2");
    let agents = platform.db.page(&find, params).await?.into_iter();
    let shown = agents.map(|Json(agent)| Shown::new(&platform, agent));
    Ok(Data::new(shown.collect()))
}

async fn read(State(platform): Ctx, actor: Actor, Path(id): Path<AgentId>) -> Result<Both<Shown>> {
    let agent = owned(&platform, &actor, &id).await?;
    Ok(Both(Shown::new(&platform, agent)))
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<AgentId>,
    Body(changes): Body<Map<String, Value>>,
) -> Result<Both<Shown>> {
    let transaction = platform.db.begin().await?;
    let find = "SELECT details, model_key FROM agents WHERE id = $1 FOR UPDATE";
    let row: Option<Row> = transaction.first(find, &[&id]).await?;
    let mut agent = Agent::from_row(row.ok_or_else(|| Error::not_found("agent", &id))?);
    actor.check(&agent.owner.id, "agent")?;

    let extras: Extras = json::convert(changes.clone().into())?;
    let mut fields = agent.fields();
    fields.extend(changes);
    agent.profile = read_profile(&platform, fields)?;
    if let Some(key) = extras.model_api_key {
        agent.set_key(&platform, key)?;
    }
    let store = "UPDATE agents SET details = $2, model_key = $3 WHERE id = $1";
    transaction
        .execute(store, &[&id, &Json(&agent), &agent.sealed_key])
        .await?;
    transaction.commit().await?;
    platform.bus.publish(super::CHANGES, &id);
    Ok(Both(Shown::new(&platform, agent)))
}

async fn remove(State(platform): Ctx, actor: Actor, Path(id): Path<AgentId>) -> Result<Success> {
    owned(&platform, &actor, &id).await?;
    if wallets::has_active(&platform, &id).await? {
        return Err(Error::conflict(
            "this agent has an active wallet: move its funds, and deactivate it first",
        ));
    }
    let delete = "DELETE FROM agents WHERE id = $1 RETURNING id";
    platform.db.all_long::<AgentId>(delete, &[&id]).await?;
    platform.bus.publish(super::CHANGES, &id);
    Ok(Success)
}
