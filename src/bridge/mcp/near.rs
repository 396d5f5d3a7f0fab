//! `/mcp/{peer}/{service}`: the end that serves the caller.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, Method, StatusCode};

use super::{far, is_casual, legacy, own};
use crate::bridge::call::Call;
use crate::bridge::{Bridge, Ctx, relay};
use crate::config::check_service_name;
use crate::web::headers::MCP_SESSION;
use crate::web::{Problem, path};

/// AXL's bridge answers every `initialize` with a session id, and scripts written for it expect
/// one. When the server keeps no sessions they get this one, which goes no further.
const NO_SESSION: HeaderValue = HeaderValue::from_static("sapwood-stateless");

pub async fn handle(State(bridge): Ctx, call: Call) -> Response {
    call.answer(|call| relay(&bridge, call)).await
}

async fn relay(bridge: &Bridge, mut call: Call) -> Result<Response, Problem> {
    let uri = call.request.uri().clone();
    let (id, target) = path::shift(path::shift(uri.path()).1);
    let (service, rest) = path::shift(target);
    if service.is_empty() {
        return Err(Problem::bad_request(
            "the URL must be /mcp/{peer}/{service}",
        ));
    }
    let peer = id.parse()?;
    let name = path::decode(service);
    check_service_name(&name)?;
    let method = call.request.method().clone();
    far::check_target(&method, rest)?;
    call.require_json()?;

    let wants_session = call.method() == Some("initialize") && is_casual(call.request.headers());
    let fields = call.request.headers_mut();
    if fields.get(MCP_SESSION) == Some(&NO_SESSION) {
        fields.remove(MCP_SESSION);
        if method == Method::DELETE {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
    }

    // Spelled as the far end spells it in a `Location`, however the caller did.
    let far = own::route_of(&name, call.caller)?;
    let mut response = relay::forward(bridge, peer, format!("{far}{rest}"), call.request).await?;
    if wants_session && response.status().is_success() {
        response
            .headers_mut()
            .entry(MCP_SESSION)
            .or_insert(NO_SESSION);
    }
    if method == Method::GET {
        response = legacy::confine_endpoint(response)?;
    }
    let near = &uri.path()[..uri.path().len() - rest.len()];
    relay::localise(response, &far, near)
}
