//! A command's way to an environment on a peer.
//!
//! `/peer` is the operator's, and an agent under test is not the operator. So for the length of one
//! test, a loopback port passes on the requests for that environment that carry its token.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderName, HeaderValue, Request, StatusCode, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::sandboxes::{Environment, Sandboxes};
use crate::web::{Problem, body, headers, path};

const MAX_CONNECTIONS: usize = 256;
/// Above every service's own limit.
const MAX_BODY: usize = 128 << 20;

pub struct Gateway {
    pub origin: String,
    _serving: AbortOnDropHandle<()>,
}

struct Route {
    sandboxes: Sandboxes,
    environment: Environment,
}

impl Gateway {
    pub async fn open(sandboxes: Sandboxes, environment: Environment) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let route = Arc::new(Route {
            sandboxes,
            environment,
        });
        Ok(Self {
            origin,
            _serving: AbortOnDropHandle::new(tokio::spawn(serve(listener, route))),
        })
    }
}

async fn serve(listener: TcpListener, route: Arc<Route>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let route = route.clone();
        let service = service_fn(move |request| {
            let route = route.clone();
            async move { Ok::<_, Infallible>(route.forward(request).await.into_response()) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Route {
    async fn forward(&self, request: Request<Incoming>) -> Result<Response, Problem> {
        let (Sandboxes { api, prefix }, token) = (&self.sandboxes, &self.environment.agent_token);
        let (mut head, content) = request.into_parts();
        let presented = [HeaderName::from_static("x-api-key"), header::AUTHORIZATION]
            .map(|name| head.headers.remove(name));
        let is_token = |value: &HeaderValue| {
            let key = value.as_bytes().rsplit(|&byte| byte == b' ').next();
            key.is_some_and(|key| key.ct_eq(token.as_bytes()).into())
        };
        let Some(credential) = presented.into_iter().flatten().find(is_token) else {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "this route needs the environment's token",
            ));
        };
        path::confine(head.uri.path())?;
        if path::below(
            head.uri.path(),
            &format!("/api/env/{}", self.environment.environment_id),
        )
        .is_none()
        {
            return Err(Problem::forbidden(
                "this token opens only its own environment's service",
            ));
        }
        headers::clean_request(&mut head.headers);
        head.headers.insert(header::AUTHORIZATION, credential);

        let content = body::read_request(Body::new(content), MAX_BODY).await?;
        let target = path::with_query_of(format!("{prefix}{}", head.uri.path()), &head.uri);
        let sent = api.send(head.method, &target, head.headers, content).await;
        let mut response = sent.map_err(Problem::bad_gateway)?;
        let fields = response.headers_mut();
        headers::clean_response(fields);
        let location =
            headers::text(fields, header::LOCATION).and_then(|it| path::below(it, prefix));
        if let Some(Ok(location)) = location.map(HeaderValue::from_str) {
            fields.insert(header::LOCATION, location);
        }
        Ok(response)
    }
}
