//! The HTTP API.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Report};
use super::error::{Error, Result};
use super::extract::{Named, Open, Options, Sent};
use super::fields::{Fields, MAX_DESCRIPTION};
use super::finish::{Finish, Finished};
use super::holder::wire::{self, Picture};
use super::id::{Owner, SessionId};
use super::launch::Launched;
use super::prompt::{self, Submitted};
use super::record::{Activity, Record, View};
use super::session::Session;
use super::task::{Task, TaskResult};
use super::turn::{Delivery, Turn};
use super::worktree::{Listed, Review};
use super::{Terminals, attach, project, text, tools};
use crate::bridge::TERMINALS_ROUTE;
use crate::web::json::Fault;
use crate::web::routing::{Router, any, delete, get, post, raw};

const MAX_WAIT: Duration = Duration::from_secs(3600);
const MAX_INPUT: usize = 64 << 10;

pub type Ctx = State<Arc<Terminals>>;
type Reply<T> = Result<Json<T>>;

pub fn all(terminals: Arc<Terminals>) -> Router {
    let api = Router::new()
        .route("/api/terminals/task", post(start_task))
        .route("/api/terminals/task/{id}/prompt", post(follow_up))
        .route("/api/terminals/batch", post(batch))
        .route("/api/sessions", get(list).post(start))
        .route("/api/sessions/{id}", get(show).delete(close))
        .route("/api/sessions/{id}/prompt", post(prompt))
        .route("/api/sessions/{id}/task", get(task))
        .route("/api/sessions/{id}/task-result", get(task_result))
        .route("/api/sessions/{id}/last_turn", get(task_result))
        .route("/api/sessions/{id}/description", post(describe))
        .route("/api/sessions/{id}/interrupt", post(interrupt))
        .route("/api/sessions/{id}/turns", get(turns))
        .route("/api/sessions/{id}/turns/{turn}", get(turn))
        .route("/api/sessions/{id}/screen", get(screen))
        .route("/api/sessions/{id}/input", post(input))
        .route(
            "/api/sessions/{id}/attach",
            raw(Method::GET, attach::handle, |it| {
                it.summary("The terminal itself, as a WebSocket")
                    .status("101")
            }),
        )
        .route("/api/sessions/{id}/worktree/review", get(review))
        .route("/api/sessions/{id}/worktree/finish", post(finish))
        .route("/api/worktrees", get(worktrees))
        .route("/api/closed", get(closed))
        .route("/api/closed/{id}", delete(forget))
        .route("/api/closed/{id}/reopen", post(reopen))
        .route_layer(middleware::from_fn(run_to_the_end));
    let (served, _) = api.clone().with_state(terminals.clone()).into_parts();
    let mcp = move |asker: Owner, request: Request| tools::serve(served.clone(), asker, request);
    let mcp = any(&[Method::POST], mcp, |it| {
        it.summary("The same operations as MCP tools")
            .id("terminals_mcp")
            .json_rpc()
    });
    api.route(TERMINALS_ROUTE, mcp)
        .sharing(Error::describe)
        .with_state(terminals)
}

/// A caller who hangs up must not leave a launch, a merge or a close half done.
async fn run_to_the_end(request: Request, next: Next) -> Result<Response> {
    match *request.method() {
        Method::GET => Ok(next.run(request).await),
        _ => Ok(tokio::spawn(next.run(request)).await?),
    }
}

async fn start_task(
    State(terminals): Ctx,
    owner: Owner,
    Sent(fields): Sent<Fields>,
) -> Reply<Launched> {
    if fields.prompt.is_none() {
        return Err(Fault::Field("prompt is required".into()).into());
    }
    let record = terminals.launch(owner, fields, &[]).await?;
    terminals.launched(record).await.map(Json)
}

async fn start(
    State(terminals): Ctx,
    owner: Owner,
    Sent(mut fields): Sent<Fields>,
) -> Reply<Launched> {
    fields.prompt = None;
    fields.model = (fields.model.filter(|it| !it.trim().is_empty())).or(Some("none".into()));
    let record = terminals.launch(owner, fields, &[]).await?;
    terminals.launched(record).await.map(Json)
}

async fn batch(State(terminals): Ctx, owner: Owner, Sent(batch): Sent<Batch>) -> Reply<Report> {
    terminals.batch(owner, batch).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    project: Option<String>,
    worktree_id: Option<String>,
}

impl Filter {
    fn passes(&self, record: &Record) -> bool {
        let is = |wanted: &Option<String>, actual: &str| {
            wanted
                .as_deref()
                .is_none_or(|it| it.is_empty() || it == actual)
        };
        is(&self.project, &record.project) && is(&self.worktree_id, &record.worktree_id())
    }
}

async fn list(
    State(terminals): Ctx,
    asker: Owner,
    Options(filter): Options<Filter>,
) -> Json<Vec<View>> {
    let mut sessions = terminals.visible(asker);
    sessions.retain(|session| filter.passes(&session.state().record));
    Json(sessions.iter().map(|it| terminals.view(it)).collect())
}

async fn show(State(terminals): Ctx, Open(session): Open) -> Json<View> {
    Json(terminals.view(&session))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DeletedTerminal")]
struct Deleted {
    deleted: String,
}

async fn close(State(terminals): Ctx, Open(session): Open) -> Reply<Deleted> {
    terminals.close(&session).await?;
    let deleted = session.id.to_string();
    Ok(Json(Deleted { deleted }))
}

#[derive(Deserialize, JsonSchema)]
struct Prompt {
    text: String,
    bracketed: Option<bool>,
    queue: Option<bool>,
    automatically_queue_when_busy: Option<bool>,
    request_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct FollowUp {
    prompt: String,
    bracketed: Option<bool>,
    queue: Option<bool>,
    request_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Prompted {
    session: View,
    #[serde(flatten)]
    submitted: Submitted,
}

async fn prompt(
    State(terminals): Ctx,
    Open(session): Open,
    Sent(sent): Sent<Prompt>,
) -> Reply<Prompted> {
    submit(&terminals, &session, sent).await
}

async fn follow_up(
    State(terminals): Ctx,
    Open(session): Open,
    Sent(sent): Sent<FollowUp>,
) -> Reply<Prompted> {
    let sent = Prompt {
        text: sent.prompt,
        bracketed: sent.bracketed,
        queue: sent.queue,
        automatically_queue_when_busy: Some(false),
        request_id: sent.request_id,
    };
    submit(&terminals, &session, sent).await
}

async fn submit(
    terminals: &Arc<Terminals>,
    session: &Arc<Session>,
    sent: Prompt,
) -> Reply<Prompted> {
    let delivery = Delivery {
        waits: sent.queue == Some(true) || sent.automatically_queue_when_busy != Some(false),
        bracketed: sent.bracketed != Some(false),
        request_id: sent.request_id,
    };
    prompt::check(&sent.text, &delivery)?;
    let turn = terminals.accept(session, sent.text, delivery).await?;
    let submitted = terminals.delivery(&session.id, turn).await?;
    Ok(Json(Prompted {
        session: terminals.view(session),
        submitted,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct Cursor {
    before: Option<u64>,
}

async fn task(
    State(terminals): Ctx,
    Open(session): Open,
    Options(cursor): Options<Cursor>,
) -> Reply<Task> {
    terminals.task(&session, cursor.before).await.map(Json)
}

async fn task_result(State(terminals): Ctx, asker: Owner, named: Named) -> Reply<TaskResult> {
    let session = terminals.find_named(asker, &named.id)?;
    Ok(Json(terminals.task(&session, None).await?.into()))
}

#[derive(Deserialize, JsonSchema)]
struct Description {
    description: String,
    append: Option<bool>,
}

async fn describe(
    State(terminals): Ctx,
    Open(session): Open,
    Sent(sent): Sent<Description>,
) -> Reply<View> {
    let _life = session.life.lock().await;
    let (old, added) = (
        session.state().record.description.clone(),
        sent.description.trim(),
    );
    let new = match sent.append {
        Some(true) if format!("\n{old}\n").contains(&format!("\n{added}\n")) => old,
        Some(true) => format!("{old}\n{added}").trim().to_owned(),
        _ => added.to_owned(),
    };
    text::check_field("description", Some(&new), MAX_DESCRIPTION)?;
    session.state().check_open()?;
    session
        .edit(&terminals.store, |it| it.description = new)
        .await?;
    Ok(Json(terminals.view(&session)))
}

async fn interrupt(State(terminals): Ctx, Open(session): Open) -> Reply<View> {
    if session.state().activity().running {
        session.state().ledger.note_interrupt();
        terminals
            .press(&session, session.agent.interrupt_key())
            .await?;
    }
    Ok(Json(terminals.view(&session)))
}

/// The id of a session that is open or closed.
async fn known(terminals: &Terminals, asker: Owner, id: &str) -> Result<SessionId> {
    let record = terminals.store.session(asker, id).await?;
    (record.map(|it| it.id)).ok_or_else(|| Error::not_found(format_args!("no session {id:?}")))
}

#[derive(Deserialize, JsonSchema)]
struct Newest {
    last: Option<u32>,
}

async fn turns(
    State(terminals): Ctx,
    asker: Owner,
    named: Named,
    Options(Newest { last }): Options<Newest>,
) -> Reply<Vec<Turn>> {
    let session = known(&terminals, asker, &named.id).await?;
    let turns = terminals
        .store
        .turns(session, last.unwrap_or(u32::MAX))
        .await?;
    Ok(Json(turns.into_iter().map(|it| it.turn).collect()))
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    #[serde(default)]
    wait: f64,
}

async fn turn(
    State(terminals): Ctx,
    asker: Owner,
    named: Named,
    Options(Wait { wait }): Options<Wait>,
) -> Reply<Turn> {
    let patience = Duration::try_from_secs_f64(wait)
        .map_err(|_| Error::bad_request("wait must be a number of seconds"))?;
    let session = known(&terminals, asker, &named.id).await?;
    let turn = terminals.turn(&session, &named.turn, patience.min(MAX_WAIT));
    turn.await.map(Json)
}

async fn screen(Open(session): Open) -> Reply<Picture> {
    if session.state().status.is_none() {
        return Ok(Json(Picture::default()));
    }
    Ok(Json(session.link.ask(&wire::Request::Screen, b"").await?))
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    data: String,
}

async fn input(
    State(terminals): Ctx,
    Open(session): Open,
    Sent(Input { data }): Sent<Input>,
) -> Reply<View> {
    if data.len() > MAX_INPUT {
        return Err(crate::web::Problem::too_large(MAX_INPUT).into());
    }
    terminals.press(&session, data.as_bytes()).await?;
    Ok(Json(terminals.view(&session)))
}

async fn review(Open(session): Open) -> Reply<Review> {
    session.worktree()?.review().await.map(Json)
}

async fn finish(
    State(terminals): Ctx,
    Open(session): Open,
    Sent(finish): Sent<Finish>,
) -> Reply<Finished> {
    terminals.finish(&session, finish).await.map(Json)
}

async fn worktrees(
    State(terminals): Ctx,
    asker: Owner,
    Options(filter): Options<Filter>,
) -> Reply<Vec<Listed>> {
    let mut projects = terminals.store.projects(asker).await?;
    if let Some(name) = filter.project.filter(|name| !name.is_empty()) {
        projects = vec![project::named(&projects, &name)?];
    }
    let mut listed = Vec::new();
    for project in &projects {
        listed.extend(terminals.worktrees(asker, project).await);
    }
    Ok(Json(listed))
}

async fn closed(
    State(terminals): Ctx,
    asker: Owner,
    Options(filter): Options<Filter>,
) -> Reply<Vec<View>> {
    let records = terminals.store.closed_sessions(asker).await?.into_iter();
    let views = (records.filter(|it| filter.passes(it)))
        .map(|it| it.view(&terminals.url, Activity::default()));
    Ok(Json(views.collect()))
}

async fn reopen(State(terminals): Ctx, asker: Owner, named: Named) -> Reply<View> {
    let session = terminals.reopen(asker, &named.id).await?;
    Ok(Json(terminals.view(&session)))
}

async fn forget(State(terminals): Ctx, asker: Owner, named: Named) -> Reply<Deleted> {
    terminals.forget(asker, &named.id).await?;
    Ok(Json(Deleted { deleted: named.id }))
}
