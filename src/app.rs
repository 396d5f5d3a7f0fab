//! The one HTTP application. A request enters from a local socket or from a peer, passes the
//! guard, and reaches handlers that cannot tell which way it came.

use std::sync::{Arc, Weak};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use http::{Extensions, HeaderValue};
use hyper::upgrade::OnUpgrade;
use tokio::sync::SetOnce;
use tower::ServiceExt;

use crate::access::{Caller, Class, Grants, Guard, LocalClient, Principal};
use crate::identity::PeerId;
use crate::routes::Routes;
use crate::transport::{BodyOnly, Handler};
use crate::web::trace::Trace;
use crate::web::{Problem, headers};

/// The WebSocket protocol that a browser offers beside the key. It hangs up unless one is agreed.
const KEY_PROTOCOL: &str = "sapwood";

pub struct App {
    id: PeerId,
    /// Set once the parts exist: they need the transport, which needs the application. A
    /// request that comes sooner waits.
    open: SetOnce<Open>,
}

struct Open {
    guard: Guard,
    grants: Arc<Grants>,
    routes: Routes,
}

impl App {
    pub fn new(id: PeerId) -> Arc<Self> {
        Arc::new(Self {
            id,
            open: SetOnce::new(),
        })
    }

    pub fn open(&self, guard: Guard, grants: Arc<Grants>, routes: Routes) {
        let _ = self.open.set(Open {
            guard,
            grants,
            routes,
        });
    }

    pub fn entrance(self: &Arc<Self>) -> Entrance {
        Entrance(Arc::downgrade(self))
    }

    pub async fn serve_local(&self, client: &LocalClient, request: Request) -> Response {
        let open = self.open.wait().await;
        let (mut head, body) = request.into_parts();
        let has_protocol = headers::names(&head.headers, SEC_WEBSOCKET_PROTOCOL, KEY_PROTOCOL);
        let caller = open.guard.admit_local(client, &mut head).await;
        let mut response = open.dispatch(caller, Request::from_parts(head, body)).await;
        if has_protocol {
            let agreed = HeaderValue::from_static(KEY_PROTOCOL);
            response
                .headers_mut()
                .insert(SEC_WEBSOCKET_PROTOCOL, agreed);
        }
        response
    }

    async fn serve_peer(&self, peer: PeerId, mut request: Request) -> Response {
        let open = self.open.wait().await;
        if peer == self.id {
            // A call to the node's own id keeps its caller, who has passed the guard.
            let caller = request.extensions().get().copied();
            keep_only_ours(request.extensions_mut());
            return open
                .dispatch(Ok(caller.unwrap_or(Caller::Local)), request)
                .await;
        }
        match Class::of(request.uri().path()) {
            Class::Mesh => open.dispatch(Ok(Caller::Peer(peer)), request).await,
            class => Box::pin(open.dispatch_by_grant(peer, class, request)).await,
        }
    }
}

impl Open {
    async fn dispatch(&self, caller: Result<Caller, Problem>, mut request: Request) -> Response {
        match caller {
            Ok(caller) => {
                request.extensions_mut().insert(caller);
                let trace = Trace::of(request.headers());
                let served = self.routes.for_path(request.uri().path()).oneshot(request);
                let Ok(response) = match trace {
                    Some(trace) => trace.around(served).await,
                    None => served.await,
                };
                response
            }
            Err(problem) => self.routes.refuse(request.uri().path(), problem),
        }
    }

    async fn dispatch_by_grant(&self, peer: PeerId, class: Class, request: Request) -> Response {
        let (grants, uri) = (self.grants.clone(), request.uri().clone());
        let permitted = move || match class.scope() {
            Some(scope) => grants.require(peer, &scope),
            None => Err(Problem::forbidden("this route is not open to peers")),
        };
        let exchange = async {
            let (mut head, body) = request.into_parts();
            let caller = self.guard.admit_granted(peer, &mut head).await;
            Ok(self.dispatch(caller, Request::from_parts(head, body)).await)
        };
        let outcome = self.grants.while_permitted(permitted, exchange).await;
        outcome.unwrap_or_else(|problem| self.routes.refuse(uri.path(), problem))
    }
}

/// A router adds to the path parameters that it finds, so those of the first pass must go. axum
/// keeps their type to itself, so whatever is to stay must be named here.
fn keep_only_ours(extensions: &mut Extensions) {
    fn keep<T: Clone + Send + Sync + 'static>(from: &mut Extensions, to: &mut Extensions) {
        if let Some(value) = from.remove::<T>() {
            to.insert(value);
        }
    }
    let all = &mut std::mem::take(extensions);
    keep::<Principal>(all, extensions);
    keep::<BodyOnly>(all, extensions);
    keep::<OnUpgrade>(all, extensions);
}

/// A way in from within the process. It does not keep the application alive.
#[derive(Clone)]
pub struct Entrance(Weak<App>);

impl Entrance {
    /// For the transport, which has verified each request's peer.
    pub fn for_peers(self) -> Handler {
        Arc::new(move |peer, request| {
            let app = self.0.upgrade();
            Box::pin(async move {
                match app {
                    Some(app) => app.serve_peer(peer, request).await,
                    None => stopping(),
                }
            })
        })
    }

    /// Serves a request for a keyed route, with no rights but those of the key that it carries.
    pub async fn serve_keyed(&self, request: Request) -> Response {
        let Some(app) = self.0.upgrade() else {
            return stopping();
        };
        let open = app.open.wait().await;
        let (mut head, body) = request.into_parts();
        let caller = open.guard.admit_key(&mut head).await;
        open.dispatch(caller, Request::from_parts(head, body)).await
    }
}

fn stopping() -> Response {
    Problem::busy("the node is stopping").into_response()
}
