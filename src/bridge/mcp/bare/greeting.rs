//! Opening with `initialize`, as a real client does, for a caller that stays.

use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::{Request, StatusCode};

use super::reply::Reply;
use super::session::{Sessions, VERSION};
use super::{Ask, Attempt, Client, Dialect, Memory, attempt, hold, initialize, legacy, try_legacy};
use crate::web::Problem;

impl Memory {
    pub fn keeping_sessions(period: Duration) -> Self {
        Self {
            sessions: Sessions::new(period),
            ..Self::default()
        }
    }
}

/// Gives the server's response to `initialize`. Later calls go into the session that it opens. If
/// the server has no handshake, they find its dialect as any lone call does.
pub async fn greet(
    memory: &Memory,
    client: Client,
    request: Request<Bytes>,
    is_legacy: bool,
) -> Result<Bytes, Problem> {
    let mut ask = Ask::new(client, request.map(|_| initialize(VERSION)));
    if is_legacy
        && let Attempt::Answered(response) = attempt(memory, Dialect::Legacy, &mut ask).await?
    {
        return read(response).await;
    }
    let response = ask.post_following_slash(memory).await?;
    if legacy::is_suggested_by(response.status()) {
        return read(try_legacy(memory, ask, response).await?).await;
    }
    let reply = hold(Reply::new(&ask, None).finish(response).await?).await?;
    if memory.sessions.adopt(&ask, &reply).await? {
        *memory.dialect.lock() = Some(Dialect::Session);
    }
    read(reply.map(Into::into)).await
}

/// A failure that says nothing of the dialect is an error, so that the handshake is tried again.
async fn read(response: Response) -> Result<Bytes, Problem> {
    let status = response.status();
    if status.is_server_error()
        || matches!(
            status,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS
        )
    {
        return Err(Problem::bad_gateway(format_args!(
            "the MCP server answered {status} to `initialize`"
        )));
    }
    Ok(hold(response).await?.into_body())
}
