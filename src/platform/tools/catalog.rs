//! Finding a tool of any kind, and calling it.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::custom::Custom;
use super::{Builtin, Invocation, Spec, builtin};
use crate::platform::agents::AgentId;
use crate::platform::api::{Actor, Error, Owner, Result};
use crate::platform::db::{Json, Params, Sql};
use crate::platform::{Platform, mcp};

pub enum Entry {
    Builtin(&'static Builtin),
    Custom(Box<Custom>),
    Imported(Imported),
}

/// A tool of an MCP server.
pub struct Imported {
    pub id: String,
    pub owner: String,
    pub server_id: String,
    pub spec: Spec,
}

pub(super) const COLUMNS: &str = "t.id, t.owner, t.server_id, t.spec, t.details, t.recipe";

pub(super) type Row = (
    String,
    String,
    Option<String>,
    Json<Spec>,
    Option<Json<super::custom::Details>>,
    Option<Vec<u8>>,
);

impl Entry {
    pub(super) fn from_row((id, owner, server, Json(spec), details, recipe): Row) -> Self {
        match details.zip(recipe) {
            Some((Json(details), sealed)) => Self::Custom(Box::new(Custom {
                details,
                spec,
                sealed,
            })),
            None => Self::Imported(Imported {
                id,
                owner,
                server_id: server.unwrap_or_default(),
                spec,
            }),
        }
    }

    /// A built-in tool's is its name.
    pub fn id(&self) -> &str {
        match self {
            Self::Builtin(tool) => tool.name,
            Self::Custom(tool) => &tool.details.tool_id,
            Self::Imported(tool) => &tool.id,
        }
    }

    /// Refuses the tool of another.
    pub(super) fn checked(self, actor: &Actor) -> Result<Self> {
        match &self {
            Self::Builtin(_) => {}
            Self::Custom(tool) => actor.check(&tool.details.owner, "tool")?,
            Self::Imported(tool) => actor.check(&tool.owner, "tool")?,
        }
        Ok(self)
    }

    pub(super) fn into_custom(self) -> Result<Custom> {
        match self {
            Self::Custom(tool) => Ok(*tool),
            _ => Err(Error::bad_request(
                "toolId must name a custom tool: those that are built in or come from an MCP \
                 server cannot be changed, and take no keys",
            )),
        }
    }

    /// It uses the keys and rights of the invocation's owner, whoever owns the tool.
    pub(super) async fn call(
        &self,
        platform: &Arc<Platform>,
        arguments: Value,
        by: &Invocation,
    ) -> Result<Value> {
        let arguments = match arguments {
            Value::Null => Map::new(),
            Value::Object(arguments) => arguments,
            _ => return Err(Error::bad_request("a tool's input must be a JSON object")),
        };
        // Boxed, so that a run does not carry the state of calls that it may never make.
        match self {
            Self::Builtin(tool) => (tool.call)(platform, arguments.into(), by).await,
            Self::Custom(tool) => Box::pin(tool.call(platform, &arguments, by)).await,
            Self::Imported(tool) => Box::pin(mcp::call_tool(platform, tool, arguments, by)).await,
        }
    }
}

async fn first(platform: &Platform, clause: &str, params: Params<'_>) -> Result<Option<Entry>> {
    let sql = format!("SELECT {COLUMNS} FROM tools t {clause}");
    Ok(platform.db.first(&sql, params).await?.map(Entry::from_row))
}

pub(super) async fn by_id(platform: &Platform, id: &str) -> Result<Option<Entry>> {
    first(platform, "WHERE id = $1", &[&id]).await
}

/// Anyone's tool by its id, or by its name one of `owner`'s or a built-in one. Of tools with one
/// name, a custom one comes first, then the built-in one, then the oldest imported one.
pub(super) async fn find(platform: &Platform, owner: &str, tool: &str) -> Result<Option<Entry>> {
    if uuid::Uuid::try_parse(tool).is_ok()
        && let Some(entry) = by_id(platform, tool).await?
    {
        return Ok(Some(entry));
    }
    let named = "WHERE owner = $1 AND name = $2 ORDER BY server_id IS NOT NULL, id LIMIT 1";
    Ok(match first(platform, named, &[&owner, &tool]).await? {
        custom @ Some(Entry::Custom(_)) => custom,
        imported => builtin::named(tool).map(Entry::Builtin).or(imported),
    })
}

pub(super) async fn assigned(
    platform: &Platform,
    agent: &AgentId,
    tool: &str,
) -> Result<Option<Entry>> {
    let clause = "JOIN tool_assignments a ON a.stored_tool = t.id WHERE a.agent_id = $1 \
        AND a.enabled = 1 AND (t.id = $2 OR t.name = $2) ORDER BY t.id LIMIT 1";
    first(platform, clause, &[agent, &tool]).await
}

/// The tool that a request names. The operator may use the name of another's, if only one has it.
pub(super) async fn owned(platform: &Platform, actor: &Actor, tool: &str) -> Result<Entry> {
    if let Some(entry) = find(platform, &actor.owner(), tool).await? {
        return entry.checked(actor);
    }
    if actor.is_operator() {
        let sql = format!("SELECT {COLUMNS} FROM tools t WHERE name = $1 AND server_id IS NULL");
        let mut rows: Vec<Row> = platform.db.all(&(sql + " LIMIT 2"), &[&tool]).await?;
        if rows.len() > 1 {
            return Err(Error::conflict(
                "several principals have a tool of that name: use its toolId",
            ));
        } else if let Some(row) = rows.pop() {
            return Ok(Entry::from_row(row));
        }
    }
    Err(Error::not_found("tool", tool))
}

/// The id and the owner of the custom tool that a request names.
pub async fn custom(platform: &Platform, actor: &Actor, tool: &str) -> Result<(String, Owner)> {
    let details = owned(platform, actor, tool).await?.into_custom()?.details;
    Ok((details.tool_id.clone(), details.owner()))
}
