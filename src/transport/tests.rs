//! Crowds of strangers that stall or open without end, and one peer that behaves.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use futures_util::FutureExt;
use http::StatusCode;
use http_body::{Frame, SizeHint};
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::*;
use crate::mesh::MeshConfig;
use crate::web::body;

pub(super) const MIB: usize = 1 << 20;

/// A node that reads every request, and answers all but those for the service `never`.
pub(super) struct Hub {
    pub id: PeerId,
    /// Requests wait while this is held for writing, as messages do for a full inbox.
    pub gate: Arc<RwLock<()>>,
    mesh: Mesh,
    /// Those that have passed the gate.
    requests: Arc<AtomicUsize>,
    _transport: Arc<Transport>,
}

impl Hub {
    pub async fn start(limit: impl FnOnce(&mut Limits)) -> Self {
        let requests = Arc::new(AtomicUsize::new(0));
        let gate = Arc::new(RwLock::new(()));
        let shared = (requests.clone(), gate.clone());
        let handler: Handler = Arc::new(move |_, request| {
            let (counter, gate) = shared.clone();
            Box::pin(async move {
                drop(gate.read().await);
                counter.fetch_add(1, Relaxed);
                answer(request).await
            })
        });
        let links = MeshConfig {
            listen: vec!["tcp://127.0.0.1:0".parse().unwrap()],
            ..MeshConfig::default()
        };
        let mut limits = Limits::of(&Config::default());
        limit(&mut limits);
        let (mesh, _transport) = node(links, limits, handler).await;
        Self {
            id: mesh.id(),
            gate,
            mesh,
            requests,
            _transport,
        }
    }

    /// A node with a new key.
    pub async fn caller(&self) -> Arc<Transport> {
        let links = MeshConfig {
            peers: self.mesh.listening(),
            ..MeshConfig::default()
        };
        let handler: Handler = Arc::new(|_, request| answer(request).boxed());
        node(links, Limits::of(&Config::default()), handler).await.1
    }

    pub async fn wait_for_requests(&self, count: usize) {
        soon(async {
            while self.requests.load(Relaxed) < count {
                sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
    }

    async fn assert_takes_a_message(&self, size: usize) {
        let (caller, message) = (self.caller().await, Body::from(vec![1; size]));
        let sent = soon(caller.send(self.id, None, message)).await.unwrap();
        assert_eq!(sent.answer.status(), StatusCode::OK);
    }
}

async fn answer(request: Request<Body>) -> Response {
    if request.uri().path().ends_with("/never") {
        std::future::pending().await
    }
    let read = body::read_request(request.into_body(), 16 * MIB).await;
    read.map(drop).into_response()
}

async fn node(mut links: MeshConfig, limits: Limits, handler: Handler) -> (Mesh, Arc<Transport>) {
    let (identity, config, marker) = (Identity::generate(), Config::default(), Marker::generate());
    (links.node_info).insert(Marker::KEY.into(), serde_json::json!(marker));
    let network = Mesh::start(&identity, links).await.unwrap();
    let (mesh, inbound) = (network.0.clone(), Inbound::new(&config, limits, handler));
    let transport = Transport::serving(&identity, &config, marker, network, inbound.into());
    (mesh, transport.into())
}

pub(super) async fn soon<T>(work: impl Future<Output = T>) -> T {
    let patience = Duration::from_secs(30);
    timeout(patience, work).await.expect("timed out")
}

pub(super) fn call_never() -> Request<Bytes> {
    let request = Request::post(format!("{MCP_ROUTE}/never"));
    request.body(r#"{"id":1,"method":"ping"}"#.into()).unwrap()
}

/// Declares 16 MiB, and stalls after its start.
struct Stalling(Option<Bytes>);

impl http_body::Body for Stalling {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let start = self.0.take().map(|start| Some(Ok(Frame::data(start))));
        start.map_or(Poll::Pending, Poll::Ready)
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(16 << 20)
    }
}

/// The exchanges of strangers, which end only in failure.
type Crowd = JoinSet<Option<Error>>;

async fn stall(hub: &Hub, keys: usize, bodies_each: usize, start: usize) -> Crowd {
    let (mut crowd, to) = (Crowd::new(), hub.id);
    for _ in 0..keys {
        for stranger in vec![hub.caller().await; bodies_each] {
            let message = Body::new(Stalling(Some(vec![1; start].into())));
            crowd.spawn(async move { stranger.send(to, None, message).await.err() });
        }
    }
    hub.wait_for_requests(keys * bodies_each).await;
    crowd
}

async fn hold(hub: &Hub, keys: usize, calls_each: usize) -> Crowd {
    let (mut crowd, to) = (Crowd::new(), hub.id);
    for _ in 0..keys {
        for stranger in vec![hub.caller().await; calls_each] {
            crowd.spawn(async move { stranger.exchange(to, call_never()).await.err() });
        }
    }
    crowd
}

async fn assert_turned_out(crowd: &mut Crowd, count: usize) {
    for _ in 0..count {
        let error = soon(crowd.join_next()).await.unwrap().unwrap();
        assert!(matches!(error, Some(Error::Crowded)), "{error:?}");
    }
}

#[tokio::test]
async fn bodies_that_are_only_declared_take_no_room() {
    let hub = Hub::start(|_| {}).await;
    let mut crowd = stall(&hub, 17, 4, 1).await;
    hub.assert_takes_a_message(16 * MIB).await;
    assert!(crowd.try_join_next().is_none());
}

#[tokio::test]
async fn bodies_that_stall_give_way_to_one_that_moves() {
    let hub = Hub::start(|limits| limits.memory = 8 * MIB).await;
    let _crowd = stall(&hub, 7, 1, MIB).await;
    sleep(2 * room::GRACE).await;
    hub.assert_takes_a_message(7 * MIB).await;
}

#[tokio::test]
async fn exchanges_without_end_lock_nobody_out() {
    let hub = Hub::start(|limits| limits.memory = 8 * MIB).await;
    let mut crowd = hold(&hub, 8, 100).await;
    assert_turned_out(&mut crowd, 800 - 128).await;
    hub.assert_takes_a_message(100_000).await;
}

#[tokio::test]
async fn connections_without_end_lock_nobody_out() {
    let hub = Hub::start(|limits| limits.connections = 8).await;
    let mut crowd = hold(&hub, 8, 1).await;
    hub.wait_for_requests(8).await;
    hub.assert_takes_a_message(100).await;
    assert_turned_out(&mut crowd, 1).await;
}
