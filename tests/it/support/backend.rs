//! HTTP servers for a node to call. Each records the requests that it gets.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Port;

/// A request as the backend saw it.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub method: Method,
    /// The path and query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Recorded {
    /// Every value of the header, joined with commas, so that a smuggled second one shows.
    pub fn header(&self, name: &str) -> Option<String> {
        let values = self.headers.get_all(name).iter();
        let values: Vec<_> = values.map(|value| value.to_str().unwrap()).collect();
        (!values.is_empty()).then(|| values.join(", "))
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

type Record = Arc<Mutex<Vec<Recorded>>>;

pub struct Backend {
    pub port: u16,
    record: Record,
    task: JoinHandle<()>,
    _claim: Port,
}

impl Backend {
    pub async fn serve(app: Router) -> Self {
        Self::serve_on(Port::claim(), app).await
    }

    pub async fn serve_on(port: Port, app: Router) -> Self {
        let listener = TcpListener::bind(port.address()).await.unwrap();
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| {
            let _ = stream.set_nodelay(true);
        });
        let record = Record::default();
        let app = app
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(record.clone(), keep));
        Self {
            port: port.number,
            record,
            task: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }),
            _claim: port,
        }
    }

    /// Gives the same reply to every request.
    pub async fn fixed(reply: impl IntoResponse + Clone + Send + Sync + 'static) -> Self {
        Self::serve(Router::new().fallback(async move || reply.clone())).await
    }

    /// An MCP server at `/mcp` like those hand-written for AXL: no sessions, and one tool, `echo`.
    pub async fn mcp() -> Self {
        let handler = async |Json(request): Json<Value>| match answer_mcp(&request) {
            Some(response) => Json(response).into_response(),
            None => StatusCode::NO_CONTENT.into_response(),
        };
        Self::serve(Router::new().route("/mcp", post(handler))).await
    }

    /// The demo's MCP server, made with the official SDK: it has sessions and answers in SSE.
    #[cfg(feature = "demo")]
    pub async fn weather() -> Self {
        Self::serve(sapwood::demo::weather::router()).await
    }

    /// Answers the first request with an event stream, whose chunks the test then sends.
    pub async fn events() -> (Self, mpsc::Sender<Bytes>) {
        let (sender, receiver) = mpsc::channel(1);
        let receiver = Arc::new(Mutex::new(Some(receiver)));
        let handler = async move || {
            let mut receiver = receiver.lock().take().expect("only one request");
            let chunks = futures_util::stream::poll_fn(move |context| {
                let chunk = receiver.poll_recv(context);
                chunk.map(|chunk| chunk.map(Ok::<Bytes, Infallible>))
            });
            let kind = [("Content-Type", "text/event-stream")];
            (kind, Body::from_stream(chunks))
        };
        (Self::serve(Router::new().fallback(handler)).await, sender)
    }

    /// An external router with one service, `echo`, that answers as [`Backend::mcp`] does.
    pub async fn router() -> Self {
        let handler = async |Json(call): Json<Value>| {
            let (status, response, error) = match call["service"].as_str().unwrap() {
                "echo" => (StatusCode::OK, answer_mcp(&call["request"]), None),
                other => {
                    let error = format!("Service not found: {other}");
                    (StatusCode::NOT_FOUND, None, Some(error))
                }
            };
            (status, Json(json!({"response": response, "error": error})))
        };
        Self::serve(Router::new().route("/route", post(handler))).await
    }

    /// An A2A agent named `parrot`, which answers each message with the same parts.
    pub async fn agent() -> Self {
        Self::agent_with_card(|base| {
            json!({
                "name": "parrot",
                "supportedInterfaces": [
                    {"url": format!("{base}/"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
                ],
            })
        })
        .await
    }

    /// The same agent, with a card made from its base URL. Other paths answer `{"path": PATH}`.
    pub async fn agent_with_card(card: impl FnOnce(&str) -> Value) -> Self {
        let port = Port::claim();
        let card = Json(card(&format!("http://{}", port.address())));
        let parrot = async |Json(request): Json<Value>| {
            let parts = &request["params"]["message"]["parts"];
            let message = json!({"role": "ROLE_AGENT", "messageId": "reply", "parts": parts});
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"message": message}}))
        };
        let agent = Router::new()
            .route("/", post(parrot))
            .route("/.well-known/agent-card.json", get(card));
        let app = Router::new()
            .nest("/axl:9004", agent.clone()) // See `Spec::a2a_server`.
            .merge(agent)
            .fallback(async |uri: http::Uri| Json(json!({"path": uri.path()})));
        Self::serve_on(port, app).await
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn requests(&self) -> Vec<Recorded> {
        self.record.lock().clone()
    }

    #[track_caller]
    pub fn last_request(&self) -> Recorded {
        let last = self.record.lock().last().cloned();
        last.expect("the backend was never called")
    }

    #[track_caller]
    pub fn assert_never_called(&self) {
        let requests = self.requests();
        assert!(requests.is_empty(), "{requests:#?}");
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep(State(record): State<Record>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    record.lock().push(Recorded {
        method: head.method.clone(),
        target: head.uri.to_string(),
        headers: head.headers.clone(),
        body: body.clone(),
    });
    next.run(Request::from_parts(head, Body::from(body))).await
}

/// The response to a request; none for a notification.
fn answer_mcp(request: &Value) -> Option<Value> {
    let id = request.get("id")?;
    let (field, value) = match request["method"].as_str() {
        Some("tools/list") => {
            let tool = json!({"name": "echo", "inputSchema": {"type": "object"}});
            ("result", json!({"tools": [tool]}))
        }
        Some("tools/call") => {
            let text = &request["params"]["arguments"]["text"];
            let content = json!([{"type": "text", "text": text}]);
            ("result", json!({"content": content}))
        }
        _ => (
            "error",
            json!({"code": -32601, "message": "no such method"}),
        ),
    };
    Some(json!({"jsonrpc": "2.0", "id": id, field: value}))
}
