//! `/a2a/{peer}`: the end that serves the caller. It alone knows the address that the caller used,
//! so cards are rewritten here.

use axum::extract::State;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use serde_json::value::RawValue;

use super::{CARD_PATHS, card};
use crate::bridge::call::Call;
use crate::bridge::{Bridge, Ctx, relay};
use crate::transport::{A2A_ROUTE, BodyOnly};
use crate::web::jsonrpc::{self, Message};
use crate::web::{Problem, body, headers, json, path};

/// The card as the agent wrote it, signatures included.
const ORIGINAL_CARD: &str = "/.well-known/agent-card.original.json";

/// Where a response holds a card.
#[derive(Clone, Copy, PartialEq)]
enum CardIn {
    Body,
    RpcResult,
}

pub async fn handle(State(bridge): Ctx, call: Call) -> Response {
    call.answer(|call| relay(&bridge, call)).await
}

async fn relay(bridge: &Bridge, mut call: Call) -> Result<Response, Problem> {
    let uri = call.request.uri().clone();
    let (id, rest) = path::shift(path::shift(uri.path()).1);
    if id == ".well-known" {
        return Err(Problem::not_found(
            "the peer's id was dropped from the URL: give the client /a2a/{peer}/ with its final slash",
        ));
    }
    let peer = id.parse()?;
    path::confine(rest)?;
    // A hosted agent has all that the node's own agent has, below a path of its own.
    let hosted = path::below(rest, "/agents").filter(|below| below.len() > 1);
    let below_agent = hosted.map_or(rest, |below| path::shift(below).1);
    let (agent, rest) = rest.split_at(rest.len() - below_agent.len());
    let is_base = matches!(rest, "" | "/");
    let is_card = is_base || CARD_PATHS.contains(&rest);
    let asks_for_card = matches!(
        call.method(),
        Some("GetExtendedAgentCard" | "agent/getAuthenticatedExtendedCard")
    );
    let (target, card_in) = match *call.request.method() {
        Method::GET if is_card => ("", Some(CardIn::Body)),
        Method::GET if rest == ORIGINAL_CARD => ("", None),
        Method::GET if rest.ends_with("/extendedAgentCard") || rest.ends_with("/v1/card") => {
            (rest, Some(CardIn::Body))
        }
        Method::POST if is_base => {
            call.require_json()?;
            ("", asks_for_card.then_some(CardIn::RpcResult))
        }
        _ if is_card => {
            return Err(Problem::wrong_method(
                "this URL takes GET, or POST with JSON-RPC",
            ));
        }
        _ => (rest, asks_for_card.then_some(CardIn::RpcResult)),
    };

    let (near, far) = (format!("/a2a/{id}{agent}"), [A2A_ROUTE, agent].concat());
    let fields = call.request.headers_mut();
    // The agent cannot judge a condition or a range on the edited card.
    let edit = card_in.map(|card_in| {
        fields.remove(header::IF_MODIFIED_SINCE);
        fields.remove(header::RANGE);
        (
            card_in,
            headers::origin(fields) + &near,
            fields.remove(header::IF_NONE_MATCH),
        )
    });
    let mut response = relay::forward(bridge, peer, [&far, target].concat(), call.request).await?;
    if let Some((card_in, base, known)) = edit.filter(|_| response.status().is_success()) {
        response = rewrite(response, card_in, &base, known).await?;
    }
    relay::localise(response, &far, &near)
}

async fn rewrite(
    response: Response,
    card_in: CardIn,
    base: &str,
    known_tag: Option<HeaderValue>,
) -> Result<Response, Problem> {
    let (mut head, content) = response.into_parts();
    let content = body::read_reply(content, card::MAX_SIZE).await?;
    json::check_breadth(&content, usize::MAX)
        .map_err(|fault| Problem::bad_gateway(format_args!("the agent's card holds {fault}")))?;
    let original: Option<&RawValue> = match card_in {
        CardIn::Body => serde_json::from_slice(&content).ok(),
        CardIn::RpcResult => match Message::parse(&content) {
            Ok(Message { result: None, .. }) => {
                return Ok(Response::from_parts(head, content.into()));
            }
            reply => reply.ok().and_then(|reply| reply.result),
        },
    };
    let json_rpc_only = head.extensions.get::<BodyOnly>().is_some();
    let mut edited = original
        .and_then(|original| {
            let card = card::rewrite(jsonrpc::view(original)?, base, json_rpc_only);
            Some(jsonrpc::splice(
                &content,
                original,
                jsonrpc::raw(&card).get(),
            ))
        })
        .ok_or_else(|| Problem::bad_gateway("the agent's card is not a JSON object"))?;
    head.headers.remove(header::ETAG);
    if card_in == CardIn::Body {
        let tag = card::etag(&edited);
        if known_tag
            .is_some_and(|known| memchr::memmem::find(known.as_bytes(), tag.as_bytes()).is_some())
        {
            (head.status, edited) = (StatusCode::NOT_MODIFIED, Bytes::new());
        }
        head.headers.insert(header::ETAG, tag);
    }
    Ok(Response::from_parts(head, edited.into()))
}
