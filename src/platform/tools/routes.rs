//! `/v1/tools`.

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::catalog::{self, Entry};
use super::custom::{Custom, Details, Fields, Visibility};
use super::{Invocation, Spec, assignments, builtin};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{
    Actor, Body, Both, Data, Owner, OwnerType, Page, Path, Query, Result, Success, Time,
};
use crate::platform::db::{self, Json, Params, Sql};
use crate::platform::{Ctx, Routes};
use crate::web::routing::{get, post};
use crate::web::{headers, json};

pub fn routes() -> Routes {
    Routes::new()
        .route(
            "/v1/tools",
            get(list)
                .post(create)
                .with(|it| it.takes::<Fields>().takes::<Named>()),
        )
        .route("/v1/tools/static", get(list_builtin))
        .route(
            "/v1/tools/{toolId}",
            get(read)
                .put(update)
                .with(|it| it.takes::<Fields>().partial())
                .delete(delete),
        )
        .route(
            "/v1/tools/{toolId}/invoke",
            post(invoke).with(|it| it.header::<String>("Idempotency-Key", false)),
        )
        .merge(assignments::routes())
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Tool")]
pub(super) enum View {
    Whole(Box<Details>),
    Outline(Outline),
}

/// What can be said of any tool, to anyone whose agent has it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ToolOutline")]
pub(super) struct Outline {
    tool_id: String,
    name: String,
    description: String,
    schema: Value,
    owner: String,
    visibility: Visibility,
    #[serde(skip_serializing_if = "Option::is_none")]
    server_id: Option<String>,
    created_at: Time,
}

impl View {
    pub fn of(entry: Entry, actor: &Actor) -> Self {
        let tool_id = entry.id().to_owned();
        let mut visibility = Visibility::Private;
        let (spec, owner, server_id): (Spec, _, _) = match entry {
            Entry::Custom(tool) if actor.reaches(&tool.details.owner) => {
                return Self::Whole(tool.details.into());
            }
            Entry::Custom(tool) => (tool.spec, tool.details.owner, None),
            Entry::Imported(tool) => (tool.spec, tool.owner, Some(tool.server_id)),
            Entry::Builtin(tool) => {
                visibility = Visibility::Platform;
                (tool.spec(), "platform".to_owned(), None)
            }
        };
        let made = uuid::Uuid::try_parse(&tool_id).ok();
        let (seconds, nanos) =
            (made.and_then(|id| id.get_timestamp())).map_or((0, 0), |it| it.to_unix());
        Self::Outline(Outline {
            tool_id,
            schema: spec.as_openai_tool(),
            name: spec.name,
            description: spec.description,
            owner,
            visibility,
            server_id,
            created_at: Time::default() + std::time::Duration::new(seconds, nanos),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    owner: Option<String>,
    visibility: Option<Visibility>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Named {
    #[serde(alias = "ownerId")]
    owner: Option<String>,
    owner_type: Option<OwnerType>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Order {
    input: Option<Map<String, Value>>,
    /// Whose mappings, connections and built-in tools to use.
    agent_id: Option<AgentId>,
}

#[derive(Serialize, JsonSchema)]
struct Invoked {
    success: bool,
    output: Value,
}

fn builtin_views(actor: &Actor) -> Vec<View> {
    let entries = builtin::ALL.iter().map(|tool| Entry::Builtin(tool));
    entries.map(|entry| View::of(entry, actor)).collect()
}

async fn list_builtin(actor: Actor) -> Data<Vec<View>> {
    Data::new(builtin_views(&actor))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Data<Vec<View>>> {
    let owner = actor.listing_for(filter.owner.as_deref());
    let sql = format!(
        "SELECT details FROM tools WHERE {} AND server_id IS NULL \
         AND visibility = coalesce($2, visibility) ORDER BY id DESC LIMIT $3 OFFSET $4",
        db::owner_clause(&owner)
    );
    let visibility = filter.visibility.map(Json);
    let params: Params = &[&owner, &visibility, &page.limit(), &page.offset()];
    let rows: Vec<Json<Box<Details>>> = platform.db.page(&sql, params).await?;
    let mut tools = Vec::new();
    if page.offset() == 0 && matches!(filter.visibility, None | Some(Visibility::Platform)) {
        tools = builtin_views(&actor);
    }
    tools.extend(rows.into_iter().map(|Json(details)| View::Whole(details)));
    Ok(Data::new(tools))
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(written): Body<Map<String, Value>>,
) -> Result<Both<Details>> {
    let named: Named = json::convert(written.clone().into())?;
    let owner = actor.creating_for(named.owner.as_deref(), named.owner_type)?;
    Ok(Both(
        Custom::create(&platform, owner, written).await?.details,
    ))
}

async fn read(State(platform): Ctx, actor: Actor, Path(tool): Path<String>) -> Result<Both<View>> {
    let entry = catalog::owned(&platform, &actor, &tool).await?;
    Ok(Both(View::of(entry, &actor)))
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(tool): Path<String>,
    Body(changes): Body<Map<String, Value>>,
) -> Result<Both<Details>> {
    let (id, _) = catalog::custom(&platform, &actor, &tool).await?;
    let _alone = platform.locks.acquire(&format!("tool {id}")).await?;
    let tool = catalog::owned(&platform, &actor, &id)
        .await?
        .into_custom()?;
    Ok(Both(tool.update(&platform, changes).await?.details))
}

async fn delete(State(platform): Ctx, actor: Actor, Path(tool): Path<String>) -> Result<Success> {
    let (id, _) = catalog::custom(&platform, &actor, &tool).await?;
    let delete = "DELETE FROM tools WHERE id = $1";
    platform.db.execute(delete, &[&id]).await?;
    Ok(Success)
}

async fn invoke(
    State(platform): Ctx,
    actor: Actor,
    Path(tool): Path<String>,
    fields: http::HeaderMap,
    Body(order): Body<Order>,
) -> Result<axum::Json<Invoked>> {
    let entry = catalog::owned(&platform, &actor, &tool).await?;
    // The operator runs another's tool as it runs another's agent: with that owner's rights.
    let owner = match (&order.agent_id, &entry) {
        (Some(agent), _) => agents::owned(&platform, &actor, agent).await?.owner,
        (None, Entry::Builtin(_)) => actor.as_owner(),
        (None, Entry::Custom(tool)) => tool.details.owner(),
        (None, Entry::Imported(tool)) => Owner::named(&tool.owner, OwnerType::User)?,
    };
    let by = Invocation {
        agent: order.agent_id,
        idempotency_key: headers::text(&fields, super::IDEMPOTENCY_KEY).map(str::to_owned),
        ..Invocation::new(owner)
    };
    let arguments = order.input.unwrap_or_default().into();
    let output = entry.call(&platform, arguments, &by).await?;
    Ok(axum::Json(Invoked {
        success: true,
        output,
    }))
}
