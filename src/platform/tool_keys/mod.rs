//! `/v1/tool-keys`: the secrets with which custom tools call their endpoints.

mod mappings;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::mappings::for_call;
use super::api::{
    Actor, Body, Both, Error, Owner, OwnerType, Page, Path, Query, Result, Success, Time,
    check_name, check_size, given, new_id,
};
use super::db::{self, Json, Lock, Params, Sql};
use super::quota::Quota;
use super::tools::catalog;
use super::{Ctx, Platform, Routes};
use crate::config::Secret;
use crate::web::openapi::{Operation, Output};
use crate::web::routing::{get, post, put};

const MAX_VALUE: usize = 16 << 10;

/// The last four characters of a shorter key would give most of it away.
const MIN_HINTED: usize = 8;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/tools/{toolId}/keys", post(create_for_tool))
        .route("/v1/tool-keys", get(list).post(create))
        .route("/v1/tool-keys/{keyId}", get(read).delete(delete))
        .route("/v1/tool-keys/{keyId}/value", put(set_value))
        .route("/v1/tool-keys/{keyId}/metadata", put(set_metadata))
        .route("/v1/tool-keys/{keyId}/test", post(test))
        .merge(mappings::routes())
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ToolKey")]
struct Key {
    key_id: String,
    tool_id: Option<String>,
    key_name: String,
    label: String,
    display_name: Option<String>,
    description: Option<String>,
    key_type: Option<String>,
    #[serde(flatten)]
    owner: Owner,
    masked_value: String,
    is_active: bool,
    expires_at: Option<Time>,
    created_at: Time,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct New {
    value: Secret,
    key_name: Option<String>,
    label: Option<String>,
    tool_id: Option<String>,
    display_name: Option<String>,
    description: Option<String>,
    key_type: Option<String>,
    expires_at: Option<Time>,
    owner_id: Option<String>,
    owner_type: Option<OwnerType>,
}

#[derive(Deserialize, JsonSchema)]
struct NewValue {
    value: Secret,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(default, deserialize_with = "given")]
    display_name: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    description: Option<Option<String>>,
    is_active: Option<bool>,
    #[serde(default, deserialize_with = "given")]
    expires_at: Option<Option<Time>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    owner_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ToolKeyTest")]
struct Verdict {
    /// Whether it is active and unexpired. Its endpoint is not asked.
    valid: bool,
}

/// `{"success": true, "data": X}`.
struct Done<T>(T);

impl<T: JsonSchema> Output for Done<T> {
    fn describe(operation: &mut Operation) {
        let data = operation.reply_schema::<T>();
        let success = operation.reply_schema::<bool>();
        operation.replies_fields([("success", success), ("data", data)]);
    }
}

impl<T: Serialize> IntoResponse for Done<T> {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Reply<T> {
            success: bool,
            data: T,
        }
        let (success, data) = (true, self.0);
        axum::Json(Reply { success, data }).into_response()
    }
}

impl Key {
    async fn owned(platform: &Platform, actor: &Actor, id: &str) -> Result<Self> {
        let find = "SELECT details FROM tool_keys WHERE id = $1";
        let found: Option<Json<Self>> = platform.db.first(find, &[&id]).await?;
        let Json(key) = found.ok_or_else(|| Error::not_found("tool key", id))?;
        actor.check(&key.owner.id, "tool key")?;
        Ok(key)
    }

    async fn to_change(platform: &Platform, actor: &Actor, id: &str) -> Result<(Self, Lock)> {
        let alone = platform.locks.acquire(&format!("tool key {id}")).await?;
        Ok((Self::owned(platform, actor, id).await?, alone))
    }

    async fn create(platform: &Platform, actor: &Actor, new: New, name: String) -> Result<Self> {
        check_name("keyName", &name)?;
        let (tool_id, tools_owner) = match &new.tool_id {
            Some(tool) => Some(catalog::custom(platform, actor, tool).await?).unzip(),
            None => (None, None),
        };
        let owner = match (&new.owner_id, tools_owner) {
            (None, Some(owner)) => owner,
            (named, _) => actor.creating_for(named.as_deref(), new.owner_type)?,
        };
        Quota::ToolKeys.check(platform, &owner).await?;
        let mut key = Self {
            key_id: new_id(),
            tool_id,
            label: new.label.unwrap_or_else(|| name.clone()),
            key_name: name,
            display_name: new.display_name,
            description: new.description,
            key_type: new.key_type,
            owner,
            masked_value: String::new(),
            is_active: true,
            expires_at: new.expires_at,
            created_at: Time::now(),
        };
        let sealed = key.seal(platform, &new.value)?;
        check_size("a key's details", &key)?;
        let insert = "INSERT INTO tool_keys VALUES ($1, $2, $3, 1, $4, $5, $6)";
        let (id, owner) = (&key.key_id, &key.owner.key());
        let row: Params = &[
            id,
            owner,
            &key.tool_id,
            &key.expires_at,
            &Json(&key),
            &sealed,
        ];
        platform.db.execute(insert, row).await?;
        Ok(key)
    }

    /// Space around a pasted key is no part of it.
    fn seal(&mut self, platform: &Platform, value: &Secret) -> Result<Vec<u8>> {
        let value = value.reveal().trim();
        if value.is_empty() || value.len() > MAX_VALUE || value.contains(char::is_control) {
            return Err(Error::bad_request(format_args!(
                "value must be 1 to {MAX_VALUE} bytes of printable text"
            )));
        }
        let length = value.chars().count();
        let hidden = if length < MIN_HINTED {
            length
        } else {
            length - 4
        };
        self.masked_value = "****".chars().chain(value.chars().skip(hidden)).collect();
        Ok(platform.vault.seal(&self.key_id, &Secret::new(value)))
    }

    async fn save(self, platform: &Platform, sealed: Option<Vec<u8>>) -> Result<Done<Self>> {
        check_size("a key's details", &self)?;
        let update = "UPDATE tool_keys SET active = $2, expires_at = $3, details = $4, \
            sealed = coalesce($5, sealed) WHERE id = $1";
        let id = &self.key_id;
        let row: Params = &[id, &self.is_active, &self.expires_at, &Json(&self), &sealed];
        platform.db.execute(update, row).await?;
        Ok(Done(self))
    }
}

async fn create_for_tool(
    State(platform): Ctx,
    actor: Actor,
    Path(tool): Path<String>,
    Body(mut new): Body<New>,
) -> Result<Both<Key>> {
    new.tool_id = Some(tool);
    let name = new.label.clone().or(new.key_name.take());
    let name = name.unwrap_or_else(|| "default".to_owned());
    Ok(Both(Key::create(&platform, &actor, new, name).await?))
}

async fn create(State(platform): Ctx, actor: Actor, Body(mut new): Body<New>) -> Result<Done<Key>> {
    let name = new.key_name.take();
    let name = name.ok_or_else(|| Error::bad_request("keyName is required"))?;
    Ok(Done(Key::create(&platform, &actor, new, name).await?))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Done<Vec<Key>>> {
    let owner = actor.listing_for(filter.owner_id.as_deref());
    let sql = format!(
        "SELECT details FROM tool_keys WHERE {} ORDER BY id DESC LIMIT $2 OFFSET $3",
        db::owner_clause(&owner)
    );
    let params: Params = &[&owner, &page.limit(), &page.offset()];
    let rows: Vec<Json<Key>> = platform.db.page(&sql, params).await?;
    Ok(Done(rows.into_iter().map(|Json(key)| key).collect()))
}

async fn read(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Done<Key>> {
    Ok(Done(Key::owned(&platform, &actor, &id).await?))
}

async fn test(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Done<Verdict>> {
    let key = Key::owned(&platform, &actor, &id).await?;
    let valid = key.is_active && key.expires_at.is_none_or(|end| end > Time::now());
    Ok(Done(Verdict { valid }))
}

async fn set_value(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Body(new): Body<NewValue>,
) -> Result<Done<Key>> {
    let (mut key, _alone) = Key::to_change(&platform, &actor, &id).await?;
    let sealed = key.seal(&platform, &new.value)?;
    key.save(&platform, Some(sealed)).await
}

async fn set_metadata(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Body(changes): Body<Metadata>,
) -> Result<Done<Key>> {
    let (mut key, _alone) = Key::to_change(&platform, &actor, &id).await?;
    key.display_name = changes.display_name.unwrap_or(key.display_name);
    key.description = changes.description.unwrap_or(key.description);
    key.is_active = changes.is_active.unwrap_or(key.is_active);
    key.expires_at = changes.expires_at.unwrap_or(key.expires_at);
    key.save(&platform, None).await
}

async fn delete(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Success> {
    Key::owned(&platform, &actor, &id).await?;
    let delete = "DELETE FROM tool_keys WHERE id = $1";
    platform.db.execute(delete, &[&id]).await?;
    Ok(Success)
}
