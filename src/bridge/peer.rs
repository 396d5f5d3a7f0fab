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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use axum::body::Body;
    use bytes::Bytes;
    use futures_util::stream;
    use serde_json::{Map, json};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::mpsc;

    use super::*;
    use crate::identity::Identity;
    use crate::mesh::{Mesh, MeshConfig};
    use crate::transport::{Handler, Marker, Transport};
    use crate::{Config, Node};

    /// Sends back the request's body as it comes, or after an upgrade, the connection's bytes.
    async fn echo(mut request: Request) -> Response {
        let Some(protocol) = request.headers().get(header::UPGRADE).cloned() else {
            return Response::new(request.into_body());
        };
        let upgrade = hyper::upgrade::on(&mut request);
        tokio::spawn(async {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(upgrade.await.unwrap()));
            tokio::io::copy(&mut from, &mut to).await.unwrap();
            to.shutdown().await.unwrap();
        });
        let mut response = Response::new(Body::empty());
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        ask_upgrade(response.headers_mut(), Some(protocol));
        response
    }

    /// No route of a bare node does either, so the far node is a transport and `echo`.
    #[tokio::test]
    async fn bodies_and_upgrades_flow_both_ways_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config {
            state_dir: folder.path().to_owned(),
            listen: vec!["tls://127.0.0.1:0".parse().unwrap()],
            api_port: 0,
            ..Config::default()
        };
        let near = Node::start(config).await.unwrap();
        let (far, marker) = (Identity::generate(), Marker::generate());
        let links = MeshConfig {
            peers: near.listening(),
            node_info: Map::from_iter([(Marker::KEY.into(), json!(marker))]),
            ..MeshConfig::default()
        };
        let mesh = Mesh::start(&far, links).await.unwrap();
        let handler: Handler = Arc::new(|_, request| Box::pin(echo(request)));
        let _far = Transport::start(&far, &Config::default(), marker, mesh, handler);

        let key = std::fs::read_to_string(folder.path().join("operator.key")).unwrap();
        #[expect(deprecated, reason = "the provider that the node uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let url = format!("http://{}/peer/{}/echo", near.address(), far.id());
        let request = |method| client.request(method, &url).bearer_auth(key.trim());

        let (chunks, mut pending) = mpsc::channel::<std::io::Result<Bytes>>(1);
        let body = reqwest::Body::wrap_stream(stream::poll_fn(move |cx| pending.poll_recv(cx)));
        let mut response = request(http::Method::PUT).body(body).send().await.unwrap();
        for text in ["first", "second"] {
            chunks.send(Ok(text.into())).await.unwrap();
            assert_eq!(response.chunk().await.unwrap().unwrap(), text);
        }
        drop(chunks);
        assert_eq!(response.chunk().await.unwrap(), None);

        let upgrade = request(http::Method::GET).header("Connection", "upgrade");
        let response = upgrade.header("Upgrade", "echo").send().await.unwrap();
        assert_eq!(response.headers()["Upgrade"], "echo");
        let mut connection = response.upgrade().await.unwrap();
        connection.write_u32(7).await.unwrap();
        assert_eq!(connection.read_u32().await.unwrap(), 7);
        connection.shutdown().await.unwrap();
        assert_eq!(connection.read(&mut [0]).await.unwrap(), 0);
    }
}
