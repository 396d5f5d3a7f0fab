//! A2A's JSON-RPC methods, in versions 0.1, 0.3 and 1.0.

use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::record::Record;
use super::{Desk, engine, internal, updates};
use crate::web::a2a::{self, Operation, SendParams, State, TaskParams, Version, failure, params};
use crate::web::jsonrpc::{self, Message};
use crate::web::{Problem, body, mcp};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListParams {
    context_id: Option<String>,
    page_size: Option<u32>,
    page_token: Option<String>,
    history_length: Option<usize>,
    status: Option<Value>,
    status_timestamp_after: Option<Value>,
}

pub async fn answer(desk: &Desk, request: &[u8]) -> Response {
    let is_request = mcp::Outline::parse(request).is_some_and(|it| it.method.is_some());
    let outcome = match Message::parse(request) {
        Ok(message) if is_request => perform(desk, &message).await,
        _ => Err(Problem::bad_request(
            r#"expected a request such as {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {…}}"#,
        )),
    };
    outcome.unwrap_or_else(|problem| problem.into_rpc_for(request))
}

async fn perform(desk: &Desk, message: &Message<'_>) -> Result<Response, Problem> {
    let method = message.method.as_deref().unwrap_or_default();
    let unknown = || {
        failure(
            jsonrpc::METHOD_NOT_FOUND,
            &format!("no method {method:.80}"),
        )
    };
    let (operation, version) = Operation::of(method).ok_or_else(unknown)?;
    // 0.1 and 0.3 share the names of the methods that take a task's id.
    let version_for = |record: &Record| match (version, record.version) {
        (Version::V0_3, Version::V0_1) => Version::V0_1,
        _ => version,
    };
    let stream = |record: Record| {
        let version = version_for(&record);
        updates::respond(engine::follow(&desk.platform, record), version, message.id)
    };
    let result = match operation {
        Operation::Send => {
            let params: SendParams = params(message)?;
            let waits = params.waits();
            let turns = (params.configuration.as_ref()).and_then(|asked| asked.history_length);
            let mut record = desk.submit(params, version, !waits).await?;
            if waits {
                record = engine::ended(&desk.platform, record).await;
            }
            version.choice("task", record.task.shortened(turns).to_json(version))
        }
        Operation::Stream => {
            return Ok(stream(desk.submit(params(message)?, version, true).await?));
        }
        Operation::Subscribe => {
            let record = find(desk, &params::<TaskParams>(message)?.id).await?;
            if record.task.is_over() && version == Version::V1 {
                let reason = "the task is over: use GetTask";
                return Err(failure(a2a::UNSUPPORTED_OPERATION, reason));
            }
            return Ok(stream(record));
        }
        Operation::Get => {
            let TaskParams { id, history_length } = params(message)?;
            let record = find(desk, &id).await?;
            let version = version_for(&record);
            record.task.shortened(history_length).to_json(version)
        }
        Operation::Cancel => {
            let mut record = find(desk, &params::<TaskParams>(message)?.id).await?;
            let end = record.end(&desk.platform, State::Canceled, "canceled".into());
            if !end.await.map_err(internal)? {
                return Err(failure(a2a::TASK_NOT_CANCELABLE, "the task is over"));
            }
            record.task.to_json(version_for(&record))
        }
        Operation::List => list(desk, params(message)?).await?,
        Operation::Push => return Err(no_push()),
        Operation::ExtendedCard => {
            return Err(failure(a2a::NO_EXTENDED_CARD, "there is no extended card"));
        }
    };
    Ok(body::json(jsonrpc::result(message.id, &result)))
}

pub async fn find(desk: &Desk, id: &str) -> Result<Record, Problem> {
    let found = desk.find(id).await.map_err(internal)?;
    found.ok_or_else(|| failure(a2a::TASK_NOT_FOUND, "no such task"))
}

pub fn no_push() -> Problem {
    failure(a2a::NO_PUSH, "this agent sends no push notifications")
}

async fn list(desk: &Desk, asked: ListParams) -> Result<Value, Problem> {
    if asked.status.is_some() || asked.status_timestamp_after.is_some() {
        let reason = "tasks can be filtered only by contextId";
        return Err(failure(a2a::UNSUPPORTED_OPERATION, reason));
    }
    let [context, from] =
        [&asked.context_id, &asked.page_token].map(|it| it.as_deref().filter(|it| !it.is_empty()));
    let page = desk.list(context, asked.page_size, from).await;
    let page = page.map_err(internal)?;
    let show = |record: Record| (record.task.shortened(asked.history_length)).to_json(Version::V1);
    Ok(json!({
        "pageSize": page.records.len(),
        "totalSize": page.total,
        "nextPageToken": page.next.unwrap_or_default(),
        "tasks": page.records.into_iter().map(show).collect::<Value>(),
    }))
}
