//! The HTTP requests of one session, or of a call that has none, and the reading of their replies.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use serde_json::value::RawValue;

use super::legacy::Awaited;
use super::output::Output;
use crate::cli::Api;
use crate::web::headers::MCP_SESSION;
use crate::web::mcp::stream::{DEFAULT_RETRY, LONGEST_RETRY, Position, unanswered};
use crate::web::mcp::{self, Outline};
use crate::web::sse::Events;
use crate::web::{Problem, body, headers, jsonrpc};

#[derive(Clone)]
pub struct Session {
    pub api: Api,
    pub target: String,
    /// What each request carries: the session's id and revision, or a call's mirror headers.
    pub fields: HeaderMap,
    pub output: Output,
    /// Set if responses come on a stream of their own.
    pub legacy: Option<Arc<Awaited>>,
}

/// What came of a POST.
pub struct Answer {
    pub status: StatusCode,
    pub fields: HeaderMap,
    /// The JSON body, or the responses that the stream held. Other messages have been passed on.
    pub content: Vec<Bytes>,
}

impl Session {
    pub async fn request(
        &self,
        method: Method,
        mut fields: HeaderMap,
        content: Bytes,
    ) -> Result<Response, Problem> {
        fields.extend(self.fields.clone());
        fields.insert(header::ACCEPT, headers::JSON_OR_EVENTS);
        if method == Method::POST {
            fields.insert(header::CONTENT_TYPE, headers::JSON);
        }
        let sent = self.api.send(method, &self.target, fields, content).await;
        sent.map_err(|error| Problem::bad_gateway(format_args!("{error:#}")))
    }

    /// Whether the server keeps state for it, which can be lost.
    pub fn is_stateful(&self) -> bool {
        self.legacy.is_some() || self.fields.contains_key(MCP_SESSION)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.target == other.target && self.fields == other.fields
    }

    /// Sends `json`, and reads until the requests in it, which have these ids, are answered.
    pub async fn post(&self, json: Bytes, ids: &[&RawValue]) -> Result<Answer, Problem> {
        let Some(awaited) = &self.legacy else {
            return self.exchange(json, ids.len()).await;
        };
        // If the stream has ended, the receipt says so.
        let responses = awaited.expect(ids);
        let mut receipt = self.exchange(json, 0).await?;
        if receipt.status.is_success() {
            receipt.content.clear();
            for response in responses.ok_or_else(unanswered)? {
                receipt
                    .content
                    .push(response.await.map_err(|_| unanswered())?);
            }
        }
        Ok(receipt)
    }

    async fn exchange(&self, json: Bytes, requests: usize) -> Result<Answer, Problem> {
        let response = self.request(Method::POST, HeaderMap::new(), json).await?;
        let (head, content) = response.into_parts();
        let mut answer = Answer {
            status: head.status,
            fields: head.headers,
            content: Vec::new(),
        };
        if !headers::is_event_stream(&answer.fields) {
            answer.content = vec![body::read_reply(content, usize::MAX).await?];
            return Ok(answer);
        }
        let (mut events, mut position) = (Events::new(content), Position::default());
        while answer.content.len() < requests {
            match self.next_response(&mut events, &mut position).await {
                Ok(Some(response)) => answer.content.extend(mcp::unbatch(&response)),
                _ if position.can_resume() => {
                    tokio::time::sleep(position.retry).await;
                    // The stream may be that of `initialize`, whose head named the session.
                    let mut session = self.clone();
                    let issued = answer.fields.get(MCP_SESSION).cloned();
                    session.fields.extend(issued.map(|id| (MCP_SESSION, id)));
                    events = session.get(&position).await?.map_err(|_| unanswered())?;
                }
                Ok(None) => return Err(unanswered()),
                Err(broken) => return Err(broken),
            }
        }
        Ok(answer)
    }

    /// Passes on what the server says unprompted, for as long as it offers that.
    pub async fn listen(self) {
        let (mut position, mut pause) = (Position::default(), Duration::ZERO);
        loop {
            match self.get(&position).await {
                Ok(Ok(mut events)) => {
                    while let Ok(Some(json)) = self.next_response(&mut events, &mut position).await
                    {
                        self.output.send(json).await;
                    }
                    pause = position.retry;
                }
                // A conflict is with a stream of ours whose end the server has yet to notice.
                Ok(Err(status)) if !status.is_server_error() && status != StatusCode::CONFLICT => {
                    return;
                }
                _ => pause = (pause * 2).clamp(DEFAULT_RETRY, LONGEST_RETRY),
            }
            tokio::time::sleep(pause).await;
        }
    }

    pub async fn get(&self, position: &Position) -> Result<Result<Events, StatusCode>, Problem> {
        let fields = position.fields();
        let response = self.request(Method::GET, fields, Bytes::new()).await?;
        if !response.status().is_success() || !headers::is_event_stream(response.headers()) {
            return Ok(Err(response.status()));
        }
        Ok(Ok(Events::new(response.into_body())))
    }

    /// Passes on a stream's messages up to its next response.
    pub async fn next_response(
        &self,
        events: &mut Events,
        position: &mut Position,
    ) -> Result<Option<Bytes>, Problem> {
        while let Some(event) = events.next().await? {
            position.advance(&event);
            let json = event.data();
            match Outline::parse(&json) {
                Some(message) if message.method.is_some() => self.output.send(json.clone()).await,
                Some(_) => return Ok(Some(json)),
                None if mcp::is_batch(&json) && jsonrpc::Message::parse(&json).is_ok() => {
                    return Ok(Some(json));
                }
                None => {}
            }
        }
        Ok(None)
    }
}

impl Answer {
    pub fn first(&self) -> Bytes {
        self.content.first().cloned().unwrap_or_default()
    }

    /// Some servers say 400 of a session that they no longer know.
    pub fn is_dead_session(&self) -> bool {
        let complaint = || jsonrpc::complaint(&self.first()).to_lowercase();
        matches!(self.status, StatusCode::NOT_FOUND | StatusCode::GONE)
            || self.status == StatusCode::BAD_REQUEST && complaint().contains("session id")
    }
}
