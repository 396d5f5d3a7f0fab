//! A scripted model, which speaks OpenAI's Responses API and Anthropic's Messages API.
//!
//! It answers the last `@word` that the user has said with `re: word`. `@slow…` waits until it is
//! released, `@fail` is refused, and `@tool` asks to run a command first.

use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::*;

pub struct Model {
    pub server: Backend,
    pub released: watch::Sender<bool>,
}

impl Model {
    pub async fn start() -> Self {
        let (released, gate) = watch::channel(false);
        let answer = move |Json(request): Json<Value>| {
            let mut gate = gate.clone();
            async move {
                let messages = request.get("input").unwrap_or(&request["messages"]);
                let said = messages
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|it| it["role"] == "user");
                let said = String::from_iter(said.map(Value::to_string));
                let mut words = said
                    .rsplit(" @")
                    .map(|it| it.split(|c: char| !c.is_alphanumeric()).next());
                let is_turn = request["tools"].as_array().is_some_and(|it| !it.is_empty());
                let word = words
                    .next()
                    .flatten()
                    .filter(|_| is_turn)
                    .unwrap_or("title");
                if word.starts_with("slow") {
                    let _ = gate.wait_for(|released| *released).await;
                } else if word == "fail" {
                    let error = json!({"error": {"type": "invalid_request_error", "message": "scripted refusal"}});
                    return (http::StatusCode::BAD_REQUEST, Json(error)).into_response();
                }
                let calls = word == "tool" && !messages.to_string().contains("call_1");
                let events = match request.get("input") {
                    Some(_) => responses(&format!("re: {word}"), calls),
                    None => anthropic(&format!("re: {word}"), calls),
                };
                let frame =
                    |it: &Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
                (
                    [("content-type", "text/event-stream")],
                    String::from_iter(events.iter().map(frame)),
                )
                    .into_response()
            }
        };
        Self {
            server: Backend::serve(Router::new().fallback(answer)).await,
            released,
        }
    }
}

fn responses(text: &str, calls: bool) -> Vec<Value> {
    let arguments = json!({"cmd": "touch approved", "sandbox_permissions": "require_escalated", "justification": "test"});
    let item = match calls {
        true => {
            json!({"type": "function_call", "name": "exec_command", "call_id": "call_1", "arguments": arguments.to_string()})
        }
        false => {
            json!({"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": text}]})
        }
    };
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r"}}),
    ]
}

fn anthropic(text: &str, calls: bool) -> Vec<Value> {
    let (block, delta, reason) = match calls {
        true => (
            json!({"type": "tool_use", "id": "call_1", "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": r#"{"command": "touch approved"}"#}),
            "tool_use",
        ),
        false => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let (id, usage) = (
        format!("m{}", rand::random::<u32>()),
        json!({"input_tokens": 1, "output_tokens": 1}),
    );
    vec![
        json!({"type": "message_start", "message": {"id": id, "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}
