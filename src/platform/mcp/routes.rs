//! `/v1/mcp`.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::address::Address;
use super::import::{self, Report};
use super::marketplace::{self, Listing};
use super::protocol::{PROMPTS, RESOURCES, TOOLS};
use super::server::{self, Health, Server, Status, View};
use crate::platform::api::{Actor, Body, OwnerType, Page, Path, Query, Result, Time};
use crate::platform::db::{self, Params, Sql};
use crate::platform::tools::Spec;
use crate::platform::{Ctx, Platform, Routes};
use crate::web::openapi::{Operation, Output};
use crate::web::routing::{get, post};

pub fn routes() -> Routes {
    let at = |rest| format!("/v1/mcp/servers/{{serverId}}{rest}");
    Routes::new()
        .route(
            "/v1/mcp/servers",
            get(list).post(create).with(|it| {
                it.takes::<Named>()
                    .takes::<Address>()
                    .takes::<server::Changes>()
            }),
        )
        .route("/v1/mcp/servers/marketplace", get(browse))
        .route("/v1/mcp/tools", get(all_tools))
        .route(
            &at(""),
            get(read)
                .put(update)
                .with(|it| it.takes::<Address>().takes::<server::Changes>().partial())
                .delete(delete),
        )
        .route(&at("/connect"), post(connect))
        .route(&at("/disconnect"), post(disconnect))
        .route(&at("/status"), get(status))
        .route(&at("/sync"), post(sync))
        .route(&at("/tools"), get(server_tools))
        .route(&at("/resources"), get(resources))
        .route(&at("/resources/read"), get(read_resource))
        .route(&at("/prompts"), get(prompts))
        .route(&at("/prompts/{name}"), post(render_prompt))
}

/// `{NAME: [T], "total": N}`.
struct Counted<T>(&'static str, Vec<T>);

impl<T: Serialize> Serialize for Counted<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut reply = to.serialize_map(Some(2))?;
        reply.serialize_entry(self.0, &self.1)?;
        reply.serialize_entry("total", &self.1.len())?;
        reply.end()
    }
}

impl<T: JsonSchema> Output for Counted<T> {
    fn describe(operation: &mut Operation) {
        let list = operation.reply_schema::<Vec<T>>();
        operation.replies_schema(serde_json::json!({
            "description": "One list, under the plural name of what it holds, and its length.",
            "type": "object",
            "properties": { "total": { "type": "integer" } },
            "required": ["total"],
            "additionalProperties": list,
        }));
    }
}

impl<T: Serialize> IntoResponse for Counted<T> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Named {
    owner_id: Option<String>,
    /// Text, since the SDK writes `undefined` for one that it was not given.
    owner_type: Option<String>,
}

impl Named {
    fn id(&self) -> Option<&str> {
        self.owner_id.as_deref().filter(|id| *id != "undefined")
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "McpTool")]
struct Tool {
    mcp_tool_id: String,
    server_id: String,
    tool_name: String,
    name: String,
    description: String,
    input_schema: Value,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "McpStanding")]
struct Standing {
    connected: bool,
    capabilities: Vec<String>,
    tools_discovered: usize,
    last_connected_at: Option<Time>,
    last_error: Option<String>,
}

impl From<Health> for Standing {
    fn from(health: Health) -> Self {
        Self {
            connected: health.status == Status::Connected,
            capabilities: health.capabilities,
            tools_discovered: health.tools_count,
            last_connected_at: health.last_connected_at,
            last_error: health.last_error,
        }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "McpResource")]
struct Resource {
    uri: String,
    #[serde(skip_deserializing)]
    contents: Value,
}

#[derive(Deserialize, JsonSchema)]
struct Filling {
    arguments: Option<Map<String, Value>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "McpPrompt")]
struct Prompt {
    description: Value,
    messages: Value,
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Query(in_query): Query<Named>,
    Body(body): Body<Map<String, Value>>,
) -> Result<Json<View>> {
    let in_body: Named = crate::web::json::convert(body.clone().into())?;
    let named = if in_query.id().is_some() {
        in_query
    } else {
        in_body
    };
    let kind = (named.owner_type.as_deref() == Some("agent")).then_some(OwnerType::Agent);
    let owner = actor.creating_for(named.id(), kind)?;
    let server = Server::create(&platform, &actor, owner, &body).await?;
    Ok(Json(server.into()))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(named): Query<Named>,
    Query(page): Query<Page>,
) -> Result<Counted<View>> {
    let owner = actor.listing_for(named.id());
    let sql = format!(
        "SELECT {} FROM mcp_servers WHERE {} ORDER BY id DESC LIMIT $2 OFFSET $3",
        server::COLUMNS,
        db::owner_clause(&owner)
    );
    let params: Params = &[&owner, &page.limit(), &page.offset()];
    let rows: Vec<server::Row> = platform.db.page(&sql, params).await?;
    let views = rows.into_iter().map(|row| Server::from(row).into());
    Ok(Counted("servers", views.collect()))
}

async fn browse(
    State(platform): Ctx,
    _: Actor,
    Query(page): Query<Page>,
) -> Result<Counted<Listing>> {
    let listings = marketplace::listings(&platform, &page).await?;
    Ok(Counted("servers", listings))
}

async fn read(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Json<View>> {
    Ok(Json(Server::owned(&platform, &actor, &id).await?.into()))
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Body(body): Body<Map<String, Value>>,
) -> Result<Json<View>> {
    let server = Server::update(&platform, &actor, &id, &body).await?;
    Ok(Json(server.into()))
}

async fn delete(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<StatusCode> {
    let server = Server::owned(&platform, &actor, &id).await?;
    let delete = "DELETE FROM mcp_servers WHERE id = $1";
    platform.db.execute(delete, &[&id]).await?;
    platform.mcp.close(&server);
    Ok(StatusCode::NO_CONTENT)
}

async fn connect(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Json<Standing>> {
    let server = Server::owned(&platform, &actor, &id).await?;
    let client = server.client(&platform, &server.details.owner)?;
    Ok(Json(client.connect().await?.into()))
}

async fn disconnect(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    let transaction = platform.db.begin().await?;
    let mut server = Server::read(&transaction, &id, "FOR UPDATE").await?;
    actor.check(&server.details.owner.id, "MCP server")?;
    server.disconnect(&platform);
    server.save(&transaction).await?;
    transaction.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn status(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Json<Standing>> {
    let server = Server::owned(&platform, &actor, &id).await?;
    Ok(Json(server.health.into()))
}

async fn sync(State(platform): Ctx, actor: Actor, Path(id): Path<String>) -> Result<Json<Report>> {
    let server = Server::owned(&platform, &actor, &id).await?;
    Ok(Json(import::sync(&platform, &server).await?))
}

async fn server_tools(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Counted<Tool>> {
    Server::owned(&platform, &actor, &id).await?;
    stored_tools(&platform, "server_id = $1 ORDER BY id", &[&id]).await
}

async fn all_tools(
    State(platform): Ctx,
    actor: Actor,
    Query(named): Query<Named>,
    Query(page): Query<Page>,
) -> Result<Counted<Tool>> {
    let owner = actor.listing_for(named.id());
    let clause = format!(
        "{} AND server_id IS NOT NULL ORDER BY id LIMIT $2 OFFSET $3",
        db::owner_clause(&owner)
    );
    stored_tools(&platform, &clause, &[&owner, &page.limit(), &page.offset()]).await
}

async fn stored_tools(
    platform: &Platform,
    clause: &str,
    params: Params<'_>,
) -> Result<Counted<Tool>> {
    let sql = format!("SELECT id, server_id, spec FROM tools WHERE {clause}");
    let rows: Vec<(String, String, db::Json<Spec>)> = platform.db.page(&sql, params).await?;
    let tools = rows.into_iter().map(|(id, server, db::Json(spec))| Tool {
        mcp_tool_id: id,
        server_id: server,
        tool_name: spec.name.clone(),
        name: spec.name,
        description: spec.description,
        input_schema: spec.parameters,
    });
    Ok(Counted(TOOLS, tools.collect()))
}

async fn offered(
    platform: &Platform,
    actor: &Actor,
    id: &str,
    kind: &'static str,
) -> Result<Counted<Value>> {
    let server = Server::owned(platform, actor, id).await?;
    let client = server.client(platform, &server.details.owner)?;
    Ok(Counted(kind, client.list(kind).await?))
}

async fn resources(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Counted<Value>> {
    offered(&platform, &actor, &id, RESOURCES).await
}

async fn prompts(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
) -> Result<Counted<Value>> {
    offered(&platform, &actor, &id, PROMPTS).await
}

async fn read_resource(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<String>,
    Query(Resource { uri, .. }): Query<Resource>,
) -> Result<Json<Resource>> {
    let server = Server::owned(&platform, &actor, &id).await?;
    let client = server.client(&platform, &server.details.owner)?;
    let mut result = (client.request("resources/read", json!({ "uri": uri }))).await?;
    let contents = result["contents"].take();
    Ok(Json(Resource { uri, contents }))
}

async fn render_prompt(
    State(platform): Ctx,
    actor: Actor,
    Path((id, name)): Path<(String, String)>,
    Body(filling): Body<Filling>,
) -> Result<Json<Prompt>> {
    let server = Server::owned(&platform, &actor, &id).await?;
    let client = server.client(&platform, &server.details.owner)?;
    let params = json!({ "name": name, "arguments": filling.arguments.unwrap_or_default() });
    let mut result = client.request("prompts/get", params).await?;
    Ok(Json(Prompt {
        description: result["description"].take(),
        messages: result["messages"].take(),
    }))
}
