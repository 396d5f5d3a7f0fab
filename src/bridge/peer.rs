//! `/peer/{id}/…`: any request, made on another node under this node's identity.

use axum::extract::{Request, State};
use axum::response::Response;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::{Ctx, relay};
use crate::web::{Problem, headers, path};

pub async fn handle(State(bridge): Ctx, mut request: Request) -> Result<Response, Problem> {
    let uri = request.uri().clone();
    let (id, target) = path::shift(path::shift(uri.path()).1);
    path::confine(target)?;
    if path::below(target, "/peer").is_some() {
        return Err(Problem::forbidden("/peer is never open to peers"));
    }
    let target = if target.is_empty() { "/" } else { target };
    *request.uri_mut() = path::to_uri(path::with_query_of(target.to_owned(), &uri))?;

    let near = request.extensions().get::<OnUpgrade>().cloned();
    let wanted = request.headers().get(header::UPGRADE).cloned();
    headers::clean_request(request.headers_mut());
    ask_upgrade(request.headers_mut(), wanted);

    let mut response = bridge.transport.tunnel(id.parse()?, request).await?;
    let agreed = response.headers().get(header::UPGRADE).cloned();
    relay::disarm(&mut response);
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        ask_upgrade(response.headers_mut(), agreed);
        // On this node's own id there is no far end: the handler took the connection itself.
        if let (Some(near), Some(far)) = (near, response.extensions_mut().remove()) {
            tokio::spawn(splice(near, far));
        }
    }
    relay::localise(response, "", &format!("/peer/{id}"))
}

fn ask_upgrade(fields: &mut HeaderMap, protocol: Option<HeaderValue>) {
    if let Some(protocol) = protocol {
        fields.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        fields.insert(header::UPGRADE, protocol);
    }
}

async fn splice(near: OnUpgrade, far: OnUpgrade) {
    if let Ok((near, far)) = tokio::try_join!(near, far) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await;
    }
}
