//! The one HTTP application. A request enters from a local socket or from a peer, passes the
//! guard, and reaches handlers that cannot tell which way it came.

use std::sync::{Arc, Weak};

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::Uri;
use http::request::Parts;
use tokio::sync::SetOnce;
use tower::ServiceExt;

use crate::access::{Caller, Guard, LocalClient};
use crate::identity::PeerId;
use crate::transport::Handler;
use crate::web::Problem;

pub struct App {
    id: PeerId,
    guard: Guard,
    /// Set once the parts exist: they need the transport, which needs the application. A
    /// request that comes sooner waits.
    routes: SetOnce<Router>,
}

impl App {
    pub fn new(id: PeerId, guard: Guard) -> Arc<Self> {
        Arc::new(Self {
            id,
            guard,
            routes: SetOnce::new(),
        })
    }

    pub fn open(&self, routes: Router) {
        let unknown = async |uri: Uri| {
            let path = uri.path();
            let problem = match path.trim_end_matches('/') {
                "/mcp" => Problem::bad_request("the URL must be /mcp/{peer}/{service}"),
                "/a2a" => Problem::bad_request("the URL must be /a2a/{peer}"),
                _ => Problem::not_found(format_args!("no route {path}")),
            };
            problem.into_response_at(path)
        };
        let wrong_method =
            async || Problem::wrong_method("method not allowed: see the Allow header");
        let routes = routes
            .fallback(unknown)
            .method_not_allowed_fallback(wrong_method);
        // `with_state` turns each handler into a service now, instead of on every request.
        let _ = self.routes.set(routes.with_state(()));
    }

    /// The entrance for the transport. It does not keep the application alive.
    pub fn peer_entrance(self: &Arc<Self>) -> Handler {
        let app = Arc::downgrade(self);
        Arc::new(move |peer, request| Box::pin(Self::serve_peer(app.clone(), peer, request)))
    }

    async fn serve_peer(app: Weak<Self>, peer: PeerId, request: Request) -> Response {
        let Some(app) = app.upgrade() else {
            return Problem::busy("the node is stopping").into_response();
        };
        let (head, body) = request.into_parts();
        let caller = if peer == app.id {
            // A call to the node's own id keeps its caller, who has passed the guard.
            Ok(head.extensions.get().copied().unwrap_or(Caller::Local))
        } else {
            app.guard.admit_peer(peer, &head)
        };
        app.dispatch(caller, head, body).await
    }

    pub async fn serve_local(&self, client: &LocalClient, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        let caller = self.guard.admit_local(client, &mut head).await;
        self.dispatch(caller, head, body).await
    }

    async fn dispatch(
        &self,
        caller: Result<Caller, Problem>,
        mut head: Parts,
        body: axum::body::Body,
    ) -> Response {
        match caller {
            Ok(caller) => {
                let routes = self.routes.wait().await;
                head.extensions.insert(caller);
                let Ok(response) = routes
                    .clone()
                    .oneshot(Request::from_parts(head, body))
                    .await;
                response
            }
            Err(problem) => problem.into_response_at(head.uri.path()),
        }
    }
}
