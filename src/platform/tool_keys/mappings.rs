//! Which key a call uses.

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, Key};
use crate::config::Secret;
use crate::platform::api::{Actor, Body, Error, Path, Result, Success, Time, new_id};
use crate::platform::db::{Params, Sql};
use crate::platform::tools::{Invocation, catalog};
use crate::platform::{Ctx, Platform, Routes, agents};
use crate::web::routing::{delete, post};

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/tool-keys/map", post(create))
        .route("/v1/tool-keys/map/{id}", delete(remove))
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "KeyMapping")]
struct Mapping {
    #[serde(skip_deserializing)]
    id: String,
    tool_id: String,
    key_id: String,
    context_id: Option<String>,
    context_type: Context,
    #[serde(default)]
    priority: i64,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "KeyContext")]
enum Context {
    User,
    Agent,
    Global,
}

/// The key of the highest-priority mapping, or else the tool's newest. Only keys of the caller's
/// owner count, so a tool that is lent never spends its own owner's.
pub async fn for_call(platform: &Platform, tool: &str, by: &Invocation) -> Result<Option<Secret>> {
    const USABLE: &str = "k.owner = $2 AND k.active = 1 AND coalesce(k.expires_at > $3, TRUE)";
    // At one priority, the narrower context wins.
    let mapped = format!(
        "SELECT k.id, k.sealed FROM tool_key_mappings m JOIN tool_keys k ON k.id = m.key_id \
         WHERE m.tool_id = $1 AND m.context IN ('', $2, $4) AND {USABLE} \
         ORDER BY m.priority DESC, m.context = '', m.context = $2, m.id DESC LIMIT 1"
    );
    let newest = format!(
        "SELECT id, sealed FROM tool_keys k WHERE tool_id = $1 AND {USABLE} \
         ORDER BY id DESC LIMIT 1"
    );
    let params: Params = &[&tool, &by.owner.key(), &Time::now(), &by.agent];
    let mut found: Option<(String, Vec<u8>)> = platform.db.first(&mapped, params).await?;
    if found.is_none() {
        found = platform.db.first(&newest, &params[..3]).await?;
    }
    let opened = found.map(|(id, sealed)| platform.vault.unseal(&id, &sealed));
    opened.transpose()
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(mut mapping): Body<Mapping>,
) -> Result<Done<Mapping>> {
    let owner = Key::owned(&platform, &actor, &mapping.key_id)
        .await?
        .owner
        .key();
    (mapping.tool_id, _) = catalog::custom(&platform, &actor, &mapping.tool_id).await?;
    let (context, user) = match (mapping.context_type, &mapping.context_id) {
        (Context::Global, _) => (String::new(), owner.clone()),
        (_, None) => return Err(Error::bad_request("contextId is required")),
        (Context::Agent, Some(id)) if id.to_lowercase() != owner => {
            let agent = agents::owned(&platform, &actor, &id.as_str().into()).await?;
            (id.clone(), agent.owner.key())
        }
        (_, Some(id)) => {
            actor.check(id, "context")?;
            (id.to_lowercase(), id.to_lowercase())
        }
    };
    if user != owner {
        return Err(Error::bad_request(
            "contextId must be the key's owner or one of its agents: a key serves nobody else",
        ));
    }
    let upsert = "INSERT INTO tool_key_mappings VALUES ($1, $2, $3, $4, $5) \
        ON CONFLICT (tool_id, context, key_id) DO UPDATE SET priority = $5 RETURNING id";
    let (tool, key) = (&mapping.tool_id, &mapping.key_id);
    let row: Params = &[&new_id(), tool, key, &context, &mapping.priority];
    let id = platform.db.first(upsert, row).await?.unwrap_or_default();
    Ok(Done(Mapping { id, ..mapping }))
}

async fn remove(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Success> {
    let find = "SELECT k.owner FROM tool_key_mappings m JOIN tool_keys k ON k.id = m.key_id \
        WHERE m.id = $1";
    let owner: Option<String> = platform.db.first(find, &[&id]).await?;
    let owner = owner.ok_or_else(|| Error::not_found("mapping", &id))?;
    actor.check(&owner, "mapping")?;
    let delete = "DELETE FROM tool_key_mappings WHERE id = $1";
    platform.db.execute(delete, &[&id]).await?;
    Ok(Success)
}
