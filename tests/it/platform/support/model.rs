//! A scripted server that speaks OpenAI's chat completions, plain and streamed.
//!
//! ```ignore
//! let model = Model::scripted([Turn::call("weather", json!({"city": "Oslo"})), Turn::text("Cold")]).await;
//! let agent = user.agent_on(&model).await;
//! assert_eq!(user.run(&agent, "Weather?").await["response"], "Cold");
//! assert!(model.tool_results()[0].contains("-3"));
//! ```

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Backend, User, eventually};

/// The key of the agents that [`User::agent_on`] makes.
pub const MODEL_KEY: &str = "sk-scripted-5f1c9e27b4";

/// What the model does with one request. Each answer reports 10 tokens in and 5 out.
#[derive(Clone)]
pub enum Turn {
    Text(String),
    /// The names and arguments of tools. A string is sent as it is, JSON or not.
    Calls(Vec<(String, Value)>),
    /// An HTTP status and the error's message.
    Fail(u16, String),
    /// Waits for the gate to open. A stream first sends its first word.
    Held(Gate, Box<Turn>),
}

impl Turn {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::Calls(vec![(name.to_owned(), arguments)])
    }

    /// A failure that the node does not retry.
    pub fn fail(message: &str) -> Self {
        Self::Fail(400, message.to_owned())
    }

    pub fn held(self, gate: &Gate) -> Self {
        Self::Held(gate.clone(), self.into())
    }
}

/// Closed at first, and open for good once opened.
#[derive(Clone, Default)]
pub struct Gate(CancellationToken);

impl Gate {
    pub fn open(&self) {
        self.0.cancel();
    }

    pub async fn opened(&self) {
        self.0.cancelled().await;
    }
}

pub struct Model {
    pub backend: Backend,
    script: Arc<Mutex<VecDeque<Turn>>>,
}

impl Model {
    /// Answers `echo: ` and the text of the last message.
    pub async fn echo() -> Self {
        Self::answering(|request| Turn::text(format!("echo: {}", last_text(request)))).await
    }

    /// Takes these turns in order, and then echoes.
    pub async fn scripted(turns: impl IntoIterator<Item = Turn>) -> Self {
        let model = Self::echo().await;
        model.script.lock().extend(turns);
        model
    }

    /// Works each turn out from the request's body, unless one has been pushed.
    pub async fn answering(answer: impl Fn(&Value) -> Turn + Send + Sync + 'static) -> Self {
        let (script, answer) = (Arc::<Mutex<VecDeque<Turn>>>::default(), Arc::new(answer));
        let turns = script.clone();
        let complete = async move |Json(request): Json<Value>| {
            let turn = turns.lock().pop_front();
            respond(turn.unwrap_or_else(|| answer(&request)), &request).await
        };
        let app = Router::new().route("/v1/chat/completions", post(complete));
        let backend = Backend::serve(app).await;
        Self { backend, script }
    }

    pub fn push(&self, turn: Turn) {
        self.script.lock().push_back(turn);
    }

    /// An agent's `modelBaseUrl`.
    pub fn url(&self) -> String {
        self.backend.url("/v1")
    }

    /// The config's `model`, to make this the operator's default.
    pub fn setting(&self) -> Value {
        json!({ "provider": "custom", "id": "scripted", "base_url": self.url() })
    }

    /// The bodies of the requests so far.
    pub fn requests(&self) -> Vec<Value> {
        self.backend.requests().iter().map(|it| it.json()).collect()
    }

    #[track_caller]
    pub fn last_request(&self) -> Value {
        self.backend.last_request().json()
    }

    pub async fn wait_for_requests(&self, count: usize) {
        let enough = async || (self.backend.requests().len() >= count).then_some(());
        eventually("the model to be called", enough).await;
    }

    /// The texts of the last request's messages that have this role.
    #[track_caller]
    pub fn texts_of(&self, role: &str) -> Vec<String> {
        let request = self.last_request();
        let messages = request["messages"].as_array().unwrap().iter();
        messages.filter(|it| it["role"] == role).map(text).collect()
    }

    #[track_caller]
    pub fn tool_results(&self) -> Vec<String> {
        self.texts_of("tool")
    }

    /// The names of the tools that the last request offered.
    #[track_caller]
    pub fn offered_tools(&self) -> Vec<String> {
        let request = self.last_request();
        let name = |tool: &Value| tool["function"]["name"].as_str().unwrap().to_owned();
        request["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(name)
            .collect()
    }
}

/// The text of a request's last message.
pub fn last_text(request: &Value) -> String {
    text(request["messages"].as_array().unwrap().last().unwrap())
}

fn text(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|it| it["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

/// As OpenAI does, refuses a tool call that the next messages do not answer.
fn has_unanswered_call(messages: &[Value]) -> bool {
    messages.iter().enumerate().any(|(at, message)| {
        let results = || {
            messages[at + 1..]
                .iter()
                .take_while(|it| it["role"] == "tool")
        };
        let mut calls = message["tool_calls"].as_array().into_iter().flatten();
        calls.any(|call| !results().any(|result| result["tool_call_id"] == call["id"]))
    })
}

async fn respond(turn: Turn, request: &Value) -> Response {
    let messages = request["messages"].as_array().unwrap();
    let (gate, turn) = match turn {
        _ if has_unanswered_call(messages) => (None, Turn::fail("a tool call has no result")),
        Turn::Held(gate, turn) => (Some(gate), *turn),
        turn => (None, turn),
    };
    let opened = async move {
        if let Some(gate) = gate {
            gate.opened().await;
        }
    };
    let call = |(index, (name, arguments)): (usize, &(String, Value))| {
        let arguments = arguments
            .as_str()
            .map_or_else(|| arguments.to_string(), str::to_owned);
        json!({
            "id": format!("call_{}_{index}", messages.len()),
            "type": "function",
            "function": { "name": name, "arguments": arguments },
        })
    };
    let (message, reason) = match turn {
        Turn::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Turn::Calls(calls) => {
            let calls = Vec::from_iter(calls.iter().enumerate().map(call));
            let message = json!({ "role": "assistant", "content": null, "tool_calls": calls });
            (message, "tool_calls")
        }
        Turn::Fail(status, message) => {
            opened.await;
            let (status, wait) = (
                StatusCode::from_u16(status).unwrap(),
                [("Retry-After", "0")],
            );
            return (
                status,
                wait,
                Json(json!({ "error": { "message": message } })),
            )
                .into_response();
        }
        Turn::Held(..) => panic!("a turn has one gate"),
    };
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 });
    let reply = |object: &str, choices: Value, usage: Value| {
        json!({
            "id": "chatcmpl-1", "object": object, "created": 1, "model": request["model"],
            "choices": choices, "usage": usage,
        })
    };
    if request["stream"] != true {
        opened.await;
        let choices = json!([{ "index": 0, "message": message, "finish_reason": reason }]);
        return Json(reply("chat.completion", choices, usage)).into_response();
    }
    let chunk = |choices, usage| {
        format!(
            "data: {}\n\n",
            reply("chat.completion.chunk", choices, usage)
        )
    };
    let piece = |delta: Value, reason: Option<&str>| {
        let choices = json!([{ "index": 0, "delta": delta, "finish_reason": reason }]);
        chunk(choices, Value::Null)
    };
    let mut first = Vec::from_iter(deltas(&message).into_iter().map(|delta| piece(delta, None)));
    let mut rest = first.split_off(first.len().min(1));
    rest.push(piece(json!({}), Some(reason)));
    rest.extend([chunk(json!([]), usage), "data: [DONE]\n\n".to_owned()]);
    let rest = stream::once(async move {
        opened.await;
        stream::iter(rest)
    });
    let chunks = stream::iter(first).chain(rest.flatten());
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([("Content-Type", "text/event-stream")], body).into_response()
}

/// Text comes a word at a time, and each call's arguments in two pieces.
fn deltas(message: &Value) -> Vec<Value> {
    let words = message["content"]
        .as_str()
        .unwrap_or_default()
        .split_inclusive(' ');
    let mut deltas = Vec::from_iter(words.map(|word| json!({ "content": word })));
    for (index, call) in message["tool_calls"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        let arguments = call["function"]["arguments"].as_str().unwrap();
        let (head, tail) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let mut start = call.clone();
        (start["index"], start["function"]["arguments"]) = (index.into(), head.into());
        let end = json!({ "index": index, "function": { "arguments": tail } });
        deltas.extend([start, end].map(|piece| json!({ "tool_calls": [piece] })));
    }
    deltas
}

/// The body of a run with one user message.
pub fn run_body(agent: &str, text: &str) -> Value {
    json!({ "agentId": agent, "messages": [{ "role": "user", "content": text }] })
}

impl User {
    /// Makes an agent that uses `model`, and gives its id.
    pub async fn agent_on(&self, model: &Model) -> String {
        self.agent_with(model, json!({})).await
    }

    /// The same, with more or other fields.
    pub async fn agent_with(&self, model: &Model, fields: Value) -> String {
        let mut agent = json!({
            "name": "Scout", "modelProvider": "openai", "modelId": "scripted",
            "modelBaseUrl": model.url(), "modelApiKey": MODEL_KEY,
        });
        let fields = fields.as_object().unwrap().clone();
        agent.as_object_mut().unwrap().extend(fields);
        let made = self.post("/v1/agents", agent).await;
        made["agentId"].as_str().unwrap().to_owned()
    }

    /// Runs the agent in a new session, and gives the result.
    pub async fn run(&self, agent: &str, text: &str) -> Value {
        self.post("/v1/agents/run", run_body(agent, text)).await
    }

    pub async fn run_in(&self, agent: &str, session: &str, text: &str) -> Value {
        let mut body = run_body(agent, text);
        body["sessionId"] = session.into();
        self.post("/v1/agents/run", body).await
    }
}
