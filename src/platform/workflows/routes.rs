//! `/v1/workflows`: saving, finding and forking.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::workflow::{self, MAX_TAGS, SELECT, Unparsed, Workflow, owner_of};
use super::{Execution, ExecutionId, WorkflowId};
use crate::platform::api::{
    Actor, Body, Error, OwnerType, Page, Path, Query, Result, Success, Time, given,
};
use crate::platform::db::{Param, Sql};
use crate::platform::quota::Quota;
use crate::platform::{Ctx, Platform, Routes};
use crate::web::routing::{get, post};

pub fn all() -> Routes {
    Routes::new()
        .route("/v1/workflows", get(list).post(create))
        .route("/v1/workflows/public", get(list_public))
        .route(
            "/v1/workflows/{workflowId}",
            get(read).put(update).delete(delete),
        )
        .route("/v1/workflows/{workflowId}/fork", post(fork))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    name: Option<String>,
    definition: Option<serde_json::Map<String, Value>>,
    #[serde(deserialize_with = "given")]
    description: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    input_schema: Option<Option<Value>>,
    #[serde(deserialize_with = "given")]
    output_schema: Option<Option<Value>>,
    is_public: Option<bool>,
    #[serde(deserialize_with = "given")]
    category: Option<Option<String>>,
    tags: Option<Vec<String>>,
    owner_id: Option<String>,
    owner_type: Option<OwnerType>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Fork {
    new_owner_id: Option<String>,
    new_owner_type: Option<OwnerType>,
    customizations: Option<Fields>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    owner_id: Option<String>,
    category: Option<String>,
    tags: Option<String>,
}

impl Fields {
    fn apply(self, mut workflow: Workflow) -> Result<Workflow> {
        fn set<T>(field: &mut T, given: Option<T>) {
            if let Some(value) = given {
                *field = value;
            }
        }
        let details = &mut workflow.details;
        set(&mut details.name, self.name);
        set(&mut details.description, self.description);
        set(&mut details.input_schema, self.input_schema);
        set(&mut details.output_schema, self.output_schema);
        set(&mut details.is_public, self.is_public);
        set(&mut details.category, self.category);
        set(&mut details.tags, self.tags);
        set(&mut workflow.definition, self.definition.map(Value::Object));
        details.updated_at = Time::now();
        workflow.validate().map(|()| workflow)
    }
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(fields): Body<Fields>,
) -> Result<Json<Workflow>> {
    let owner = actor.creating_for(fields.owner_id.as_deref(), fields.owner_type)?;
    insert(&platform, fields.apply(Workflow::blank(owner))?).await
}

async fn insert(platform: &Platform, workflow: Workflow) -> Result<Json<Workflow>> {
    (Quota::Workflows.check(platform, &workflow.details.owner)).await?;
    let transaction = platform.db.begin().await?;
    workflow.save(&transaction).await?;
    transaction.commit().await?;
    Ok(Json(workflow))
}

async fn read(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<WorkflowId>,
) -> Result<Json<Workflow>> {
    Workflow::find(&platform.db, &id)
        .await?
        .shown_to(&actor)
        .await
        .map(Json)
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<WorkflowId>,
    Body(fields): Body<Fields>,
) -> Result<Json<Workflow>> {
    owner_of(&platform, &actor, &id).await?;
    let transaction = platform.db.begin().await?;
    let lock = "SELECT 1 FROM workflows WHERE id = $1 FOR UPDATE";
    transaction.execute(lock, &[&id]).await?;
    let workflow = fields.apply(Workflow::find(&transaction, &id).await?)?;
    workflow.save(&transaction).await?;
    transaction.commit().await?;
    Ok(Json(workflow))
}

async fn delete(State(platform): Ctx, actor: Actor, Path(id): Path<WorkflowId>) -> Result<Success> {
    owner_of(&platform, &actor, &id).await?;
    let running = "SELECT id FROM executions WHERE workflow_id = $1 AND job_id IS NOT NULL";
    for execution in platform.db.all_long::<ExecutionId>(running, &[&id]).await? {
        if let Some(execution) = Execution::find(&platform.db, &execution).await? {
            execution.cancel(&platform).await?;
        }
    }
    let delete = "DELETE FROM workflows WHERE id = $1 RETURNING id";
    platform.db.all_long::<String>(delete, &[&id]).await?;
    Ok(Success)
}

async fn fork(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<WorkflowId>,
    Body(fork): Body<Fork>,
) -> Result<Json<Workflow>> {
    let mut original = Workflow::find(&platform.db, &id)
        .await?
        .shown_to(&actor)
        .await?;
    let owner = actor.creating_for(fork.new_owner_id.as_deref(), fork.new_owner_type)?;
    // The operator sees all, but may be forking for somebody else.
    if actor.is_operator() && owner.key() != original.details.owner.key() {
        original = original.redacted().await?;
    }
    let mut copy = Workflow::blank(owner);
    copy.definition = original.definition;
    copy.details = workflow::Details {
        workflow_id: copy.details.workflow_id,
        owner: copy.details.owner,
        created_at: copy.details.created_at,
        is_public: false,
        forked_from: Some(id),
        ..original.details
    };
    insert(
        &platform,
        fork.customizations.unwrap_or_default().apply(copy)?,
    )
    .await
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Json<Vec<Unparsed>>> {
    let (limit, offset) = (page.limit(), page.offset());
    let owner = actor.listing_for(filter.owner_id.as_deref());
    let mut params: Vec<&dyn Param> = vec![&limit, &offset];
    params.extend(owner.iter().map(|owner| owner as &dyn Param));
    let condition = if owner.is_some() {
        "WHERE w.owner = $3"
    } else {
        ""
    };
    select(
        &platform,
        &actor,
        &format!("{condition} ORDER BY w.id DESC"),
        &params,
    )
    .await
}

async fn list_public(
    State(platform): Ctx,
    actor: Actor,
    Query(filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Json<Vec<Unparsed>>> {
    let (limit, offset) = (page.limit_or(50), page.offset());
    let tags = filter.tags.iter().flat_map(|tags| tags.split(','));
    let tags = Vec::from_iter(tags.map(str::trim).filter(|tag| !tag.is_empty()));
    if tags.len() > MAX_TAGS {
        return Err(Error::bad_request(format_args!(
            "tags may name at most {MAX_TAGS}"
        )));
    }
    let mut params: Vec<&dyn Param> = vec![&limit, &offset];
    let mut clauses = "WHERE w.is_public = 1".to_owned();
    if let Some(category) = filter.category.as_ref().filter(|it| !it.is_empty()) {
        params.push(category);
        clauses += " AND w.category = $3";
    }
    if !tags.is_empty() {
        let slots = Vec::from_iter((1..=tags.len()).map(|n| format!("${}", params.len() + n)));
        params.extend(tags.iter().map(|tag| tag as &dyn Param));
        clauses += &format!(
            " AND w.id IN (SELECT workflow_id FROM workflow_tags WHERE tag IN ({}))",
            slots.join(", ")
        );
    }
    clauses += " ORDER BY w.runs DESC, w.id DESC";
    select(&platform, &actor, &clauses, &params).await
}

/// The first two of `params` are the limit and the offset.
async fn select(
    platform: &Platform,
    actor: &Actor,
    clauses: &str,
    params: &[&dyn Param],
) -> Result<Json<Vec<Unparsed>>> {
    let query = format!("{SELECT} {clauses} LIMIT $1 OFFSET $2");
    let rows: Vec<workflow::Row<_>> = platform.db.page(&query, params).await?;
    let mut shown = Vec::new();
    for row in rows {
        shown.push(Unparsed::from(row).listed_for(actor).await?);
    }
    Ok(Json(shown))
}
