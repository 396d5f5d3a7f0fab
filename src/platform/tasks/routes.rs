//! `/v1/tasks`.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::brief::{self, Brief};
use super::progress::{self, Awaited, Commentary, Executed};
use super::task::{self, Record, Task, Verdict};
use super::{TaskId, select};
use crate::platform::agents::{self, AgentId};
use crate::platform::api::{
    Actor, Body, Both, Data, Error, OwnerType, Page, Path, Query, Result, Success, Time, given,
    new_id,
};
use crate::platform::db::{Param, Sql, Transaction};
use crate::platform::quota::Quota;
use crate::platform::scheduler::{Status, errand, job, watch};
use crate::platform::sessions::{self, SessionId};
use crate::platform::{Ctx, Platform, Routes, workflows};
use crate::web::json;
use crate::web::routing::{get, patch, post, raw};

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/tasks", get(list).post(create))
        .route("/v1/tasks/{taskId}", get(read).patch(update).delete(delete))
        .route("/v1/tasks/{taskId}/execute", post(execute))
        .route("/v1/tasks/{taskId}/cancel", post(cancel))
        .route(
            "/v1/tasks/{taskId}/stream",
            raw(Method::GET, follow, |it| it.streams()),
        )
        .route("/v1/tasks/{taskId}/schedule", patch(reschedule))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NewTask {
    agent_id: AgentId,
    session_id: Option<SessionId>,
    input_data: Option<Value>,
    created_by: Option<String>,
    created_by_type: Option<OwnerType>,
    /// Read on its own, since a fault in a flattened struct is reported without its field's name.
    #[serde(flatten)]
    #[schemars(with = "super::brief::Brief")]
    brief: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Filter {
    agent_id: Option<AgentId>,
    session_id: Option<SessionId>,
    owner_id: Option<String>,
    owner_type: Option<OwnerType>,
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    title: Option<String>,
    #[serde(default, deserialize_with = "given")]
    description: Option<Option<String>>,
    priority: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Schedule {
    scheduled_for: Option<Time>,
    estimated_duration: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RescheduledTask")]
struct Rescheduled {
    data: Task,
    rescheduled_run: Option<QueuedRun>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct QueuedRun {
    run_id: String,
    created: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "DetailedTask")]
struct Detailed {
    #[serde(flatten)]
    task: Task,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pending_approvals: Vec<Awaited>,
}

async fn create(
    State(platform): Ctx,
    actor: Actor,
    Body(new): Body<NewTask>,
) -> Result<Both<Task>> {
    let mut brief: Brief = json::convert(new.brief.into())?;
    brief.workflow_inputs = brief.workflow_inputs.or(new.input_data);
    brief.fill_defaults();
    brief.validate()?;
    let now = Time::now();
    let start = brief.first_start(now)?;
    let creator = actor.creating_for(new.created_by.as_deref(), new.created_by_type)?;
    let agent = agents::owned(&platform, &actor, &new.agent_id).await?;
    Quota::Tasks.check(&platform, &agent.owner).await?;
    if let Some(workflow) = brief.workflow() {
        workflows::owner_for(&platform, &agent, workflow).await?;
    }
    for needed in brief.needs() {
        has_completed(&platform.db, &actor, needed).await?;
    }
    if let Some(id) = &new.session_id {
        errand::check_session(&sessions::owned(&platform, &actor, id).await?, &agent.id)?;
    }
    let task = Task {
        task_id: new_id().into(),
        session_id: errand::session(&platform, &agent, new.session_id.as_ref(), &brief.title)
            .await?,
        agent_id: agent.id,
        brief,
        state: task::State {
            next_run_at: Some(start),
            ..task::State::default()
        },
        created_by: creator.id,
        created_by_type: creator.kind,
        created_at: now,
        updated_at: now,
    };
    let mut record = Record {
        task,
        owner: agent.owner,
        has_completed: false,
        next_run: new_id(),
        run: None,
        last_end: None,
    };
    let transaction = platform.db.begin().await?;
    record.queue(&transaction, start).await?;
    record.save(&transaction).await?;
    let mut needs = Vec::from_iter(record.task.brief.needs());
    needs.sort_by_key(|id| &id.0);
    for needed in needs {
        if !has_completed(&transaction, &actor, needed).await? {
            let insert = "INSERT INTO task_needs VALUES ($1, $2) ON CONFLICT DO NOTHING";
            transaction
                .execute(insert, &[&record.task.task_id, needed])
                .await?;
        }
    }
    transaction.commit().await?;
    job::announce_new(&platform);
    Ok(Both(record.task))
}

/// The lock keeps the task from completing unseen before its new dependant is committed.
async fn has_completed(db: &impl Sql, actor: &Actor, id: &TaskId) -> Result<bool> {
    let find = "SELECT owner, has_completed FROM tasks WHERE id = $1 FOR UPDATE";
    let unknown = || Error::bad_request(format_args!("dependsOn names an unknown task, {id:.100}"));
    let (owner, has_completed): (String, bool) =
        db.first(find, &[&id]).await?.ok_or_else(unknown)?;
    actor.check(&owner, "task").map(|()| has_completed)
}

async fn list(
    State(platform): Ctx,
    actor: Actor,
    Query(mut filter): Query<Filter>,
    Query(page): Query<Page>,
) -> Result<Data<Vec<Task>>> {
    if let Some(agent) = &filter.agent_id {
        agents::owned(&platform, &actor, agent).await?;
    }
    if let Some(session) = &filter.session_id {
        sessions::owned(&platform, &actor, session).await?;
    }
    // An agent's tasks are those that it does, unless it is itself the caller, and so an owner.
    if filter.owner_type == Some(OwnerType::Agent) && filter.agent_id.is_none() {
        let other = filter
            .owner_id
            .take_if(|id| id.to_lowercase() != actor.owner());
        filter.agent_id = other.map(AgentId::from);
    }
    let owner = actor.listing_for(filter.owner_id.as_deref());
    let (limit, offset) = (page.limit(), page.offset());
    let wanted: [(_, Option<&dyn Param>); 3] = [
        ("session_id", filter.session_id.as_ref().map(|it| it as _)),
        ("agent_id", filter.agent_id.as_ref().map(|it| it as _)),
        ("owner", owner.as_ref().map(|it| it as _)),
    ];
    let (mut condition, mut params) = ("TRUE".to_owned(), vec![&limit as &dyn Param, &offset]);
    for (column, value) in wanted {
        let Some(value) = value else { continue };
        // Only the first and narrowest is left as a bare column, so that its index is the one used.
        let blunt = if params.len() > 2 { " || ''" } else { "" };
        params.push(value);
        condition += &format!(" AND {column}{blunt} = ${}", params.len());
    }
    select(&platform, &condition, &params).await.map(Data::new)
}

async fn owned(platform: &Platform, actor: &Actor, id: &TaskId) -> Result<Record> {
    let record = Record::find(&platform.db, id).await?;
    actor.check(&record.owner.id, "task").map(|()| record)
}

/// Opens a task for a change, which [`commit`] ends.
async fn open(platform: &Platform, actor: &Actor, id: &TaskId) -> Result<(Transaction, Record)> {
    let transaction = job::lock(platform, id).await?;
    let record = Record::lock(&transaction, id).await?;
    actor.check(&record.owner.id, "task")?;
    Ok((transaction, record))
}

async fn commit(platform: &Platform, transaction: Transaction, record: &mut Record) -> Result<()> {
    record.save(&transaction).await?;
    transaction.commit().await?;
    job::announce(platform, &record.task.task_id);
    Ok(())
}

async fn read(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<TaskId>,
) -> Result<Both<Detailed>> {
    let task = owned(&platform, &actor, &id).await?.task;
    let pending_approvals = progress::awaited(&platform, &task).await?;
    Ok(Both(Detailed {
        task,
        pending_approvals,
    }))
}

async fn follow(State(platform): Ctx, actor: Actor, Path(id): Path<TaskId>) -> Result<Response> {
    let record = owned(&platform, &actor, &id).await?;
    Ok(watch::respond(platform, &id, Commentary::new(record)))
}

async fn update(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<TaskId>,
    Body(change): Body<Change>,
) -> Result<Both<Task>> {
    let (transaction, mut record) = open(&platform, &actor, &id).await?;
    let brief = &mut record.task.brief;
    if let Some(title) = change.title {
        brief.title = title;
    }
    if let Some(description) = change.description {
        brief.description = description;
    }
    if let Some(priority) = change.priority {
        brief.priority = Some(priority);
        job::prioritise(&transaction, &id, priority).await?;
    }
    brief.validate()?;
    commit(&platform, transaction, &mut record).await?;
    Ok(Both(record.task))
}

async fn reschedule(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<TaskId>,
    Body(schedule): Body<Schedule>,
) -> Result<Json<Rescheduled>> {
    let (transaction, mut record) = open(&platform, &actor, &id).await?;
    if record.run.is_some() {
        return Err(Error::conflict("the task is running"));
    }
    let Task { brief, state, .. } = &mut record.task;
    brief.estimated_duration = schedule.estimated_duration.or(brief.estimated_duration);
    let mut rescheduled_run = None;
    if let Some(time) = schedule
        .scheduled_for
        .filter(|&time| Some(time) != brief.scheduled_for)
    {
        brief.scheduled_for = Some(brief::not_past(time)?);
        let created = state.next_run_at.replace(time).is_none();
        if created {
            (state.status, state.progress) = (Status::Pending, 0);
        }
        record.queue(&transaction, time).await?;
        let run_id = record.next_run.clone();
        rescheduled_run = Some(QueuedRun { run_id, created });
    }
    commit(&platform, transaction, &mut record).await?;
    let data = record.task;
    Ok(Json(Rescheduled {
        data,
        rescheduled_run,
    }))
}

async fn execute(
    State(platform): Ctx,
    actor: Actor,
    Path(id): Path<TaskId>,
) -> Result<Json<Executed>> {
    platform.db.check_room().await?;
    let (transaction, mut record) = open(&platform, &actor, &id).await?;
    match record.task.state.status {
        Status::Running => return Err(Error::conflict("the task is already running")),
        Status::Cancelled if record.task.state.next_run_at.is_none() => {
            return Err(Error::conflict("the task has been cancelled"));
        }
        _ => {}
    }
    if let Some((needed, _)) = record.unmet_need(&transaction).await? {
        return Err(Error::conflict(format_args!(
            "the task is waiting on dependsOn: {needed} has not completed"
        )));
    }
    record.begin_run();
    record.queue(&transaction, Time::now()).await?;
    commit(&platform, transaction, &mut record).await?;
    progress::wait(&platform, &id, record.last_end)
        .await
        .map(Json)
}

async fn cancel(State(platform): Ctx, actor: Actor, Path(id): Path<TaskId>) -> Result<Success> {
    let (transaction, mut record) = open(&platform, &actor, &id).await?;
    let state = &mut record.task.state;
    if state.next_run_at.take().is_none() && state.status.is_final() {
        return Err(Error::conflict("the task is already over"));
    }
    record.end_run(Verdict::unfinished(
        Status::Cancelled,
        "the task was cancelled",
    ));
    stop(&transaction, &id).await?;
    commit(&platform, transaction, &mut record).await?;
    Ok(Success)
}

async fn delete(State(platform): Ctx, actor: Actor, Path(id): Path<TaskId>) -> Result<Success> {
    let (transaction, record) = open(&platform, &actor, &id).await?;
    stop(&transaction, &id).await?;
    record.poke_dependants(&transaction).await?;
    transaction
        .execute("DELETE FROM tasks WHERE id = $1", &[&id])
        .await?;
    transaction.commit().await?;
    job::announce(&platform, &id);
    Ok(Success)
}

async fn stop(transaction: &Transaction, id: &TaskId) -> Result<()> {
    workflows::cancel_all(transaction, id).await?;
    job::withdraw(transaction, id).await
}
