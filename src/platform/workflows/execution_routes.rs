//! Executing a workflow, and following, cancelling and approving its executions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::response::Response;
use http::Method;
use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::approval::{self, Verdict};
use super::view::{Commentary, View};
use super::{Execution, ExecutionId, Launch, WorkflowId, execution, owner_of, weigh};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{Actor, Body, Error, Page, Path, Query, Result, Success};
use crate::platform::db::Room;
use crate::platform::scheduler::{errand, time_limit, watch};
use crate::platform::sessions::{self, SessionId};
use crate::platform::{Ctx, Platform, Routes};
use crate::web::openapi::Input;
use crate::web::routing::{get, post, raw};

pub fn all() -> Routes {
    let one = |tail| format!("/v1/workflows/{{workflowId}}/executions/{{executionId}}{tail}");
    Routes::new()
        .route("/v1/workflows/{workflowId}/execute", post(execute))
        .route("/v1/workflows/{workflowId}/executions", get(list))
        .route(&one(""), get(read))
        .route(
            &one("/definition"),
            raw(Method::GET, definition, |it| it.replies::<Value>()),
        )
        .route(&one("/stream"), raw(Method::GET, follow, |it| it.streams()))
        .route(&one("/cancel"), post(cancel))
        .route(&one("/approve"), post(approve))
        .route(&one("/reject"), post(reject))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Start {
    inputs: Option<Value>,
    input_data: Option<Value>,
    agent_id: Option<AgentId>,
    session_id: Option<SessionId>,
    timeout_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Answer {
    approval_token: String,
    #[serde(default)]
    approval_data: Value,
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Decided {
    success: bool,
    execution_id: ExecutionId,
    action: &'static str,
}

/// The execution in the path, which is the caller's.
struct Owned(Execution);

impl Input for Owned {}

impl FromRequestParts<Arc<Platform>> for Owned {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, platform: &Arc<Platform>) -> Result<Self> {
        let actor = Actor::of(request)?;
        let Path((workflow, id)) =
            Path::<(WorkflowId, ExecutionId)>::from_request_parts(request, platform).await?;
        owner_of(platform, &actor, &workflow).await?;
        let found = Execution::find(&platform.db, &id).await?;
        let found = found.filter(|execution| execution.launch.workflow == workflow);
        found
            .map(Self)
            .ok_or_else(|| Error::not_found("execution", &id))
    }
}

async fn execute(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<WorkflowId>,
    Body(start): Body<Start>,
) -> Result<Json<View>> {
    let owner = owner_of(&platform, &actor, &id).await?;
    // Even the operator cannot lend it another's agent, since the owner writes its definition.
    let rights = owner.actor();
    let mut launch = Launch::new(id, owner);
    launch.time_limit = time_limit(start.timeout_ms)?;
    if let Some(agent) = &start.agent_id {
        launch.agent = Some(agents::owned(&platform, &rights, agent).await?.id);
    }
    if let Some(id) = start.session_id {
        let session = sessions::owned(&platform, &rights, &id).await?;
        errand::check_session(
            &session,
            launch.agent.get_or_insert_with(|| session.agent_id.clone()),
        )?;
        launch.session = Some(id);
    }
    let inputs = start
        .inputs
        .or(start.input_data)
        .unwrap_or_else(|| json!({}));
    Ok(Json(View::new(launch.begin(&platform, &inputs).await?)))
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<WorkflowId>,
    Query(page): Query<Page>,
) -> Result<Json<Vec<View>>> {
    owner_of(&platform, &actor, &id).await?;
    let (limit, offset) = (page.limit_or(50), page.offset());
    let find = execution::SELECT.to_owned()
        + " WHERE workflow_id = $1 ORDER BY id DESC LIMIT $2 OFFSET $3";
    let rows: Vec<execution::Row> = platform.db.page(&find, &[&id, &limit, &offset]).await?;
    let (mut views, mut room) = (Vec::new(), Room::PAGE);
    for row in rows {
        let view = View::of(&platform, row.into()).await?;
        room.admit(view.size())?;
        views.push(view);
        tokio::task::yield_now().await;
    }
    Ok(Json(views))
}

async fn read(State(platform): Ctx, Owned(execution): Owned) -> Result<Json<View>> {
    View::of(&platform, execution).await.map(Json)
}

/// The one that it began with, which the workflow may since have replaced.
async fn definition(State(platform): Ctx, Owned(execution): Owned) -> Result<Response> {
    let text = super::plans::text(&platform.db, &execution.definition).await?;
    Ok(crate::web::body::json(text))
}

async fn follow(State(platform): Ctx, Owned(execution): Owned) -> Response {
    watch::respond(platform, &execution.job.clone(), Commentary::new(execution))
}

async fn cancel(State(platform): Ctx, Owned(execution): Owned) -> Result<Success> {
    match execution.cancel(&platform).await? {
        true => Ok(Success),
        false => Err(Error::conflict("the execution is already over")),
    }
}

async fn approve(
    State(platform): Ctx,
    Owned(execution): Owned,
    Body(answer): Body<Answer>,
) -> Result<Json<Decided>> {
    let data = answer.approval_data;
    weigh(&json!([data]))
        .map_err(|fault| Error::bad_request(format_args!("approvalData: {fault}")))?;
    decide(
        &platform,
        execution,
        &answer.approval_token,
        Verdict::Approve(data),
    )
    .await
}

async fn reject(
    State(platform): Ctx,
    Owned(execution): Owned,
    Body(answer): Body<Answer>,
) -> Result<Json<Decided>> {
    let reason = answer
        .reason
        .unwrap_or_else(|| "the approval was rejected".into());
    decide(
        &platform,
        execution,
        &answer.approval_token,
        Verdict::Reject(reason),
    )
    .await
}

async fn decide(
    platform: &Platform,
    execution: Execution,
    token: &str,
    verdict: Verdict,
) -> Result<Json<Decided>> {
    let action = match verdict {
        Verdict::Approve(_) => "approved",
        Verdict::Reject(_) => "rejected",
    };
    approval::decide(platform, &execution, token, verdict).await?;
    Ok(Json(Decided {
        success: true,
        execution_id: execution.id,
        action,
    }))
}
