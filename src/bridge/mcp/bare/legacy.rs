//! A lone call to a server of the HTTP+SSE transport. Its session is its event stream, so each
//! call opens one for itself.

use bytes::Bytes;
use http::{Method, StatusCode};

use super::reply::Reply;
use super::{Ask, Attempt, INITIALIZED, Refusal, hold, initialize};
use crate::web::jsonrpc::{self, Message};
use crate::web::mcp::stream::{ENDPOINT_TIMEOUT, endpoint};
use crate::web::sse::Events;
use crate::web::{Problem, headers};

const VERSION: &str = "2024-11-05";

/// What these servers answer to a POST at the URL of their stream.
pub fn is_suggested_by(status: StatusCode) -> bool {
    matches!(
        status,
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED
    )
}

pub async fn attempt(ask: &Ask) -> Result<Attempt, Problem> {
    let opening = ask
        .client
        .request(Method::GET, ask.fields.clone(), Bytes::new());
    let response = opening.await?;
    if !response.status().is_success() || !headers::is_event_stream(response.headers()) {
        return Ok(Attempt::Unfit(Refusal::read(response).await?));
    }
    let (head, content) = response.into_parts();
    let mut events = Events::new(content);
    let named = tokio::time::timeout(ENDPOINT_TIMEOUT, endpoint(&mut events)).await;
    let Some(target) = named.ok().and_then(|url| ask.client.resolve(&url?)) else {
        let unfit = Problem::bad_gateway("the server's event stream names no endpoint of its own");
        let refusal = Refusal::read(unfit.into_rpc_for(&ask.message)).await?;
        return Ok(Attempt::Unfit(refusal));
    };
    let mut ask = ask.clone();
    ask.target = Some(target);

    let message = ask.message.clone();
    let request = Message::parse(&message)?;
    if !request.is("initialize") {
        let opening = ask.aside(initialize(VERSION));
        deliver(&opening).await?;
        Reply::new(&opening, None).response(&mut events).await?;
        deliver(&ask.aside(INITIALIZED)).await?;
    }
    let id = request.id;
    let id = id.ok_or_else(|| Problem::bad_request("a request needs an id"))?;
    ask.message = jsonrpc::splice(&message, id, "1");
    let receipt = ask.post().await?;
    if !receipt.status().is_success() {
        return Ok(Attempt::Answered(receipt));
    }
    hold(receipt).await?;
    let reply = Reply::new(&ask, Some(id.get().to_owned()));
    reply.read(head, events).await.map(Attempt::Answered)
}

async fn deliver(ask: &Ask) -> Result<(), Problem> {
    let receipt = hold(ask.post().await?).await?;
    match receipt.status() {
        status if status.is_success() => Ok(()),
        status => Err(Problem::bad_gateway(format_args!(
            "the server answered {status} as its session opened: {}",
            jsonrpc::complaint(receipt.body())
        ))),
    }
}
