//! What every relayed exchange goes through, whatever its protocol.

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderValue, Request, header};

use super::Bridge;
use crate::identity::PeerId;
use crate::web::{Problem, headers, path};

/// Sends a local caller's request to `target` on a peer, and makes the response safe to serve.
pub async fn forward(
    bridge: &Bridge,
    peer: PeerId,
    target: String,
    mut request: Request<Bytes>,
) -> Result<Response, Problem> {
    *request.uri_mut() = path::to_uri(path::with_query_of(target, request.uri()))?;
    headers::clean_request(request.headers_mut());
    let mut response = bridge.transport.exchange(peer, request).await?;
    disarm(&mut response);
    Ok(response)
}

/// Leaves a peer's response no power over this node's origin.
pub fn disarm(response: &mut Response) {
    headers::clean_response(response.headers_mut());
    headers::sandbox(response.headers_mut());
}

/// Moves a `Location` from below `far` on the peer to below `near` here.
pub fn localise(response: Response, far: &str, near: &str) -> Result<Response, Problem> {
    map_location(response, |location| {
        let rest = path::below(location, far).filter(|rest| path::confine(rest).is_ok())?;
        Some(format!("{near}{rest}"))
    })
}

/// Rewrites `Location` with `map`. One that it cannot map is not passed on: a client would follow
/// it from its own machine, to its own node's routes or its own network.
pub fn map_location(
    mut response: Response,
    map: impl FnOnce(&str) -> Option<String>,
) -> Result<Response, Problem> {
    let Some(location) = response.headers_mut().remove(header::LOCATION) else {
        return Ok(response);
    };
    let mapped = location.to_str().ok().and_then(map);
    match mapped.and_then(|mapped| HeaderValue::try_from(mapped).ok()) {
        Some(mapped) => drop(response.headers_mut().insert(header::LOCATION, mapped)),
        None if response.status().is_redirection() => {
            return Err(Problem::bad_gateway(
                "the server redirects to a place outside what is published: publish its final URL",
            ));
        }
        None => {}
    }
    Ok(response)
}
