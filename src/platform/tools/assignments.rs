//! The tools that are assigned to an agent, or hidden from it.

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::builtin;
use super::catalog::{self, Entry};
use super::routes::View;
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{
    Actor, Body, Data, Error, Path, Result, Success, check_length, given, new_id,
};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::{Ctx, Platform, Routes};
use crate::web::routing::{get, patch};

const MAX_EACH: i64 = 512;
const MAX_COMMENTS: usize = 8192;

const COLUMNS: &str = "id, agent_id, tool, enabled, comments";
type Row = (String, String, String, bool, Option<Json<String>>);

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/agents/{agentId}/tools", get(list).post(assign))
        .route("/v1/agents/tools/{id}", patch(update).delete(remove))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Assignment {
    id: String,
    agent_id: String,
    tool_id: String,
    is_enabled: bool,
    usage_comments: Option<String>,
    tool: Option<View>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct New {
    tool_id: Option<String>,
    mcp_tool_id: Option<String>,
    usage_comments: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Changes {
    #[serde(default, deserialize_with = "given")]
    usage_comments: Option<Option<String>>,
    enabled: Option<bool>,
    is_enabled: Option<bool>,
}

impl Assignment {
    async fn of(platform: &Platform, actor: &Actor, row: Row) -> Result<Self> {
        let (id, agent_id, tool_id, is_enabled, comments) = row;
        let entry = match builtin::named(&tool_id) {
            Some(tool) => Some(Entry::Builtin(tool)),
            None => catalog::by_id(platform, &tool_id).await?,
        };
        Ok(Self {
            id,
            agent_id,
            tool_id,
            is_enabled,
            usage_comments: comments.map(|Json(text)| text),
            tool: entry.map(|entry| View::of(entry, actor)),
        })
    }
}

fn comments(text: Option<String>) -> Result<Option<Json<String>>> {
    check_length("usageComments", text.as_deref(), MAX_COMMENTS)?;
    Ok(text.map(Json))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
) -> Result<Data<Vec<Assignment>>> {
    agents::owned(&platform, &actor, &agent).await?;
    let sql = format!("SELECT {COLUMNS} FROM tool_assignments WHERE agent_id = $1 ORDER BY id");
    let mut assignments = Vec::new();
    for row in platform.db.all(&sql, &[&agent]).await? {
        assignments.push(Assignment::of(&platform, &actor, row).await?);
    }
    Ok(Data::new(assignments))
}

async fn assign(
    State(platform): Ctx,
    actor: Actor,
    Path(agent): Path<AgentId>,
    Body(new): Body<New>,
) -> Result<Data<Assignment>> {
    agents::owned(&platform, &actor, &agent).await?;
    let tool = new.tool_id.or(new.mcp_tool_id);
    let tool = tool.ok_or_else(|| Error::bad_request("toolId is required"))?;
    let entry = catalog::owned(&platform, &actor, &tool).await?;
    let tool = entry.id();
    let others = "SELECT count(*) FROM tool_assignments WHERE agent_id = $1 AND tool <> $2";
    if platform.db.first(others, &[&agent, &tool]).await? >= Some(MAX_EACH) {
        return Err(Error::conflict(format_args!(
            "an agent can have {MAX_EACH} assignments: remove some"
        )));
    }
    let sql = format!(
        "INSERT INTO tool_assignments VALUES ($1, $2, $3, $4, 1, $5) \
         ON CONFLICT (agent_id, tool) DO UPDATE SET enabled = 1, \
         comments = coalesce(excluded.comments, tool_assignments.comments) RETURNING {COLUMNS}"
    );
    let stored = (!matches!(entry, Entry::Builtin(_))).then_some(tool);
    let comments = comments(new.usage_comments)?;
    let params: Params = &[&new_id(), &agent, &tool, &stored, &comments];
    let row = platform.db.first(&sql, params).await?;
    let row = row.ok_or_else(|| Error::not_found("tool", tool))?;
    Ok(Data::new(Assignment::of(&platform, &actor, row).await?))
}

async fn check_owner(platform: &Platform, actor: &Actor, id: &str) -> Result<()> {
    let sql = "SELECT g.owner FROM tool_assignments a JOIN agents g ON g.id = a.agent_id \
        WHERE a.id = $1";
    let owner: Option<String> = platform.db.first(sql, &[&id]).await?;
    let owner = owner.ok_or_else(|| Error::not_found("assignment", id))?;
    actor.check(&owner, "assignment")
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Body(changes): Body<Changes>,
) -> Result<Data<Assignment>> {
    check_owner(&platform, &actor, &id).await?;
    let sql = format!(
        "UPDATE tool_assignments SET enabled = coalesce($2, enabled), comments = \
         CASE WHEN CAST($3 AS BIGINT) = 1 THEN $4 ELSE comments END WHERE id = $1 \
         RETURNING {COLUMNS}"
    );
    let enabled = changes.enabled.or(changes.is_enabled);
    let is_given = changes.usage_comments.is_some();
    let comments = comments(changes.usage_comments.flatten())?;
    let params: Params = &[&id, &enabled, &is_given, &comments];
    let row = platform.db.first(&sql, params).await?;
    let row = row.ok_or_else(|| Error::not_found("assignment", &id))?;
    Ok(Data::new(Assignment::of(&platform, &actor, row).await?))
}

async fn remove(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Success> {
    check_owner(&platform, &actor, &id).await?;
    let delete = "DELETE FROM tool_assignments WHERE id = $1";
    platform.db.execute(delete, &[&id]).await?;
    Ok(Success)
}
