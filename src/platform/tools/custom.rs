//! A user's own tool: an HTTP endpoint.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::recipe::{Auth, Recipe};
use super::redactor::Redactor;
use super::{IDEMPOTENCY_KEY, Invocation, Spec, fetch, mask, spec};
use crate::platform::api::{Error, Owner, OwnerType, Result, Time, check_name, check_size, new_id};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::quota::Quota;
use crate::platform::{Platform, oauth, tool_keys};
use crate::web::json;

const MAX_REPLY: usize = 10 << 20;

/// The fields that make up a [`Recipe`].
const RECIPE_FIELDS: [&str; 3] = ["endpoint", "method", "apiSpec"];

pub struct Custom {
    pub details: Details,
    pub spec: Spec,
    /// The recipe.
    pub sealed: Vec<u8>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "CustomTool")]
pub struct Details {
    pub tool_id: String,
    #[serde(flatten)]
    fields: Fields,
    pub owner: String,
    owner_type: OwnerType,
    created_at: Time,
    updated_at: Time,
}

/// What the owner writes. As it is kept here, the recipe's secrets are masked.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    schema: Map<String, Value>,
    #[serde(default)]
    visibility: Visibility,
    #[serde(skip_serializing_if = "Option::is_none")]
    display_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    icon: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<Value>,
    #[serde(flatten)]
    recipe: Recipe,
}

/// A label to filter lists by. It shares nothing.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ToolVisibility")]
pub enum Visibility {
    #[default]
    Private,
    Public,
    Platform,
}

impl Details {
    pub fn owner(&self) -> Owner {
        Owner {
            id: self.owner.clone(),
            kind: self.owner_type,
        }
    }
}

impl Custom {
    pub async fn create(
        platform: &Platform,
        owner: Owner,
        written: Map<String, Value>,
    ) -> Result<Self> {
        Quota::Tools.check(platform, &owner).await?;
        let id = new_id();
        let insert = "INSERT INTO tools (id, owner, name, automatic, spec, visibility, details, \
            recipe) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        Self::save(platform, insert, (id, owner, Time::now()), written).await
    }

    /// Fields that `changes` leaves out stay, and so do secrets that it sends back masked.
    pub async fn update(self, platform: &Platform, changes: Map<String, Value>) -> Result<Self> {
        let mut written = as_object(&self.details.fields);
        // Setting one form replaces the other.
        for (set, unset) in [("apiSpec", "endpoint"), ("endpoint", "apiSpec")] {
            if changes.get(set).is_some_and(|value| !value.is_null()) {
                written.remove(unset);
            }
        }
        written.extend(changes);
        let whole = as_object(&self.recipe(platform)?);
        for field in RECIPE_FIELDS {
            if let Some(value) = written.get_mut(field) {
                mask::restore(field, value, whole.get(field).unwrap_or(&Value::Null))?;
            }
        }
        let update = "UPDATE tools SET name = $3, automatic = $4, spec = $5, visibility = $6, \
            details = $7, recipe = $8 WHERE id = $1 AND owner = $2";
        let (owner, old) = (self.details.owner(), self.details);
        let identity = (old.tool_id, owner, old.created_at);
        Self::save(platform, update, identity, written).await
    }

    async fn save(
        platform: &Platform,
        sql: &str,
        (id, owner, created_at): (String, Owner, Time),
        mut written: Map<String, Value>,
    ) -> Result<Self> {
        check_size("a tool", &written)?;
        written.retain(|_, value| !value.is_null());
        // Read alone first, since serde cannot name the faulty field of a flattened part.
        let recipe: Recipe = json::convert(written.clone().into())?;
        let mut fields: Fields = json::convert(written.into())?;
        check_name("name", &fields.name)?;
        recipe.check()?;
        fields.recipe = mask::masked(&recipe)?;
        let tool = Self {
            spec: fields.spec(),
            sealed: mask::seal(platform, &id, &recipe),
            details: Details {
                tool_id: id,
                fields,
                owner: owner.id.clone(),
                owner_type: owner.kind,
                created_at,
                updated_at: Time::now(),
            },
        };
        let (details, name) = (&tool.details, &tool.spec.name);
        let row: Params = &[
            &details.tool_id,
            &owner.key(),
            name,
            &(recipe.auth() != Auth::Oauth2),
            &Json(&tool.spec),
            &Json(details.fields.visibility),
            &Json(details),
            &tool.sealed,
        ];
        match platform.db.execute(sql, row).await {
            Ok(0) => Err(Error::not_found("tool", &details.tool_id)),
            Ok(_) => Ok(tool),
            Err(error) if error.status == http::StatusCode::CONFLICT => Err(Error::conflict(
                format_args!("name {name:?} is taken by another of this owner's tools"),
            )),
            Err(error) => Err(error),
        }
    }

    fn recipe(&self, platform: &Platform) -> Result<Recipe> {
        mask::unseal(platform, &self.details.tool_id, &self.sealed)
    }

    pub async fn call(
        &self,
        platform: &Arc<Platform>,
        arguments: &Map<String, Value>,
        by: &Invocation,
    ) -> Result<Value> {
        let recipe = self.recipe(platform)?;
        let mut call = recipe.prepare(arguments, &self.spec.parameters)?;
        let mut redactor = match by.is_for_stranger_to(&self.details.owner) {
            true => Redactor::for_strangers(&recipe),
            false => Redactor::of(&recipe),
        };
        let secret = match recipe.oauth() {
            Some((provider, scopes)) => Some(oauth::token(platform, provider, scopes, by).await?),
            None if recipe.auth() == Auth::None => None,
            None => tool_keys::for_call(platform, &self.details.tool_id, by).await?,
        };
        if let Some(secret) = &secret {
            recipe.authorize(&mut call, secret)?;
            redactor.add(secret.reveal());
        }
        if let Some(key) = &by.idempotency_key {
            call.set_header(IDEMPOTENCY_KEY, key)?;
        }
        let outcome = fetch::fetch(platform, call, &redactor, MAX_REPLY).await;
        redactor.outcome(outcome.and_then(|page| page.into_output(MAX_REPLY)))
    }
}

impl Fields {
    fn spec(&self) -> Spec {
        let schema = Value::Object(self.schema.clone());
        let parameters = spec::parameters(&schema)
            .or_else(|| spec::parameters(&serde_json::json!({ "input": self.input_schema })));
        let description = Some(self.description.as_str()).filter(|text| !text.is_empty());
        let description = description.or(schema["function"]["description"].as_str());
        Spec {
            name: self.name.clone(),
            description: description.unwrap_or_default().to_owned(),
            parameters: parameters.unwrap_or_else(|| spec::object_schema(Map::new())),
        }
    }
}

fn as_object(fields: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(fields) {
        Ok(Value::Object(object)) => object,
        _ => Map::new(),
    }
}
