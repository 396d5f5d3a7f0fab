//! One server that stands for everything outside a node, and counts what it does.
//!
//! | Path | Answers |
//! |---|---|
//! | `/chat/completions` | As a model: to `#say COUNT` with so many words, to `#call COUNT TOOL` with so many calls, and else with one word |
//! | `/embeddings` | With a vector that depends on the text alone |
//! | `/mcp/COUNT` | As an MCP server with so many tools, which give back their `text` |
//! | `/page` | With the page that was last posted there |
//! | Any other | With the request's body |

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::Uri;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::site::Cost;

const JSON: &str = "application/json";
const WORD: &str = "wört ";

pub struct Mock {
    pub port: u16,
    served: Arc<Mutex<Cost>>,
}

impl Mock {
    pub async fn start() -> Self {
        let served = Arc::<Mutex<Cost>>::default();
        let (tally, page) = (served.clone(), Arc::<Mutex<Bytes>>::default());
        let serve = async move |uri: Uri, body: Body| {
            let request = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let started = Instant::now();
            let parsed = || str::from_utf8(&request).unwrap().parse::<Value>();
            let (kind, reply) = match (uri.path(), uri.path().strip_prefix("/mcp/")) {
                ("/chat/completions", _) => complete(&parsed().unwrap()),
                ("/embeddings", _) => (JSON, embed(&parsed().unwrap())),
                (_, Some(tools)) => (JSON, mcp(&parsed().unwrap_or_default(), tools)),
                ("/page", _) if request.is_empty() => ("text/html", page.lock().clone()),
                ("/page", _) => (
                    "text/html",
                    std::mem::replace(&mut *page.lock(), request.clone()),
                ),
                _ => (JSON, request.clone()),
            };
            *tally.lock() += Cost {
                trips: 1,
                bytes: request.len() + reply.len(),
                elsewhere: started.elapsed(),
                ..Cost::default()
            };
            match reply.is_empty() {
                true => http::StatusCode::ACCEPTED.into_response(),
                false => ([("Content-Type", kind)], reply).into_response(),
            }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |it| it.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
        Self { port, served }
    }

    /// What it has done since it was last asked.
    pub fn take(&self) -> Cost {
        std::mem::take(&mut *self.served.lock())
    }
}

fn complete(request: &Value) -> (&'static str, Bytes) {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let order = last["content"].as_str().filter(|_| last["role"] == "user");
    let (mut words, mut calls) = (1, Vec::new());
    match Vec::from_iter(order.unwrap_or_default().splitn(4, ' '))[..] {
        ["#say", count, ..] => words = count.parse().unwrap(),
        ["#call", count, tool, ..] => {
            let function = json!({"name": tool, "arguments": r#"{"text": "маяк"}"#});
            let call = |index| json!({"index": index, "id": format!("c{index}"), "type": "function", "function": function});
            calls.extend((0..count.parse::<usize>().unwrap()).map(call));
        }
        _ => {}
    }
    let (end, calls) = match calls.is_empty() {
        true => ("stop", String::new()),
        false => (
            "tool_calls",
            format!(r#","tool_calls":{}"#, Value::Array(calls)),
        ),
    };
    let reply = |field: &str, text: &str| {
        format!(
            r#"{{"choices":[{{"{field}":{{"content":"{text}"{calls}}},"finish_reason":"{end}"}}],"usage":{{"prompt_tokens":9,"completion_tokens":{words}}}}}"#
        )
    };
    if request["stream"] != true {
        return (JSON, reply("message", &WORD.repeat(words)).into());
    }
    let token = format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{WORD}\"}}}}]}}\n\n");
    let (tokens, last) = (token.repeat(words), reply("delta", ""));
    let events = format!("{tokens}data: {last}\n\ndata: [DONE]\n\n");
    ("text/event-stream", events.into())
}

fn embed(request: &Value) -> Bytes {
    let item = |(index, text): (usize, &Value)| {
        let digest = blake3::hash(text.as_str().unwrap().as_bytes());
        let numbers = format!("{:?}", digest.as_bytes().map(u8::cast_signed));
        let vector = [numbers.trim_matches(['[', ']']); 12].join(",");
        format!(r#"{{"index":{index},"embedding":[{vector}]}}"#)
    };
    let texts = request["input"].as_array().unwrap().iter();
    let items = Vec::from_iter(texts.enumerate().map(item));
    format!(r#"{{"data":[{}]}}"#, items.join(",")).into()
}

fn mcp(request: &Value, tools: &str) -> Bytes {
    let Some(id) = request.get("id") else {
        return Bytes::new();
    };
    let tool = |number| {
        format!(
            r#"{{"name":"echo{number}","description":"Répète le texte, 灯台 {number}","inputSchema":{{"type":"object","properties":{{"text":{{"type":"string"}}}}}}}}"#
        )
    };
    let outcome = match request["method"].as_str().unwrap() {
        "initialize" => r#""result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}"#.into(),
        "tools/list" => {
            let tools = Vec::from_iter((0..tools.parse::<usize>().unwrap()).map(tool));
            format!(r#""result":{{"tools":[{}]}}"#, tools.join(","))
        }
        "tools/call" => {
            let text = &request["params"]["arguments"]["text"];
            format!(r#""result":{{"content":[{{"type":"text","text":{text}}}]}}"#)
        }
        _ => r#""error":{"code":-32601,"message":"no such method"}"#.into(),
    };
    format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#).into()
}
